//! The files that have changed in one sandbox, on their way into another. Both ends run inside.
//!
//! It is no tar archive, which has neither deletions nor the exact times that build tools compare.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::files::{input, open_regular};

/// These are file systems of their own, and start empty.
const TEMPORARY: [&str; 2] = ["/tmp", "/dev/shm"];

/// A line of JSON. A file's bytes follow it.
#[derive(Serialize, Deserialize)]
struct Entry {
    path: Vec<u8>,
    mode: u32,
    modified: SystemTime,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    /// With the names in it. Any other has been deleted.
    Folder(Vec<Vec<u8>>),
    File(u64),
    Link(Vec<u8>),
}

fn read(path: &Path) -> io::Result<(Entry, Option<File>)> {
    let about = path.symlink_metadata()?;
    let (kind, file) = if about.is_dir() {
        let names = fs::read_dir(path)?.flatten().map(|it| it.file_name().into_vec());
        (Kind::Folder(names.collect()), None)
    } else if about.is_symlink() {
        (Kind::Link(fs::read_link(path)?.into_os_string().into_vec()), None)
    } else {
        (Kind::File(about.len()), Some(open_regular(path, OFlags::RDONLY)?))
    };
    let (mode, modified) =
        (about.permissions().mode(), about.modified().unwrap_or(SystemTime::UNIX_EPOCH));
    let modified = modified.max(SystemTime::UNIX_EPOCH);
    Ok((Entry { path: path.as_os_str().as_bytes().to_vec(), mode, modified, kind }, file))
}

/// What cannot be read is left out, such as a socket.
pub fn write(changed: Vec<Vec<u8>>, out: &mut dyn Write) -> io::Result<()> {
    let temporary = TEMPORARY.into_iter().flat_map(WalkDir::new).flatten().map(|it| it.into_path());
    let changed = changed.into_iter().map(|it| PathBuf::from(OsStr::from_bytes(&it)));
    let paths = BTreeSet::from_iter(changed.chain(temporary).chain([PathBuf::from("/")]));
    // What swemill has mounted is the same in every sandbox.
    let mounts = fs::read_to_string("/proc/self/mountinfo")?;
    let mounts = mounts.lines().filter_map(|it| it.split(' ').nth(4));
    let mounts = Vec::from_iter(mounts.filter(|it| *it != "/"));
    let is_own = |path: &&PathBuf| {
        let nearest = mounts.iter().filter(|it| path.starts_with(it)).max_by_key(|it| it.len());
        nearest.is_none_or(|it| TEMPORARY.contains(it))
    };
    for (entry, file) in paths.iter().filter(is_own).flat_map(|it| read(it)) {
        out.write_all((serde_json::to_string(&entry)? + "\n").as_bytes())?;
        if let (Kind::File(length), Some(file)) = (entry.kind, file) {
            // A background process can shorten it meanwhile.
            io::copy(&mut file.chain(io::repeat(0)).take(length), out)?;
        }
    }
    Ok(())
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(about) if about.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

pub fn restore() -> io::Result<()> {
    let (mut input, mut line, mut folders) = (BufReader::new(input()?), String::new(), Vec::new());
    while input.read_line(&mut line)? > 0 {
        let Entry { path, mode, modified, kind } =
            serde_json::from_str(&std::mem::take(&mut line))?;
        let path = PathBuf::from(OsStr::from_bytes(&path));
        if !matches!(kind, Kind::Folder(_)) || !path.symlink_metadata().is_ok_and(|it| it.is_dir())
        {
            remove(&path)?;
        }
        match kind {
            Kind::Folder(names) => {
                fs::create_dir_all(&path)?;
                let names = HashSet::<_>::from_iter(names);
                let all = fs::read_dir(&path)?.flatten();
                all.filter(|it| !names.contains(it.file_name().as_bytes()))
                    .try_for_each(|it| remove(&it.path()))?;
                folders.push((path, mode));
            }
            Kind::Link(target) => symlink(OsStr::from_bytes(&target), &path)?,
            Kind::File(length) => {
                let mut file = File::create_new(&path)?;
                io::copy(&mut input.by_ref().take(length), &mut file)?;
                file.set_modified(modified)?;
                file.set_permissions(Permissions::from_mode(mode))?;
            }
        }
    }
    folders
        .into_iter()
        .rev()
        .try_for_each(|(path, mode)| fs::set_permissions(path, Permissions::from_mode(mode)))
}
