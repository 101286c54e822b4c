//! Reads the user's repository, from a URL, a git repository or a plain folder, without changing it.

use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result};
use swemill_task::limits::{REPOSITORY_BYTES, REPOSITORY_FILES};
use swemill_task::{BadInput, File, InMemory, Mode, Repository, Tree, refuse};

use crate::commit_files::{CommitFiles, too_large};
use crate::git::{self, Git};
use crate::pages::pages;
use crate::{Cache, History, bundles, is_derived, license, remote, workspace};

/// Where version control keeps every earlier state of the files.
const HISTORIES: &[&str] = &[".git", ".hg", ".svn", ".bzr", ".jj", ".sl", ".pijul", "_darcs"];

pub struct Imported {
    /// Held in memory.
    pub tree: Tree,
    pub repository: Repository,
    /// What the user should know about what was left out.
    pub notes: Vec<String>,
    /// The folder of the repository that `tree` is, if not its root.
    pub folder: Option<String>,
    /// `None` for a plain folder.
    pub history: Option<History>,
}

impl Imported {
    pub fn narrow(&mut self, folder: &str) -> Result<(), BadInput> {
        let submodules = self.tree.read(".gitmodules", &InMemory).ok().flatten();
        // A project in a folder often leaves this to the repository's root.
        self.repository.license = license::of(&self.tree, None);
        (self.tree, self.folder) = (self.tree.subtree(folder), Some(folder.to_owned()));
        if self.tree.is_empty() {
            refuse!("the recipe's `folder` is `{folder}`, and the repository has no such folder");
        }
        // This list tells other people's code from the project's.
        let (listed, inside) = (submodules.unwrap_or_default(), format!("path = {folder}/"));
        let listed = String::from_utf8_lossy(&listed);
        if listed.contains(&inside) {
            self.tree.write(".gitmodules", listed.replace(&inside, "path = ").into_bytes());
        }
        Ok(())
    }
}

pub fn import(given: &str, rev: Option<&str>) -> Result<Imported> {
    let (address, given) = (given, &remote::redacted(given));
    let path = Path::new(given);
    let imported = if !path.exists() && remote::is_url(given) {
        let cache = Cache::open()?;
        let clone = cache.scratch()?;
        remote::clone(address, &clone)?;
        let imported = from_git(&clone, path, rev)?;
        let git_dir = clone.to_owned();
        Imported { history: Some(History::new(&git_dir, path, Some((clone, cache)))), ..imported }
    } else if path.is_dir() {
        let path = path.canonicalize()?;
        if path.join(".git").exists() {
            from_work_tree(&path, rev)?
        } else if path.join("HEAD").is_file() && path.join("objects").is_dir() {
            Imported {
                history: Some(History::new(&path, &path, None)),
                ..from_git(&path, &path, rev)?
            }
        } else if rev.is_some() {
            refuse!("--rev needs a git repository, and {given} is a plain folder");
        } else {
            from_folder(&path)?
        }
    } else if path.exists() {
        refuse!("{given} is a file. Pass a folder or a git URL; unpack an archive first.");
    } else {
        refuse!("{given} does not exist. Pass a folder or a git URL.");
    };

    if imported.tree.is_empty() {
        refuse!("{given} holds no files. Pass the root folder of a project.");
    }
    Ok(imported)
}

impl History {
    /// The repository at `commit`. Its `history` is `None`.
    pub fn import(&self, commit: &str) -> Result<Imported> {
        from_git(&self.git_dir, &self.place, Some(commit))
    }
}

fn without_derived(mut tree: Tree, notes: &mut Vec<String>) -> Result<Tree> {
    let bundles = [bundles(&tree, &InMemory)?, pages(&tree, &InMemory)?].concat();
    notes.extend(bundles.first().map(|path| {
        format!(
            "left out built copies of the source, which would give answers away ({path}, for one)"
        )
    }));
    let derived = tree.paths().filter(|path| is_derived(path, |other| tree.contains(other)));
    for path in Vec::from_iter(derived.map(str::to_owned).chain(bundles)) {
        tree.remove(&path);
    }
    Ok(tree)
}

fn from_work_tree(path: &Path, rev: Option<&str>) -> Result<Imported> {
    let git_dir = git::dir_of(path)
        .map_err(|error| BadInput(format!("{} is a broken repository: {error}", path.display())))?;
    let git_dir = Path::new(&git_dir);
    if rev.is_none()
        && git::command(git_dir).args(["rev-parse", "--verify", "HEAD"]).bytes().is_err()
    {
        return from_folder(path);
    }
    let mut imported = from_git(git_dir, path, rev)?;
    imported.history = Some(History::new(git_dir, path, None));
    // Compared here because `git status` would run the filters that the repository configures.
    let is_edited = |(name, file): &(&str, &File)| {
        let on_disk = path.join(name);
        let is_regular = on_disk.symlink_metadata().is_ok_and(|meta| meta.is_file());
        is_regular && fs::read(on_disk).ok().as_deref() != file.unsaved.as_deref()
    };
    if let Some((name, _)) = imported.tree.files().find(is_edited).filter(|_| rev.is_none()) {
        imported
            .notes
            .push(format!("using the last commit, without your edits (to {name}, for one)"));
    }
    Ok(imported)
}

