//! What the fast path needs of one way of keeping a runner warm.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_environment::TestRun;
use swemill_task::{
    Conditions, Coverage, Group, Mutant, Reach, Report, Route, Script, ScriptRun, TestId, Tree,
};

use super::cover::Covering;

pub trait FastBackend: Send + Sync {
    fn cover(&self, covering: &Covering<'_>) -> Result<Coverage>;

    fn route(&self, reach: Reach) -> Route;

    /// Tells it which candidates will come by [`Route::Switched`].
    fn expect(&self, _candidates: &[&Mutant], _batching: Batching) {}

    /// Frees what it holds for threads that have ended.
    fn release_idle(&self) {}

    /// Frees what it holds for a candidate that has been decided.
    fn forget(&self, _candidate: &Mutant) {}

    /// `None` if nothing can be said.
    fn run(&self, order: &Order<'_>) -> Result<Option<Ran>>;

    /// Runs some tests of a tree that has copies of tests, built or imported afresh. The copies are
    /// among `tests`. `None` if only a cold run can do that.
    fn run_with_copies(
        &self,
        tree: &Tree,
        tests: &BTreeSet<TestId>,
        conditions: Conditions,
    ) -> Result<Option<TestRun>>;

    /// Whether the project's own build can refuse code that runs here.
    fn is_lenient(&self) -> bool {
        false
    }

    /// Whether all the tests take less time in [`Self::run_with_copies`] than in a fresh sandbox.
    fn is_quicker_for_all(&self) -> bool;

    /// Whether it has a quicker way to tell what an example does than to run it as it is printed.
    fn rehearses(&self, _: &Script) -> bool {
        false
    }

    /// `None` if only a real run can tell.
    fn rehearse(&self, _: &Tree, _: &Script) -> Result<Option<ScriptRun>> {
        Ok(None)
    }

    /// Which of the groups that failed are to fail on the edit as it is written, too.
    fn witnesses<'g>(&self, path: &str, groups: &[&'g Group]) -> Vec<&'g Group>;

    /// Whether the suite of `solved` is whole, now that the tests `gone` have left its `files`.
    /// `None` where only a cold run can tell.
    fn survives(
        &self,
        solved: &Tree,
        files: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>>;
}

#[derive(Clone, Copy)]
pub struct Batching {
    /// How many candidates go into one build.
    pub size: usize,
    /// Whether it holds their near misses too.
    pub with_near_misses: bool,
}

#[derive(Clone, Copy)]
pub struct Order<'a> {
    /// `None` for changes that are no single edit.
    pub switch: Option<Switch<'a>>,
    pub tested: &'a Tree,
    pub groups: &'a [&'a Group],
    pub reach: Reach,
    pub conditions: Conditions,
    /// Whether the edit must be built or imported afresh, from its file.
    pub as_written: bool,
    /// The run may end once more tests have failed.
    pub most_failures: usize,
}

/// Where an edit may be behind a run-time switch.
#[derive(Clone, Copy)]
pub struct Switch<'a> {
    pub edit: &'a Mutant,
    /// The expected candidate whose build may hold it: itself, or one that it is a near miss of.
    pub host: &'a Mutant,
}

impl Order<'_> {
    pub fn tests(&self) -> BTreeSet<TestId> {
        self.groups.iter().flat_map(|group| &group.tests).cloned().collect()
    }
}

pub struct Ran {
    pub report: Report,
    pub log: Vec<u8>,
    pub route: Route,
}
