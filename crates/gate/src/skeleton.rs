//! Decides whether a tree with bodies removed becomes a task. Most of its suite may fail.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_environment::{TestRun, Trial};
use swemill_leak::Answer;
use swemill_task::{
    Candidate, Conditions, Confirmation, Failure, Outcome, Rejected, Rejection, Report, Shortfall,
    Site, Statement, Suite, Task, TestId, Tree, unless_rejected,
};

use crate::pair::stopped;
use crate::validate::Failing;
use crate::{Gate, some_of};

/// Writes the requirements, from the start, solved and tested trees and the hidden tests.
/// Of a failure it gets only the parameters.
pub type Outfit<'a> = &'a dyn Fn([&Tree; 3], &[(Site, Failure)], &Answer) -> Result<Statement>;

impl Gate<'_> {
    /// The first run of a skeleton, or the errors with which it does not load or compile.
    pub fn try_skeleton(&self, tested: &Tree) -> Result<Result<TestRun, String>> {
        let run = self.run_skeleton(tested, Conditions::STANDARD, true)?;
        let broken =
            run.report.broken.iter().filter(|it| !self.suite.baseline.broken.contains(it.0));
        let errors = String::from_iter(broken.map(|(what, error)| format!("{what}: {error}\n")));
        // A runner that dies as it starts can have said why only in its log.
        Ok(if errors.is_empty() {
            Ok(run)
        } else if run.report.tests.is_empty() {
            Err(errors + &String::from_utf8_lossy(&run.log))
        } else {
            Err(errors)
        })
    }

    /// Where a stub ends the process, each failing test costs a start of its own.
    fn run_skeleton(&self, tested: &Tree, conditions: Conditions, warm: bool) -> Result<TestRun> {
        self.run_candidate(
            tested,
            Trial {
                warm,
                ..Trial::cold(
                    conditions,
                    self.testbed.time_limit(5.0, 30.0 + self.listed.len().min(600) as f64),
                )
            },
        )
    }

    /// The listed tests that do not pass, and those of them that do not get to run.
    fn lacking(&self, report: &Report) -> Result<[BTreeSet<TestId>; 2], Rejected> {
        let Shortfall { failed, missing, build_error, stopped: limit, tampering, .. } =
            Shortfall::of(&self.listed, report, &self.suite.baseline);
        let failures = Vec::from_iter(report.tests.iter().filter(|it| it.1.outcome.is_failure()));
        let has_crashed = failures.iter().any(|it| it.1.outcome == Outcome::Crashed);
        // A test that fails takes its subtests with it, and a hook the tests of its file.
        let is_cut_off = |id: &TestId| {
            failures.iter().any(|(other, test)| {
                id.as_str().starts_with(&format!("{other}/"))
                    || !has_crashed
                        && test.site.path == self.testbed.environment.baseline.tests[id].site.path
            })
        };
        let unexplained = missing
            .iter()
            .filter(|it| !is_cut_off(it))
            .chain(failed.iter().filter(|it| !report.outcome(it).is_some_and(Outcome::is_failure)));
        match (limit, build_error.or(tampering), Vec::from_iter(unexplained)) {
            (Some(limit), ..) => Err(stopped(limit)),
            (_, Some(error), _) => Err(Rejection::BuildFailed.because(error)),
            (.., tests) if !tests.is_empty() => Err(Rejection::TestsNotRun.because(some_of(tests))),
            _ if failed.is_empty() => Err(Rejection::NoTestFails.because("")),
            _ => Ok([&failed | &missing, missing]),
        }
    }

    pub fn validate_skeleton(
        &self,
        candidate: &Candidate,
        first: TestRun,
        outfit: Outfit<'_>,
    ) -> Result<Result<Task, Rejected>> {
        let (tested, lists) =
            (self.tested(candidate)?, unless_rejected!(self.lacking(&first.report)));
        let again = self.run_skeleton(&tested, Conditions::VARIED, false)?;
        if self.lacking(&again.report).ok().as_ref() != Some(&lists) {
            return Ok(Err(Rejection::Flaky.because("")));
        }
        let [tests, not_loaded] = lists;
        let hidden = self.hide(&tested, &tests, &first.report, None)?;
        let mut suite =
            Suite { not_loaded, hidden_names: self.hidden_names(&tests)?, ..self.suite.clone() };
        // An attempt that leaves stubs in is to get the time that the skeleton takes.
        suite.baseline.seconds = suite.baseline.seconds.max(again.seconds / 2.0);
        let mut answer = Answer::of_change(
            &hidden.start,
            &hidden.solved,
            &tested,
            &self.testbed.workspace.objects,
        )?;
        answer.keep_secret(suite.hidden_names.iter().cloned());
        let case = |id: &TestId| {
            let parameters = first
                .report
                .tests
                .get(id)
                .and_then(|it| it.failure.as_ref())
                .map(|it| it.parameters.clone());
            Some((
                self.site(id, &first.report).or(self.sites.get(id).cloned())?,
                Failure { parameters: parameters.unwrap_or_default(), ..Failure::default() },
            ))
        };
        let cases = Vec::from_iter(BTreeMap::from_iter(tests.iter().filter_map(case)));
        let statement = outfit([&hidden.start, &hidden.solved, &tested], &cases, &answer)?;
        let failing = Failing { tests, report: first.report, log: first.log };
        self.accept_hidden(
            candidate,
            (&tested, &hidden),
            failing,
            statement,
            Confirmation::Full,
            Some(suite),
        )
    }
}
