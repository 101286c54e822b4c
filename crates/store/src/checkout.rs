//! Writes a tree to disk: as bare files, or as the one-commit repository that an agent gets.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use sha1::{Digest, Sha1};
use swemill_task::{Blobs, Mode, Tree, TreeId};
use walkdir::WalkDir;

use crate::git::{self, Git};
use crate::{Objects, loose, loose_path};

/// The time of every file and of the commit, so that neither points at an edit: 2020-01-01.
pub const FILE_TIME: Duration = Duration::from_secs(1_577_836_800);

/// Writes `tree` into the empty folder `root`. Files for which `is_new` holds get the present
/// time, which tells a compiler that its products are out of date.
pub fn write_files(
    tree: &Tree,
    blobs: &dyn Blobs,
    root: &Path,
    is_new: impl Fn(&str) -> bool,
) -> Result<()> {
    let old = SystemTime::UNIX_EPOCH + FILE_TIME;
    let write = || -> Result<()> {
        fs::create_dir_all(root)?;
        for (path, file) in tree.files() {
            let target = root.join(path);
            fs::create_dir_all(target.parent().unwrap_or(root))?;
            let content = blobs.read(file)?;
            if file.mode == Mode::Symlink
                && !content.contains(&0)
                && (1..4096).contains(&content.len())
            {
                symlink(std::ffi::OsStr::from_bytes(&content), &target)?;
                continue;
            }
            let mode = if file.mode == Mode::Executable { 0o755 } else { 0o644 };
            let mut out = File::options().write(true).create_new(true).mode(mode).open(&target)?;
            out.write_all(&content)?;
            out.set_modified(if is_new(path) { SystemTime::now() } else { old })?;
        }
        for entry in WalkDir::new(root).into_iter().filter_entry(|it| it.file_name() != ".git") {
            let entry = entry?;
            if entry.file_type().is_dir() {
                File::open(entry.path())?.set_modified(old)?;
            }
        }
        Ok(())
    };
    write().with_context(|| format!("cannot write the repository to {}", root.display()))
}

/// The id and the text of the one commit of a checkout.
pub fn commit_of(tree: &TreeId) -> (String, String) {
    let who = format!("swemill <swemill@localhost> {} +0000", FILE_TIME.as_secs());
    let text = format!("tree {tree}\nauthor {who}\ncommitter {who}\n\nInitial commit\n");
    (hex::encode(Sha1::digest(format!("commit {}\0{text}", text.len()))), text)
}

/// Files in a checkout's `.git` that keep its status clean.
pub fn git_settings(untracked: &[String]) -> [(&'static str, String); 2] {
    let mut ignored = String::from("__pycache__/\n.pytest_cache/\n*.egg-info/\n/target/\n");
    ignored.extend(untracked.iter().map(|path| format!("/{path}\n")));
    [("info/attributes", git::NO_CONVERSION.to_owned()), ("info/exclude", ignored)]
}

impl Objects {
    /// Writes a repository whose only commit holds `id`, and returns that commit. Its
    /// `git status` is clean, also once the files in `untracked` and build products appear.
    pub fn checkout(&self, id: &TreeId, untracked: &[String], root: &Path) -> Result<String> {
        fs::create_dir_all(root)?;
        let root = root.canonicalize()?;
        let (git_dir, (commit, text)) = (root.join(".git"), commit_of(id));
        let mut files =
            Vec::from(git_settings(untracked).map(|(name, it)| (name.to_owned(), it.into_bytes())));
        files.extend([
            ("HEAD".to_owned(), b"ref: refs/heads/main\n".into()),
            (
                "config".to_owned(),
                b"[core]\n\trepositoryformatversion = 0\n\tfilemode = true\n\tbare = false\n"
                    .into(),
            ),
            ("refs/heads/main".to_owned(), format!("{commit}\n").into()),
            (format!("objects/{}", loose_path(&commit)), loose("commit", text.as_bytes())?),
        ]);
        for (path, content) in
            files.into_iter().map(|(path, content)| (git_dir.join(path), content))
        {
            fs::create_dir_all(path.parent().unwrap_or(&git_dir))?;
            fs::write(path, content)?;
        }
        let git = || {
            let mut git = git::command(&git_dir);
            git.current_dir(&root).args(["-c", "core.logAllRefUpdates=false"]);
            git.args(["-c", "core.protectNTFS=false", "-c", "core.fsync=none"]);
            git
        };
        // Packed afresh, so that no trace of a delta against the solved file comes along.
        let pack = || {
            let pack = [
                "pack-objects",
                "--revs",
                "--stdout",
                "--no-reuse-object",
                "--window=0",
                "--compression=0",
            ];
            let pack = self.git().args(pack).feed(format!("{id}\n").as_bytes())?;
            git().args(["index-pack", "--stdin"]).feed(&pack)
        };
        std::thread::scope(|scope| {
            let packing = scope.spawn(pack);
            write_files(&self.load(id)?, self, &root, |_| false)?;
            packing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        git().args(["reset", "--quiet"]).bytes()?;
        Ok(commit)
    }

    /// Tags the commit of a checkout, for projects that take their version from git.
    pub fn tag(&self, root: &Path, name: &str) {
        // A version that is no valid tag leaves the project to its own default.
        let tag =
            ["-c", "user.name=swemill", "-c", "user.email=swemill@localhost", "tag", "-m", ""];
        let _ = git::command(&root.join(".git")).args(tag).args(["--", name]).bytes();
    }
}

/// Says what the repository at `root` holds beyond one root commit of the tree `id`.
pub fn history_fault(root: &Path, id: &TreeId) -> Result<Option<String>> {
    let git = |arguments: &[&str]| git::command(&root.join(".git")).args(arguments).line();
    let reachable = git(&["rev-list", "--objects", "--no-object-names", "HEAD"])?;
    let stored = git(&["cat-file", "--batch-all-objects", "--batch-check"])?;
    let fault = if git(&["log", "--all", "--reflog", "--format=%T%P"])? != id.0 {
        Some("its history is not one commit of the start tree")
    } else if stored.lines().count() != reachable.lines().count() {
        Some("it holds git objects that are not part of the start tree")
    } else {
        None
    };
    Ok(fault.map(str::to_owned))
}
