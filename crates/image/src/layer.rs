//! Layers: folders named by a hash of their content, which are never changed once sealed.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use swemill_store::{remove_tree, sync_file_system, sync_folder};
use swemill_task::{LayerId, digest};
use walkdir::WalkDir;

/// Removes from a draft whatever `keep` declines, and makes the rest safe to read and to mount:
/// no set-id bits, no devices, nothing that its owner cannot open. `keep` gets each path from the
/// draft's root, folders first. No symlink is followed.
pub fn prune(draft: &Path, keep: &dyn Fn(&Path, bool) -> bool) -> Result<()> {
    let mut folders = vec![draft.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o755))?;
        // This mark would hide the folders under it, and neither the hash nor a copy carries it.
        let _ = rustix::fs::removexattr(&folder, "user.overlay.opaque");
        for entry in fs::read_dir(&folder)? {
            let entry = entry?;
            let (path, kind) = (entry.path(), entry.file_type()?);
            // An overlay marks a deleted file with a character device.
            if kind.is_fifo() || kind.is_socket() || !keep(path.strip_prefix(draft)?, kind.is_dir())
            {
                remove_tree(&path)?;
            } else if kind.is_dir() {
                folders.push(path);
            } else if kind.is_file() {
                let is_program = entry.metadata()?.permissions().mode() & 0o100 != 0;
                fs::set_permissions(
                    &path,
                    Permissions::from_mode(if is_program { 0o755 } else { 0o644 }),
                )?;
            }
        }
    }
    Ok(())
}

/// One entry of a layer.
#[derive(Serialize, Deserialize)]
pub struct Item {
    pub path: String,
    pub mode: u32,
    /// In hex: the hash of a file, or the target of a link.
    pub content: String,
}

impl Item {
    pub fn read(root: &Path, path: &Path) -> Result<Self> {
        let full = root.join(path);
        let meta = full.symlink_metadata()?;
        let content = match meta.file_type() {
            kind if kind.is_file() => file_hash(&full)?,
            kind if kind.is_symlink() => {
                fs::read_link(&full)?.into_os_string().into_encoded_bytes()
            }
            _ => Vec::new(),
        };
        let path = path.to_string_lossy().into_owned();
        Ok(Self { path, mode: meta.permissions().mode(), content: hex::encode(content) })
    }
}

/// All that a folder holds, in order.
pub fn inventory(root: &Path) -> Result<Vec<Item>> {
    let entries = WalkDir::new(root).min_depth(1).sort_by_file_name().into_iter();
    entries.map(|entry| Item::read(root, entry?.path().strip_prefix(root)?)).collect()
}

pub fn layer_id(inventory: &[Item]) -> LayerId {
    let mut hasher = Sha256::new();
    for Item { path, mode, content } in inventory {
        let content = hex::decode(content).unwrap_or_default();
        hasher.update(digest([path.as_bytes(), &mode.to_le_bytes(), &content]));
    }
    LayerId(hex::encode(&hasher.finalize()[..16]))
}

/// Moves a pruned draft into `layers`, which is on the same file system, under its hash.
pub fn seal(draft: &Path, layers: &Path) -> Result<LayerId> {
    let seal = || -> Result<LayerId> {
        let id = layer_id(&inventory(draft)?);
        let sealed = layers.join(id.as_str());
        if !sealed.exists() {
            sync_file_system(draft)?;
            fs::rename(draft, sealed)?;
        }
        sync_folder(layers)?;
        Ok(id)
    };
    seal().with_context(|| format!("cannot store a layer in {}", layers.display()))
}

pub(crate) fn file_hash(path: &Path) -> Result<Vec<u8>> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha256::new(), [0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().to_vec()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn same_content_is_one_layer_and_links_are_not_followed() {
        let root = tempfile::tempdir().unwrap();
        let outside = root.path().join("outside");
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("drop"), "canary").unwrap();
        let layer = |name: &str, content: &str| {
            let draft = root.path().join(name);
            fs::create_dir(&draft).unwrap();
            fs::write(draft.join("file"), content).unwrap();
            fs::set_permissions(draft.join("file"), Permissions::from_mode(0o4700)).unwrap();
            fs::write(draft.join("drop"), name).unwrap();
            std::os::unix::fs::symlink(&outside, draft.join("link")).unwrap();
            prune(&draft, &|path, _| !path.ends_with("drop")).unwrap();
            seal(&draft, root.path()).unwrap()
        };
        let id = layer("a", "same");
        assert_eq!(id, layer("b", "same"));
        assert_ne!(id, layer("c", "other"));
        assert!(outside.join("drop").exists());
        let mode = root.path().join(id.0).join("file").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o7777, 0o755);
    }
}
