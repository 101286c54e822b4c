//! A task while the checks work on it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use swemill_example::FailingTest;
use swemill_leak::Answer;
use swemill_task::{
    Conditions, Confirmation, CopiedTest, Detail, Failure, Label, Origin, Problem, Renewal, Site,
    Statement, Task, TestId, Tests, TreeId, Trees,
};

use crate::context::Context;
use crate::evidence::{Evidence, Runs};
use crate::fast::Fast;

/// How many failures a task keeps as evidence.
const KEPT_FAILURES: usize = 5;

/// Why the checks run.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// A proposal has been proved.
    New,
    /// A stored task is proved again, with no cached result.
    Verify,
    /// A task of another environment is proved in this one.
    Move,
    /// A task comes with the very layers that it was proved in, so no test has to run.
    Import,
}

pub struct Draft<'a> {
    pub occasion: Occasion,
    pub origin: Origin,
    pub detail: Detail,
    pub tests: Tests,
    pub problem: Problem,
    pub labels: BTreeSet<Label>,
    /// Once it is set, a check with many runs gives up between two of them.
    pub is_unwanted: Arc<AtomicBool>,
    pub(crate) base_commit: String,
    pub(crate) grading_seconds: f64,
    /// The conditions under which the failures have yet to be seen.
    pub(crate) unproved: Vec<Conditions>,
    /// Checks that hold and that the task does without. Only a search for held-out checks leaves them.
    pub(crate) spare_checks: Option<Vec<CopiedTest>>,
    /// The failures that a stored task has kept.
    kept_failures: Vec<FailingTest>,
    /// `None` for a stored task.
    pub(crate) runs: Option<Runs<'a>>,
    trees: Trees,
    /// `None` until `trees` are saved.
    ids: Option<Trees<TreeId>>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(origin: Origin, detail: Detail, evidence: Evidence<'a>) -> Self {
        Self {
            occasion: Occasion::New,
            origin,
            detail,
            tests: evidence.tests,
            problem: Problem::default(),
            labels: evidence.labels,
            base_commit: String::new(),
            grading_seconds: 0.0,
            unproved: evidence.unproved,
            spare_checks: None,
            is_unwanted: Arc::default(),
            kept_failures: Vec::new(),
            runs: Some(evidence.runs),
            trees: evidence.trees,
            ids: None,
        }
    }

    /// Fails if the task is no longer wanted.
    pub fn check_wanted(&self) -> Result<()> {
        anyhow::ensure!(
            !self.is_unwanted.load(Ordering::Relaxed),
            "the candidate is no longer wanted"
        );
        Ok(())
    }

    pub(crate) fn of(task: &Task, occasion: Occasion, context: &Context<'_>) -> Result<Self> {
        let kept = |(id, site): (&TestId, &Site)| {
            let failure = task.proof.evidence.get(id).cloned().unwrap_or_default();
            FailingTest { id: id.clone(), site: site.clone(), failure }
        };
        Ok(Self {
            occasion,
            origin: task.origin.clone(),
            detail: task.detail.clone(),
            tests: task.tests.clone(),
            problem: task.problem.clone(),
            labels: task.review.labels.clone(),
            base_commit: task.base_commit.clone(),
            grading_seconds: task.proof.grading_seconds,
            unproved: match occasion {
                Occasion::Verify => Conditions::ALL.to_vec(),
                Occasion::Move => vec![Conditions::STANDARD],
                Occasion::New | Occasion::Import => Vec::new(),
            },
            spare_checks: None,
            is_unwanted: Arc::default(),
            kept_failures: task.proof.sites.iter().map(kept).collect(),
            runs: None,
            trees: context.workspace.objects.load_all(&task.trees)?,
            ids: Some(task.trees.clone()),
        })
    }

    pub(crate) fn into_renewal(self) -> Renewal {
        Renewal { checks: self.tests.checks, problem: self.problem }
    }

    pub fn trees(&self) -> &Trees {
        &self.trees
    }

    pub fn set_trees(&mut self, trees: Trees) {
        self.trees = trees;
        self.ids = None;
    }

    /// Saves the trees, unless they are saved.
    pub fn tree_ids(&mut self, context: &Context<'_>) -> Result<Trees<TreeId>> {
        let save = || context.workspace.objects.save_all(&self.trees);
        let ids = self.ids.clone().map_or_else(save, Ok)?;
        Ok(self.ids.insert(ids).clone())
    }

    /// Whether its statement asks for new work, and shows some of the hidden tests whole.
    pub(crate) fn is_request(&self) -> bool {
        self.detail.feature().is_some()
            || self.tests.suite.as_ref().is_some_and(|it| !it.entries.is_empty())
    }

    /// Takes tests of `FAIL_TO_PASS` out of the reward. They stay hidden.
    pub fn leave_out(&mut self, tests: &BTreeSet<TestId>) {
        if tests.is_empty() {
            return;
        }
        self.tests.fail_to_pass.retain(|it| !tests.contains(it));
        self.tests.listed = std::sync::Arc::new(&*self.tests.listed - tests);
        self.tests.suite.iter_mut().for_each(|it| it.not_loaded.retain(|it| !tests.contains(it)));
        self.runs.iter_mut().for_each(|it| it.sites.retain(|it, _| !tests.contains(it)));
    }

    pub fn set_statement(&mut self, statement: Statement) {
        self.problem = Problem::new(&statement);
        self.labels.extend(statement.labels);
    }

    /// What must not reach the agent.
    pub fn answer(&self, context: &Context<'_>) -> Result<Answer> {
        context.answer(&self.origin, &self.detail, &self.trees, &self.tests)
    }

    /// Where each test of `FAIL_TO_PASS` is written, and how it failed if it got to run. A stored
    /// task gives none.
    pub fn cases(&self) -> impl Iterator<Item = (&TestId, &Site, Option<Failure>)> {
        let runs = self.runs.iter();
        runs.flat_map(|runs| runs.sites.iter().map(|(id, site)| (id, site, runs.failure(id))))
    }

    /// The failures that a new task keeps. The cases of one test say much the same, so other tests go first.
    pub(crate) fn kept_cases(&self) -> Vec<(TestId, Site, Failure)> {
        let mut seen = BTreeSet::new();
        let cases = self.cases().filter_map(|(id, site, failure)| Some((id, site, failure?)));
        let (firsts, others): (Vec<_>, Vec<_>) = cases.partition(|(_, site, _)| seen.insert(*site));
        let kept = firsts.into_iter().chain(others).take(KEPT_FAILURES);
        kept.map(|(id, site, failure)| (id.clone(), site.clone(), failure)).collect()
    }

    /// The cases that have a failure.
    pub fn failures(&self) -> Vec<(Site, Failure)> {
        let seen = self.cases().filter_map(|(_, site, failure)| Some((site.clone(), failure?)));
        seen.chain(self.kept_failures.iter().map(|it| (it.site.clone(), it.failure.clone())))
            .collect()
    }

    /// All the cases, or those that a stored task has kept.
    pub(crate) fn failing_tests(&self) -> Vec<FailingTest> {
        let test = |(id, site, failure): (&TestId, &Site, Option<Failure>)| FailingTest {
            id: id.clone(),
            site: site.clone(),
            failure: failure.unwrap_or_default(),
        };
        self.cases().map(test).chain(self.kept_failures.iter().cloned()).collect()
    }

    /// The listed tests that share a file or a package with `FAIL_TO_PASS`. Most wrong versions of
    /// a fix fail one of these.
    pub(crate) fn likely_to_fail(&self) -> BTreeSet<TestId> {
        let Tests { fail_to_pass, listed, .. } = &self.tests;
        let files = BTreeSet::from_iter(fail_to_pass.iter().map(TestId::first_name));
        listed.iter().filter(|it| files.contains(it.first_name())).cloned().collect()
    }

    /// The fast path, if it may be trusted with the runs that are left.
    pub(crate) fn fast(&self) -> Option<&'a Fast<'a>> {
        self.runs.as_ref()?.fast
    }

    /// Whether the checks that cost a checkout run on it. A checkout and a patch are made alike for
    /// every tree, so on the fast path the audit's sample proves them.
    pub(crate) fn is_checked_in_full(&self) -> bool {
        self.runs.as_ref().is_none_or(|runs| runs.confirmed == Confirmation::Full)
    }
}
