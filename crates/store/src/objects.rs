//! The workspace's git objects. There are no refs: the database says which trees are in use.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use swemill_task::{BlobId, Blobs, Tree, TreeId};

use crate::ScratchArea;
use crate::git::{self, BlobReader, Git};

pub struct Objects {
    pub(crate) path: PathBuf,
    pub(crate) scratch: Arc<ScratchArea>,
    reader: Mutex<Option<BlobReader>>,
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
        Ok(Self { path: path.to_owned(), scratch, reader: Mutex::new(None) })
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

    pub fn save(&self, tree: &Tree) -> Result<TreeId> {
        let (mut blobs, mut entries) = (Vec::new(), String::new());
        for (path, file) in tree.files() {
            if let Some(content) = &file.unsaved {
                blobs.extend(format!("blob\ndata {}\n", content.len()).bytes());
                blobs.extend_from_slice(content);
            }
            entries += &format!("{} {}\t{path}\0", file.mode, file.blob);
        }
        if !blobs.is_empty() {
            self.git().args(["fast-import", "--quiet"]).feed(&blobs)?;
        }
        let scratch = self.scratch.folder()?;
        let git = || {
            let mut git = self.git();
            git.env("GIT_INDEX_FILE", scratch.join("index")).args(["-c", "core.protectNTFS=false"]);
            git
        };
        git().args(["update-index", "-z", "--index-info"]).feed(entries.as_bytes())?;
        Ok(TreeId(git().arg("write-tree").line()?))
    }
}

impl Blobs for Objects {
    fn read_saved(&self, blob: &BlobId) -> io::Result<Arc<[u8]>> {
        let mut slot = self.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let mut reader = slot.take().map_or_else(|| BlobReader::start(self.git()), Ok)?;
        let content = reader.read(blob, u64::MAX)?;
        *slot = Some(reader);
        Ok(content.into())
    }
}
