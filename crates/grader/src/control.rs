//! Runs of the gold patch, which tell the machine's faults from a patch's. No patch has a say in them.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_environment::Executor;
use swemill_harness::Restored;
use swemill_task::{Shortfall, TestId, Timeouts};

use crate::judge::explain;
use crate::spec::{GradeSpec, GradedRun};

/// The gold patch failed in every run. The shortfall names the tests that failed in all of them.
#[derive(Debug, thiserror::Error)]
#[error("the gold patch does not resolve here: {}", explain(.0))]
pub struct GoldFails(pub Shortfall);

pub struct Control<'a> {
    pub spec: &'a GradeSpec<'a>,
    pub gold: &'a Restored,
    pub on: &'a dyn Executor,
}

/// What the gold patch showed on a machine that works.
pub struct Passed {
    /// The last run.
    pub run: GradedRun,
    pub lapses: Lapses,
}

/// How gold fell short before it passed.
#[derive(Default)]
pub struct Lapses {
    /// Whether it did at all, if only in a part of the suite.
    pub has_any: bool,
    /// The tests that did not pass in some run of the whole suite.
    pub not_passed: BTreeSet<TestId>,
    /// Those of them that failed in a run which was not cut short.
    pub flaky: BTreeSet<TestId>,
}

impl Control<'_> {
    /// Checks that these tests pass with the gold patch now.
    pub(crate) fn of_tests(&self, tests: &BTreeSet<TestId>) -> Result<Lapses> {
        let is_part = !tests.is_empty() && tests.len() < self.spec.listed.len();
        if is_part && self.spec.run(self.gold, Some(tests), self.on)?.shortfall.all_passed() {
            return Ok(Lapses::default());
        }
        // A test can depend on those before it, so the whole suite has the last word.
        let lapses = self.of_suite()?.lapses;
        Ok(Lapses { has_any: lapses.has_any || is_part, ..lapses })
    }

    /// Runs the whole suite until each listed test has passed. Fails with [`GoldFails`] if one does not.
    pub fn of_suite(&self) -> Result<Passed> {
        let mut unseen = (*self.spec.listed).clone();
        let mut lapses = Lapses::default();
        let mut last = Shortfall::default();
        for _ in 0..Timeouts::REPEATS {
            let run = self.spec.run(self.gold, None, self.on)?;
            last = run.shortfall.clone();
            lapses.has_any |= !last.all_passed();
            lapses.not_passed.extend(last.not_passed().cloned());
            if last.stopped.is_some() || last.tampering.is_some() {
                continue;
            }
            unseen.retain(|id| last.failed.contains(id) || last.missing.contains(id));
            lapses.flaky.extend(run.failures.iter().filter(|_| run.is_complete).cloned());
            if unseen.is_empty() {
                return Ok(Passed { run, lapses });
            }
        }
        last.failed.retain(|id| unseen.contains(id));
        last.missing.retain(|id| unseen.contains(id));
        Err(GoldFails(last).into())
    }
}
