//! The workspace's git objects. There are no refs: the database says which trees are in use.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use flate2::Compression;
use sha1::{Digest, Sha1};
use swemill_task::{BlobId, Blobs, File, Tree, TreeId, Trees, locked};

use crate::durable::{sync_file_system, sync_folder};
use crate::git::{self, Batch, Git};
use crate::loose::{loose_at, loose_path};
use crate::{Scratch, ScratchArea};

/// More new objects than this are synced with their whole file system, and not one by one.
const SYNCED_SINGLY: usize = 64;

/// New objects in temporary files, by the paths that they are to have.
type Drafts = BTreeMap<PathBuf, Scratch>;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lifetime {
    /// What is saved has to outlast a power cut.
    Durable,
    Temporary,
}

pub struct Objects {
    pub(crate) path: PathBuf,
    pub(crate) scratch: Arc<ScratchArea>,
    lifetime: Lifetime,
    /// Held while objects get their names. It says whether this process has synced those of earlier ones.
    naming: Mutex<bool>,
    reader: Mutex<Option<Batch>>,
    /// With how many diffs it has made.
    pub(crate) differ: Mutex<Option<(Batch, usize)>>,
}

impl Objects {
    pub(crate) fn open(path: &Path, scratch: Arc<ScratchArea>, lifetime: Lifetime) -> Result<Self> {
        if !path.exists() {
            let draft = scratch.folder()?;
            git::bare_command().args(["init", "--bare", "--template="]).arg(&*draft).bytes()?;
            fs::create_dir(draft.join("info"))?;
            fs::write(draft.join("info/attributes"), git::NO_CONVERSION)?;
            (lifetime == Lifetime::Durable).then(|| sync_file_system(&draft)).transpose()?;
            fs::rename(&*draft, path)?;
        }
        // Archivers and copying tools drop empty folders, without which git sees no repository.
        for folder in ["refs", "objects/pack"] {
            fs::create_dir_all(path.join(folder))?;
        }
        Ok(Self {
            path: path.to_owned(),
            scratch,
            lifetime,
            naming: Mutex::new(false),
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

    pub fn load_all(&self, ids: &Trees<TreeId>) -> Result<Trees> {
        ids.try_map(|id| self.load(id))
    }

    /// Written here and not by git, since each task saves three trees. When this returns, the tree
    /// is on the disk, so a record may name it.
    pub fn save(&self, tree: &Tree) -> Result<TreeId> {
        let mut drafts = Drafts::new();
        let id = self.draft_tree(tree, &mut drafts)?;
        self.publish(drafts).map(|()| id)
    }

    pub fn save_all(&self, trees: &Trees) -> Result<Trees<TreeId>> {
        let mut drafts = Drafts::new();
        let ids = trees.try_map(|tree| self.draft_tree(tree, &mut drafts))?;
        self.publish(drafts).map(|()| ids)
    }

    fn draft_tree(&self, tree: &Tree, drafts: &mut Drafts) -> Result<TreeId> {
        for (_, file) in tree.files() {
            if let Some(content) = &file.unsaved {
                self.draft("blob", file.blob.as_str(), content, drafts)?;
            }
        }
        Ok(TreeId(hex::encode(self.draft_folder(&Vec::from_iter(tree.files()), drafts)?)))
    }

    /// `files` are named from the folder. The order of their paths is git's order of its entries.
    fn draft_folder(&self, files: &[(&str, &File)], drafts: &mut Drafts) -> Result<Vec<u8>> {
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
                    (format!("40000 {}\0", &path[..end - 1]), self.draft_folder(&inner, drafts)?)
                }
            };
            listing.extend(head.bytes().chain(id));
        }
        let id = Sha1::new()
            .chain_update(format!("tree {}\0", listing.len()))
            .chain_update(&listing)
            .finalize();
        self.draft("tree", &hex::encode(id), &listing, drafts)?;
        Ok(id.to_vec())
    }

    fn draft(&self, kind: &str, id: &str, content: &[u8], drafts: &mut Drafts) -> Result<()> {
        let path = self.path.join("objects").join(loose_path(id));
        if !drafts.contains_key(&path) && !path.metadata().is_ok_and(|it| it.len() > 0) {
            let draft = self.scratch.name();
            fs::write(&*draft, loose_at(Compression::fast(), kind, content)?)
                .with_context(|| format!("cannot write {}", path.display()))?;
            drafts.insert(path, draft);
        }
        Ok(())
    }

    /// An object gets its name only once its content is on the disk, so one that has a name is whole.
    fn publish(&self, drafts: Drafts) -> Result<()> {
        let root = self.path.join("objects");
        let is_durable = self.lifetime == Lifetime::Durable;
        let publish = || -> io::Result<()> {
            if is_durable && drafts.len() > SYNCED_SINGLY {
                sync_file_system(&root)?;
            } else if is_durable {
                drafts.values().try_for_each(|draft| fs::File::open(&**draft)?.sync_all())?;
            }
            // Objects that were found in place may have just got their names from another thread.
            let mut has_synced_earlier = locked(&self.naming);
            let mut folders = BTreeSet::new();
            for (path, draft) in &drafts {
                let folder = path.parent().unwrap_or(&root);
                if !folder.exists() {
                    fs::create_dir_all(folder)?;
                    folders.insert(root.clone());
                }
                fs::rename(&**draft, path)?;
                folders.insert(folder.to_owned());
            }
            if !is_durable {
                return Ok(());
            }
            // Or from a command that was killed before it had synced them.
            if !std::mem::take(&mut *has_synced_earlier) || folders.len() > SYNCED_SINGLY {
                sync_file_system(&root)?;
            } else {
                folders.iter().try_for_each(|folder| sync_folder(folder))?;
            }
            *has_synced_earlier = true;
            Ok(())
        };
        publish().with_context(|| format!("cannot write to {}", root.display()))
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
        let objects =
            Objects::open(&root.path().join("objects.git"), scratch, Lifetime::Durable).unwrap();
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
