//! All that grading needs to know of a task, and one run of a tree under it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use swemill_environment::{Executor, RunPlan};
use swemill_harness::{REVISION, Restoration, Restored};
use swemill_store::is_derived;
use swemill_syntax::{Item, ItemKind, Language, Outline};
use swemill_task::{
    Blobs, Conditions, HiddenChecks, Layout, Limit, Outcome, Selection, Shortfall, Suite, TaskId,
    TestId, Tree, digest,
};

use crate::placement::{Placement, secret_seed};

#[derive(Clone)]
pub struct GradeSpec<'a> {
    pub id: &'a TaskId,
    pub start: &'a Tree,
    /// `start` with the hidden tests.
    pub tested: &'a Tree,
    /// `start` with the gold patch. An exported image does not have it.
    pub gold: Option<&'a Tree>,
    pub blobs: &'a dyn Blobs,
    pub fail_to_pass: Cow<'a, BTreeSet<TestId>>,
    /// `FAIL_TO_PASS` and `PASS_TO_PASS` together.
    pub listed: Cow<'a, BTreeSet<TestId>>,
    /// Set by [`Self::with_checks`], which adds their ids to the two lists.
    pub checks: Option<&'a HiddenChecks>,
    /// It places them.
    pub seed: u64,
    pub suite: &'a Suite,
    /// That of the suite's paths.
    pub layout: Cow<'a, Layout>,
    pub runner: &'a str,
    /// The top-level modules that the environment supplies.
    pub modules: &'a BTreeSet<String>,
    pub conditions: Conditions,
    /// The limit on one run.
    pub seconds: u32,
    /// Whether `FAIL_TO_PASS` is run first, and a failure there is the verdict.
    pub stops_early: bool,
}

/// One run of a restored tree.
#[derive(Clone, Default)]
pub struct GradedRun {
    pub shortfall: Shortfall,
    pub log: Vec<u8>,
    /// Whether the machine may have ended it.
    pub is_inconclusive: bool,
    /// Whether it ended by itself, with no process killed and a result for each listed test.
    pub is_complete: bool,
    /// The listed tests that ran to their end and failed.
    pub failures: BTreeSet<TestId>,
}

impl<'a> GradeSpec<'a> {
    /// With the held-out checks and the decoys, placed by a new secret seed.
    pub fn with_checks(self, checks: &'a HiddenChecks) -> Result<Self> {
        Ok(Self {
            fail_to_pass: Cow::Owned(&*self.fail_to_pass | &checks.targets()),
            listed: Cow::Owned(&*self.listed | &checks.required()),
            checks: Some(checks),
            seed: secret_seed()?,
            ..self
        })
    }

    /// A restored tree, with copies of the tests in it.
    pub fn place(&self, restored: &Restored, placement: &Placement<'_>) -> Result<Tree> {
        let placed = placement.apply(self.tested, self.blobs)?;
        let paths = self.tested.differences(&placed);
        // A file that holds both tests and patched source is put together once more.
        let is_shared = |path: &String| restored.tree.get(path) != self.tested.get(path);
        let again = || self.restore_to(&placed, &restored.patched);
        let again = paths.iter().any(is_shared).then(again).transpose()?;
        let mut tree = restored.tree.clone();
        for path in &paths {
            tree.take_from(
                again.as_ref().filter(|_| is_shared(path)).map_or(&placed, |it| &it.tree),
                path,
            );
        }
        placement.add_programs(&mut tree, self.blobs)?;
        Ok(tree)
    }

    /// The parts of the suite to run in `placed`, where a copy can be a file of its own. Go would take
    /// one of data for a package.
    pub fn selection(&self, restored: &Restored, placed: &Tree) -> Selection {
        let is_new = |it: &&str| !restored.tree.contains(it) && !self.tested.contains(it);
        let files = placed.paths().filter(is_new).filter(|it| !it.contains("testdata/"));
        self.suite.baseline.selection.with_files(files.map(str::to_owned))
    }

    /// The tree that is graded: the patch's source, with the task's tests and configuration.
    pub fn restore(&self, patched: &Tree) -> Result<Restored> {
        self.restore_to(self.tested, patched)
    }

