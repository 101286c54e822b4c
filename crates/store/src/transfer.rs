//! Git objects on their way to or from another repository: an image's, an export's or a workspace's.

use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use swemill_task::{BlobId, Blobs, TreeId};

use crate::checkout::commit_of;
use crate::durable::sync_folder;
use crate::git::{self, Git};
use crate::objects::Lifetime;
use crate::{Objects, ScratchArea, loose, loose_path};

impl Objects {
    /// A store in `scratch` that reads through to a folder of objects.
    pub fn borrowing(folder: &Path, scratch: Arc<ScratchArea>, place: &Path) -> Result<Self> {
        fs::create_dir_all(place)?;
        let objects = Self::open(&place.join("objects.git"), scratch, Lifetime::Temporary)?;
        fs::write(
            objects.path.join("objects/info/alternates"),
            folder.as_os_str().as_encoded_bytes(),
        )?;
        Ok(objects)
    }

    /// The ids of a tree and of the trees in it.
    pub fn subtrees(&self, id: &TreeId) -> Result<Vec<String>> {
        let listing = self.git().args(["ls-tree", "-r", "-d", id.as_str()]).line()?;
        let inner = listing.lines().filter_map(|line| line.split_whitespace().nth(2));
        Ok(inner.chain([id.as_str()]).map(str::to_owned).collect())
    }

    pub fn read_loose(&self, kind: &str, id: &str) -> Result<Vec<u8>> {
        loose(kind, &self.read_saved(&BlobId(id.to_owned()))?)
    }

    /// An index of a tree, which knows nothing of any machine's files.
    pub fn index(&self, id: &TreeId) -> Result<Vec<u8>> {
        let (scratch, mut git) = (self.scratch.folder()?, self.git());
        git.env("GIT_INDEX_FILE", scratch.join("index")).args(["-c", "core.protectNTFS=false"]);
        git.args(["read-tree", id.as_str()]).bytes()?;
        Ok(fs::read(scratch.join("index"))?)
    }

    /// What the tree `known` holds is left out.
    pub fn write_pack<'a>(
        &self,
        trees: impl Iterator<Item = &'a TreeId>,
        known: Option<&TreeId>,
        path: &Path,
    ) -> Result<()> {
        let lines = trees.map(|id| format!("{id}\n")).chain(known.map(|id| format!("^{id}\n")));
        let (trees, mut git) = (String::from_iter(lines), self.git());
        git.args([
            "pack-objects",
            "--revs",
            "--stdout",
            "--quiet",
            "--threads=1",
            "--no-reuse-object",
        ]);
        git.stdin(Stdio::piped()).stdout(File::create(path)?).stderr(Stdio::piped());
        let output = git::finish(git.spawn()?, trees.as_bytes())?;
        ensure!(output.status.success(), "cannot pack the trees: {}", git::complaint(&output));
        Ok(())
    }

    pub fn read_pack(&self, path: &Path) -> Result<()> {
        let pack = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        let output = self.git().args(["index-pack", "--stdin"]).stdin(pack).output()?;
        ensure!(output.status.success(), "cannot read the trees: {}", git::complaint(&output));
        // git syncs a pack's content, and not its name.
        Ok(sync_folder(&self.path.join("objects/pack"))?)
    }

    /// Makes `root` a bare repository in which each branch is the one commit of a checkout.
    pub fn write_branches(&self, branches: &[(String, TreeId)], root: &Path) -> Result<()> {
        let first = branches.first().context("there is no branch")?;
        git::bare_command()
            .args(["init", "--bare", "--template=", "-b", &first.0])
            .arg(root)
            .bytes()?;
        let (target, scratch) = (
            Self::open(&root.canonicalize()?, self.scratch.clone(), Lifetime::Temporary)?,
            self.scratch.folder()?,
        );
        self.write_pack(branches.iter().map(|(_, tree)| tree), None, &scratch.join("pack"))?;
        target.read_pack(&scratch.join("pack"))?;
        for (name, tree) in branches {
            let (id, commit) = commit_of(tree);
            let files = [
                (format!("objects/{}", loose_path(&id)), loose("commit", commit.as_bytes())?),
                (format!("refs/heads/{name}"), format!("{id}\n").into()),
            ];
            for (path, content) in files.map(|(path, content)| (root.join(path), content)) {
                fs::create_dir_all(path.parent().unwrap_or(root))?;
                fs::write(path, content)?;
            }
        }
        Ok(())
    }
}
