//! Validates candidates, grades patches and verifies tasks, all by one way of running tests.

mod container;
mod fast;
mod gates;
mod grade;
mod hide;
mod hunks;
mod judge;
mod pair;
mod parts;
pub mod pool;
mod scan;
mod sites;
mod skeleton;
mod ticket;
mod validate;
mod verify;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use anyhow::Result;
use swemill_environment::Testbed;
use swemill_task::{Conditions, Failure, Shortfall, Site, Suite, Task, TestId, locked};

pub use container::{OBJECTS_FOLDER, inventory_file};
pub use fast::{Fast, Step};
pub use gates::Gates;
pub use grade::Submission;
pub use pair::Tryout;
pub use skeleton::Outfit;
pub use ticket::{Setting, Ticket};
pub use validate::Describe;

/// Empty until a run has passed, and then with the time at which that began.
type GoldRun = Arc<Mutex<Option<(Shortfall, Instant)>>>;

/// The judge of one environment's candidates and tasks. Threads share it.
pub struct Gate<'a> {
    pub testbed: Testbed<'a>,
    /// The stable passing tests.
    listed: Arc<BTreeSet<TestId>>,
    /// Where each stable test is written in the solved tree.
    pub sites: BTreeMap<TestId, Site>,
    /// That of every task which has none of its own.
    suite: Suite,
    words: OnceLock<scan::Words>,
    texts: swemill_leak::Texts,
    layer_scan: OnceLock<verify::LayerScan>,
    /// The gold runs of this process, by content. Most tasks of an environment have the same.
    gold_runs: Mutex<HashMap<(String, Conditions), GoldRun>>,
}

impl<'a> Gate<'a> {
    pub fn new(testbed: Testbed<'a>) -> Result<Self> {
        let Testbed { environment, solved, layout, workspace, .. } = &testbed;
        let sites = sites::Sites::of(
            &environment.recipe.test.runner,
            &environment.baseline,
            solved,
            layout,
            &workspace.objects,
        )?;
        Ok(Self {
            listed: Arc::new(environment.baseline.passing().map(|(id, _)| id.clone()).collect()),
            suite: sites.suite(&environment.recipe.paths, &environment.baseline),
            sites: sites.tests,
            words: OnceLock::new(),
            texts: Default::default(),
            layer_scan: OnceLock::new(),
            gold_runs: Mutex::default(),
            testbed,
        })
    }

    /// A task's evidence, with where each of those tests is written.
    pub fn failures(&self, task: &Task) -> Vec<(Site, Failure)> {
        let sites = task.evidence.keys().map(|id| task.sites.get(id).or(self.sites.get(id)));
        sites
            .zip(task.evidence.values())
            .filter_map(|(site, failure)| Some((site?.clone(), failure.clone())))
            .collect()
    }

    fn suite_of<'t>(&'t self, task: &'t Task) -> &'t Suite {
        task.suite.as_ref().unwrap_or(&self.suite)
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
