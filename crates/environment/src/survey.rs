//! The first run of a suite. It finds the tests that hang, and cuts a suite that is too slow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_harness::abilities;
use swemill_task::{Instability, TestId, TestResult, Timeouts, counted, some_of};

use crate::baseline::first_run;
use crate::parts::{Cost, costs, quickest, sample, start_up};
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

/// Sets the baseline's selection, and returns a run of just that, unless no such run ends.
pub fn take(testbed: &mut Testbed<'_>, note: Note<'_>) -> Result<TestRun> {
    let test = &testbed.environment.recipe.test;
    let cut_to = test.seconds.zip(abilities(test)?.parts);
    let (mut may_cut, mut whole_seconds) = (true, f64::MAX);
    let mut patience = Timeouts::patience(cut_to.map(|it| it.0));
    let (mut rounds, mut extensions, mut estimates) = (1..ROUNDS, 0..EXTENSIONS, Vec::new());
    let (mut log, mut skips) = (Vec::new(), (BTreeMap::new(), 0));
    // Whether the parts have been chosen without measuring them. Those that tasks rely on have to stay.
    let mut is_sample =
        testbed.environment.baseline.selection.is_cut() && testbed.environment.moved_from.is_none();
    loop {
        let mut run = first_run(testbed, Some(patience))?;
        // What a repair needs to know can have been printed by a part that is cut off.
        log.append(&mut run.log);
        run.log.clone_from(&log);
        // The same holds for the tests that skip themselves.
        if run.report.tests.len() > skips.1 {
            skips = (std::mem::take(&mut run.report.survey.skips), run.report.tests.len());
        }
        (run.report.survey.skips, run.report.survey.tests_seen) = skips.clone();
        let (survey, old) = (&run.report.survey, testbed.environment.baseline.selection.clone());
        let mut new = old.clone();
        if !survey.hung.is_empty() {
            note(&format!("Leaving out what hangs: {}", some_of(&survey.hung)));
        }
        let waits =
            |it: &(&TestId, &TestResult)| it.1.seconds > SLOW_FAILURE && needs_network(it.1);
        let offline = run.report.tests.iter().filter(waits).filter(|_| cut_to.is_some());
        new.skip.extend(offline.map(|it| (it.0.clone(), Instability::NeedsNetwork)));
        new.skip.extend(survey.hung.iter().map(|it| (it.clone(), Instability::Hangs)));
        let is_partial = survey.is_out_of_time || survey.is_stuck || !survey.unfinished.is_empty();
        let shows_nothing = survey.is_out_of_time && run.report.passes() == 0;
        let sample = (shows_nothing && old.only.is_none()).then(|| sample(testbed)).flatten();
        match cut_to {
            Some(_) if sample.is_some() => (new.only, is_sample) = (sample, true),
            Some((seconds, parts))
                if std::mem::take(&mut is_sample) || old.only.is_none() && may_cut =>
            {
                let idle = patience.idle.as_secs_f64() * survey.hung.len() as f64;
                let all = costs(testbed, &run.report, parts, run.seconds - idle)?;
                if is_partial
                    || all.iter().map(Cost::total).sum::<f64>() > Timeouts::longest_uncut(seconds)
                {
                    let chosen = quickest(&all, seconds.into());
                    new.only = Some(chosen).filter(|it| !it.is_empty()).or(new.only);
                    estimates = all;
                    let was_whole = !is_partial && old.only.is_none();
                    whole_seconds = if was_whole { run.seconds - idle } else { f64::MAX };
                }
            }
            Some(_) if !estimates.is_empty() && run.seconds > WORTH_CUTTING * whole_seconds => {
                note("Those parts are hardly quicker, so the whole suite will be run");
                (new.only, may_cut, estimates) = (None, false, Vec::new());
            }
            // What parts cost to start is a guess, which the first run of a few of them corrects.
            Some((seconds, _)) if !estimates.is_empty() => {
                let chosen = old.only.as_ref().map_or(0, BTreeSet::len);
                let mut all = std::mem::take(&mut estimates);
                let measured = start_up(&run.report, run.seconds, chosen);
                all.iter_mut().for_each(|it| it.start_up = it.start_up.min(measured));
                let wider = quickest(&all, seconds.into());
                new.only = Some(wider).filter(|it| 2 * it.len() > 3 * chosen).or(new.only);
            }
            _ => {}
        }
        if let Some(only) = new.only.as_ref().filter(|_| new.only != old.only) {
            let parts = counted(only.len(), "quick part");
            note(&format!(
                "The suite is slow, so {parts} of it will be run. `test.seconds` in the recipe sets how much"
            ));
        }
        // The build can have taken all the time.
        let extends = survey.is_out_of_time && new.only == old.only && extensions.next().is_some();
        if new == old && !extends || rounds.next().is_none() {
            return Ok(run);
        }
        patience.total = patience.total.saturating_mul(if extends { 3 } else { 1 });
        testbed.environment.baseline.selection = new;
    }
}