fn from_git(git_dir: &Path, folder: &Path, rev: Option<&str>) -> Result<Imported> {
    let git = |arguments: &[&str]| git::command(git_dir).args(arguments).line();
    let rev = rev.unwrap_or("HEAD");
    let Ok(commit) =
        git(&["rev-parse", "--verify", "--end-of-options", &format!("{rev}^{{commit}}")])
    else {
        refuse!("the repository has no commit `{rev}`. Pass a branch, tag or hash to --rev.");
    };
    let CommitFiles { tree, mut notes, .. } = CommitFiles::read(git_dir, folder, &commit)?;
    let header = git(&["cat-file", "commit", &commit])?;
    let committer = header.lines().find(|line| line.starts_with("committer "));
    let time = committer.and_then(|line| line.rsplit(' ').nth(1)?.parse().ok());
    let origin = git(&["config", "remote.origin.url"]).ok();
    let repository = Repository {
        name: name(origin.as_deref().and_then(remote::owner_and_name), folder),
        version: git(&["describe", "--tags", "--abbrev=0", "--match=*[0-9].[0-9]*", &commit]).ok(),
        commit: Some(commit),
        time: time.unwrap_or(0),
        license: None,
    };
    let tree = without_derived(tree, &mut notes)?;
    Ok(Imported { tree, repository, notes, folder: None, history: None })
}

fn from_folder(root: &Path) -> Result<Imported> {
    // A release ships files that its own .gitignore names, such as a generated version module.
    let is_release = ["PKG-INFO", "Cargo.toml.orig"].iter().any(|name| root.join(name).exists());
    let is_foreign = |path: &Path| {
        let marks = ["pyvenv.cfg", "CACHEDIR.TAG", "conda-meta", workspace::DATABASE];
        HISTORIES.iter().any(|name| path.ends_with(name))
            || marks.iter().any(|mark| path.join(mark).exists())
    };
    let walk = ignore::WalkBuilder::new(root)
        .standard_filters(false)
        .git_ignore(!is_release)
        .require_git(false)
        .filter_entry(move |entry| entry.depth() == 0 || !is_foreign(entry.path()))
        .build();

    let (mut files, mut notes, mut bytes, mut time) = (Vec::new(), Vec::new(), 0, 0);
    for entry in walk {
        let entry = entry.with_context(|| format!("cannot read {}", root.display()))?;
        let meta = entry.metadata()?;
        let mode = match meta.file_type() {
            kind if kind.is_symlink() => Mode::Symlink,
            kind if !kind.is_file() => continue,
            _ if meta.mode() & 0o100 != 0 => Mode::Executable,
            _ => Mode::Plain,
        };
        bytes += meta.len();
        time = time.max(meta.mtime());
        files.push((entry.into_path(), mode));
        if bytes > REPOSITORY_BYTES || files.len() > REPOSITORY_FILES {
            return Err(too_large().into());
        }
    }
    let mut tree = Tree::default();
    for (path, mode) in files {
        let content = match mode {
            Mode::Symlink => fs::read_link(&path).map(|target| target.into_os_string().into_vec()),
            _ => fs::read(&path),
        };
        let content = content.with_context(|| format!("cannot read {}", path.display()))?;
        match path.strip_prefix(root)?.to_str() {
            Some(name) => tree.insert(name, File::new(mode, content)),
            None => notes.push(format!("left out {}: its name is not UTF-8", path.display())),
        }
    }
    let about = tree.read("PKG-INFO", &InMemory)?.unwrap_or_default();
    let about = String::from_utf8_lossy(&about);
    let version = about.lines().find_map(|line| line.strip_prefix("Version: ")).map(str::to_owned);
    let time = time.unsigned_abs();
    let repository =
        Repository { name: name(None, root), commit: None, version, time, license: None };
    let tree = without_derived(tree, &mut notes)?;
    Ok(Imported { tree, repository, notes, folder: None, history: None })
}

/// The name that a repository at an HTTP or HTTPS address gets. Any other needs the user's own machine,
/// and so does one with a password, which must not leave that machine.
pub fn name_of_url(url: &str) -> Option<String> {
    let is_web = url.starts_with("http://") || url.starts_with("https://");
    let is_web = is_web && remote::redacted(url) == url;
    is_web.then(|| name(remote::owner_and_name(url), Path::new(url)))
}

/// `owner/name`, in characters that are safe in a path, a URL and a container's name.
fn name(remote: Option<(String, String)>, folder: &Path) -> String {
    let folder = folder.file_name().unwrap_or_default().to_string_lossy();
    let (owner, name) = remote.unwrap_or(("local".into(), folder.trim_end_matches(".git").into()));
    let safe = |part: String| {
        let part = part.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "-");
        match part.trim_matches(['.', '_', '-']) {
            "" => "repository".to_owned(),
            part => part.chars().take(80).collect(),
        }
    };
    format!("{}/{}", safe(owner), safe(name))
}
