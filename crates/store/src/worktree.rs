//! Reads the repository that an agent has worked in. Nothing in it is trusted, its `.git` least of all.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rustix::fs::{OFlags, ResolveFlags, openat2, readlinkat};
use rustix::io::Errno;
use swemill_task::limits::{MIB, PATCHED_BYTES, PATH_BYTES, REPOSITORY_FILES, SOURCE_BYTES};
use swemill_task::{Blobs, File, Layout, Mode, Tree};
use walkdir::{DirEntry, WalkDir};

use crate::is_derived;

pub struct Worktree<'a> {
    /// What the agent was given.
    pub start: &'a Tree,
    pub blobs: &'a dyn Blobs,
    /// What set-up left in it.
    pub untracked: &'a BTreeSet<String>,
    /// For work that has to fit into a patch, and so is to be without litter: the layout, and the tree
    /// with the fix, none of whose files is litter.
    pub sifted_by: Option<(&'a Layout, &'a Tree)>,
}

/// Whether the agent's own doing can explain it, and not the machine's.
fn is_agents(error: &io::Error) -> bool {
    Errno::from_io_error(error)
        .is_some_and(|it| [Errno::NOENT, Errno::NOTDIR, Errno::LOOP, Errno::ACCESS].contains(&it))
}

impl Worktree<'_> {
    /// The tree that a patch of all the agent's work would give, or why there is none.
    pub fn read(&self, root: &Path) -> Result<Result<Tree, String>> {
        match self.walk(root) {
            Err(error) if error.downcast_ref().is_some_and(is_agents) => {
                Ok(Err(format!("{error:#}")))
            }
            read => read,
        }
    }

    fn walk(&self, root: &Path) -> Result<Result<Tree, String>> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let folder =
            rustix::fs::open(root, flags, rustix::fs::Mode::empty()).map_err(io::Error::from);
        let (folder, ignores) = (
            fs::File::from(folder.context("the repository's folder cannot be read")?),
            self.ignores()?,
        );
        let name =
            |entry: &DirEntry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned());
        let entries = WalkDir::new(root).follow_root_links(false).min_depth(1).into_iter();
        let entries = entries
            .filter_entry(|it| name(it).is_some_and(|path| self.is_work(&path, it, &ignores)));
        let too_much = || {
            format!("the new files are past the limit of {} MiB, or too many", PATCHED_BYTES / MIB)
        };
        let (mut tree, mut room) = (Tree::default(), PATCHED_BYTES);
        for (count, entry) in entries.enumerate() {
            let entry = entry
                .map_err(|it| it.into_io_error().unwrap_or(Errno::LOOP.into()))
                .context("a folder cannot be read")?;
            let (path, kind) = (name(&entry).unwrap_or_default(), entry.file_type());
            if count >= 2 * REPOSITORY_FILES {
                return Ok(Err(too_much()));
            } else if !kind.is_file() && !kind.is_symlink() {
                continue;
            }
            let old = self.start.get(&path);
            let old_content = old
                .map(|it| self.blobs.read(it).map_err(io::Error::other))
                .transpose()?
                .unwrap_or_default();
            let most = room.max(old_content.len() as u64) + 1;
            let (mode, content) = read_file(&folder, &path, kind.is_symlink(), most)
                .with_context(|| format!("{path} cannot be read"))?;
            if let Some(old) = old.filter(|_| *content == *old_content) {
                tree.insert(&path, File { mode, ..old.clone() });
            } else if let Some(left) = room.checked_sub(content.len() as u64) {
                room = left;
                tree.insert(&path, File::new(mode, content));
            } else {
                return Ok(Err(too_much()));
            }
        }
        Ok(Ok(tree))
    }

    /// The start tree's own, innermost first.
    fn ignores(&self) -> Result<Vec<Gitignore>> {
        let mut ignores = Vec::new();
        for folder in self.start.paths().filter_map(|it| it.strip_suffix(".gitignore")) {
            let text =
                self.start.read(&format!("{folder}.gitignore"), self.blobs)?.unwrap_or_default();
            let mut builder = GitignoreBuilder::new(format!("/{folder}"));
            // git passes over a pattern that it cannot read, too.
            String::from_utf8_lossy(&text)
                .lines()
                .for_each(|line| drop(builder.add_line(None, line)));
            ignores.extend(builder.build());
        }
        ignores.sort_by_key(|it| std::cmp::Reverse(it.path().as_os_str().len()));
        Ok(ignores)
    }

    fn is_work(&self, path: &str, entry: &DirEntry, ignores: &[Gitignore]) -> bool {
        let holds = |tree: &Tree| tree.contains(path) || tree.below(path).next().is_some();
        if holds(self.start) || self.sifted_by.is_some_and(|it| holds(it.1)) {
            return true;
        }
        let is_marked = |mark: &&str| entry.path().join(mark).symlink_metadata().is_ok();
        let is_tools = entry.file_type().is_dir()
            && ["pyvenv.cfg", "CACHEDIR.TAG"].iter().any(is_marked)
            || entry.file_name() == ".git"
            || is_derived(path, |other| self.start.contains(other));
        path.len() <= PATH_BYTES
            && !is_tools
            && !self.untracked.contains(path)
            && !self.sifted_by.is_some_and(|it| self.is_litter(path, entry, ignores, it.0))
    }

    /// Of a new path: whether it is large, or one that the project ignores.
    fn is_litter(
        &self,
        path: &str,
        entry: &DirEntry,
        ignores: &[Gitignore],
        layout: &Layout,
    ) -> bool {
        let (is_folder, rooted) = (entry.file_type().is_dir(), Path::new("/").join(path));
        let inside = ignores.iter().filter(|it| rooted.starts_with(it.path()));
        let rule = inside
            .map(|it| it.matched_path_or_any_parents(&rooted, is_folder))
            .find(|it| !it.is_none());
        // A project can keep source in a folder that it ignores.
        let is_like = |other: &str| {
            Path::new(other).parent() == Path::new(path).parent()
                && Path::new(other).extension() == rooted.extension()
        };
        let is_beside_its_kind =
            || !is_folder && layout.is_source(path) && self.start.paths().any(is_like);
        !is_folder && entry.metadata().is_ok_and(|it| it.len() > SOURCE_BYTES)
            || rule.is_some_and(|it| it.is_ignore()) && !is_beside_its_kind()
    }
}

/// No link is followed, also if one has taken the place of a folder since that was listed.
fn read_file(root: &fs::File, path: &str, is_link: bool, most: u64) -> io::Result<(Mode, Vec<u8>)> {
    let flags =
        OFlags::NOFOLLOW | OFlags::CLOEXEC | if is_link { OFlags::PATH } else { OFlags::NONBLOCK };
    let resolve = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    let file = fs::File::from(openat2(root, path, flags, rustix::fs::Mode::empty(), resolve)?);
    if is_link {
        return Ok((Mode::Symlink, readlinkat(&file, "", Vec::new())?.into_bytes()));
    }
    let (is_program, mut content) =
        (file.metadata()?.permissions().mode() & 0o100 != 0, Vec::new());
    file.take(most).read_to_end(&mut content)?;
    Ok((if is_program { Mode::Executable } else { Mode::Plain }, content))
}
