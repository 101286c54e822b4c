//! Makes a slot's folders show a stack of layers, by copying only what differs from the last time.
//! No process is in the slot meanwhile, and no link in it is followed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::os::unix::fs::{FileTypeExt, MetadataExt, lchown, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use swemill_store::{copy_entry, mark_deleted, remove_tree};
use swemill_task::locked;
use walkdir::WalkDir;

use super::layout::{BAKED, WRITABLE};
use crate::Spec;
use crate::mode::set_mode;

/// These are too large to compare for each run. They are linked, and belong to a user that the slot is not.
const FROZEN: [&str; 2] = ["opt/swemill/toolchain", "opt/swemill/git"];
const OTHER_USER: u32 = 1;
/// An overlay does not keep these either.
const TEMPORARY: [&str; 3] = ["tmp", "var/tmp", "dev/shm"];

/// It changes with any change to a file, since no program can set back the time of that.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    changed: (i64, i64),
    bytes: u64,
}

impl Stamp {
    fn of(meta: &Metadata) -> Self {
        Self { inode: meta.ino(), changed: (meta.ctime(), meta.ctime_nsec()), bytes: meta.len() }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Folder {
        mode: u32,
    },
    File(Stamp),
    /// A folder of [`FROZEN`], with all that is in it.
    Frozen(Stamp),
    Deleted,
}

type Listing = Arc<Vec<(PathBuf, Kind)>>;

/// Of the sealed layers, by whether they are listed with frozen folders.
#[derive(Default)]
pub struct Listings(Mutex<HashMap<(PathBuf, bool), Listing>>);

fn is_writable(path: &Path) -> bool {
    WRITABLE.iter().any(|it| path.starts_with(it))
}

/// Where a slot can read the layer in its own image.
fn baked(layer: &Path) -> Option<PathBuf> {
    fs::read_link(layer).ok().filter(|it| it.starts_with(BAKED))
}

/// What lies outside the writable folders has to be in the image, as a base is.
fn list(layer: &Path, freezes: bool, is_base: bool) -> Result<Listing> {
    let (mut entries, mut listing) = (WalkDir::new(layer).min_depth(1).into_iter(), Vec::new());
    while let Some(entry) = entries.next().transpose()? {
        let (path, meta) = (entry.path().strip_prefix(layer)?.to_owned(), entry.metadata()?);
        let kind = match meta.file_type() {
            kind if kind.is_char_device() => Kind::Deleted,
            kind if kind.is_dir() && freezes && FROZEN.iter().any(|it| path == Path::new(it)) => {
                Kind::Frozen(Stamp::of(&meta))
            }
            kind if kind.is_dir() => Kind::Folder { mode: meta.mode() & 0o7777 },
            _ => Kind::File(Stamp::of(&meta)),
        };
        let is_aside =
            !is_writable(&path) && !WRITABLE.iter().any(|it| Path::new(it).starts_with(&path));
        if matches!(kind, Kind::Frozen(_)) || is_base && is_aside && meta.is_dir() {
            entries.skip_current_dir();
        }
        let is_lacking = is_aside
            && !is_base
            && meta.is_file()
            && Path::new("/").join(&path).symlink_metadata().is_err();
        ensure!(
            !is_lacking,
            "the pod's image lacks /{}. Pass a --base that has the recipe's `system` packages.",
            path.display()
        );
        listing.extend(
            (is_writable(&path) && !WRITABLE.iter().any(|it| path == Path::new(it)))
                .then_some((path, kind)),
        );
    }
    Ok(listing.into())
}

pub struct Mirror {
    pub root: PathBuf,
    /// What was put at each path, and how it then looked there.
    shown: BTreeMap<PathBuf, (Kind, Stamp)>,
}

impl Mirror {
    pub fn new(root: PathBuf) -> Self {
        Self { root, shown: BTreeMap::new() }
    }

