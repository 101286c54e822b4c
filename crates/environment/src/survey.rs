//! The first run of a suite. It finds the tests that hang, and cuts a suite that is too slow.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_harness::Parts;
use swemill_task::{
    Environment, Instability, Report, Selection, Survey, TestResult, Timeouts, counted, some_of,
};

use crate::baseline::first_run;
use crate::cut::{Cut, Measured};
use crate::first_sources::first_sources;
use crate::{Note, TestRun, Testbed};

/// A runner that ends with the test that hangs shows only one in each run.
const ROUNDS: usize = 7;
/// How often a run that has shown nothing in its time gets more.
const EXTENSIONS: usize = 2;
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

/// Sets the baseline's selection, and returns a run of just that, unless no such run ends.
pub fn take(testbed: &mut Testbed<'_>, note: Note<'_>) -> Result<TestRun> {
    let Environment { recipe, baseline, moved_from, .. } = &testbed.environment;
    let cut_to = recipe.test.seconds.zip(swemill_harness::parts(recipe)?);
    let mut patience = Timeouts::patience(cut_to.map(|it| it.0));
    let (mut rounds, mut extensions) = (1..ROUNDS, 0..EXTENSIONS);
    // The parts that tasks rely on have to stay.
    let is_inherited = baseline.selection.is_cut() && moved_from.is_none();
    let mut cut = if is_inherited { Cut::Sample } else { Cut::Open };
    if let Some((seconds, Parts::Sources)) =
        cut_to.filter(|_| !baseline.selection.is_cut() && moved_from.is_none())
    {
        let Testbed { solved, layout, workspace, .. } = &*testbed;
        if let Some(files) = first_sources(solved, layout, &workspace.objects, seconds)? {
            note(&format!(
                "The suite is large, so {} of it will be compiled. `test.seconds` in the recipe sets how much",
                counted(files.len(), "file")
            ));
            (testbed.environment.baseline.selection.only, cut) = (Some(files), Cut::Sample);
        }
    }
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
