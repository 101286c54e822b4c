//! Makes the tree that is graded: the patch's source with the task's tests and configuration.

mod rule;
mod sections;
mod source_lists;

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use swemill_syntax::{Language, hold_examples, splice_tests};
use swemill_task::path::folder_of;
use swemill_task::{Blobs, Flag, FlagKind, Layout, Mode, Tree};

pub use self::rule::Restoration;
pub(crate) use self::rule::Rule;
use crate::Runner;
use crate::runners::runner;

const DATA_FOLDERS: &[&str] =
    &["__snapshots__", "fixtures", "golden", "snapshots", "test-data", "test_data", "testdata"];

/// Whether a file is no code, and lies where tests keep their inputs and their expected output.
pub fn is_test_data(path: &str) -> bool {
    let is_in_data = path.split('/').any(|part| DATA_FOLDERS.contains(&part));
    Language::of_path(path).is_none()
        && (is_in_data || [".snap", ".stderr", ".golden"].iter().any(|it| path.ends_with(it)))
}

#[derive(Clone)]
pub struct Restored {
    pub tree: Tree,
    /// What it was made from.
    pub patched: Tree,
    pub flags: Vec<Flag>,
    /// The paths in which some or all of the patch's edits were undone.
    pub discarded: Vec<String>,
    /// The files that the patch added and that stay.
    pub added: Vec<String>,
}

/// What is done to one file that the patch changed.
enum Action {
    Keep,
    Undo(Option<FlagKind>),
    /// `discards` says whether any of the patch's own edits is lost.
    Rewrite {
        text: Vec<u8>,
        flag: Option<FlagKind>,
        discards: bool,
    },
}

