//! Finds out how the tests behave on the solved tree.

use std::collections::BTreeSet;
use std::panic::resume_unwind;
use std::thread::ScopedJoinHandle;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use swemill_harness::{Shell, clock_variables};
use swemill_image::seal;
use swemill_task::{
    Baseline, BaselineTest, Clock, Conditions, Instability, Outcome, Patience, Report, TestId,
    Timeouts, Tree, unless_rejected,
};

use crate::controls::{notice_poison, quick_controls, survive, with_comments};
use crate::failed::Failed;
use crate::{Executor, Note, RunPlan, TestRun, Testbed, ecosystems, parts, survey};

/// A slow suite has the run with comments as its third, and is run under load in so many sandboxes at once.
const SHARES_UNDER_LOAD: usize = 3;

/// Makes the first run, and fills in the environment's products and which tests are run.
pub fn begin(testbed: &mut Testbed<'_>, note: Note<'_>) -> Result<Result<TestRun, Failed>> {
    note("Running the tests for the baseline");
    let first = survey::take(testbed, note)?;
    let command = testbed.environment.recipe.test.command.clone();
    if let Some(limit) = first.report.stopped {
        return Ok(Err(failed(format!("`{command}` ran past its limit on {limit}"), first)));
    } else if first.report.survey.is_stuck || first.report.survey.is_out_of_time {
        return Ok(Err(Failed::new(
            format!("`{command}` does not end"),
            &first.log,
            log_with_messages(&first),
        )));
    } else if let Some(test) = first.report.survey.hung.first() {
        return Ok(Err(failed(format!("`{command}` keeps hanging, last in {test}"), first)));
    } else if first.report.passes() == 0 {
        let what = if found_no_test(&first.report, &command) {
            "ran no test, and swemill needs a suite that passes"
        } else {
            "passed no test"
        };
        return Ok(Err(failed(format!("`{command}` {what}"), first)));
    } else if let Some(tampering) = &first.report.tampering {
        return Ok(Err(failed(format!("`{command}` cannot be trusted: {tampering}"), first)));
    }

    testbed.first_log = log_with_messages(&first);
    Ok(Ok(first))
}

/// Whether `command` has run no test, although no file or build has failed.
pub(crate) fn found_no_test(report: &Report, command: &str) -> bool {
    report.tests.is_empty() && report.broken.keys().all(|it| it == command)
}

/// Fills in the environment's baseline and clock.
pub fn complete(
    testbed: &mut Testbed<'_>,
    first: TestRun,
    note: Note<'_>,
) -> Result<Result<(), Failed>> {
    let offline = first.report.tests.iter().filter(|it| survey::needs_network(it.1));
    let offline = Vec::from_iter(offline.map(|it| (it.0.clone(), Instability::NeedsNetwork)));
    testbed.environment.baseline.seconds = first.seconds;
    testbed.environment.clock = probe_clock(testbed)?;
    let shared = &*testbed;
    let count = if Timeouts::is_slow_suite(first.seconds) { SHARES_UNDER_LOAD } else { 1 };
    let shares = parts::shares(shared, &first.report, count)?;
    let under_load = |share| {
        let seconds = shared.environment.timeouts().under_load();
        let plan = RunPlan::warm(Conditions::STANDARD, seconds);
        shared.run(&shared.solved, &RunPlan { is_under_load: true, selection: Some(share), ..plan })
    };
    // A run under load is paused for most of its time, so it goes beside the others.
    let (baseline, slowed) = std::thread::scope(|scope| {
        let start =
            |share| shared.host.keeps_runs_apart().then(|| scope.spawn(move || under_load(share)));
        let threads = Vec::from_iter(shares.iter().map(start));
        let baseline = stable_tests(shared, first, note);
        let end =
            |it: ScopedJoinHandle<'_, _>| it.join().unwrap_or_else(|panic| resume_unwind(panic));
        (baseline, Vec::from_iter(threads.into_iter().map(|it| it.map(end))))
    });
    let (mut baseline, clock) = unless_rejected!(baseline?);
    let mut report = Report::default();
    for (run, share) in slowed.into_iter().zip(&shares) {
        let mut slowed = run.unwrap_or_else(|| under_load(share))?.report;
        // A test can also fail because it needs one of another share.
        if shares.len() > 1 && !newly_failing(&baseline, &slowed).is_empty() {
            let plan = RunPlan::warm(Conditions::STANDARD, shared.environment.timeouts().repeat());
            let calm = shared.run(&shared.solved, &RunPlan { selection: Some(share), ..plan })?;
            slowed.tests.retain(|id, _| !calm.report.outcome(id).is_some_and(Outcome::is_failure));
        }
        report.tests.extend(slowed.tests);
    }
    leave_out_timed(&mut baseline, &report);
    baseline.selection = std::mem::take(&mut testbed.environment.baseline.selection);
    for (id, why) in baseline.selection.skip.clone().into_iter().chain(offline) {
        baseline.leave_out(id, why);
    }
    (testbed.environment.baseline, testbed.environment.clock) = (baseline, clock);
    Ok(Ok(()))
}

