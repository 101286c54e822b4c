//! The one way in which the gate and the grader have tests run.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use swemill_store::Scratch;
use swemill_task::{Conditions, Paths, Patience, Report, Selection, TestId, Timeouts, Tree};

pub trait Executor: Send + Sync {
    /// Runs the suite of `tree` once, in a fresh sandbox.
    fn run(&self, tree: &Tree, plan: &RunPlan<'_>) -> Result<TestRun>;

    /// The same, and once more if the machine may have ended the first run.
    fn run_to_an_end(&self, tree: &Tree, plan: &RunPlan<'_>) -> Result<TestRun> {
        let run = self.run(tree, plan)?;
        if run.is_inconclusive() { self.run(tree, plan) } else { Ok(run) }
    }
}

/// How one run is made.
#[derive(Clone, Copy)]
pub struct RunPlan<'a> {
    pub conditions: Conditions,
    /// The limit on its own time, from [`Timeouts`].
    pub seconds: u32,
    /// Whether it may build on the solved tree's products. Nothing that a patch touched may.
    pub warm: bool,
    /// Whether the tests are slowed down, as on a busy machine.
    pub is_under_load: bool,
    /// Whether [`TestRun::products`] is wanted.
    pub keeps_products: bool,
    /// A runner may leave out the other tests.
    pub only: Option<&'a BTreeSet<TestId>>,
    /// Whether it may also leave their files unbuilt and unloaded.
    pub is_narrow: bool,
    /// Files that are not searched for tests.
    pub ignore: &'a [String],
    /// A folder that gets what the run writes.
    pub keep: Option<&'a Path>,
    /// More layers of products, lowest first.
    pub layers: &'a [&'a Path],
    /// The tree that `layers` were built from, if it is not the solved one.
    pub built_from: Option<&'a Tree>,
    /// Where the tree has its source and tests, if not where the recipe says.
    pub paths: Option<&'a Paths>,
    /// Which of its tests are run, if not those that the environment's baseline has.
    pub selection: Option<&'a Selection>,
    pub patience: Option<Patience>,
}

impl RunPlan<'_> {
    pub fn cold(conditions: Conditions, seconds: u32) -> Self {
        Self {
            conditions,
            seconds,
            warm: false,
            is_under_load: false,
            keeps_products: false,
            only: None,
            is_narrow: false,
            ignore: &[],
            keep: None,
            layers: &[],
            built_from: None,
            paths: None,
            selection: None,
            patience: None,
        }
    }

    pub(crate) fn span(&self) -> tracing::Span {
        let Self { conditions, seconds: limit, warm, only, .. } = *self;
        tracing::info_span!(
            "run",
            seed = conditions.hash_seed,
            limit,
            warm,
            only = only.map(BTreeSet::len)
        )
    }

    pub fn warm(conditions: Conditions, seconds: u32) -> Self {
        Self { warm: true, ..Self::cold(conditions, seconds) }
    }
}

#[derive(Clone, Default)]
pub struct TestRun {
    pub report: Report,
    pub log: Vec<u8>,
    pub seconds: f64,
    /// How many of those it has waited for a processor.
    pub waited: f64,
    /// Whether it reached its limit on time without having had that time for itself.
    pub was_held_up: bool,
    /// A layer of what it compiled, if that was wanted and the language compiles.
    pub products: Option<Arc<Scratch>>,
}

impl TestRun {
    /// How many times longer it took than it would have on an idle machine. A small excess is noise.
    pub fn slowdown(&self) -> f64 {
        let ratio = self.seconds / (self.seconds - self.waited);
        if ratio > 1.2 { ratio.min(Timeouts::WALL_FACTOR.into()) } else { 1.0 }
    }

    /// Whether the machine may have ended it.
    pub fn is_inconclusive(&self) -> bool {
        Timeouts::is_inconclusive(&self.report, self.was_held_up)
    }
}
