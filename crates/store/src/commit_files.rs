//! Reads a commit's files into memory, with those of its submodules as plain files.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use swemill_task::limits::MIB;
use swemill_task::limits::{REPOSITORY_BYTES, REPOSITORY_FILES};
use swemill_task::{BadInput, File, Tree};

use crate::git::{self, Batch, Git};
use crate::{Cache, remote};

pub(crate) fn too_large() -> BadInput {
    BadInput(format!(
        "the repository is past the limit of {} MiB or {REPOSITORY_FILES} files. \
         Pass the folder of one project in it.",
        REPOSITORY_BYTES / MIB
    ))
}

/// Submodules past this many, at all depths together, are left out.
const SUBMODULES: usize = 64;
const MISSING: usize = 50;

#[derive(Default)]
pub struct CommitFiles {
    pub tree: Tree,
    pub notes: Vec<String>,
    bytes: u64,
    files: usize,
    submodules: usize,
}

impl CommitFiles {
    /// `place` is the repository's folder, or the URL that it was cloned from.
    pub fn read(git_dir: &Path, place: &Path, commit: &str) -> Result<Self> {
        let mut files = Self::default();
        files.add(git_dir, place, commit, "")?;
        Ok(files)
    }

    fn add(&mut self, git_dir: &Path, place: &Path, commit: &str, prefix: &str) -> Result<()> {
        let listing = git::command(git_dir).args(["ls-tree", "-r", "-z", commit]).bytes()?;
        self.files += git::tree_entries(&listing).count();
        if self.files > REPOSITORY_FILES {
            return Err(too_large().into());
        }
        let mut reader = Batch::of_blobs(git::command(git_dir))?;
        // A clone that was made without large files lacks a few. One without any is of no use.
        let mut spare = MISSING.min(git::tree_entries(&listing).count() / 20);
        for entry in git::tree_entries(&listing) {
            match entry {
                Ok((path, file)) => {
                    let content = match reader.read(&file.blob, REPOSITORY_BYTES - self.bytes) {
                        Err(error) if error.kind() == ErrorKind::FileTooLarge => Err(too_large())?,
                        Err(error) if error.kind() == ErrorKind::NotFound && spare > 0 => {
                            spare -= 1;
                            self.notes.push(format!(
                                "left out {prefix}{path}: this clone lacks its content"
                            ));
                            continue;
                        }
                        read => read.with_context(|| {
                            format!("cannot read {path}; is this a partial clone?")
                        })?,
                    };
                    self.bytes += content.len() as u64;
                    self.tree.insert(&format!("{prefix}{path}"), File::new(file.mode, content));
                }
                Err(path) if path.contains(char::REPLACEMENT_CHARACTER) => {
                    self.notes.push(format!("left out {prefix}{path}: its name is not UTF-8"));
                }
                Err(path) => {
                    self.submodules += 1;
                    let inside = format!("{prefix}{path}/");
                    if self.submodules > SUBMODULES
                        || !self.add_submodule(git_dir, place, commit, &path, &inside)?
                    {
                        self.notes.push(format!(
                            "left out the submodule {prefix}{path}. To have it, pass a clone after `git submodule update --init --recursive`"
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether its commit was found: in the user's checkout, or on the host that the URL names.
    fn add_submodule(
        &mut self,
        git_dir: &Path,
        place: &Path,
        commit: &str,
        path: &str,
        prefix: &str,
    ) -> Result<bool> {
        let pinned =
            git::command(git_dir).args(["rev-parse", &format!("{commit}:{path}")]).line()?;
        let has_commit = |git_dir: &Path| {
            git::command(git_dir).args(["cat-file", "-e", &pinned]).bytes().is_ok()
        };
        if place.is_dir() {
            let folder = place.join(path);
            let Some(own) = git::dir_of(&folder).ok().filter(|it| has_commit(Path::new(it))) else {
                return Ok(false);
            };
            return self.add(Path::new(&own), &folder, &pinned, prefix).map(|()| true);
        }
        let url = stated_url(git_dir, commit, path)
            .and_then(|it| remote::on_same_host(&place.to_string_lossy(), &it));
        let cache = Cache::open()?;
        let clone = cache.scratch()?;
        match url.filter(|url| remote::fetch_anonymously(url, &pinned, &clone).is_ok()) {
            Some(url) => self.add(&clone, Path::new(&url), &pinned, prefix).map(|()| true),
            None => Ok(false),
        }
    }
}

fn stated_url(git_dir: &Path, commit: &str, path: &str) -> Option<String> {
    let blob = format!("--blob={commit}:.gitmodules");
    let settings =
        git::command(git_dir).args(["config", "--no-includes", &blob, "--list"]).line().ok()?;
    let name = settings.lines().find_map(|line| line.strip_suffix(path)?.strip_suffix(".path="))?;
    settings
        .lines()
        .find_map(|line| line.strip_prefix(name)?.strip_prefix(".url="))
        .map(str::to_owned)
}
