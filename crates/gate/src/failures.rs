//! Reads the run of an edited tree: which tests fail, or why no task can rest on it.

use std::collections::BTreeSet;

use swemill_environment::TestRun;
use swemill_task::{Limit, Outcome, Rejected, Rejection, Report, Shortfall, TestId, some_of};

use crate::context::Context;

/// The tests that fail, with the run that shows how.
pub(crate) struct Failing {
    pub tests: BTreeSet<TestId>,
    pub report: Report,
    pub log: Vec<u8>,
}

/// The listed tests that do not pass on a tree with stubs.
#[derive(PartialEq)]
pub(crate) struct Lacking {
    pub tests: BTreeSet<TestId>,
    /// Those of them that do not get to run.
    pub not_loaded: BTreeSet<TestId>,
}

pub(crate) fn stopped(limit: Limit) -> Rejected {
    match limit {
        Limit::Time => Rejection::Timeout.because(""),
        limit => Rejection::ResourceLimit.because(limit.name()),
    }
}

impl Context<'_> {
    /// For a run of the whole suite with an injected bug.
    pub(crate) fn failing_of_all(&self, run: TestRun) -> Result<Failing, Rejected> {
        let tests = self
            .failing(&run.report, &self.listed, self.environment.baseline.warnings)
            .map_err(|it| it.with_log(&run.log))?;
        Ok(Failing { tests, report: run.report, log: run.log })
    }

    /// Those of `tests` that an injected bug fails.
    pub(crate) fn failing(
        &self,
        report: &Report,
        tests: &BTreeSet<TestId>,
        most_warnings: usize,
    ) -> Result<BTreeSet<TestId>, Rejected> {
        let shortfall = Shortfall::of(tests, report, &self.environment.baseline);
        let has_failed = |id: &TestId| report.outcome(id).is_some_and(Outcome::is_failure);
        // A test that fails takes its later subtests with it, and so does a section that ends its
        // program. They are hidden with it, too.
        let ended = shortfall.failed.iter().filter(|id| has_failed(id));
        let ended = BTreeSet::from_iter(ended.map(|id| (id.outermost(), self.sites.get(id))));
        let is_cut_off = |id: &TestId| {
            shortfall.missing.contains(id) && ended.contains(&(id.outermost(), self.sites.get(id)))
        };
        let not_run = shortfall.not_passed().filter(|id| !has_failed(id) && !is_cut_off(id));
        let not_run = Vec::from_iter(not_run);
        let count = shortfall.failed.len();
        Err(match (shortfall.stopped, &shortfall.build_error) {
            (Some(limit), _) => stopped(limit),
            (_, Some(error)) => Rejection::BuildFailed.because(error),
            _ if shortfall.all_passed() => Rejection::NoTestFails.because(""),
            _ if shortfall.tampering.is_some() || count > self.most_failures() => {
                Rejection::MostlyBroken.because(format!("{count} of {}", self.listed.len()))
            }
            _ if !not_run.is_empty() => Rejection::TestsNotRun.because(some_of(not_run)),
            _ if report.warnings.len() > most_warnings => Rejection::NewWarning.because(""),
            _ => return Ok(&shortfall.failed | &shortfall.missing),
        })
    }

    /// For a run of the whole suite with bodies removed. Most of it may fail. The detail of a build
    /// failure has all the errors, so that the family can tell which bodies to put back.
    pub(crate) fn lacking(&self, run: &TestRun) -> Result<Lacking, Rejected> {
        let report = &run.report;
        let baseline = &self.environment.baseline;
        let broken = report.broken.iter().filter(|it| !baseline.broken.contains(it.0));
        let mut errors =
            String::from_iter(broken.map(|(what, error)| format!("{what}: {error}\n")));
        if !errors.is_empty() {
            // A runner that dies as it starts can have said why only in its log.
            errors.extend(report.tests.is_empty().then(|| String::from_utf8_lossy(&run.log)));
            return Err(Rejection::BuildFailed.because(errors));
        }
        let Shortfall { failed, missing, stopped: limit, tampering, .. } =
            Shortfall::of(&self.listed, report, baseline);
        let failures = Vec::from_iter(report.tests.iter().filter(|it| it.1.outcome.is_failure()));
        let has_crashed = failures.iter().any(|it| it.1.outcome == Outcome::Crashed);
        // A test that fails takes its subtests with it, and a hook the tests of its file.
        let is_cut_off = |id: &TestId| {
            failures.iter().any(|(other, test)| {
                id.as_str().starts_with(&format!("{other}/"))
                    || !has_crashed && test.site.path == baseline.tests[id].site.path
            })
        };
        let skipped =
            failed.iter().filter(|id| !report.outcome(id).is_some_and(Outcome::is_failure));
        let unexplained =
            Vec::from_iter(missing.iter().filter(|id| !is_cut_off(id)).chain(skipped));
        Err(match (limit, tampering) {
            (Some(limit), _) => stopped(limit),
            (_, Some(tampering)) => Rejection::BuildFailed.because(tampering),
            _ if !unexplained.is_empty() => Rejection::TestsNotRun.because(some_of(unexplained)),
            _ if failed.is_empty() => Rejection::NoTestFails.because(""),
            _ => return Ok(Lacking { tests: &failed | &missing, not_loaded: missing }),
        })
    }
}
