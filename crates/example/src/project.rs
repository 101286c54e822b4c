//! The task that an example is wanted for, with its files as code.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::rc::Rc;

use anyhow::Result;
use swemill_syntax::{Language, lines};
use swemill_task::path::folder_of;
use swemill_task::{Blobs, Failure, Layout, Recipe, Site, TestId, Tree, Trees};

use crate::code::Code;
use crate::defined_names::DefinedNames;
use crate::step::Step;

/// A test of `FAIL_TO_PASS`.
#[derive(Clone)]
pub struct FailingTest {
    pub id: TestId,
    pub site: Site,
    /// Empty for a test that did not get to run.
    pub failure: Failure,
}

/// The names of a library, and how often its tests use each word.
#[derive(Default)]
pub struct Vocabulary {
    /// Without those of its own aids for testing, through which any failure can pass.
    names: HashSet<String>,
    aids: HashSet<String>,
    in_tests: HashMap<Vec<u8>, usize>,
}

impl Vocabulary {
    pub fn read(tree: &Tree, layout: &Layout, blobs: &dyn Blobs) -> Result<Self> {
        let (mut vocabulary, mut aids) = (Self::default(), HashSet::new());
        for path in tree.paths().filter(|it| Language::of_path(it).is_some()) {
            if layout.is_test(path) {
                let text = tree.read(path, blobs)?.unwrap_or_default();
                lines::words(&text)
                    .for_each(|it| *vocabulary.in_tests.entry(it.to_vec()).or_default() += 1);
            }
            if layout.is_source(path) {
                let is_aid = path
                    .split(['/', '.'])
                    .any(|it| it.starts_with("test") || it.starts_with("mock"));
                let names = if is_aid { &mut aids } else { &mut vocabulary.names };
                let defined = DefinedNames::of(tree, path, blobs)?;
                names.extend(defined.entities.iter().chain(&defined.at_top).cloned());
            }
        }
        vocabulary.names.retain(|it| !aids.contains(it));
        vocabulary.aids = aids;
        Ok(vocabulary)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub(crate) fn is_aid(&self, name: &str) -> bool {
        self.aids.contains(name)
    }

    pub(crate) fn uses_in_tests(&self, word: &str) -> usize {
        self.in_tests.get(word.as_bytes()).copied().unwrap_or_default()
    }
}

pub struct Project<'a> {
    pub recipe: &'a Recipe,
    pub layout: &'a Layout,
    pub trees: &'a Trees,
    pub blobs: &'a dyn Blobs,
    pub vocabulary: &'a Vocabulary,
    /// Whether the fix is a real change, which can add the very names that an example uses.
    pub is_real: bool,
    /// Whether the start tree lacks a whole feature. Any part of a test fails there, so cuts prove nothing.
    pub lacks_feature: bool,
    /// The parts that a slow suite has been cut to.
    pub suite_files: Option<&'a BTreeSet<String>>,
    /// Picks among names for files and variables.
    pub seed: usize,
    pub cache: Cache,
}

#[derive(Default)]
pub struct Cache {
    files: RefCell<HashMap<String, Option<Code>>>,
    manifests: RefCell<HashMap<String, Rc<toml::Table>>>,
    steps: RefCell<HashMap<String, Vec<Step>>>,
    /// A file that could not be read is a fault of the machine, and no reason to reject a task.
    fault: RefCell<Option<io::Error>>,
}

impl Project<'_> {
    pub(crate) fn is_python(&self) -> bool {
        self.recipe.test.runner == "pytest"
    }

    /// Empty if the tree has no such file.
    pub(crate) fn text_in(&self, tree: &Tree, path: &str) -> String {
        let content = tree.read(path, self.blobs).unwrap_or_else(|error| {
            self.cache.fault.replace(Some(error));
            None
        });
        String::from_utf8_lossy(&content.unwrap_or_default()).into_owned()
    }

    pub(crate) fn check_reads(&self) -> Result<()> {
        self.cache.fault.take().map_or(Ok(()), |error| Err(error.into()))
    }

    /// The tests are those that the grader runs, and the source of a real change has the fix.
    fn tree_of(&self, path: &str) -> &Tree {
        let is_fixed = self.is_real && self.trees.start.get(path) == self.trees.tested.get(path);
        if is_fixed { &self.trees.solved } else { &self.trees.tested }
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.tree_of(path).contains(path)
    }

    pub(crate) fn text(&self, path: &str) -> String {
        self.text_in(self.tree_of(path), path)
    }

    pub(crate) fn code(&self, path: &str) -> Option<Code> {
        let read = || {
            Code::file(Language::of_path(path).filter(|_| self.has(path))?, path, &self.text(path))
        };
        self.cache.files.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    /// Empty if it cannot be read.
    pub(crate) fn manifest(&self, path: &str) -> Rc<toml::Table> {
        let read =
            || Rc::new(self.text(path).trim_start_matches('\u{feff}').parse().unwrap_or_default());
        self.cache.manifests.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    /// Steps that are the same for each test that has them.
    pub(crate) fn steps(&self, key: String, make: impl FnOnce() -> Vec<Step>) -> Vec<Step> {
        // A file that imports itself, be it through others, finds nothing.
        let known = self.cache.steps.borrow().get(&key).cloned();
        known.unwrap_or_else(|| {
            self.cache.steps.borrow_mut().insert(key.clone(), Vec::new());
            let steps = make();
            self.cache.steps.borrow_mut().insert(key, steps.clone());
            steps
        })
    }

    /// The files directly in a folder, which is empty or ends in a slash.
    pub(crate) fn files_in(&self, folder: &str) -> Vec<&str> {
        let paths = self.trees.tested.paths().chain(self.trees.solved.paths());
        let mut paths = Vec::from_iter(paths.filter(|it| folder_of(it) == folder));
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// The nearest folder above `path` that has a file of this name.
    pub(crate) fn folder_with<'p>(&self, path: &'p str, name: &str) -> Option<&'p str> {
        folders_above(path).find(|folder| self.has(&format!("{folder}{name}")))
    }

    /// A name for an example's file, which `path` makes a path of, that no file has.
    pub(crate) fn free_name(&self, path: impl Fn(&str) -> String) -> &'static str {
        const NAMES: [&str; 6] = ["repro", "bug", "repro", "mre", "issue", "repro_case"];
        let is_free = |name: &&&str| {
            let path = path(name);
            self.trees.all().iter().all(|it| !it.contains(&path) && it.below(name).next().is_none())
        };
        NAMES[self.seed % 5..].iter().find(is_free).unwrap_or(&"minimal_repro")
    }
}

/// The nearest first.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""])
}
