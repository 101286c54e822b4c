//! Applies an untrusted patch to a tree in memory. Only binary patches are left to git.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use swemill_task::limits::{MIB, PATCH_BYTES, PATCHED_BYTES};
use swemill_task::{Blobs, File, Mode, Tree, TreeId};

use super::hunks;
use super::names::{self, Names, quoted};
use super::parse::{Kind, Section, parse};
use super::stage::{Stage, too_large};
use crate::Objects;

/// The mode of a repository inside the repository.
const SUBMODULE: &str = "160000";

/// What a file or a folder takes of a disk, however little it holds.
const BLOCK_BYTES: u64 = 4096;

pub enum Applied {
    /// `dropped` names what the patch mentions without its content: binary files, and other repositories.
    Whole { tree: Tree, dropped: Vec<String> },
    /// With the file, the line and the cause.
    Refused(String),
}

/// The patch's fault, which an `Err` of any other type is not.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Refusal(String);

impl Objects {
    /// Applies a patch to the tree `id`. Nothing is added to the store.
    pub fn apply(&self, id: &TreeId, patch: &str) -> Result<Applied> {
        let start = self.load(id)?;
        let patching = Patching {
            objects: self,
            start: &start,
            changes: BTreeMap::new(),
            made: Vec::new(),
            binary: String::new(),
            dropped: Vec::new(),
            room: PATCHED_BYTES,
            comparisons: hunks::COMPARISONS,
        };
        patching
            .apply(id, patch)
            .or_else(|error| error.downcast().map(|Refusal(objection)| Applied::Refused(objection)))
    }
}

struct Patching<'a> {
    objects: &'a Objects,
    start: &'a Tree,
    /// The new files so far. A deleted path has none.
    changes: BTreeMap<String, Option<File>>,
    /// The paths that were taken when a section made a file there, with that section's line.
    made: Vec<(String, usize)>,
    /// The sections that git is to apply.
    binary: String,
    dropped: Vec<String>,
    /// How many more bytes may be written.
    room: u64,
    comparisons: usize,
}

