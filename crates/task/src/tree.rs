//! A repository's files at one moment, as a flat map that is cheap to copy and edit.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

use crate::{BlobId, digest};

crate::named_enum! {
    /// A file's mode, named as git names it.
    Mode {
        Plain = "100644",
        Executable = "100755",
        Symlink = "120000",
    }
}

#[derive(Clone, Debug)]
pub struct File {
    pub mode: Mode,
    pub blob: BlobId,
    /// The content, while it is in no object store.
    pub unsaved: Option<Arc<[u8]>>,
}

impl File {
    pub fn new(mode: Mode, content: impl Into<Arc<[u8]>>) -> Self {
        let content = content.into();
        let mut hasher = Sha1::new();
        hasher.update(format!("blob {}\0", content.len()));
        hasher.update(&content);
        let blob = BlobId(hex::encode(hasher.finalize()));
        Self { mode, blob, unsaved: Some(content) }
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.mode == other.mode && self.blob == other.blob
    }
}

/// Where the content of files comes from.
pub trait Blobs: Sync {
    fn read_saved(&self, blob: &BlobId) -> io::Result<Arc<[u8]>>;

    fn read(&self, file: &File) -> io::Result<Arc<[u8]>> {
        match &file.unsaved {
            Some(content) => Ok(content.clone()),
            None => self.read_saved(&file.blob),
        }
    }
}

/// The [`Blobs`] of a tree that was never saved.
pub struct InMemory;

impl Blobs for InMemory {
    fn read_saved(&self, blob: &BlobId) -> io::Result<Arc<[u8]>> {
        Err(io::Error::other(format!("blob {blob} is not in memory")))
    }
}

/// The three trees of a task, or their ids.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trees<T = Tree> {
    /// What the agent gets.
    pub start: T,
    /// `start` with the fix.
    pub solved: T,
    /// `start` with the hidden tests.
    pub tested: T,
}

impl<T> Trees<T> {
    pub fn all(&self) -> [&T; 3] {
        [&self.start, &self.solved, &self.tested]
    }

    pub fn try_map<U, E>(&self, mut map: impl FnMut(&T) -> Result<U, E>) -> Result<Trees<U>, E> {
        Ok(Trees {
            start: map(&self.start)?,
            solved: map(&self.solved)?,
            tested: map(&self.tested)?,
        })
    }
}

/// No path leaves the root, enters `.git` or lies under another file, so a tree is safe to write
/// to an empty folder whatever its symlinks say.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree(BTreeMap<String, File>);

impl Tree {
    /// Puts `file` in place of whatever is in its way. An unsafe path is dropped.
    pub fn insert(&mut self, path: &str, file: File) {
        let is_unsafe = |part: &str| {
            matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git") || part.len() > 255
        };
        if path.len() > crate::limits::PATH_BYTES || path.split('/').any(is_unsafe) {
            return;
        }
        for (slash, _) in path.match_indices('/') {
            self.0.remove(&path[..slash]);
        }
        let below: Vec<String> = self.below(path).map(str::to_owned).collect();
        for path in below {
            self.0.remove(&path);
        }
        self.0.insert(path.to_owned(), file);
    }

    /// Replaces a file's content and keeps its mode.
    pub fn write(&mut self, path: &str, content: Vec<u8>) {
        let mode = self.get(path).map_or(Mode::Plain, |file| file.mode);
        self.insert(path, File::new(mode, content));
    }

    /// A copy in which one byte range of one file is replaced.
    pub fn with_replaced(
        &self,
        path: &str,
        range: &Range<usize>,
        replacement: &[u8],
        blobs: &dyn Blobs,
    ) -> io::Result<Tree> {
        let misfit = || io::Error::other(format!("an edit does not fit the file {path}"));
        let text = self.read(path, blobs)?.ok_or_else(misfit)?;
        let (before, after) =
            text.get(..range.start).zip(text.get(range.end..)).ok_or_else(misfit)?;
        let mut tree = self.clone();
        tree.write(path, [before, replacement, after].concat());
        Ok(tree)
    }

    pub fn remove(&mut self, path: &str) {
        self.0.remove(path);
    }

    /// Makes `path` as it is in `other`: the same file, or absent.
    pub fn take_from(&mut self, other: &Tree, path: &str) {
        self.set(path, other.get(path).cloned());
    }

    pub fn set(&mut self, path: &str, file: Option<File>) {
        match file {
            Some(file) => self.insert(path, file),
            None => self.remove(path),
        }
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        self.0.get(path)
    }

    pub fn contains(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    /// The content of a regular file; `None` for a symlink or a missing path.
    pub fn read(&self, path: &str, blobs: &dyn Blobs) -> io::Result<Option<Arc<[u8]>>> {
        let file = self.get(path).filter(|file| file.mode != Mode::Symlink);
        file.map(|file| blobs.read(file)).transpose()
    }

    pub fn files(&self) -> impl Iterator<Item = (&str, &File)> {
        self.0.iter().map(|(path, file)| (path.as_str(), file))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The paths inside a folder, at any depth.
    pub fn below(&self, folder: &str) -> impl Iterator<Item = &str> + use<'_> {
        // `0` is the character after `/`.
        let inside = format!("{folder}/")..format!("{folder}0");
        self.0.range(inside).map(|(path, _)| path.as_str())
    }

    /// The files inside a folder, with it as their root.
    pub fn subtree(&self, folder: &str) -> Tree {
        let inside =
            |path: &str| Some((path[folder.len() + 1..].to_owned(), self.get(path)?.clone()));
        Tree(self.below(folder).filter_map(inside).collect())
    }

    /// Tells the paths of other people's code, by the folders that `.gitmodules` names.
    pub fn in_submodule(&self, blobs: &dyn Blobs) -> impl Fn(&str) -> bool + use<> {
        let settings = self.read(".gitmodules", blobs).ok().flatten().unwrap_or_default();
        let folders: Vec<String> = String::from_utf8_lossy(&settings)
            .lines()
            .filter_map(|line| line.split_once('=').filter(|it| it.0.trim() == "path"))
            .map(|(_, path)| format!("{}/", path.trim()))
            .collect();
        move |path| folders.iter().any(|it| path.starts_with(it))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The paths that the two trees do not hold alike, in order.
    pub fn differences(&self, other: &Tree) -> Vec<String> {
        let changed = self.files().filter(|(path, file)| other.get(path) != Some(file));
        let added = other.paths().filter(|path| !self.contains(path));
        let mut paths: Vec<_> =
            changed.map(|(path, _)| path).chain(added).map(str::to_owned).collect();
        paths.sort();
        paths
    }

    pub fn digest(&self) -> String {
        digest(self.files().flat_map(|(path, file)| [path, file.mode.name(), file.blob.as_str()]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_file_lies_under_a_symlink_or_outside_the_root() {
        let mut tree = Tree::default();
        tree.insert("tests", File::new(Mode::Symlink, *b"/etc"));
        for path in ["tests/a.py", "../b", "/c", ".GIT/config", "d/../e"] {
            tree.write(path, Vec::new());
        }
        assert_eq!(tree.paths().collect::<Vec<_>>(), ["tests/a.py"]);
        tree.insert("tests", File::new(Mode::Symlink, *b"/etc"));
        assert_eq!(tree.paths().collect::<Vec<_>>(), ["tests"]);
    }
}
