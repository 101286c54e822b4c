//! Reads and rewrites the repository that an agent has worked in. Its `.git` is not trusted.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use swemill_store::{is_derived, remove_tree, write_files};
use swemill_task::limits::{MIB, PATCHED_BYTES, REPOSITORY_FILES};
use swemill_task::{File, InMemory, Mode, Tree};
use walkdir::{DirEntry, WalkDir};

const ROOT: &str = "/testbed";

fn name(entry: &DirEntry) -> Option<&str> {
    entry.path().strip_prefix(ROOT).ok()?.to_str()
}

/// The tree that a patch of all the agent's work would give, or why there is none.
pub fn read(start: &Tree, untracked: &BTreeSet<String>) -> Result<Result<Tree, String>> {
    let is_work = |entry: &DirEntry| {
        name(entry).is_some_and(|path| {
            let is_tools =
                ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(|mark| entry.path().join(mark).exists())
                    || entry.file_name() == ".git"
                    || is_derived(path, |other| start.contains(other));
            start.contains(path)
                || start.below(path).next().is_some()
                || !is_tools && !untracked.contains(path)
        })
    };
    let own: usize =
        start.files().filter_map(|(_, file)| file.unsaved.as_ref()).map(|it| it.len()).sum();
    let (mut tree, mut room) = (Tree::default(), own as u64 + PATCHED_BYTES);
    let entries =
        WalkDir::new(ROOT).follow_root_links(false).min_depth(1).into_iter().filter_entry(is_work);
    for (count, entry) in entries.flatten().enumerate() {
        let meta = entry.metadata()?;
        let Some(left) = room.checked_sub(meta.len()).filter(|_| count < 2 * REPOSITORY_FILES)
        else {
            return Ok(Err(format!(
                "the new files are past the limit of {} MiB, or too many",
                PATCHED_BYTES / MIB
            )));
        };
        room = left;
        let file = if meta.is_symlink() {
            File::new(
                Mode::Symlink,
                fs::read_link(entry.path())?.into_os_string().into_encoded_bytes(),
            )
        } else if meta.is_file() {
            let mode =
                if meta.permissions().mode() & 0o100 != 0 { Mode::Executable } else { Mode::Plain };
            File::new(mode, fs::read(entry.path())?)
        } else {
            continue;
        };
        tree.insert(name(&entry).unwrap_or_default(), file);
    }
    Ok(Ok(tree))
}

/// Leaves `tree`, which is in memory, and what set-up made. `.git` goes, as in any grading.
pub fn write(tree: &Tree, untracked: &BTreeSet<String>) -> Result<()> {
    for entry in WalkDir::new(ROOT)
        .follow_root_links(false)
        .contents_first(true)
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
    {
        if entry.file_type().is_dir() {
            let _ = (entry.depth() > 0).then(|| fs::remove_dir(entry.path()));
        } else if name(&entry).is_none_or(|path| {
            !Path::new(path)
                .ancestors()
                .any(|it| it.to_str().is_some_and(|it| untracked.contains(it)))
                || tree.contains(path)
                || tree.below(path).next().is_some()
        }) {
            remove_tree(entry.path())?;
        }
    }
    write_files(tree, &InMemory, Path::new(ROOT), |_| true)
}