impl Patching<'_> {
    fn apply(mut self, id: &TreeId, patch: &str) -> Result<Applied> {
        if patch.len() as u64 > PATCH_BYTES {
            return Err(Refusal(format!("the patch is over {} MiB", PATCH_BYTES / MIB)).into());
        }
        let patch = patch.trim_start_matches('\u{feff}');
        let sections =
            if patch.trim().is_empty() { Vec::new() } else { parse(patch).map_err(Refusal)? };
        sections.iter().try_for_each(|section| self.apply_section(section))?;
        let renamed =
            HashSet::<_>::from_iter(sections.iter().filter_map(|it| it.field("rename from ")));
        if let Some((path, line)) = self.made.iter().find(|it| !renamed.contains(&*it.0)) {
            let cause = format!(
                "{path:.200}: line {line} of the patch makes this file, which is there already"
            );
            return Err(Refusal(cause).into());
        }
        if !self.binary.is_empty() {
            let stage = Stage::new(self.objects, id)?;
            // A binary file can take the place of what the rest of the patch deletes.
            stage.remove(
                self.changes
                    .iter()
                    .filter(|it| it.1.is_none() && self.start.contains(it.0))
                    .map(|it| &**it.0),
            )?;
            let changes = stage.apply(&self.binary)?;
            let objection = |it| Refusal(format!("a binary patch does not apply: {it}"));
            self.changes.extend(changes.map_err(objection)?);
        }
        Ok(Applied::Whole { tree: self.patched().map_err(Refusal)?, dropped: self.dropped })
    }

    fn file(&self, path: &str) -> Option<&File> {
        self.changes.get(path).map_or(self.start.get(path), Option::as_ref)
    }

    fn apply_section(&mut self, section: &Section<'_>) -> Result<()> {
        let is_folder = |path: &str| self.start.below(path).next().is_some();
        let Names { old, new } =
            names::of(section, &|path| self.file(path).is_some(), &is_folder).map_err(Refusal)?;
        let path = new.as_ref().or(old.as_ref()).cloned().unwrap_or_default();
        let refusal = |cause: String| Refusal(format!("{path:.200}: {cause}"));
        let mode = section.field("new file mode ").or(section.field("new mode ")).map(str::trim);
        if section.field("Binary files ").is_some() || mode == Some(SUBMODULE) {
            self.dropped.push(path);
            return Ok(());
        } else if section.field("GIT binary patch").is_some() && new.is_some() {
            let [a, b] = [("a", &old), ("b", &new)]
                .map(|(top, name)| quoted(&format!("{top}/{}", name.as_ref().unwrap_or(&path))));
            let lines = section.extended.join("\n");
            self.binary += &format!("diff --git {a} {b}\n{}\n\n", lines.trim_end());
            return Ok(());
        }

        let is_moved = old.is_some() && new.is_some() && old != new;
        // As in git, a rename or a copy starts from the file as it was before the patch.
        let source =
            old.as_ref().and_then(|it| self.start.get(it).filter(|_| is_moved).or(self.file(it)));
        let only_adds = !section.hunks.is_empty()
            && section.hunks.iter().flat_map(|it| &it.lines).all(|it| it.kind == Kind::Added);
        if let Some(old) = old.as_ref().filter(|_| source.is_none() && !only_adds) {
            let cause = format!(
                "line {} of the patch names this file, which the repository does not have",
                section.line
            );
            return Err(Refusal(format!("{old:.200}: {cause}")).into());
        } else if section.hunks.is_empty() && mode.is_none() && old == new {
            return Err(refusal(format!(
                "line {} of the patch has no hunk below it",
                section.line
            ))
            .into());
        }
        let text = source.map(|it| self.objects.read(it)).transpose()?.unwrap_or_default();
        let mode = mode.and_then(|it| it.parse().ok()).or(source.map(|it| it.mode));
        let patched =
            hunks::apply(&text, &section.hunks, &mut self.comparisons).map_err(refusal)?;
        let written = patched.len().max(text.len()) as u64;
        self.room = self.room.checked_sub(written).ok_or_else(|| Refusal(too_large()))?;

        if new.is_none() && !section.hunks.is_empty() && !patched.is_empty() {
            let cause = format!(
                "line {} of the patch deletes this file, and its hunk leaves lines in it",
                section.line
            );
            return Err(refusal(cause).into());
        } else if old != new && new.is_some() && self.file(&path).is_some() {
            self.made.push((path.clone(), section.line));
        }
        if let Some(old) = old.filter(|_| is_moved && section.field("copy from ").is_none()) {
            self.changes.entry(old).or_default();
        }
        self.changes.insert(path, new.map(|_| File::new(mode.unwrap_or(Mode::Plain), patched)));
        Ok(())
    }

    /// Deletions come first, since a file can take the place of a folder.
    fn patched(&self) -> Result<Tree, String> {
        let mut tree = self.start.clone();
        self.changes.keys().for_each(|path| tree.remove(path));
        let mut room = self.room;
        for (path, file) in &self.changes {
            let Some(file) = file else { continue };
            let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
            if folders.any(|it| tree.contains(it)) || tree.below(path).next().is_some() {
                return Err(format!(
                    "{path:.200}: the patch makes one path both a file and a folder"
                ));
            }
            let folders = path.rmatch_indices('/').map(|(slash, _)| &path[..slash]);
            let entries = 1 + folders.take_while(|it| tree.below(it).next().is_none()).count();
            room = room.checked_sub(entries as u64 * BLOCK_BYTES).ok_or_else(too_large)?;
            tree.insert(path, file.clone());
            if !tree.contains(path) || path.contains('\0') {
                return Err(format!("{path:.200}: this is no path of a file in the repository"));
            }
        }
        Ok(tree)
    }
}