    /// `tested` can have copies of the tests too.
    fn restore_to(&self, tested: &Tree, patched: &Tree) -> Result<Restored> {
        let mut test_files = Cow::Borrowed(&self.suite.test_files);
        for path in self.start.differences(patched) {
            if self.hides_tests_among_source(&path)? {
                test_files.to_mut().insert(path);
            }
        }
        let restoration = Restoration {
            runner: self.runner,
            blobs: self.blobs,
            start: self.start,
            tested,
            layout: &self.layout,
            test_files: &test_files,
            modules: self.modules,
            with_examples: self.suite.with_examples,
            is_derived: &|path, tree| is_derived(path, |other| tree.contains(other)),
            new_words: Default::default(),
        };
        restoration.restore(patched)
    }

    /// Whether a source file has hidden tests that cannot be put back among a patch's edits. Examples in
    /// documentation can.
    fn hides_tests_among_source(&self, path: &str) -> Result<bool> {
        let is_changed =
            self.layout.is_source(path) && self.start.get(path) != self.tested.get(path);
        let language = Language::of_path(path).filter(|it| is_changed && !it.manifest.inline_tests);
        let Some(language) = language else { return Ok(false) };
        let functions = |tree: &Tree| -> Result<usize> {
            let text = tree.read(path, self.blobs)?.unwrap_or_default();
            let is_function = |it: &&Item| it.kind == ItemKind::Function;
            let count = |it: Outline<'_>| it.root.walk().into_iter().filter(is_function).count();
            Ok(Outline::read(language, &text).map_or(0, count))
        };
        Ok(!self.suite.with_examples || functions(self.tested)? > functions(self.start)?)
    }

    /// A hash of what a run's result depends on, other than the machine. Most tasks of an environment
    /// have the same one for their gold patch.
    pub fn key(&self, restored: &Restored) -> String {
        let seed = self.conditions.hash_seed.to_string();
        let copies =
            self.checks.and_then(|it| serde_json::to_string(&it.copied).ok()).unwrap_or_default();
        let parts = [REVISION, &seed, &restored.tree.digest(), &digest(&restored.added), &copies];
        digest(parts.into_iter().chain(self.listed.iter().map(TestId::as_str)))
    }

    /// Runs the whole suite, and once more if the machine may have ended the first run.
    pub fn run_to_an_end(&self, restored: &Restored, on: &dyn Executor) -> Result<GradedRun> {
        let run = self.run(restored, None, on)?;
        if run.is_inconclusive { self.run(restored, None, on) } else { Ok(run) }
    }

    /// Runs the whole suite once, or at least the tests in `only`.
    pub fn run(
        &self,
        restored: &Restored,
        only: Option<&BTreeSet<TestId>>,
        on: &dyn Executor,
    ) -> Result<GradedRun> {
        let placement = Placement::new(self.checks.map_or(&[], |it| &it.copied), self.seed);
        let widened = only.map(|it| placement.widen(it));
        let tree = self.place(restored, &placement)?;
        let plan = RunPlan {
            only: widened.as_ref(),
            is_narrow: true,
            ignore: &restored.added,
            paths: Some(&self.suite.paths),
            selection: Some(&self.selection(restored, &tree)),
            ..RunPlan::cold(self.conditions, self.seconds)
        };
        let mut run = on.run(&tree, &plan)?;
        let results = placement.take(&mut run.report);
        placement.judge(&results, &mut run.report);
        let report = &run.report;
        let mut shortfall =
            Shortfall::of(only.unwrap_or(&self.listed), report, &self.suite.baseline);
        shortfall.seconds = run.seconds;
        let has_crashed = |id: &TestId| report.outcome(id) == Some(Outcome::Crashed);
        // Starting the suite anew after each crash takes time that is not the patch's looping.
        let has_restarted = shortfall.failed.iter().any(has_crashed)
            || shortfall.build_error.is_some() && !shortfall.missing.is_empty();
        shortfall.stopped.take_if(|limit| *limit == Limit::Time && has_restarted);
        Ok(GradedRun {
            is_inconclusive: run.is_inconclusive(),
            is_complete: report.stopped.is_none() && !report.killed && shortfall.missing.is_empty(),
            failures: shortfall.failed.iter().filter(|id| !has_crashed(id)).cloned().collect(),
            shortfall,
            log: run.log,
        })
    }
}
