//! Runs trees as they are written: in a worker where that can be trusted, and else in a fresh sandbox.

use std::collections::HashMap;
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use anyhow::Result;
use swemill_environment::{RunPlan, TestRun, Testbed, Worker};
use swemill_harness::instrumented::within;
use swemill_harness::{Reuse, Run, Shell, TestPlan, abilities};
use swemill_task::{Conditions, Limit, Report, Tree, locked};

use super::InstrumentedBackend;

pub(super) struct Workers {
    /// `None` if there can be none.
    reuse: Option<Reuse>,
    /// Whether the suite passes again and again in one process, once that is known.
    bears_sharing: Mutex<Option<bool>>,
    /// A sandbox ends with the thread that started it, so no other can rely on it.
    idle: Mutex<HashMap<ThreadId, Worker>>,
}

impl Workers {
    pub fn new(testbed: &Testbed<'_>) -> Result<Self> {
        let reuse = abilities(&testbed.environment.recipe.test)?.reuse;
        Ok(Self {
            reuse: reuse.filter(|_| testbed.can_have_workers()),
            bears_sharing: Mutex::default(),
            idle: Mutex::default(),
        })
    }

    /// Whether a run in one is as good as a run in a fresh sandbox.
    pub fn are_isolated(&self) -> bool {
        self.reuse == Some(Reuse::Isolated)
    }

    pub fn release(&self) {
        locked(&self.idle).clear();
    }
}

impl InstrumentedBackend<'_> {
    /// The run ends once more than `most_failures` tests have failed.
    pub(super) fn run_warm(
        &self,
        tree: &Tree,
        run_plan: RunPlan<'_>,
        most_failures: usize,
        mut work: impl FnMut(&mut Run<'_>) -> Result<()>,
    ) -> Result<TestRun> {
        let mut work = |shell: &mut dyn Shell, plan: &TestPlan<'_>| {
            within(shell, plan, most_failures, &mut work).map(|((), report, log)| (report, log))
        };
        if self.trusts_workers(run_plan.conditions)? {
            let run = self.run_in_worker(tree, run_plan, &mut work)?;
            // Earlier runs can have used up a part of any other limit.
            if run.report.stopped.is_none_or(|it| it == Limit::Time) && !run.report.killed {
                return Ok(run);
            }
        }
        self.testbed.run_with(tree, RunPlan { warm: true, layers: &[&self.warm], ..run_plan }, work)
    }

    pub(super) fn run_in_worker(
        &self,
        tree: &Tree,
        run_plan: RunPlan<'_>,
        work: impl FnOnce(&mut dyn Shell, &TestPlan<'_>) -> Result<(Report, Vec<u8>)>,
    ) -> Result<TestRun> {
        let (idle, thread) = (&self.workers.idle, thread::current().id());
        let mut slot = locked(idle).remove(&thread);
        let run_plan = RunPlan { warm: true, layers: &[&self.warm], ..run_plan };
        let run = self.testbed.run_in_worker(&mut slot, tree, run_plan, work)?;
        locked(idle).extend(slot.map(|it| (thread, it)));
        Ok(run)
    }

    /// Where runs share some state, workers only search. What they find is repeated under other conditions.
    fn trusts_workers(&self, conditions: Conditions) -> Result<bool> {
        if self.workers.reuse != Some(Reuse::SharesDependencies)
            || conditions != Conditions::STANDARD
        {
            return Ok(self.workers.are_isolated());
        }
        let mut bears_sharing = locked(&self.workers.bears_sharing);
        let known = bears_sharing
            .map_or_else(|| Ok(self.suite_passes()? && self.suite_passes()?), anyhow::Ok)?;
        Ok(*bears_sharing.insert(known))
    }

    fn suite_passes(&self) -> Result<bool> {
        let context = self.context;
        let run_plan = RunPlan { only: Some(&context.listed), ..context.warm_plan() };
        let run = self.run_in_worker(&context.solved, run_plan, |shell, plan| {
            let work = |run: &mut Run<'_>| self.runner.run_written(run);
            within(shell, plan, usize::MAX, work).map(|((), report, log)| (report, log))
        })?;
        Ok(context.listed.iter().all(|id| run.report.passed(id)))
    }
}