    pub fn show(&mut self, spec: &Spec, listings: &Listings) -> Result<()> {
        let sealed = Vec::from_iter(spec.base.iter().map(|it| &it.root).chain(&spec.layers));
        let all = Vec::from_iter(sealed.iter().copied().chain(&spec.files));
        // Set-up may write to a toolchain, and its layer then adds to that folder.
        let are_whole = FROZEN
            .iter()
            .all(|folder| all.iter().filter(|it| it.join(folder).exists()).count() <= 1);
        let mut wanted = BTreeMap::<PathBuf, (Kind, &Path)>::new();
        for (index, layer) in all.iter().enumerate() {
            let freezes = are_whole && (!spec.network || baked(layer).is_some());
            let key = (layer.to_path_buf(), freezes);
            let known = locked(&listings.0).get(&key).cloned();
            let listing =
                known.map_or_else(|| list(layer, freezes, index < spec.base.iter().len()), Ok)?;
            locked(&listings.0).extend((index < sealed.len()).then(|| (key, listing.clone())));
            for (path, kind) in listing.iter() {
                let covered = wanted.insert(path.clone(), (*kind, layer));
                if matches!(covered, Some((Kind::Folder { .. }, _)))
                    && !matches!(kind, Kind::Folder { .. })
                {
                    wanted.retain(|it, _| it == path || !it.starts_with(path));
                }
            }
        }
        wanted.retain(|_, it| it.0 != Kind::Deleted);
        let mut stays = HashSet::new();
        self.compare(|path, entry, is_as_shown| {
            let stands =
                is_as_shown.is_some_and(|kind| wanted.get(path).is_some_and(|it| it.0 == kind));
            if stands {
                stays.insert(path.to_owned());
            } else {
                remove_tree(entry)?;
            }
            Ok(stands)
        })?;
        self.shown.retain(|path, _| stays.contains(path));
        for (path, (kind, layer)) in wanted.iter().filter(|it| !stays.contains(it.0)) {
            let (from, to) = (layer.join(path), self.root.join(path));
            match kind {
                Kind::Frozen(_) => match baked(layer) {
                    Some(layer) => symlink(layer.join(path), &to)?,
                    None => freeze(&from, &to)?,
                },
                _ => copy_entry(&from, &to)?,
            }
            self.shown.insert(path.clone(), (*kind, Stamp::of(&to.symlink_metadata()?)));
        }
        WRITABLE.iter().try_for_each(|it| {
            set_mode(&self.root.join(it), if TEMPORARY.contains(it) { 0o1777 } else { 0o755 })
        })?;
        Ok(())
    }

    /// The size of the files that are not as they were put there. A run may be changing them.
    pub fn growth(&self) -> u64 {
        let entries = WalkDir::new(&self.root)
            .into_iter()
            .filter_entry(|it| it.metadata().is_ok_and(|it| it.uid() != OTHER_USER));
        let written = |entry: walkdir::DirEntry| {
            let (meta, shown) = (
                entry.metadata().ok()?,
                self.shown.get(entry.path().strip_prefix(&self.root).ok()?),
            );
            shown.is_none_or(|it| it.1 != Stamp::of(&meta)).then(|| meta.blocks() * 512)
        };
        entries.flatten().filter_map(written).sum()
    }

    /// Gives `visit` each entry, with what it was made from if it is unchanged. That says whether to go into it.
    fn compare(
        &self,
        mut visit: impl FnMut(&Path, &Path, Option<Kind>) -> Result<bool>,
    ) -> Result<()> {
        for folder in WRITABLE.map(|it| self.root.join(it)) {
            fs::create_dir_all(&folder)?;
            let mut entries = WalkDir::new(folder).min_depth(1).into_iter();
            while let Some(entry) = entries.next().transpose()? {
                let (path, meta) = (entry.path().strip_prefix(&self.root)?, entry.metadata()?);
                let kind = self.shown.get(path).filter(|(kind, stamp)| match kind {
                    Kind::Folder { mode } => meta.is_dir() && meta.mode() & 0o7777 == *mode,
                    _ => *stamp == Stamp::of(&meta),
                });
                let kind = kind.map(|it| it.0);
                let is_wanted = visit(path, entry.path(), kind)?;
                if meta.is_dir() && (!is_wanted || matches!(kind, Some(Kind::Frozen(_)))) {
                    entries.skip_current_dir();
                }
            }
        }
        Ok(())
    }

