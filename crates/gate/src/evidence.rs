//! What a prover has found out by running tests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_environment::{RunPlan, TestRun};
use swemill_harness::Restored;
use swemill_task::{
    Conditions, Confirmation, Failure, Label, Mutant, Paths, Report, Selection, Site, Suite,
    TestId, Tests, Tree, Trees,
};

use crate::context::Context;
use crate::failures::Failing;
use crate::fast::Fast;

pub struct Evidence<'a> {
    pub(crate) trees: Trees,
    pub(crate) tests: Tests,
    pub(crate) labels: BTreeSet<Label>,
    /// The conditions under which the failures have yet to be seen.
    pub(crate) unproved: Vec<Conditions>,
    pub(crate) runs: Runs<'a>,
}

/// The runs behind a new task.
pub(crate) struct Runs<'a> {
    pub confirmed: Confirmation,
    /// Of the run without the fix.
    pub report: Report,
    pub log: Vec<u8>,
    /// Where the failing tests are written in the tested tree.
    pub sites: BTreeMap<TestId, Site>,
    /// What kept the tests from loading that the report does not have.
    pub load_error: Option<String>,
    /// Only a pair has one.
    pub with_fix: Option<Built>,
    /// The fast path, if it may be trusted with the runs that are left.
    pub fast: Option<&'a Fast<'a>>,
    /// The edit, if the result is the fast path's own.
    pub edit: Option<&'a Mutant>,
}

impl Evidence<'_> {
    /// For changes to the environment's own tree, whose failures have repeated.
    pub(crate) fn new(context: &Context<'_>, trees: Trees, failing: Failing) -> Self {
        let Failing { tests, report, log } = failing;
        let site = |id: &TestId| Some((id.clone(), context.site(id, &report)?));
        let sites = tests.iter().filter_map(site).collect();
        let not_loaded = tests.iter().filter(|id| report.outcome(id).is_none());
        let not_loaded = Some(BTreeSet::from_iter(not_loaded.cloned())).filter(|it| !it.is_empty());
        let own = |not_loaded| Suite { not_loaded, ..context.grader.default_suite.clone() };
        Self {
            trees,
            tests: Tests {
                suite: not_loaded.map(own),
                fail_to_pass: tests,
                listed: context.listed.clone(),
                ..Tests::default()
            },
            labels: BTreeSet::new(),
            unproved: Vec::new(),
            runs: Runs {
                confirmed: Confirmation::Full,
                report,
                log,
                sites,
                load_error: None,
                with_fix: None,
                fast: None,
                edit: None,
            },
        }
    }
}

impl Runs<'_> {
    pub fn failure(&self, id: &TestId) -> Option<Failure> {
        match self.report.tests.get(id) {
            Some(test) => test.failure.clone(),
            None => {
                self.load_error.clone().map(|message| Failure { message, ..Failure::default() })
            }
        }
    }
}

/// The first run of one of a pair's trees, which was cold.
#[derive(Clone)]
pub(crate) struct Built {
    pub restored: Restored,
    pub paths: Paths,
    pub selection: Selection,
    pub run: TestRun,
}

impl Built {
    pub fn new(
        context: &Context<'_>,
        restored: Restored,
        paths: &Paths,
        selection: Selection,
        plan: RunPlan<'_>,
    ) -> Result<Self> {
        let plan = RunPlan {
            ignore: &restored.added,
            paths: Some(paths),
            selection: Some(&selection),
            keeps_products: true,
            ..plan
        };
        Ok(Self {
            run: context.run(&restored.tree, plan)?,
            restored,
            paths: paths.clone(),
            selection,
        })
    }

    /// The plan for a run under these conditions, which [`Self::repeat`] completes.
    pub fn plan(&self, context: &Context<'_>, conditions: Conditions) -> RunPlan<'static> {
        let timeouts = context.environment.timeouts().with_suite_seconds(self.run.seconds);
        RunPlan::cold(conditions, timeouts.repeat())
    }

    /// Runs a tree that is much like its own, on what its first run compiled.
    pub fn repeat(&self, context: &Context<'_>, tree: &Tree, plan: RunPlan<'_>) -> Result<TestRun> {
        let products = self.run.products.as_deref();
        let plan = RunPlan {
            ignore: &self.restored.added,
            paths: Some(&self.paths),
            selection: Some(&self.selection),
            layers: &Vec::from_iter(products.map(|it| &**it)),
            built_from: products.map(|_| &self.restored.tree),
            ..plan
        };
        context.run(tree, plan)
    }
}
