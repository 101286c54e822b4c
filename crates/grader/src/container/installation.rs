//! Checks the toolchain and the dependencies, which an agent in the same container can have edited.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use swemill_image::{Item, PROGRAM_FOLDER, layer_id};
use swemill_store::remove_tree;
use swemill_task::LayerId;
use walkdir::WalkDir;

use crate::exported::Setting;

/// The git objects of the start tree. They lie apart, so that an agent can do without its `.git`.
pub const OBJECTS_FOLDER: &str = "/opt/swemill/objects";

/// Where an image lists a layer's files. The layer's id is a hash of that list.
pub fn inventory_file(layer: &LayerId) -> String {
    format!("{PROGRAM_FOLDER}/{layer}.json")
}

/// Removes what was added, and caches that were changed. Returns a file that cannot be put right.
pub fn restore(setting: &Setting) -> Result<Option<String>> {
    let (root, mut known) = (Path::new("/"), BTreeMap::new());
    for layer in &setting.layers {
        let items = fs::read(inventory_file(layer))
            .ok()
            .and_then(|it| serde_json::from_slice::<Vec<Item>>(&it).ok());
        let Some(items) = items.filter(|items| layer_id(items) == *layer) else {
            return Ok(Some(inventory_file(layer)));
        };
        known.extend(items.into_iter().map(|item| (root.join(&item.path), item)));
    }

    let is_other =
        |path: &Path| path == Path::new(PROGRAM_FOLDER) || path == Path::new(OBJECTS_FOLDER);
    let installed = WalkDir::new("/opt/swemill")
        .min_depth(1)
        .into_iter()
        .filter_entry(|it| !is_other(it.path()));
    let added = installed
        .flatten()
        .map(walkdir::DirEntry::into_path)
        .filter(|path| !known.contains_key(path));
    // Runners look for their settings in the folders above the repository too.
    let above = fs::read_dir(root)?.flatten().map(|entry| entry.path()).filter(|path| {
        let is_settings = path
            .extension()
            .is_some_and(|it| ["py", "ini", "cfg", "toml"].iter().any(|ending| it == *ending));
        is_settings && path.is_file() || path.ends_with(".cargo")
    });
    let mut doomed: BTreeSet<_> = added.chain(above).chain(["/tmp/.swemill".into()]).collect();

    for (path, item) in &known {
        // The rest of a dependency layer is the agent's home, and what a layer deletes is not there.
        let is_checked = item.mode & 0o777 != 0
            && (item.path.starts_with("opt/") || item.path.starts_with("testbed/"));
        let found = is_checked.then(|| Item::read(root, Path::new(&item.path)).ok());
        if found
            .as_ref()
            .is_none_or(|found| found.as_ref().is_some_and(|it| it.content == item.content))
        {
            continue;
        }
        let cache = setting
            .caches
            .iter()
            .map(|cache| root.join(cache))
            .find(|cache| path.starts_with(cache));
        let is_record = item.path.contains("-info/") && !item.path.ends_with("entry_points.txt");
        match cache {
            Some(cache) => drop(doomed.insert(cache)),
            None if item.path.contains("__pycache__") => drop(doomed.insert(path.clone())),
            // Installing the project again rewrites its record, and `git clean` takes set-up's files.
            None if is_record || item.path.starts_with("testbed/") && found.flatten().is_none() => {
            }
            None => return Ok(Some(path.display().to_string())),
        }
    }
    doomed.iter().try_for_each(|path| remove_tree(path))?;
    Ok(None)
}
