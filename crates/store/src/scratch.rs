//! Temporary folders that outlive no process: each has a locked owner, and orphans are swept.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result};
use walkdir::WalkDir;

/// One process's share of a `tmp` folder.
pub struct ScratchArea {
    root: Scratch,
    next: AtomicU64,
    _owner: File,
}

/// A folder that is removed when this is dropped.
pub struct Scratch(PathBuf);

impl ScratchArea {
    pub fn open(tmp: &Path) -> Result<Self> {
        let open = || -> io::Result<Self> {
            fs::create_dir_all(tmp)?;
            // Held until the new folder has its owner, so that no sweep takes it for an orphan.
            let sweeping = File::open(tmp)?;
            sweeping.lock()?;
            for entry in fs::read_dir(tmp)? {
                let path = entry?.path();
                if File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                    // A dying sandbox may still write here; the next sweep gets what is left.
                    let _ = remove_tree(&path);
                }
            }
            let private = fs::Permissions::from_mode(0o700);
            let root = tempfile::Builder::new().prefix("").permissions(private).tempdir_in(tmp)?;
            let owner = File::open(root.path())?;
            owner.lock()?;
            Ok(Self { root: Scratch(root.keep()), next: AtomicU64::new(0), _owner: owner })
        };
        open().with_context(|| format!("cannot make a temporary folder in {}", tmp.display()))
    }

    /// One in the system's folder for temporary files, which no later command sweeps.
    pub(crate) fn private() -> Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let root = tempfile::Builder::new().prefix("swemill-").permissions(private).tempdir()?;
        let owner = File::open(root.path())?;
        Ok(Self { root: Scratch(root.keep()), next: AtomicU64::new(0), _owner: owner })
    }

    pub fn folder(&self) -> Result<Scratch> {
        let path = self.name();
        fs::create_dir(&*path).with_context(|| format!("cannot create {}", path.display()))?;
        Ok(path)
    }

    /// A path at which nothing lies yet.
    pub(crate) fn name(&self) -> Scratch {
        Scratch(self.lasting_name())
    }

    /// The same, for what is to last as long as the area.
    pub(crate) fn lasting_name(&self) -> PathBuf {
        self.root.join(self.next.fetch_add(1, Ordering::Relaxed).to_string())
    }
}

impl std::ops::Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.0);
    }
}

/// Removes a file or folder, also one whose permissions forbid it. No symlink is followed.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        found if !found.as_ref().is_ok_and(fs::Metadata::is_dir) => return fs::remove_file(path),
        _ => {}
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    let mut folders = vec![path.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(path)
}

/// Copies a file with its time, a link, an overlay's mark for a deleted file, or a folder without its content.
pub fn copy_entry(from: &Path, to: &Path) -> io::Result<()> {
    let meta = from.symlink_metadata()?;
    if meta.is_dir() {
        fs::create_dir(to).and_then(|()| fs::set_permissions(to, meta.permissions()))
    } else if meta.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)
    } else if meta.is_file() {
        fs::copy(from, to).and_then(|_| File::open(to)?.set_modified(meta.modified()?))
    } else {
        mark_deleted(to)
    }
}

/// As an overlay does.
pub fn mark_deleted(path: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, FileType, Mode, mknodat};
    Ok(mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// No symlink is followed.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let target = to.components().chain(entry.path().strip_prefix(from)?.components());
        copy_entry(entry.path(), &PathBuf::from_iter(target))
            .with_context(|| format!("cannot copy {}", entry.path().display()))?;
    }
    Ok(())
}

/// The disk space that a folder's readable files take.
pub fn folder_bytes(path: &Path) -> u64 {
    let entries = WalkDir::new(path).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|meta| meta.blocks() * 512).sum()
}

/// The room that is left on the disk that holds `path`.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail * disk.f_frsize)
}

/// Writes a file whole or leaves the old one. `tmp` is a folder on the same file system.
pub fn write_atomically<T>(
    path: &Path,
    tmp: &Path,
    write: impl FnOnce(&mut dyn Write) -> Result<T>,
) -> Result<T> {
    let attempt = || -> Result<T> {
        // A fixed name, so that repeating a killed command reuses what it left.
        let name = path.file_name().context("it is not the name of a file")?;
        let draft = tmp.join(format!(".{}.part", name.display()));
        let file = File::options().create(true).write(true).truncate(false).open(&draft)?;
        file.try_lock().context("another command is writing it")?;
        let draft = Scratch(draft);
        file.set_len(0)?;
        let mut buffer = BufWriter::new(&file);
        let result = write(&mut buffer)?;
        buffer.flush()?;
        file.sync_all()?;
        fs::rename(&*draft, path)?;
        Ok(result)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
