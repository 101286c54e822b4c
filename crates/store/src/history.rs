//! Reads the commits of the user's repository, and what they change.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use swemill_task::limits::{COMMITS, REPOSITORY_BYTES};
use swemill_task::{BlobId, Blobs, File, locked};

use crate::git::{self, Batch, Git};
use crate::{Cache, Scratch};

/// A longer message is cut.
const MESSAGE_CHARS: usize = 16_000;

pub struct History {
    pub(crate) git_dir: PathBuf,
    /// The repository's folder, or the URL that it was cloned from.
    pub(crate) place: PathBuf,
    reader: Mutex<Option<Batch>>,
    _clone: Option<(Scratch, Cache)>,
}

pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    /// When it landed, and when it was written, in seconds since 1970.
    pub time: u64,
    pub written: u64,
    pub message: String,
}

/// A file as it was and as it became.
#[derive(Clone)]
pub struct Difference {
    pub path: String,
    pub old: Option<File>,
    pub new: Option<File>,
}

impl History {
    pub(crate) fn new(git_dir: &Path, place: &Path, clone: Option<(Scratch, Cache)>) -> Self {
        let (git_dir, place) = (git_dir.to_owned(), place.to_owned());
        Self { git_dir, place, reader: Mutex::default(), _clone: clone }
    }

    /// Writes a bare repository with its commits and tags, and none of its settings.
    pub fn copy_to(&self, folder: &Path) -> Result<()> {
        let mut git = git::bare_command();
        git.env("GIT_ALLOW_PROTOCOL", "file").args([
            "-c",
            "safe.directory=*",
            "clone",
            "--quiet",
            "--bare",
            "--template=",
            "--no-hardlinks",
            "--dissociate",
            "--",
        ]);
        git.arg(&self.git_dir)
            .arg(folder)
            .bytes()
            .context("cannot copy the repository's history")?;
        Ok(std::fs::write(folder.join("config"), "[core]\n\tbare = true\n")?)
    }

    /// Of what [`Self::copy_to`] wrote.
    pub fn at(folder: &Path) -> Self {
        Self::new(folder, folder, None)
    }

    fn git(&self) -> std::process::Command {
        git::command(&self.git_dir)
    }

    /// `head` and its ancestors, the newest first and none before its children.
    pub fn commits(&self, head: &str) -> Result<Vec<Commit>> {
        let options =
            ["--date-order", "--encoding=UTF-8", "--format=%x00%P%x00%ct%x00%at%x00%B%x00"];
        let mut git = self.git();
        git.arg("rev-list").args(options).arg(format!("--max-count={COMMITS}")).args([head, "--"]);
        let listing = git.bytes().context("cannot read the repository's history")?;
        let fields = Vec::from_iter(listing.split(|&byte| byte == 0).map(String::from_utf8_lossy));
        let commits =
            fields.as_chunks().0.iter().map(|[header, parents, time, written, message]| Commit {
                id: header.split_whitespace().last().unwrap_or_default().to_owned(),
                parents: parents.split_whitespace().map(str::to_owned).collect(),
                time: time.parse().unwrap_or(0),
                written: written.parse().unwrap_or(0),
                message: message.trim().replace("\r\n", "\n").chars().take(MESSAGE_CHARS).collect(),
            });
        Ok(commits.collect())
    }

    /// The commits that have a tag with a version in its name.
    pub fn tagged(&self) -> Result<HashSet<String>> {
        let format = "--format=%(objectname) %(*objectname)";
        let listing =
            self.git().args(["for-each-ref", format, "refs/tags/**/*[0-9].[0-9]*"]).line()?;
        Ok(listing.split_whitespace().map(str::to_owned).collect())
    }

    pub fn is_shallow(&self) -> bool {
        self.git()
            .args(["rev-parse", "--is-shallow-repository"])
            .line()
            .is_ok_and(|it| it == "true")
    }

    /// For each parent and commit, the files that differ inside `folder`, named from there.
    pub fn differences(
        &self,
        pairs: &[[&str; 2]],
        folder: Option<&str>,
    ) -> Result<Vec<Vec<Difference>>> {
        let input: String =
            pairs.iter().map(|[parent, commit]| format!("{commit} {parent}\n")).collect();
        let options = ["--stdin", "--always", "-r", "-z", "--raw", "--no-renames", "--no-ext-diff"];
        let listing = self.git().arg("diff-tree").args(options).feed(input.as_bytes());
        let listing = listing.context("cannot compare commits; is this a partial clone?")?;
        let prefix = folder.map_or(String::new(), |it| format!("{it}/"));
        let (mut all, mut fields) =
            (Vec::<Vec<Difference>>::new(), listing.split(|&byte| byte == 0));
        while let Some(field) = fields.next().filter(|it| !it.is_empty()) {
            let Some(about) = field.strip_prefix(b":") else {
                all.push(Vec::new());
                continue;
            };
            let about = Vec::from_iter(str::from_utf8(about)?.split(' '));
            let file = |side: usize| {
                let blob = BlobId((*about.get(side + 2)?).to_owned());
                Some(File { mode: about[side].parse().ok()?, blob, unsaved: None })
            };
            let path = fields.next().and_then(|it| str::from_utf8(it).ok()?.strip_prefix(&prefix));
            if let (Some(path), Some(own)) = (path, all.last_mut()) {
                own.push(Difference { path: path.to_owned(), old: file(0), new: file(1) });
            }
        }
        anyhow::ensure!(
            all.len() == pairs.len(),
            "git compared {} of {} commits",
            all.len(),
            pairs.len()
        );
        Ok(all)
    }

    /// The commits that have `ancestor` behind them or are it, among those that `head` has.
    pub fn descendants(&self, ancestor: &str, head: &str) -> HashSet<String> {
        let range = format!("{ancestor}..{head}");
        let listing = self
            .git()
            .args(["rev-list", "--ancestry-path", "--end-of-options", &range, "--"])
            .line();
        listing.unwrap_or_default().lines().chain([ancestor]).map(str::to_owned).collect()
    }
}

impl Blobs for History {
    fn read_saved(&self, blob: &BlobId) -> io::Result<Arc<[u8]>> {
        let mut slot = locked(&self.reader);
        let mut reader = slot.take().map_or_else(|| Batch::of_blobs(self.git()), Ok)?;
        let content = reader.read(blob, REPOSITORY_BYTES).map_err(|error| {
            io::Error::other(format!("{error}. If this is a partial clone, pass a whole one."))
        })?;
        *slot = Some(reader);
        Ok(content.into())
    }
}
