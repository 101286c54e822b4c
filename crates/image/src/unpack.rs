//! Unpacks a layer's tar file, which is untrusted, as an overlay would show it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use swemill_store::{mark_deleted, remove_tree};
use tar::EntryType;
use walkdir::WalkDir;

/// What becomes of a layer's marks for deleted files.
#[derive(Clone, Copy, PartialEq)]
pub enum Deletions {
    /// `root` holds the layers below, and the files go.
    Apply,
    /// `root` is a layer by itself, and gets an overlay's marks.
    Keep,
    /// It is no layer, and such names are ordinary files.
    None,
}

/// Owners, set-id bits and devices are left out. No symlink is followed.
pub fn unpack(tar: impl Read, root: &Path, deletions: Deletions) -> Result<()> {
    let mut added = HashSet::new();
    for entry in tar::Archive::new(tar).entries()? {
        let mut entry = entry?;
        let name = entry.path()?.into_owned();
        let Some(path) = place(root, &name)? else { continue };
        added.extend(path.ancestors().map(Path::to_owned));
        match path
            .file_name()
            .unwrap_or_default()
            .as_bytes()
            .strip_prefix(b".wh.")
            .filter(|_| deletions != Deletions::None)
        {
            Some(b".wh..opq") => remove_older(path.parent().unwrap_or(root), &added),
            Some(b"" | b"." | b"..") => bail!("{} deletes no file", name.display()),
            Some(gone) => delete(&path.with_file_name(OsStr::from_bytes(gone)), deletions),
            None => write(&mut entry, root, &path),
        }
        .with_context(|| format!("cannot unpack {}", name.display()))?;
    }
    Ok(())
}

/// Where `name` lies under `root`, after everything on the way to it has been made a real folder.
fn place(root: &Path, name: &Path) -> Result<Option<PathBuf>> {
    let mut path = root.to_owned();
    for part in name.components() {
        ensure!(part != Component::ParentDir, "{} leads out of its layer", name.display());
        if let Component::Normal(part) = part {
            make_folder(&path)?;
            path.push(part);
        }
    }
    Ok((path != root).then_some(path))
}

fn make_folder(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
        return Ok(());
    }
    remove_tree(path).and_then(|()| fs::create_dir(path))
}

fn delete(path: &Path, deletions: Deletions) -> Result<()> {
    remove_tree(path)?;
    if deletions == Deletions::Keep {
        mark_deleted(path)?;
    }
    Ok(())
}

fn remove_older(folder: &Path, added: &HashSet<PathBuf>) -> Result<()> {
    let entries: Vec<_> = WalkDir::new(folder).contents_first(true).into_iter().flatten().collect();
    let mut older = entries.iter().filter(|entry| !added.contains(entry.path()));
    Ok(older.try_for_each(|entry| remove_tree(entry.path()))?)
}

fn write(entry: &mut tar::Entry<'_, impl Read>, root: &Path, path: &Path) -> Result<()> {
    let kind = entry.header().entry_type();
    if kind.is_dir() {
        return Ok(make_folder(path)?);
    }
    remove_tree(path)?;
    match (kind, entry.link_name()?.map(|target| target.into_owned())) {
        (EntryType::Symlink, Some(target)) => symlink(target, path)?,
        (EntryType::Link, Some(target)) => {
            fs::hard_link(place(root, &target)?.context("it links to the root")?, path)?;
        }
        (EntryType::Regular | EntryType::Continuous, _) => {
            let mode = if entry.header().mode()? & 0o111 == 0 { 0o644 } else { 0o755 };
            let mut file = File::options().write(true).create_new(true).mode(mode).open(path)?;
            io::copy(entry, &mut file)?;
            let seconds = entry.header().mtime()?.min(u32::MAX.into());
            file.set_modified(UNIX_EPOCH + Duration::from_secs(seconds))?;
        }
        _ => {}
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Packer, inventory, layer_id, prune};

    fn tar(add: impl FnOnce(&mut Packer<&mut Vec<u8>>) -> io::Result<()>) -> Vec<u8> {
        let mut bytes = Vec::new();
        add(&mut Packer::new(&mut bytes)).unwrap();
        bytes
    }

    #[test]
    fn deletions_apply_and_nothing_goes_through_a_link() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("canary"), "").unwrap();
        let target = outside.path().as_os_str().as_bytes();
        let lower = tar(|it| {
            ["a", "b", "c"].iter().try_for_each(|name| it.link(name, target))?;
            ["gone", "opaque/old"].iter().try_for_each(|name| it.file(name, false, b""))
        });
        let upper = tar(|it| {
            let names = [
                "a/new",
                "b/.wh.canary",
                "c/.wh..wh..opq",
                ".wh.gone",
                "opaque/new",
                "opaque/.wh..wh..opq",
            ];
            names.iter().try_for_each(|name| it.file(name, false, b""))
        });
        for layer in [lower, upper] {
            unpack(&layer[..], root.path(), Deletions::Apply).unwrap();
        }
        let paths = |root| Vec::from_iter(inventory(root).unwrap().into_iter().map(|it| it.path));
        assert_eq!(paths(root.path()), ["a", "a/new", "b", "c", "opaque", "opaque/new"]);
        assert_eq!(paths(outside.path()), ["canary"]);

        let parent = tar(|it| it.file("a/.wh...", false, b""));
        assert!(unpack(&parent[..], root.path(), Deletions::Apply).is_err());
    }

    #[test]
    fn packed_layer_unpacks_to_the_same_id() {
        let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let [first, second] = folders.each_ref().map(|it| it.path());
        let long = "café/".repeat(40);
        let layer = tar(|it| {
            it.file(format!("{long}program"), true, b"text")?;
            it.link(format!("{long}link"), format!("./{long}/.").as_bytes())?;
            it.link("short", b"a/./b/")?;
            it.delete("gone")
        });
        unpack(&layer[..], first, Deletions::Keep).unwrap();
        unpack(&tar(|it| it.tree(first).map_err(io::Error::other))[..], second, Deletions::Keep)
            .unwrap();
        let ids = [first, second].map(|root| {
            prune(root, &|_, _| true).unwrap();
            layer_id(&inventory(root).unwrap())
        });
        assert_eq!(ids[0], ids[1]);
        assert_eq!(fs::read_link(second.join("short")).unwrap().as_os_str(), "a/./b/");
        assert!(second.join("gone").exists());
    }
}