pub(crate) fn repeat(
    testbed: &Testbed<'_>,
    tree: &Tree,
    conditions: Conditions,
) -> Result<TestRun> {
    let seconds = testbed.environment.timeouts().repeat();
    testbed.run_to_an_end(tree, &RunPlan::warm(conditions, seconds))
}

/// Makes two runs at once if `is_apart`, and else one after the other.
pub fn side_by_side<T, U: Send>(
    is_apart: bool,
    one: impl FnOnce() -> T,
    other: impl FnOnce() -> U + Send,
) -> (T, U) {
    if !is_apart || std::thread::available_parallelism().map_or(1, usize::from) == 1 {
        return (one(), other());
    }
    let span = tracing::Span::current();
    std::thread::scope(|scope| {
        let other = scope.spawn(|| span.in_scope(other));
        (one(), other.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// Makes two more runs, and then the controls. The clock is the one that the suite can bear.
fn stable_tests(
    testbed: &Testbed<'_>,
    first: TestRun,
    note: Note<'_>,
) -> Result<Result<(Baseline, Clock), Failed>> {
    let (command, mut clock) =
        (&testbed.environment.recipe.test.command, testbed.environment.clock);
    let (solved, harmless) = (&testbed.solved, with_comments(testbed)?);
    let is_long = Timeouts::is_slow_suite(first.seconds);
    let (second, third) = side_by_side(
        testbed.host.keeps_runs_apart(),
        || repeat(testbed, solved, Conditions::VARIED),
        || repeat(testbed, if is_long { &harmless } else { solved }, Conditions::THIRD),
    );
    let mut third = third?;
    let control = is_long.then(|| third.clone());
    // Only the solved tree can tell whether the comments are the cause.
    if is_long && !ends_alike(&first.report, &third.report) {
        third = repeat(testbed, solved, Conditions::THIRD)?;
    }
    let mut second = second?;
    if clock != Clock::TimeZone
        && (second.report.stopped.is_some() || 2 * second.report.passes() < first.report.passes())
    {
        clock = Clock::TimeZone;
        second = repeat(testbed, solved, Conditions { shift_clock: false, ..Conditions::VARIED })?;
    }
    let mut runs = vec![first, second, third];
    if let Some(stopped) = runs.iter().position(|run| run.report.stopped.is_some()) {
        return Ok(Err(failed(
            format!("`{command}` ended once and ran past a limit when repeated"),
            runs.remove(stopped),
        )));
    }
    let mut baseline = compare(&runs);
    if baseline.passing().next().is_none() {
        let what = format!("`{command}` passed no test in all three runs");
        return Ok(Err(failed(what, runs.remove(1))));
    }
    note("Checking that the tests notice a real edit and no other");
    let controls = control.map_or_else(|| quick_controls(testbed, &harmless), |it| Ok(vec![it]))?;
    unless_rejected!(survive(&mut baseline, controls));
    Ok(notice_poison(testbed, &baseline)?.map(|()| (baseline, clock)))
}

fn ends_alike(one: &Report, other: &Report) -> bool {
    other.stopped.is_none()
        && one.tests.len() == other.tests.len()
        && one.tests.iter().all(|(id, test)| other.outcome(id) == Some(test.outcome))
}

/// Leaves out the tests that fail in a run under load. If most do, the runner itself could not
/// bear the load, and that says nothing about any one test.
pub fn leave_out_timed(baseline: &mut Baseline, under_load: &Report) {
    let timed = newly_failing(baseline, under_load);
    if 2 * timed.len() <= baseline.passing().count() {
        timed.into_iter().for_each(|id| baseline.leave_out(id, Instability::DependsOnTiming));
    }
}

/// The baseline's passing tests that fail in `report`.
fn newly_failing(baseline: &Baseline, report: &Report) -> Vec<TestId> {
    let fails = |id: &&TestId| report.outcome(id).is_some_and(Outcome::is_failure);
    baseline.passing().map(|it| it.0).filter(fails).cloned().collect()
}

pub(crate) fn failed(what: String, run: TestRun) -> Failed {
    let log = log_with_messages(&run);
    let reason =
        run.report.broken.values().next().map_or(log.clone(), |it| it.clone().into_bytes());
    Failed::new(what, &reason, log)
}

/// Some runners leave it to their reports to say why something has failed.
fn log_with_messages(run: &TestRun) -> Vec<u8> {
    let log = String::from_utf8_lossy(&run.log);
    let failures = run.report.tests.values().filter_map(|it| Some(&it.failure.as_ref()?.message));
    let messages = BTreeSet::from_iter(run.report.broken.values().chain(failures));
    let unseen = messages.into_iter().take(200).filter(|it| !log.contains(it.trim()));
    [&*log, &String::from_iter(unseen.map(|it| format!("\n{it}")))].concat().into_bytes()
}

/// The first run is cold, and what it builds is kept for the others.
pub fn first_run(testbed: &mut Testbed<'_>, patience: Option<Patience>) -> Result<TestRun> {
    let seconds = testbed.environment.timeouts().first_run();
    let run_plan = RunPlan { patience, ..RunPlan::cold(Conditions::STANDARD, seconds) };
    let (mut run, mut draft) = testbed.run_keeping(&testbed.solved, run_plan)?;
    // The recipe's limit is too long to wait for twice.
    if run.is_inconclusive() && !run.was_held_up {
        (run, draft) = testbed.run_keeping(&testbed.solved, run_plan)?;
    }
    testbed.environment.layers.products =
        Some(seal(&draft.join("upper"), &testbed.workspace.layers())?);
    Ok(run)
}

/// The way to shift the clock under which the date moves and timed waits still return.
fn probe_clock(testbed: &Testbed<'_>) -> Result<Clock> {
    if testbed.environment.layers.clock.is_none() {
        return Ok(Clock::TimeZone);
    }
    let mut session =
        testbed.host.engine.start(&testbed.spec(true)?, testbed.workspace.scratch()?)?;
    session.provide(
        "probe.sh",
        ecosystems::of(&testbed.environment.recipe)?.clock_probe().as_bytes(),
    )?;
    let next_year = UNIX_EPOCH.elapsed()?.as_secs() + 365 * 24 * 3600;
    for clock in [Clock::ShiftedDate, Clock::Shifted] {
        let step = session.run(&format!("/swemill/probe.sh {}", clock_variables(clock)))?;
        if step.succeeded
            && String::from_utf8_lossy(&step.stdout)
                .trim()
                .parse()
                .is_ok_and(|time: u64| time > next_year)
        {
            return Ok(clock);
        }
    }
    Ok(Clock::TimeZone)
}

/// The baseline that several runs of one tree give.
pub fn compare(runs: &[TestRun]) -> Baseline {
    let reports = || runs.iter().map(|run| &run.report);
    let mut baseline = Baseline {
        broken: reports().flat_map(|report| report.broken.keys().cloned()).collect(),
        altered: reports().flat_map(|report| report.altered.iter().cloned()).collect(),
        warnings: reports().map(|report| report.warnings.len()).max().unwrap_or(0),
        seconds: runs.iter().map(|run| run.seconds).fold(0.0, f64::max),
        ..Baseline::default()
    };
    for (id, test) in reports().flat_map(|report| &report.tests) {
        let outcomes: BTreeSet<_> = reports().map(|report| report.outcome(id)).collect();
        if outcomes.len() == 1 {
            let test = BaselineTest {
                outcome: test.outcome,
                seconds: test.seconds,
                site: test.site.clone(),
            };
            baseline.tests.entry(id.clone()).or_insert(test);
        } else {
            baseline.leave_out(
                id.clone(),
                if outcomes.contains(&None) {
                    Instability::IdVaries
                } else {
                    Instability::OutcomeVaries
                },
            );
        }
    }
    baseline
}
