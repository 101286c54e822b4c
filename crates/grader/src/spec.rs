//! All that grading needs to know of a task, and one run of a tree under it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use anyhow::Result;
use swemill_environment::{Executor, RunPlan};
use swemill_harness::{REVISION, Restoration, Restored};
use swemill_store::is_derived;
use swemill_task::{
    Blobs, Conditions, Layout, Limit, Outcome, Shortfall, Suite, TaskId, TestId, Tree, digest,
};

#[derive(Clone)]
pub struct GradeSpec<'a> {
    pub id: &'a TaskId,
    pub start: &'a Tree,
    /// `start` with the hidden tests.
    pub tested: &'a Tree,
    /// `start` with the gold patch. An exported image does not have it.
    pub gold: Option<&'a Tree>,
    pub blobs: &'a dyn Blobs,
    pub fail_to_pass: &'a BTreeSet<TestId>,
    /// `FAIL_TO_PASS` and `PASS_TO_PASS` together.
    pub listed: &'a BTreeSet<TestId>,
    pub suite: &'a Suite,
    /// That of the suite's paths.
    pub layout: Cow<'a, Layout>,
    pub runner: &'a str,
    /// The top-level modules that the environment supplies.
    pub modules: &'a BTreeSet<String>,
    pub conditions: Conditions,
    /// The limit on one run.
    pub seconds: u32,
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

impl GradeSpec<'_> {
    /// The tree that is graded: the patch's source, with the task's tests and configuration.
    pub fn restore(&self, patched: &Tree) -> Result<Restored> {
        let restoration = Restoration {
            runner: self.runner,
            blobs: self.blobs,
            start: self.start,
            tested: self.tested,
            layout: &self.layout,
            test_files: &self.suite.test_files,
            modules: self.modules,
            with_examples: self.suite.with_examples,
            is_derived: &|path, tree| is_derived(path, |other| tree.contains(other)),
            new_words: Default::default(),
        };
        restoration.restore(patched)
    }

    /// A hash of what a run's result depends on, other than the machine. Most tasks of an environment
    /// have the same one for their gold patch.
    pub fn key(&self, restored: &Restored) -> String {
        let seed = self.conditions.hash_seed.to_string();
        let parts = [REVISION, &seed, &restored.tree.digest(), &digest(&restored.added)];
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
        let plan = RunPlan {
            only,
            ignore: &restored.added,
            paths: Some(&self.suite.paths),
            ..RunPlan::cold(self.conditions, self.seconds)
        };
        let run = on.run(&restored.tree, &plan)?;
        let report = &run.report;
        let mut shortfall =
            Shortfall::of(only.unwrap_or(self.listed), report, &self.suite.baseline);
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
