//! What a run of a suite is asked to do, and the steps that runners make it of.

use std::collections::BTreeSet;
use std::time::Instant;

use anyhow::Result;
use swemill_task::limits::RESTARTS;
use swemill_task::{Clock, Conditions, Outcome, Patience, Recipe, Report, Selection, TestId};

use crate::{Ended, Shell, Step, quote, tail};

pub const CLOCK_LIBRARY: &str = "/opt/swemill/clock/lib/faketime/libfaketimeMT.so.1";
/// The variable that gives a recipe's `build` the files of a cut suite, with `;` between them.
pub const ONLY_TEST_FILES: &str = "ONLY_TEST_FILES";

pub struct TestPlan<'a> {
    pub recipe: &'a Recipe,
    pub conditions: Conditions,
    pub clock: Clock,
    /// Everything is built and loaded, but a runner may run only these. For pytest, one can also be a
    /// test without its parameters, or a file.
    pub only: Option<&'a BTreeSet<TestId>>,
    /// Files that are not searched for tests.
    pub ignore: &'a [String],
    /// Files of tests. The report names those that the run itself changes.
    pub guarded: &'a [&'a str],
    /// Whether the tests are slowed down, as on a busy machine.
    pub is_under_load: bool,
    pub selection: &'a Selection,
    /// For the run that finds what hangs, and what is too slow.
    pub patience: Option<Patience>,
    pub warmth: Warmth,
}

/// What a run may take from those before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Warmth {
    Cold,
    /// The runner's caches, which it fills too.
    Cached,
    /// Those, and the commands that wait for `/swemill/ask.sh`.
    Worker,
}

pub struct Run<'a> {
    pub(crate) shell: &'a mut dyn Shell,
    pub(crate) plan: &'a TestPlan<'a>,
    pub report: Report,
    pub log: Vec<u8>,
    /// No further part is started once more tests have failed.
    pub(crate) most_failures: usize,
    /// Whether steps are slowed down now. Builds never are.
    pub(crate) is_slowed: bool,
    /// What is left of the plan's.
    pub(crate) patience: Option<Patience>,
    /// Whether a command has hung, and nothing has been blamed for that yet.
    pub(crate) has_hung: bool,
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

impl TestPlan<'_> {
    /// The conditions as `NAME=VALUE` words. A step that `builds` is never shifted.
    pub(crate) fn variables(&self, builds: bool) -> String {
        let Conditions { hash_seed, time_zone, shift_clock } = self.conditions;
        let clock = if shift_clock && !builds { self.clock } else { Clock::TimeZone };
        format!("PYTHONHASHSEED={hash_seed} TZ={time_zone} {}", clock_variables(clock))
    }
}

impl<'a> Run<'a> {
    pub fn new(shell: &'a mut dyn Shell, plan: &'a TestPlan<'a>) -> Self {
        Self {
            shell,
            plan,
            report: Report::default(),
            log: Vec::new(),
            most_failures: usize::MAX,
            is_slowed: false,
            patience: plan.patience,
            has_hung: false,
        }
    }

    pub(crate) fn has_failed_enough(&self) -> bool {
        let failures = self.report.tests.values().filter(|it| it.outcome.is_failure());
        failures.count() > self.most_failures
    }

    /// Runs the recipe's `build`, and says whether it succeeded.
    pub(crate) fn build(&mut self) -> Result<bool> {
        for command in &self.plan.recipe.build {
            let step = self.build_step(command)?;
            self.log.extend(step.output());
            if !step.succeeded {
                self.broke(command, &step.output());
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn build_step(&mut self, command: &str) -> Result<Step> {
        let files = self.plan.selection.only.as_ref().filter(|_| command.contains(ONLY_TEST_FILES));
        let files = files.map(|it| quote(&Vec::from_iter(it.iter().map(String::as_str)).join(";")));
        let export = files.map(|it| format!("export {ONLY_TEST_FILES}={it}\n")).unwrap_or_default();
        self.step(&self.plan.recipe.with_services(&(export + command)))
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
            let crashed = self.crashed();
            let Attempt { done, is_complete } = attempt(self, &skip)?;
            if self.has_hung {
                (&self.crashed() - &crashed).into_iter().for_each(|id| self.blame(id.0));
            }
            self.report.survey.is_stuck |= std::mem::take(&mut self.has_hung);
            let before = skip.len();
            skip.extend(done);
            if is_complete || skip.len() == before || self.report.stopped.is_some() {
                break;
            }
        }
        Ok(())
    }

    /// The tests whose process has died, if hangs are looked for.
    fn crashed(&self) -> BTreeSet<TestId> {
        let tests = self.patience.iter().flat_map(|_| &self.report.tests);
        tests.filter(|it| it.1.outcome == Outcome::Crashed).map(|it| it.0.clone()).collect()
    }

    /// Names what a command has hung in. A test that is reported as crashed needs no such call.
    pub(crate) fn blame(&mut self, what: String) {
        self.report.survey.hung.insert(TestId(what));
        self.has_hung = false;
    }

    /// A step that runs tests.
    pub(crate) fn test_step(&mut self, script: &str) -> Result<Step> {
        if self.report.survey.is_out_of_time {
            return Ok(Step { ended: Some(Ended::OutOfTime), ..Step::default() });
        }
        let started = Instant::now();
        let step = self.step_within(&self.plan.recipe.with_services(script), self.patience)?;
        match (step.ended, &mut self.patience) {
            // The wait for a test that is left out from now on is no part of the suite's time.
            (Some(Ended::Hung), Some(left)) => {
                left.total = left.total.saturating_sub(started.elapsed().saturating_sub(left.idle));
                self.has_hung = true;
            }
            (Some(Ended::OutOfTime), _) => self.report.survey.is_out_of_time = true,
            (_, Some(left)) => left.total = left.total.saturating_sub(started.elapsed()),
            (_, None) => {}
        }
        Ok(step)
    }

    pub(crate) fn step(&mut self, script: &str) -> Result<Step> {
        self.step_within(script, None)
    }

    fn step_within(&mut self, script: &str, patience: Option<Patience>) -> Result<Step> {
        let step = if self.is_slowed {
            self.shell.provide("slowed.sh", script.as_bytes())?;
            self.shell.run(include_str!("../scripts/under_load.sh"))?
        } else if let Some(patience) = patience {
            self.shell.run_with_patience(script, patience)?
        } else {
            self.shell.run(script)?
        };
        self.report.stopped = self.report.stopped.or(step.stopped);
        // cargo outlives a compiler that is killed, and says so.
        self.report.killed |=
            step.killed || !step.succeeded && step.stderr.windows(7).any(|it| it == b"SIGKILL");
        Ok(step)
    }

    pub(crate) fn broke(&mut self, what: &str, output: &[u8]) {
        if self.report.stopped.is_none() {
            // The frames of Node and of a runner would crowd out the error.
            let is_frame = |line: &&str| {
                line.trim_start().starts_with("at ")
                    && ["node:", "node_modules/"].iter().any(|it| line.contains(it))
            };
            let end = tail(output, 100);
            let told = Vec::from_iter(end.lines().filter(|it| !is_frame(it))).join("\n");
            self.report.broken.insert(what.to_owned(), tail(told.as_bytes(), 15));
        }
    }
}
