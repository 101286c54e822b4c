//! Scans the repository that an agent gets, as it lies on disk.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;
use swemill_store::{FILE_TIME, history_fault, is_derived};
use swemill_task::TreeId;
use swemill_task::limits::SOURCE_BYTES;
use walkdir::WalkDir;

use crate::Answer;

/// What in the checkout at `root` gives the answer away, if anything.
pub fn scan_repository(root: &Path, start: &TreeId, answer: &Answer) -> Result<Option<String>> {
    if let Some(fault) = history_fault(root, start)? {
        return Ok(Some(fault));
    }
    let entries = WalkDir::new(root)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| it.file_name() != ".git");
    for entry in entries {
        let entry = entry?;
        let (path, meta) = (entry.path().strip_prefix(root)?.to_string_lossy(), entry.metadata()?);
        if !meta.is_file() {
            continue;
        }
        let is_searched =
            !answer.paths.iter().any(|it| *it == path) && meta.len() <= 8 * SOURCE_BYTES;
        let fault = if meta.modified()? != SystemTime::UNIX_EPOCH + FILE_TIME {
            "has another time than the other files"
        } else if is_derived(&path, |other| root.join(other).exists()) {
            "is a build product"
        } else if is_searched && answer.is_in(&fs::read(entry.path())?) {
            "holds the fixed code"
        } else {
            continue;
        };
        return Ok(Some(format!("{path} {fault}")));
    }
    Ok(None)
}
