//! Puts files into a sandbox and takes them out. This runs inside, so no path or link leads to the host.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, PROC_SUPER_MAGIC};
use walkdir::WalkDir;

use super::protocol::{Ending, INPUT};

fn placed(path: &str) -> PathBuf {
    Path::new("/testbed").join(path)
}

pub fn input() -> io::Result<File> {
    File::open(format!("/swemill/{INPUT}"))
}

/// A pipe could hold this process up for ever, and `/proc` holds its own memory.
pub fn open_regular(path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::from_raw_mode(0o666))?);
    let is_regular =
        file.metadata()?.is_file() && rustix::fs::fstatfs(&file)?.f_type != PROC_SUPER_MAGIC;
    if is_regular { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn put(path: &str, is_archive: bool) -> io::Result<()> {
    let path = placed(path);
    if is_archive {
        fs::create_dir_all(&path)?;
        let mut archive = tar::Archive::new(io::BufReader::new(input()?));
        // A compiler would take a file with an old time for one that it has seen.
        archive.set_preserve_mtime(false);
        return archive
            .unpack(&path)
            .map_err(|error| io::Error::other(format!("{:#}", anyhow::Error::from(error))));
    }
    path.parent().map(fs::create_dir_all).transpose()?;
    let mut file = open_regular(&path, OFlags::WRONLY | OFlags::CREATE)?;
    file.set_len(0)?;
    io::copy(&mut input()?, &mut file).map(drop)
}

/// A folder goes as a tar archive of its files, folders and links.
pub fn get(path: &str, out: &mut dyn Write) -> io::Result<Ending> {
    let (path, limit) = (placed(path), swemill_task::limits::TRANSFER_BYTES);
    let mut out = Limited { out, left: limit };
    if !path.metadata()?.is_dir() {
        io::copy(&mut open_regular(&path, OFlags::RDONLY)?, &mut out)?;
        return Ok(Ending::default());
    }
    let mut archive = tar::Builder::new(out);
    archive.follow_symlinks(false);
    archive.sparse(false);
    for entry in WalkDir::new(&path).min_depth(1).same_file_system(true).sort_by_file_name() {
        let entry = entry?;
        let (name, kind) =
            (entry.path().strip_prefix(&path).unwrap_or(entry.path()), entry.file_type());
        if kind.is_file() {
            archive.append_file(name, &mut open_regular(entry.path(), OFlags::RDONLY)?)?;
        } else if kind.is_dir() || kind.is_symlink() {
            archive.append_path_with_name(entry.path(), name)?;
        }
    }
    archive.finish()?;
    Ok(Ending { is_archive: true, ..Ending::default() })
}

struct Limited<'a> {
    out: &'a mut dyn Write,
    left: u64,
}

impl Write for Limited<'_> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        use swemill_task::limits::{MIB, TRANSFER_BYTES};
        let too_large = || io::Error::other(format!("it is over {} MiB", TRANSFER_BYTES / MIB));
        self.left = self.left.checked_sub(data.len() as u64).ok_or_else(too_large)?;
        self.out.write_all(data).map(|()| data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