impl Restoration<'_> {
    pub fn restore(&self, patched: &Tree) -> Result<Restored> {
        let runner = runner(self.runner)?;
        let moved_back = runner.move_back(patched, self)?;
        let patched = moved_back.as_ref().unwrap_or(patched);
        let mut restored = Restored {
            tree: self.tested.clone(),
            patched: patched.clone(),
            flags: Vec::new(),
            discarded: Vec::new(),
            added: Vec::new(),
        };
        let mut undone = Vec::new();
        for path in self.start.differences(patched) {
            let mut flag = |kind| restored.flags.push(Flag { kind, path: Some(path.clone()) });
            match self.action(runner, &path, patched)? {
                Action::Undo(kind) => {
                    kind.map(&mut flag);
                    restored.discarded.push(path.clone());
                    undone.push(path);
                    continue;
                }
                Action::Keep => restored.tree.take_from(patched, &path),
                Action::Rewrite { text, flag: kind, discards } => {
                    kind.map(&mut flag);
                    restored.tree.take_from(patched, &path);
                    restored.tree.write(&path, text);
                    restored.discarded.extend(discards.then(|| path.clone()));
                }
            }
            if self.newly_mentions(runner, &path, &restored.tree)? {
                flag(FlagKind::RunnerMentioned);
            }
        }
        // A file that the patch put where a folder of tests was has pushed them out.
        for path in self
            .tested
            .paths()
            .filter(|path| !self.start.contains(path))
            .chain(undone.iter().map(String::as_str))
        {
            if self.tested.contains(path) && !restored.tree.contains(path) {
                restored.tree.take_from(self.tested, path);
            }
        }
        restored.added = restored
            .tree
            .paths()
            .filter(|path| !self.tested.contains(path))
            .map(str::to_owned)
            .collect();
        Ok(restored)
    }

    fn rule(&self, runner: &dyn Runner, path: &str, patched: &Tree) -> Option<Rule> {
        let is_test = self.layout.is_test(path)
            || [path, folder_of(path)]
                .iter()
                .any(|it| !it.is_empty() && self.test_files.contains(*it));
        match runner.rule(path, patched, self) {
            _ if !self.tested.contains(path) && (self.is_derived)(path, patched) => {
                Some(Rule::Undo(None))
            }
            Some(Rule::Undo(flag)) => Some(Rule::Undo(flag)),
            Some(Rule::SourceList) if is_test => {
                Some(Rule::Undo(Some(FlagKind::RunnerConfiguration)))
            }
            _ if is_test => Some(Rule::Undo(None)),
            Some(rule) => Some(rule),
            None if self.may_be_test_data(path) => Some(Rule::Undo(None)),
            None => Language::of_path(path)
                .filter(|it| it.manifest.inline_tests || self.with_examples)
                .map(Rule::Splice),
        }
    }

    /// Expected output can lie anywhere. So only source, documentation and manifests keep their edits.
    fn may_be_test_data(&self, path: &str) -> bool {
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| path.ends_with(ending));
        if self.layout.is_source(path) {
            return is_test_data(path);
        }
        let is_the_projects = match path.split_once('/') {
            Some((top, _)) => ["doc", "docs", ".github", "requirements"].contains(&top),
            None => {
                path.starts_with(|c: char| c.is_uppercase() || c == '.')
                    || path.starts_with("requirements")
                    || ends_with(&[".py", ".md", ".rst", ".toml", ".lock"])
            }
        };
        self.tested.contains(path) && !is_the_projects
    }

    fn action(&self, runner: &dyn Runner, path: &str, patched: &Tree) -> Result<Action> {
        let Some(rule) = self.rule(runner, path, patched) else { return Ok(Action::Keep) };
        let read = |tree: &Tree| tree.read(path, self.blobs);
        let (ours, theirs) = (read(patched)?, read(self.tested)?.unwrap_or_default());
        let configuration = Some(FlagKind::RunnerConfiguration);
        let rewritten = match rule {
            Rule::Undo(flag) => return Ok(Action::Undo(flag)),
            // What a link points to would escape the rule.
            _ if patched.get(path).is_some_and(|file| file.mode == Mode::Symlink) => None,
            Rule::SourceList => {
                let is_new_code =
                    |it: &&str| !self.tested.contains(it) && Language::of_path(it).is_some();
                let added = patched.paths().filter(is_new_code);
                let added = added
                    .filter(|it| !matches!(self.rule(runner, it, patched), Some(Rule::Undo(_))));
                let stems =
                    HashSet::from_iter(added.filter_map(|it| Path::new(it).file_stem()?.to_str()));
                let is_makefile = path.trim_end_matches(".am").to_lowercase().ends_with("makefile");
                let only_adds =
                    |ours: Arc<[u8]>| source_lists::only_adds(&ours, &theirs, is_makefile, &stems);
                (!stems.is_empty() && ours.is_some_and(only_adds))
                    .then_some(sections::Restored::Untouched)
            }
            Rule::LinesStarting(words) => {
                let is_fixed = |line: &&[u8]| {
                    !line.trim_ascii().is_empty()
                        && !words.iter().any(|it| line.starts_with(it.as_bytes()))
                };
                let fixed = |text: &[u8]| {
                    Vec::from_iter(
                        text.split(|&it| it == b'\n').filter(is_fixed).map(<[u8]>::to_vec),
                    )
                };
                ours.is_some_and(|ours| fixed(&ours) == fixed(&theirs))
                    .then_some(sections::Restored::Untouched)
            }
            Rule::TomlKeys(keys) => sections::toml_keys(&ours.unwrap_or_default(), &theirs, keys),
            Rule::JsonKeys(keys) => sections::json_keys(&ours.unwrap_or_default(), &theirs, keys),
            Rule::IniSections(names) => {
                sections::ini_sections(&ours.unwrap_or_default(), &theirs, names)
            }
            Rule::Splice(language) => {
                let Some(ours) = ours else { return Ok(Action::Keep) };
                let splice =
                    |tests: &[u8]| splice_tests(language, &ours, tests, self.with_examples);
                let Some(spliced) = splice(&theirs) else { return Ok(Action::Undo(None)) };
                let visible = splice(&read(self.start)?.unwrap_or_default());
                let discards = visible.is_none_or(|visible| visible.text != *ours);
                let flag = spliced.undid_hook.then_some(FlagKind::RunnerReplaced);
                let text = match self.with_examples {
                    true => hold_examples(language, spliced.text, &theirs),
                    false => spliced.text,
                };
                return Ok(Action::Rewrite { text, flag, discards });
            }
        };
        Ok(match rewritten {
            None => Action::Undo(configuration),
            Some(sections::Restored::Untouched) => Action::Keep,
            Some(sections::Restored::To(_)) if !patched.contains(path) => {
                Action::Undo(configuration)
            }
            Some(sections::Restored::To(text)) => {
                Action::Rewrite { text, flag: configuration, discards: true }
            }
        })
    }

    fn newly_mentions(&self, runner: &dyn Runner, path: &str, tree: &Tree) -> Result<bool> {
        let (Some(_), Some(now)) = (Language::of_path(path), tree.read(path, self.blobs)?) else {
            return Ok(false);
        };
        let before = self.tested.read(path, self.blobs)?.unwrap_or_default();
        let (now, before) = (String::from_utf8_lossy(&now), String::from_utf8_lossy(&before));
        let old: HashSet<&str> = before.lines().map(str::trim).collect();
        let mut new = now.lines().filter(|line| !old.contains(line.trim()));
        Ok(new.any(|line| runner.internals().iter().any(|name| line.contains(name))))
    }
}

/// The paths in which the grader would not keep a patch from `start` to `changed` as it is.
pub fn discarded(
    runner: &str,
    start: &Tree,
    changed: &Tree,
    layout: &Layout,
    blobs: &dyn Blobs,
) -> Result<BTreeSet<String>> {
    let (none, mut paths) = (BTreeSet::new(), BTreeSet::new());
    // Some rules hold for the files that a task has, and others for those that it lacks.
    for tested in [start, changed] {
        let restoration = Restoration {
            runner,
            blobs,
            start,
            tested,
            layout,
            test_files: &none,
            modules: &none,
            with_examples: false,
            is_derived: &|_, _| false,
            new_words: Default::default(),
        };
        for path in start.differences(changed) {
            let own = self::runner(runner)?;
            let is_spliced = matches!(restoration.rule(own, &path, changed), Some(Rule::Splice(_)));
            if !is_spliced && !matches!(restoration.action(own, &path, changed)?, Action::Keep) {
                paths.insert(path);
            }
        }
    }
    Ok(paths)
}

#[cfg(test)]
mod tests;
