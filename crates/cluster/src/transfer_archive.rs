//! What goes to or comes from a pod, as one object: trees, logs, lines of JSON, and perhaps a workspace's records.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use swemill_image::Deletions;
use swemill_store::{Scratch, Workspace, copy_tree};
use swemill_task::TreeId;

use crate::ObjectStore;

const LINES: &str = "lines.jsonl";
const TREES: &str = "trees.pack";

pub struct TransferArchive {
    pub root: PathBuf,
    scratch: Scratch,
}

impl TransferArchive {
    pub fn new(scratch: Scratch) -> Result<Self> {
        let root = scratch.join("archive");
        fs::create_dir(&root)?;
        Ok(Self { root, scratch })
    }

    pub fn get(store: &ObjectStore, key: &str, scratch: Scratch) -> Result<Self> {
        let archive = Self::new(scratch)?;
        store.get_folder(key, &archive.root, Deletions::None, &archive.scratch)?;
        Ok(archive)
    }

    pub fn put(&self, store: &ObjectStore, key: &str) -> Result<()> {
        store.put_folder(key, &self.root, &self.scratch)
    }

    /// Its records, with their trees and `more`. Layers travel by themselves.
    pub fn add_records(&self, workspace: &Workspace, more: &[TreeId]) -> Result<()> {
        let trees = workspace.copy_records(&self.root)?;
        self.add_trees(workspace, trees.iter().chain(more), None)?;
        copy_tree(&workspace.root().join("recipes"), &self.root.join("recipes"))
    }

    /// Without what the tree `known` holds.
    pub fn add_trees<'a>(
        &self,
        workspace: &Workspace,
        trees: impl Iterator<Item = &'a TreeId>,
        known: Option<&TreeId>,
    ) -> Result<()> {
        workspace.objects.write_pack(trees, known, &self.root.join(TREES))
    }

    pub fn add_logs(&self, workspace: &Workspace) -> Result<()> {
        copy_tree(&workspace.root().join("logs"), &self.root.join("logs"))
    }

    pub fn add_lines(&self, lines: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        let mut out =
            BufWriter::new(File::options().create(true).append(true).open(self.root.join(LINES))?);
        lines
            .into_iter()
            .try_for_each(|it| anyhow::Ok(writeln!(out, "{}", serde_json::to_string(&it)?)?))?;
        Ok(out.flush()?)
    }

    /// They are read one at a time.
    pub fn lines<T: DeserializeOwned>(&self) -> Result<impl Iterator<Item = Result<T>> + use<T>> {
        let lines = std::io::BufRead::lines(BufReader::new(File::open(self.root.join(LINES))?));
        Ok(lines.map(|it| Ok(serde_json::from_str(&it?)?)))
    }

    /// The workspace whose records it has, which lies in it.
    pub fn workspace(&self) -> Result<Workspace> {
        let workspace = Workspace::open(&self.root)?;
        self.unload_trees(&workspace).map(|()| workspace)
    }

    pub fn unload_trees(&self, workspace: &Workspace) -> Result<()> {
        workspace.objects.read_pack(&self.root.join(TREES))
    }

    /// Moves a log into `workspace`, if it has that, and says where it then is.
    pub fn unload_log(&self, name: &str, workspace: &Workspace) -> Result<Option<PathBuf>> {
        let name = Path::new(name).file_name().unwrap_or_default().to_string_lossy();
        let to = workspace.log_file(name.trim_end_matches(".log"));
        let from = self.root.join("logs").join(to.file_name().unwrap_or_default());
        let is_there = from.symlink_metadata().is_ok_and(|it| it.is_file());
        Ok(is_there.then(|| fs::rename(from, &to)).transpose()?.map(|()| to))
    }
}
