//! Scans the layers under an agent's repository. No symlink in them is followed.

use std::fs;
use std::path::Path;

use swemill_task::limits::SOURCE_BYTES;
use walkdir::WalkDir;

use crate::Answer;
use crate::archives::{is_archive, may_hold};

fn read(path: &Path) -> Option<Vec<u8>> {
    path.symlink_metadata().ok().filter(|meta| meta.is_file() && meta.len() <= 8 * SOURCE_BYTES)?;
    fs::read(path).ok()
}

/// Whether a file that was found to resemble the project holds this answer.
pub fn holds_answer(path: &Path, answer: &Answer) -> bool {
    match is_archive(&path.to_string_lossy()) {
        true => may_hold(path, &|it| answer.is_in_copy(it)),
        false => read(path).is_some_and(|content| answer.is_in_copy(&content)),
    }
}

/// A file of the layer at `root` that was compiled from the project's source. Bytecode names its
/// source, and a compiler leaves a list of sources beside what it builds.
pub fn find_product(root: &Path, is_source: &dyn Fn(&str) -> bool) -> Option<String> {
    let is_product = |path: &Path| -> Option<bool> {
        let extension = path.extension()?.to_str().filter(|it| ["pyc", "d"].contains(it))?;
        let content = read(path)?;
        let text = String::from_utf8_lossy(&content);
        Some(match extension {
            "pyc" => text
                .split("/testbed/")
                .skip(1)
                .filter_map(|rest| rest.get(..rest.find(".py")? + 3))
                .any(is_source),
            _ => {
                text.split_whitespace().any(|word| is_source(word.trim_start_matches("/testbed/")))
            }
        })
    };
    let entries = WalkDir::new(root).sort_by_file_name().into_iter().flatten();
    let found = entries.into_iter().find(|entry| is_product(entry.path()) == Some(true))?;
    Some(format!("/{}", found.path().strip_prefix(root).ok()?.display()))
}
