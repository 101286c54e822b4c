//! Validates candidates, grades patches and verifies tasks, all by one way of running tests.

mod grade;
mod hide;
mod scan;
mod validate;
mod verify;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use swemill_environment::Testbed;
use swemill_harness::locate;
use swemill_task::{Conditions, Report, Shortfall, Site, TestId};

pub use grade::Submission;
pub use validate::Describe;

/// The judge of one environment's candidates and tasks. Threads share it.
pub struct Gate<'a> {
    pub testbed: Testbed<'a>,
    /// The stable passing tests.
    listed: Arc<BTreeSet<TestId>>,
    /// Where each stable test is written in the solved tree.
    sites: BTreeMap<TestId, Site>,
    /// The files that hold tests and are no source.
    test_files: BTreeSet<String>,
    words: OnceLock<scan::Words>,
    layer_scan: OnceLock<verify::LayerScan>,
    /// The gold runs of this process, by content. Most tasks of an environment have the same.
    gold_runs: Mutex<HashMap<(String, Conditions), Arc<Mutex<Option<Shortfall>>>>>,
}

impl<'a> Gate<'a> {
    pub fn new(testbed: Testbed<'a>) -> Result<Self> {
        let (baseline, runner) =
            (&testbed.environment.baseline, &testbed.environment.recipe.test.runner);
        // The tests of one module lie in one file, so a file is parsed once and not once per test.
        let (mut modules, mut sites): (BTreeMap<Site, Site>, _) = Default::default();
        for (id, test) in &baseline.tests {
            let mut module = Site { example: test.site.example.map(|_| 0), ..test.site.clone() };
            let name = module.names.pop();
            if !modules.contains_key(&module) {
                modules.insert(
                    module.clone(),
                    locate(runner, &module, &testbed.solved, &testbed.workspace.objects)?,
                );
            }
            let mut site = Site { example: test.site.example, ..modules[&module].clone() };
            site.names.extend(name);
            BTreeMap::insert(&mut sites, id.clone(), site);
        }
        let files =
            modules.values().map(|site| &site.path).filter(|path| !testbed.layout.is_source(path));
        Ok(Self {
            listed: Arc::new(baseline.passing().map(|(id, _)| id.clone()).collect()),
            test_files: files.cloned().collect(),
            sites,
            words: OnceLock::new(),
            layer_scan: OnceLock::new(),
            gold_runs: Mutex::default(),
            testbed,
        })
    }

    /// How a run falls short of passing `listed`. Only an explicit pass counts.
    fn shortfall(&self, listed: &BTreeSet<TestId>, report: &Report) -> Shortfall {
        let (failed, missing) = listed
            .iter()
            .filter(|id| !report.passed(id))
            .cloned()
            .partition(|id| report.outcome(id).is_some());
        let mut broken = report
            .broken
            .iter()
            .filter(|(what, _)| !self.testbed.environment.baseline.broken.contains(*what));
        let altered = report.altered.difference(&self.testbed.environment.baseline.altered).next();
        let altered = altered.map(|path| format!("{path} was rewritten while the tests ran"));
        Shortfall {
            failed,
            missing,
            build_error: broken.next().map(|(what, error)| format!("{what}: {error}")),
            tampering: report.tampering.clone().or(altered),
            stopped: report.stopped,
            log: None,
        }
    }
}

/// The first of some tests, and how many more there are.
fn some_of<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> String {
    let mut tests = tests.into_iter();
    match (tests.next(), tests.count()) {
        (None, _) => "no test".to_owned(),
        (Some(first), 0) => first.to_string(),
        (Some(first), more) => format!("{first} and {more} more"),
    }
}
