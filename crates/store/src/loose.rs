//! Git objects as files of their own.

use std::io::Write;

use anyhow::Result;
use flate2::Compression;
use flate2::write::ZlibEncoder;

/// An object as git stores it in a file of its own.
pub fn loose(kind: &str, content: &[u8]) -> Result<Vec<u8>> {
    loose_at(Compression::default(), kind, content)
}

pub(crate) fn loose_at(level: Compression, kind: &str, content: &[u8]) -> Result<Vec<u8>> {
    let mut file = ZlibEncoder::new(Vec::new(), level);
    write!(file, "{kind} {}\0", content.len())?;
    file.write_all(content)?;
    Ok(file.finish()?)
}

/// Where that file lies in a folder of objects.
pub fn loose_path(id: &str) -> String {
    let (folder, name) = id.split_at_checked(2).unwrap_or_default();
    format!("{folder}/{name}")
}
