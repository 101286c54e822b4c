//! The workspace's git objects. There are no refs: the database says which trees are in use.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use flate2::Compression;
use sha1::{Digest, Sha1};
use swemill_task::{BlobId, Blobs, File, Tree, TreeId, locked};

use crate::git::{self, Batch, Git};
use crate::transfer::loose_at;
use crate::{ScratchArea, loose_path};

pub struct Objects {
    pub(crate) path: PathBuf,
    pub(crate) scratch: Arc<ScratchArea>,
    reader: Mutex<Option<Batch>>,
    /// With how many diffs it has made.
    pub(crate) differ: Mutex<Option<(Batch, usize)>>,
}

impl Objects {
    pub(crate) fn open(path: &Path, scratch: Arc<ScratchArea>) -> Result<Self> {
        if !path.exists() {
            let draft = scratch.folder()?;
            git::bare_command().args(["init", "--bare", "--template="]).arg(&*draft).bytes()?;
            fs::create_dir(draft.join("info"))?;
            fs::write(draft.join("info/attributes"), git::NO_CONVERSION)?;
            fs::rename(&*draft, path)?;
        }
        // Archivers and copying tools drop empty folders, without which git sees no repository.
        for folder in ["refs", "objects/pack"] {
            fs::create_dir_all(path.join(folder))?;
        }
        Ok(Self {
            path: path.to_owned(),
            scratch,
            reader: Mutex::new(None),
            differ: Mutex::new(None),
        })
    }

    pub(crate) fn git(&self) -> Command {
        git::command(&self.path)
    }

    pub fn load(&self, id: &TreeId) -> Result<Tree> {
        let listing = self.git().args(["ls-tree", "-r", "-z", id.as_str()]).bytes();
        let listing = listing.with_context(|| format!("the workspace has lost tree {id}"))?;
        let mut tree = Tree::default();
        for (path, file) in git::tree_entries(&listing).flatten() {
            tree.insert(path, file);
        }
        Ok(tree)
    }

    /// Written here and not by git, since each task saves three trees.
    pub fn save(&self, tree: &Tree) -> Result<TreeId> {
        for (_, file) in tree.files() {
            if let Some(content) = &file.unsaved {
                self.write("blob", file.blob.as_str(), content)?;
            }
        }
        Ok(TreeId(hex::encode(self.save_folder(&Vec::from_iter(tree.files()))?)))
    }

    /// `files` are named from the folder. The order of their paths is git's order of its entries.
    fn save_folder(&self, files: &[(&str, &File)]) -> Result<Vec<u8>> {
        let folder = |path: &str| path.find('/').map(|slash| slash + 1);
        let mut listing = Vec::new();
        for entry in
            files.chunk_by(|a, b| folder(a.0).is_some_and(|end| b.0.starts_with(&a.0[..end])))
        {
            let (path, file) = entry[0];
            let (head, id) = match folder(path) {
                None => (format!("{} {path}\0", file.mode), hex::decode(file.blob.as_str())?),
                Some(end) => {
                    let inner =
                        Vec::from_iter(entry.iter().map(|(path, file)| (&path[end..], *file)));
                    (format!("40000 {}\0", &path[..end - 1]), self.save_folder(&inner)?)
                }
            };
            listing.extend(head.bytes().chain(id));
        }
        let id = Sha1::new()
            .chain_update(format!("tree {}\0", listing.len()))
            .chain_update(&listing)
            .finalize();
        self.write("tree", &hex::encode(id), &listing)?;
        Ok(id.to_vec())
    }

    fn write(&self, kind: &str, id: &str, content: &[u8]) -> Result<()> {
        let path = self.path.join("objects").join(loose_path(id));
        // A machine that lost power can have left the file empty.
        if path.metadata().is_ok_and(|it| it.len() > 0) {
            return Ok(());
        }
        let write = || -> Result<()> {
            let draft = self.scratch.name();
            fs::write(&*draft, loose_at(Compression::fast(), kind, content)?)?;
            fs::create_dir_all(path.parent().unwrap_or(&self.path))?;
            Ok(fs::rename(&*draft, &path)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}

impl Blobs for Objects {
    fn read_saved(&self, blob: &BlobId) -> io::Result<Arc<[u8]>> {
        let mut slot = locked(&self.reader);
        let mut reader = slot.take().map_or_else(|| Batch::of_blobs(self.git()), Ok)?;
        let content = reader.read(blob, u64::MAX)?;
        *slot = Some(reader);
        Ok(content.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn saved_tree_is_the_one_that_git_writes() {
        let root = tempfile::tempdir().unwrap();
        let scratch = Arc::new(ScratchArea::open(&root.path().join("tmp")).unwrap());
        let objects = Objects::open(&root.path().join("objects.git"), scratch).unwrap();
        let mut tree = Tree::default();
        for path in ["a.b", "a/b", "a/c/d", "a-", "a0", "b/\u{e9} x", "b.c/d", "c"] {
            tree.write(path, path.into());
        }
        let id = objects.save(&tree).unwrap();
        let git = |arguments: &[&str]| objects.git().args(arguments).line().unwrap();
        git(&["read-tree", id.as_str()]);
        git(&["fsck", "--strict"]);
        std::fs::remove_file(objects.path.join("index")).unwrap();
        let entries = tree.files().map(|(path, it)| format!("{} {}\t{path}\0", it.mode, it.blob));
        let mut update = objects.git();
        update.args(["update-index", "-z", "--index-info"]);
        update.feed(entries.collect::<String>().as_bytes()).unwrap();
        assert_eq!((git(&["write-tree"]), objects.load(&id).unwrap()), (id.0, tree));
    }
}
