//! Writes a layer's tar file. The same files give the same bytes, on any machine and at any time.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use swemill_store::{Cache, FILE_TIME, write_atomically};
use tar::{EntryType, Header};
use walkdir::WalkDir;

use crate::blob::Blob;

pub struct Packer<W: Write> {
    tar: tar::Builder<W>,
    keeps_times: bool,
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(FILE_TIME.as_secs());
    header
}

impl<W: Write> Packer<W> {
    pub fn new(out: W) -> Self {
        Self { tar: tar::Builder::new(out), keeps_times: false }
    }

    /// For a copy in which a compiler can still tell what is out of date.
    pub fn with_times(out: W) -> Self {
        Self { keeps_times: true, ..Self::new(out) }
    }

    pub fn folder(&mut self, path: impl AsRef<Path>) -> io::Result<()> {
        self.tar.append_data(&mut header(EntryType::Directory, 0o755, 0), path, io::empty())
    }

    pub fn file(
        &mut self,
        path: impl AsRef<Path>,
        is_program: bool,
        content: &[u8],
    ) -> io::Result<()> {
        self.stream(path, is_program, content.len() as u64, content)
    }

    pub fn stream(
        &mut self,
        path: impl AsRef<Path>,
        is_program: bool,
        size: u64,
        content: impl Read,
    ) -> io::Result<()> {
        let mode = if is_program { 0o755 } else { 0o644 };
        self.tar.append_data(&mut header(EntryType::Regular, mode, size), path, content.take(size))
    }

    pub fn link(&mut self, path: impl AsRef<Path>, target: &[u8]) -> io::Result<()> {
        // The library's own way tidies a target such as `a/./b`, which would change it.
        let mut link = header(EntryType::Symlink, 0o777, 0);
        if link.set_link_name_literal(target).is_err() {
            let mut long = header(EntryType::GNULongLink, 0o644, target.len() as u64 + 1);
            self.tar.append_data(&mut long, "@LongLink", target.chain(&[0][..]))?;
        }
        self.tar.append_data(&mut link, path, io::empty())
    }

    /// Hides a file or folder of the layers below.
    pub fn delete(&mut self, path: impl AsRef<Path>) -> io::Result<()> {
        let mut name = std::ffi::OsString::from(".wh.");
        name.push(path.as_ref().file_name().unwrap_or_default());
        self.file(path.as_ref().with_file_name(name), false, &[])
    }

    /// Adds what lies under `root`.
    pub fn tree(&mut self, root: &Path) -> Result<()> {
        self.tree_in(root, Path::new(""))
    }

    /// The same, in a `folder` of the layer.
    pub fn tree_in(&mut self, root: &Path, folder: &Path) -> Result<()> {
        for entry in WalkDir::new(root).min_depth(1).sort_by_file_name() {
            let entry = entry?;
            let (path, kind) = (&folder.join(entry.path().strip_prefix(root)?), entry.file_type());
            if kind.is_dir() {
                self.folder(path)?;
            } else if kind.is_symlink() {
                self.link(path, fs::read_link(entry.path())?.as_os_str().as_encoded_bytes())?;
            } else if kind.is_char_device() {
                self.delete(path)?;
            } else if self.keeps_times {
                self.tar.append_file(path, &mut File::open(entry.path())?)?;
            } else {
                let meta = entry.metadata()?;
                self.stream(
                    path,
                    meta.permissions().mode() & 0o100 != 0,
                    meta.len(),
                    File::open(entry.path())?,
                )?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.tar.finish()?;
        self.tar.get_mut().flush()
    }
}

impl Blob {
    /// A layer of what `add` adds, in a file in `folder`.
    pub fn pack(
        folder: &Path,
        add: impl FnOnce(&mut Packer<&mut dyn Write>) -> Result<()>,
    ) -> Result<Self> {
        let blob = Self::write(folder, |out| {
            let mut packer = Packer::new(out);
            add(&mut packer)?;
            Ok(packer.tar.finish()?)
        });
        blob.with_context(|| format!("cannot write a layer in {}", folder.display()))
    }
}

/// A sealed layer as a blob. That of a layer in the cache is kept there, and any other in `scratch`.
pub fn layer_blob(layer: &Path, cache: &Cache, scratch: &Path) -> Result<Blob> {
    let Ok(id) = layer.strip_prefix(cache.layers()) else {
        return Blob::pack(scratch, |packer| packer.tree(layer));
    };
    kept_blob(id, cache, |packer| packer.tree(layer))
}

/// The layer that `add` makes, which the cache keeps under `name`.
pub fn kept_blob(
    name: &Path,
    cache: &Cache,
    add: impl FnOnce(&mut Packer<&mut dyn Write>) -> Result<()>,
) -> Result<Blob> {
    let record = cache.blobs().join(name).with_extension("json");
    let kept = || {
        let blob: Blob = serde_json::from_slice(&fs::read(&record).ok()?).ok()?;
        blob.in_folder(&cache.blobs()).ok().filter(|blob| blob.path.exists())
    };
    if let Some(blob) = kept() {
        return Ok(blob);
    }
    let draft = cache.scratch()?;
    let blob = Blob::pack(&draft, add)?.move_to(&cache.blobs())?;
    write_atomically(&record, &draft, |out| Ok(serde_json::to_writer(out, &blob)?))?;
    Ok(blob)
}
