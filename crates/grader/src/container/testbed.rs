//! Rewrites the repository that an agent has worked in.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::Result;
use swemill_store::{remove_tree, write_files};
use swemill_task::{InMemory, Tree};
use walkdir::{DirEntry, WalkDir};

pub const ROOT: &str = "/testbed";

fn name(entry: &DirEntry) -> Option<&str> {
    entry.path().strip_prefix(ROOT).ok()?.to_str()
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
