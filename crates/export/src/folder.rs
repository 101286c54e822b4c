//! Writes an export's folder whole or not at all, and never over anything of the user's.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};
use swemill_image::{inventory, layer_id};
use swemill_store::remove_tree;
use swemill_task::refuse;

/// Holds a hash of the rest, by which an export that nobody has touched is known.
const STAMP: &str = ".swemill/stamp";

fn stamp(root: &Path) -> Result<String> {
    let mut items = inventory(root)?;
    items.retain(|item| item.path != STAMP);
    // Modes depend on the user's umask.
    items.iter_mut().for_each(|item| item.mode = 0);
    Ok(layer_id(&items).0)
}

pub fn check_folder(path: &Path) -> Result<()> {
    let is_empty =
        fs::read_dir(path).map_or(!path.exists(), |mut entries| entries.next().is_none());
    if !is_empty
        && !fs::read_to_string(path.join(STAMP))
            .is_ok_and(|it| stamp(path).is_ok_and(|now| now == it))
    {
        refuse!(
            "{} is in the way. Name a new or empty folder, or an export that has not been edited.",
            path.display()
        );
    }
    Ok(())
}

pub fn write_folder<T>(path: &Path, write: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    // A fixed name, so that repeating a killed command clears away what it left.
    let aside = path.with_file_name(format!(
        ".{}.part",
        path.file_name().context("the root is no export")?.display()
    ));
    fs::create_dir_all(&aside).with_context(|| format!("cannot create {}", aside.display()))?;
    let lock = File::open(&aside)?;
    lock.try_lock().with_context(|| format!("another command is writing {}", path.display()))?;
    let [new, old] = ["new", "old"].map(|name| aside.join(name));
    let attempt = || {
        [&new, &old].into_iter().try_for_each(|it| remove_tree(it))?;
        fs::create_dir(&new)?;
        let written = write(&new)?;
        fs::create_dir_all(new.join(STAMP).parent().unwrap_or(&new))?;
        fs::write(new.join(STAMP), stamp(&new)?)?;
        check_folder(&path)?;
        if path.exists() {
            fs::rename(&path, &old)?;
        }
        fs::rename(&new, &path)?;
        anyhow::Ok(written)
    };
    let outcome = attempt().with_context(|| format!("cannot write {}", path.display()));
    let cleared = remove_tree(&aside);
    outcome.and_then(|written| Ok(cleared.map(|()| written)?))
}
