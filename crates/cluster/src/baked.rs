//! What a pod's image already has, entered into the pod's cache so that it is not fetched and unpacked again.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::Result;
use swemill_environment::GIT;
use swemill_image::{Image, prune};
use swemill_sandbox::pod::{BAKED, WRITABLE};
use swemill_store::{Cache, copy_tree};
use swemill_task::LayerId;

pub fn link_layers(cache: &Cache) -> Result<()> {
    for layer in fs::read_dir(BAKED).into_iter().flatten() {
        let layer = layer?;
        symlink(layer.path(), cache.layers().join(layer.file_name()))?;
    }
    Ok(())
}

/// Only the folders that a slot's own cover. That is enough to run tests on, and not to scan for leaks.
pub fn sketch_base(id: &LayerId, cache: &Cache) -> Result<()> {
    let root = cache.layers().join(id.as_str());
    fs::create_dir(&root)?;
    for folder in WRITABLE.iter().filter(|it| !it.starts_with("dev/")) {
        let (from, to) = (Path::new("/").join(folder), root.join(folder));
        if from.is_dir() {
            fs::create_dir_all(to.parent().unwrap_or(&root))?;
            copy_tree(&from, &to)?;
        }
    }
    prune(&root, &|path, _| path != Path::new(&GIT[1..]))?;
    Ok(fs::write(cache.image_record(id.as_str()), serde_json::to_vec(&Image::default())?)?)
}
