//! Decides, from one run after another, how much of a slow suite is kept.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_harness::{Parts, abilities};
use swemill_task::{Instability, Selection, Timeouts};

use crate::baseline::found_no_test;
use crate::parts::{Cost, costs, quickest, sample, start_up};
use crate::slow_tests::{self, SlowTests};
use crate::sources::lacks_symbol;
use crate::{Note, TestRun, Testbed};

/// The most that a cut suite may take of the time of the whole.
const WORTH_CUTTING: f64 = 0.7;

/// How far the choice of a slow suite's parts has come.
pub enum Cut {
    /// A whole suite is cut if its next run is slow.
    Open,
    /// The parts have been chosen without measuring them.
    Sample,
    /// They have been chosen by these costs. The time is infinite if no whole run has ended.
    Estimated {
        costs: Vec<Cost>,
        /// What those had to fit into, on a machine as busy as it was then.
        budget: f64,
        whole_seconds: f64,
    },
    Settled,
}

/// The run by which parts are chosen.
pub struct Measured<'a> {
    pub testbed: &'a Testbed<'a>,
    pub run: &'a TestRun,
    /// How much of its time went to waiting for tests that hang.
    pub idle_seconds: f64,
    /// What the suite is to be cut to, on a machine that is as busy as it was in this run.
    pub seconds: u32,
    /// Whether another run can get more time.
    pub may_extend: bool,
    pub parts: Parts,
}

impl Cut {
    /// The state after a run. It changes `next`, which has the parts of that run, to those of the next.
    pub fn after(
        self,
        measured: &Measured<'_>,
        next: &mut Selection,
        note: Note<'_>,
    ) -> Result<Self> {
        let only = &mut next.only;
        let Measured { testbed, run, seconds, .. } = *measured;
        let shows_nothing = run.report.survey.is_out_of_time && run.report.passes() == 0;
        if let Some(sample) = (shows_nothing && only.is_none()).then(|| sample(testbed)).flatten() {
            *only = Some(sample);
            return Ok(Self::Sample);
        }
        Ok(match (self, only.as_ref().map(BTreeSet::len)) {
            (Self::Settled, _) | (Self::Open, Some(_)) => Self::Settled,
            (Self::Sample, Some(_)) if measured.is_no_program() => {
                note("Those files make no program by themselves, so the whole suite will be run");
                *only = None;
                Self::Open
            }
            (Self::Sample, _) | (_, None) => measured.choose(next)?,
            (Self::Estimated { whole_seconds, .. }, _)
                if run.seconds / run.slowdown() > WORTH_CUTTING * whole_seconds =>
            {
                note("Those parts are hardly quicker, so the whole suite will be run");
                *only = None;
                Self::Settled
            }
            (Self::Estimated { .. }, _) if lacks_symbol(&run.report) => {
                note("Those parts need others, so the whole suite will be run");
                *only = None;
                Self::Settled
            }
            // What parts cost to start is a guess, which the first run of a few of them corrects.
            (Self::Estimated { mut costs, budget, .. }, Some(chosen)) => {
                let seen = start_up(&run.report, run.seconds, chosen) * budget / f64::from(seconds);
                costs.iter_mut().for_each(|it| it.start_up = it.start_up.min(seen));
                let wider = quickest(&costs, budget);
                *only = Some(wider).filter(|it| 2 * it.len() > 3 * chosen).or(only.take());
                Self::Settled
            }
        })
    }
}

impl Measured<'_> {
    /// Whether the chosen sources need others to be linked, or belong to nothing that is built.
    fn is_no_program(&self) -> bool {
        let (report, command) = (&self.run.report, &self.testbed.environment.recipe.test.command);
        self.parts == Parts::Sources && (found_no_test(report, command) || lacks_symbol(report))
    }

    /// The few tests that take most of the time of a slow run. They are looked for only once.
    fn slow_tests(&self, selection: &Selection) -> Result<SlowTests> {
        let Self { testbed, run, idle_seconds, seconds, parts, .. } = *self;
        let own = run.seconds - idle_seconds;
        let slow = slow_tests::find(&run.report, parts, own, seconds.into());
        let is_worth = abilities(&testbed.environment.recipe.test)?.skips_tests
            && !selection.skips_slow_tests()
            && own > Timeouts::longest_uncut(seconds)
            && own - slow.seconds < WORTH_CUTTING * own;
        Ok(if is_worth { slow } else { SlowTests::default() })
    }

    /// Cuts `next` to the quick tests and the quickest parts, unless the run was whole and quick enough.
    fn choose(&self, next: &mut Selection) -> Result<Cut> {
        let Self { testbed, run, idle_seconds, seconds, may_extend, parts } = *self;
        let survey = &run.report.survey;
        let is_partial = survey.is_cut_short() || survey.is_stuck;
        let (slow, own) = (self.slow_tests(next)?, run.seconds - idle_seconds);
        let Selection { only, skip } = next;
        for id in &slow.tests {
            skip.entry(id.clone()).or_insert(Instability::Slow);
        }
        // The tests that were not reached may fit in without those, or have lost their turn to other work.
        let fits = !slow.tests.is_empty() && own - slow.seconds <= seconds.into();
        let was_held_up = run.slowdown() > 1.0 && own <= Timeouts::longest_uncut(seconds);
        if survey.is_cut_short() && only.is_none() && (fits || was_held_up && may_extend) {
            return Ok(Cut::Open);
        }
        let costs = costs(testbed, &run.report, parts, own, &slow.tests)?;
        let is_slow = costs.iter().map(Cost::total).sum::<f64>() > Timeouts::longest_uncut(seconds);
        if costs.is_empty() || !is_partial && !is_slow {
            return Ok(Cut::Open);
        }
        let was_whole = !is_partial && only.is_none();
        let chosen = quickest(&costs, seconds.into());
        // What each source takes to compile is known, so no build has to show that a cut saves little.
        let saved: f64 =
            costs.iter().filter(|it| !chosen.contains(&it.part)).map(Cost::total).sum();
        if was_whole && parts == Parts::Sources && saved < (1.0 - WORTH_CUTTING) * run.seconds {
            return Ok(Cut::Open);
        }
        *only = Some(chosen).filter(|it| !it.is_empty()).or(only.take());
        let whole_seconds =
            if was_whole { (own - slow.seconds) / run.slowdown() } else { f64::INFINITY };
        Ok(Cut::Estimated { costs, budget: seconds.into(), whole_seconds })
    }
}
