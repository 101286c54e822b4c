//! One run of a suite, for any runner: build, run each part, and go on after a crash.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_syntax::Language;
use swemill_task::limits::RESTARTS;
use swemill_task::{Clock, Conditions, Layout, Recipe, Report, TestId, Tree};

use crate::{Shell, Step, runner, tail};

pub const CLOCK_LIBRARY: &str = "/opt/swemill/clock/lib/faketime/libfaketimeMT.so.1";

pub struct Plan<'a> {
    pub recipe: &'a Recipe,
    pub conditions: Conditions,
    pub clock: Clock,
    /// Everything is built and loaded, but a runner may run only these.
    pub only: Option<&'a BTreeSet<TestId>>,
    /// Files that are not searched for tests.
    pub ignore: &'a [String],
    /// Files of tests. The report names those that the run itself changes.
    pub guarded: &'a [&'a str],
}

pub struct Run<'a> {
    pub(crate) shell: &'a mut dyn Shell,
    pub(crate) plan: &'a Plan<'a>,
    pub report: Report,
    pub log: Vec<u8>,
    /// No further part is started once more tests have failed.
    pub(crate) most_failures: usize,
}

pub(crate) struct Attempt {
    /// The runner's own names of what it dealt with, to be skipped next time.
    pub done: Vec<String>,
    pub is_complete: bool,
}

/// The variables that move a program's clock 400 days ahead, as `NAME=VALUE` words.
pub fn clock_variables(clock: Clock) -> String {
    let shift = format!("LD_PRELOAD={CLOCK_LIBRARY} FAKETIME=+400d NO_FAKE_STAT=1");
    match clock {
        Clock::TimeZone => String::new(),
        Clock::Shifted => shift,
        Clock::ShiftedDate => shift + " DONT_FAKE_MONOTONIC=1",
    }
}

impl Plan<'_> {
    /// The conditions as `NAME=VALUE` words. A step that `builds` is never shifted.
    pub(crate) fn variables(&self, builds: bool) -> String {
        let Conditions { hash_seed, time_zone, shift_clock } = self.conditions;
        let clock = if shift_clock && !builds { self.clock } else { Clock::TimeZone };
        format!("PYTHONHASHSEED={hash_seed} TZ={time_zone} {}", clock_variables(clock))
    }
}

impl<'a> Run<'a> {
    pub fn new(shell: &'a mut dyn Shell, plan: &'a Plan<'a>) -> Self {
        Self { shell, plan, report: Report::default(), log: Vec::new(), most_failures: usize::MAX }
    }

    pub(crate) fn has_failed_enough(&self) -> bool {
        let failures = self.report.tests.values().filter(|it| it.outcome.is_failure());
        failures.count() > self.most_failures
    }

    /// Runs the recipe's `build`, and says whether it succeeded.
    pub(crate) fn build(&mut self) -> Result<bool> {
        for command in &self.plan.recipe.build {
            let step = self.step(command)?;
            self.log.extend(step.output());
            if !step.succeeded {
                self.broke(command, &step.output());
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Makes attempts at one part until all its tests have had their turn.
    pub(crate) fn with_restarts(
        &mut self,
        mut attempt: impl FnMut(&mut Self, &BTreeSet<String>) -> Result<Attempt>,
    ) -> Result<()> {
        let mut skip = BTreeSet::new();
        for _ in 0..=RESTARTS {
            if self.has_failed_enough() {
                break;
            }
            let Attempt { done, is_complete } = attempt(self, &skip)?;
            let before = skip.len();
            skip.extend(done);
            if is_complete || skip.len() == before || self.report.stopped.is_some() {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn step(&mut self, script: &str) -> Result<Step> {
        let step = self.shell.run(script)?;
        self.report.stopped = self.report.stopped.or(step.stopped);
        // cargo outlives a compiler that is killed, and says so.
        self.report.killed |=
            step.killed || !step.succeeded && step.stderr.windows(7).any(|it| it == b"SIGKILL");
        Ok(step)
    }

    pub(crate) fn broke(&mut self, what: &str, output: &[u8]) {
        if self.report.stopped.is_none() {
            self.report.broken.insert(what.to_owned(), tail(output, 15));
        }
    }
}

/// The files of `tree` that can hold tests.
pub fn guarded<'a>(tree: &'a Tree, recipe: &Recipe, layout: &Layout) -> Vec<&'a str> {
    let holds_tests = |path: &&str| {
        let language = Language::of_path_in(path, &recipe.language);
        language.is_some_and(|it| it.manifest.inline_tests || layout.is_test(path))
    };
    tree.paths().filter(holds_tests).collect()
}

/// Returns the report and a log for people. No outcome comes from the log.
pub fn run_tests(shell: &mut dyn Shell, plan: &Plan<'_>) -> Result<(Report, Vec<u8>)> {
    let runner = runner(&plan.recipe.test.runner)?;
    let mut run = Run::new(shell, plan);
    if !run.build()? {
        return Ok((run.report, run.log));
    }
    // Compiling can run the patch's code too, as a macro.
    run.shell.provide("started", b"")?;
    for part in runner.prepare(&mut run)? {
        run.with_restarts(|run, skip| runner.attempt(run, &part, skip))?;
    }
    if !plan.guarded.is_empty() {
        run.report.altered = altered(&mut run)?;
    }
    Ok((run.report, run.log))
}

/// Code under test could rewrite a test before it is loaded. It cannot set back the time of that change.
fn altered(run: &mut Run<'_>) -> Result<BTreeSet<String>> {
    run.shell.provide(
        "guarded",
        run.plan.guarded.iter().map(|path| format!("./{path}\0")).collect::<String>().as_bytes(),
    )?;
    let step = run.step(include_str!("../scripts/unaltered.sh"))?;
    let unaltered: BTreeSet<&[u8]> =
        step.stdout.split(|&byte| byte == 0).filter_map(|it| it.strip_prefix(b"./")).collect();
    let altered = run
        .plan
        .guarded
        .iter()
        .filter(|path| step.stopped.is_none() && !unaltered.contains(path.as_bytes()));
    Ok(altered.map(|path| path.to_string()).collect())
}