    /// Moves what was written into `upper`, as an overlay would have it.
    pub fn take_changes(&mut self, upper: &Path) -> Result<()> {
        let (mut seen, mut folders) = (HashSet::new(), HashSet::from(WRITABLE.map(PathBuf::from)));
        let placed = |path: &Path| {
            fs::create_dir_all(upper.join(path.parent().unwrap_or(path))).map(|()| upper.join(path))
        };
        fs::create_dir_all(upper)?;
        self.compare(|path, entry, is_as_shown| {
            let is_folder = entry.symlink_metadata()?.is_dir();
            seen.insert(path.to_owned());
            folders.extend(
                (is_folder && !matches!(is_as_shown, Some(Kind::Frozen(_))))
                    .then(|| path.to_owned()),
            );
            match is_as_shown {
                _ if TEMPORARY.iter().any(|it| path.starts_with(it)) => return Ok(false),
                Some(_) => {}
                None if is_folder => fs::create_dir_all(upper.join(path))?,
                // The slot's folders are mounts of the same volume, which the worker sees whole.
                None => fs::rename(entry, placed(path)?)?,
            }
            Ok(true)
        })?;
        let gone = self
            .shown
            .keys()
            .filter(|it| !seen.contains(*it) && it.parent().is_some_and(|it| folders.contains(it)));
        for path in gone.filter(|it| !TEMPORARY.iter().any(|folder| it.starts_with(folder))) {
            mark_deleted(&placed(path)?)?;
        }
        Ok(())
    }
}

fn freeze(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_file() {
            fs::hard_link(entry.path(), &target)?
        } else {
            copy_entry(entry.path(), &target)?
        }
        lchown(&target, Some(OTHER_USER), None)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn put(path: PathBuf, text: &str) -> Result<()> {
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, text)?)
    }

    fn files(root: &Path) -> Vec<String> {
        let entries = WalkDir::new(root)
            .sort_by_file_name()
            .into_iter()
            .flatten()
            .filter(|it| !it.file_type().is_dir());
        let text = |it: &walkdir::DirEntry| {
            if it.file_type().is_file() {
                fs::read_to_string(it.path()).unwrap_or_default()
            } else {
                "-".into()
            }
        };
        entries
            .map(|it| {
                format!("{} {}", it.path().strip_prefix(root).unwrap_or(root).display(), text(&it))
            })
            .collect()
    }

    #[test]
    fn every_run_starts_from_its_layers_and_its_changes_are_an_overlays() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [low, high, root, outside, upper] =
            ["low", "high", "slot", "outside", "upper"].map(|it| folder.path().join(it));
        for (layer, path, text) in [
            (&low, "testbed/a", "1"),
            (&low, "testbed/b", "1"),
            (&low, "testbed/d/c", "1"),
            (&high, "testbed/b", "2"),
            (&outside, "c", "own"),
        ] {
            put(layer.join(path), text)?;
        }
        let spec = Spec { layers: vec![low], files: vec![high], ..Spec::default() };
        let (mut mirror, listings) = (Mirror::new(root.clone()), Listings::default());
        for takes_changes in [false, true, false] {
            mirror.show(&spec, &listings)?;
            assert_eq!(files(&root), ["testbed/a 1", "testbed/b 2", "testbed/d/c 1"]);
            // The same size and time, a file that is gone, a link in place of a folder, and litter.
            std::thread::sleep(std::time::Duration::from_millis(20));
            let time = root.join("testbed/a").metadata()?.modified()?;
            put(root.join("testbed/a"), "9")?;
            fs::File::open(root.join("testbed/a"))?.set_modified(time)?;
            ["testbed/b", "testbed/d"].iter().try_for_each(|it| remove_tree(&root.join(it)))?;
            std::os::unix::fs::symlink(&outside, root.join("testbed/d"))?;
            ["tmp/x/y", "root/.new"].iter().try_for_each(|it| put(root.join(it), "3"))?;
            takes_changes.then(|| mirror.take_changes(&upper)).transpose()?;
        }
        assert_eq!(files(&upper), ["root/.new 3", "testbed/a 9", "testbed/b -", "testbed/d -"]);
        assert_eq!(files(&outside), ["c own"]);
        Ok(())
    }
}
