//! Reads and writes the files that the user names.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result};
use swemill_store::write_atomically;
use swemill_task::limits::MIB;
use swemill_task::{BadInput, refuse};

/// Reads UTF-8, or what a byte-order mark names. `-` is standard input.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    if path.metadata().is_ok_and(|meta| meta.len() > limit) {
        refuse!("{name} is past the limit of {} MiB", limit / MIB);
    }
    let read = match path.as_os_str() == "-" {
        true => io::stdin().take(limit + 1).read_to_end(&mut bytes),
        false => File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)),
    };
    if read.map_err(|error| BadInput(format!("cannot read {name}: {error}")))? as u64 > limit {
        refuse!("{name} is past the limit of {} MiB", limit / MIB);
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => refuse!("{name} is not UTF-8 text. Save it as UTF-8."),
    }
}

/// Replaces a file whole or not at all. `-`, a pipe or a device is written as it goes.
pub fn write<T>(path: &Path, write: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    if path.as_os_str() == "-" {
        return write(&mut io::stdout().lock());
    } else if path.is_dir() {
        refuse!("{} is a folder. Name a file.", path.display());
    } else if path.exists() && !path.is_file() {
        return write(&mut File::options().write(true).open(path)?);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    write_atomically(&path, folder, write)
}
