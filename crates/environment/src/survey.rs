//! The first run of a suite. It finds the tests that hang, and cuts a suite that is too slow.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_harness::{Parts, abilities};
use swemill_task::{
    Environment, Instability, Report, Selection, Survey, TestResult, Timeouts, counted, some_of,
};

use crate::baseline::first_run;
use crate::parts::{Cost, costs, quickest, sample, start_up};
use crate::slow_tests::{self, SlowTests};
use crate::sources::lacks_symbol;
use crate::{Note, TestRun, Testbed};

/// A runner that ends with the test that hangs shows only one in each run.
const ROUNDS: usize = 7;
/// How often a run that has shown nothing in its time gets more.
const EXTENSIONS: usize = 2;
/// The most that a cut suite may take of the time of the whole.
const WORTH_CUTTING: f64 = 0.7;
/// A test that needs the network is not run at all if it takes longer than this to fail.
const SLOW_FAILURE: f64 = 1.0;

static NO_NETWORK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        "(?i)failure in name resolution|name or service not known|network is unreachable|\
         getaddrinfo (ENOTFOUND|EAI_AGAIN)|ENETUNREACH|UnknownHostException|dial tcp: lookup |\
         failed to lookup address",
    )
    .ok()
});

pub fn needs_network(test: &TestResult) -> bool {
    let message = test.failure.as_ref().map_or("", |it| &it.message);
    NO_NETWORK.as_ref().is_some_and(|it| it.is_match(message))
}

/// Has a selection skip the tests of a run that hang, that take long to fail for want of a network, or
/// that are a linter's.
pub fn skip_unwanted(selection: &mut Selection, report: &Report, note: Note<'_>) {
    let Survey { hung, linting, .. } = &*report.survey;
    if !hung.is_empty() {
        note(&format!("Leaving out what hangs: {}", some_of(hung)));
    }
    let offline =
        report.tests.iter().filter(|it| it.1.seconds > SLOW_FAILURE && needs_network(it.1));
    selection.skip.extend(offline.map(|it| (it.0.clone(), Instability::NeedsNetwork)));
    selection.skip.extend(hung.iter().map(|it| (it.clone(), Instability::Hangs)));
    selection.skip.extend(linting.iter().map(|it| (it.clone(), Instability::Lints)));
}

/// How far the choice of a slow suite's parts has come.
enum Cut {
    /// A whole suite is cut if its next run is slow.
    Open,
    /// The parts have been chosen without measuring them.
    Sample,
    /// They have been chosen by these costs. The time is infinite if no whole run has ended.
    Estimated {
        costs: Vec<Cost>,
        whole_seconds: f64,
    },
    Settled,
}

/// The run by which parts are chosen.
struct Measured<'a> {
    testbed: &'a Testbed<'a>,
    run: &'a TestRun,
    /// How much of its time went to waiting for tests that hang.
    idle_seconds: f64,
    /// What the suite is to be cut to, on a machine that is as busy as it was in this run.
    seconds: u32,
    /// Whether another run can get more time.
    may_extend: bool,
    parts: Parts,
}

impl Cut {
    /// The state after a run. It changes `next`, which has the parts of that run, to those of the next.
    fn after(self, measured: &Measured<'_>, next: &mut Selection, note: Note<'_>) -> Result<Self> {
        let only = &mut next.only;
        let Measured { testbed, run, seconds, .. } = *measured;
        let shows_nothing = run.report.survey.is_out_of_time && run.report.passes() == 0;
        if let Some(sample) = (shows_nothing && only.is_none()).then(|| sample(testbed)).flatten() {
            *only = Some(sample);
            return Ok(Self::Sample);
        }
        Ok(match (self, only.as_ref().map(BTreeSet::len)) {
            (Self::Settled, _) | (Self::Open, Some(_)) => Self::Settled,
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
            (Self::Estimated { mut costs, .. }, Some(chosen)) => {
                let seen = start_up(&run.report, run.seconds, chosen);
                costs.iter_mut().for_each(|it| it.start_up = it.start_up.min(seen));
                let wider = quickest(&costs, seconds.into());
                *only = Some(wider).filter(|it| 2 * it.len() > 3 * chosen).or(only.take());
                Self::Settled
            }
        })
    }
}

impl Measured<'_> {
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
        Ok(Cut::Estimated { costs, whole_seconds })
    }
}

/// Sets the baseline's selection, and returns a run of just that, unless no such run ends.
pub fn take(testbed: &mut Testbed<'_>, note: Note<'_>) -> Result<TestRun> {
    let Environment { recipe, baseline, moved_from, .. } = &testbed.environment;
    let cut_to = recipe.test.seconds.zip(swemill_harness::parts(recipe)?);
    let mut patience = Timeouts::patience(cut_to.map(|it| it.0));
    let (mut rounds, mut extensions) = (1..ROUNDS, 0..EXTENSIONS);
    // The parts that tasks rely on have to stay.
    let is_inherited = baseline.selection.is_cut() && moved_from.is_none();
    let mut cut = if is_inherited { Cut::Sample } else { Cut::Open };
    let mut earlier = TestRun::default();
    loop {
        let run = with_clues_of(earlier, first_run(testbed, Some(patience))?);
        let survey = &run.report.survey;
        let old = &testbed.environment.baseline.selection;
        let mut new = old.clone();
        skip_unwanted(&mut new, &run.report, note);
        // Without a limit on its time, the suite is not run again only to spare slow failures.
        new.skip.retain(|_, why| cut_to.is_some() || *why != Instability::NeedsNetwork);
        if let Some((seconds, parts)) = cut_to {
            let idle_seconds = patience.idle.as_secs_f64() * survey.hung.len() as f64;
            let seconds = (f64::from(seconds) * run.slowdown()).round() as u32;
            let may_extend = !extensions.is_empty();
            let measured =
                Measured { testbed, run: &run, idle_seconds, seconds, may_extend, parts };
            cut = cut.after(&measured, &mut new, note)?;
        }
        if new.skips_slow_tests() && !old.skips_slow_tests() {
            let slow = new.skip.iter().filter(|it| *it.1 == Instability::Slow).map(|it| it.0);
            note(&format!(
                "The suite is slow, so its slowest tests are left out: {}",
                some_of(slow)
            ));
        }
        if let Some(only) = new.only.as_ref().filter(|_| new.only != old.only) {
            let parts = counted(only.len(), "quick part");
            note(&format!(
                "The suite is slow, so {parts} of it will be run. `test.seconds` in the recipe sets how much"
            ));
        }
        // The build can have taken all the time, and a suite can have no quicker part.
        let extends = survey.is_cut_short()
            && new.only == old.only
            && new.skips_slow_tests() == old.skips_slow_tests()
            && extensions.next().is_some();
        if new == *old && !extends || rounds.next().is_none() {
            return Ok(run);
        }
        patience.total = patience.total.saturating_mul(if extends { 3 } else { 1 });
        testbed.environment.baseline.selection = new;
        earlier = run;
    }
}

/// What a repair needs to know can have been printed, or skipped, by a part that has been cut off.
fn with_clues_of(earlier: TestRun, mut run: TestRun) -> TestRun {
    run.log = [earlier.log, run.log].concat();
    let passes = run.report.passes();
    let (old, new) = (earlier.report.survey, &mut run.report.survey);
    new.most_passes = old.most_passes.max(passes);
    new.tests_seen = run.report.tests.len();
    if old.tests_seen >= new.tests_seen {
        (new.skips, new.tests_seen) = (old.skips, old.tests_seen);
    }
    run
}
