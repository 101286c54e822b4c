//! Decides whether a candidate becomes a task, by cold runs of the whole suite.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use swemill_environment::{TestRun, Trial};
use swemill_leak::Answer;
use swemill_task::{
    Candidate, Conditions, Confirmation, Failure, Label, Limit, Rejected, Rejection, Shortfall,
    Site, Task, TaskId, TestId, Tree, Verdict,
};

use crate::{Gate, Submission, some_of};

/// Writes a statement from a tree, the tests that fail on it and what must stay unsaid.
pub type Describe<'a> = &'a dyn Fn(&Tree, &[(Site, Failure)], &Answer) -> Result<Option<String>>;

/// How many failures a task keeps as evidence.
const EVIDENCE: usize = 5;

/// Passes a rejection on, as `?` does an error.
macro_rules! unless_rejected {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(rejected) => return Ok(Err(rejected)),
        }
    };
}

impl Gate<'_> {
    pub fn validate(
        &self,
        candidate: &Candidate,
        describe: Describe<'_>,
    ) -> Result<Result<Task, Rejected>> {
        let (testbed, path) = (&self.testbed, &candidate.origin.path);
        let (environment, objects) = (&testbed.environment, &testbed.workspace.objects);
        let mut tested = testbed.solved.clone();
        tested.write(
            path,
            candidate.apply(
                &testbed.solved.read(path, objects)?.context("the candidate edits no file")?,
            ),
        );

        let first =
            self.run_candidate(&tested, Trial { warm: true, ..self.trial(Conditions::STANDARD) })?;
        let failing = unless_rejected!(self.failing(&first));
        let failures: Vec<(Site, Failure)> = failing
            .iter()
            .filter_map(|id| {
                let result = first.report.tests.get(id)?;
                Some((
                    Site { example: result.site.example, ..self.sites.get(id)?.clone() },
                    result.failure.clone()?,
                ))
            })
            .collect();
        let Some(statement) =
            describe(&tested, &failures, &self.answer(&tested, &testbed.solved, &failing)?)?
        else {
            return Ok(Err(Rejection::NoStatement.because(some_of(&failing))));
        };

        // This run has nothing that was built from the solved tree.
        let again = self.run_candidate(&tested, self.trial(Conditions::VARIED))?;
        match self.failing(&again) {
            Ok(repeated) if repeated == failing => {}
            Ok(other) => {
                return Ok(Err(
                    Rejection::Flaky.because(some_of(failing.symmetric_difference(&other)))
                ));
            }
            Err(rejected) => return Ok(Err(Rejection::Flaky.because(rejected.reason.meaning()))),
        }

        let hidden = self.hide(&tested, path, &failing, &first.report)?;
        let trees =
            [objects.save(&hidden.start)?, objects.save(&hidden.solved)?, objects.save(&tested)?];
        let labels = [
            (Label::TestsVisible, !hidden.is_complete),
            (Label::TestsInSolutionFile, hidden.start.get(path) != tested.get(path)),
        ];
        let evidence = failing
            .iter()
            .filter_map(|id| Some((id.clone(), first.report.tests.get(id)?.failure.clone()?)));
        let id = TaskId::of(&environment.repository.name, trees.each_ref());
        let [start, solved, tested] = trees;
        let mut task = Task {
            id,
            environment: environment.id.clone(),
            origin: candidate.origin.clone(),
            start,
            solved,
            tested,
            base_commit: String::new(),
            evidence: evidence.take(EVIDENCE).collect(),
            fail_to_pass: failing,
            listed: self.listed.clone(),
            statement,
            labels: labels
                .into_iter()
                .filter_map(|(label, applies)| applies.then_some(label))
                .collect(),
            confirmed: Confirmation::Full,
            set_aside: None,
            grading_seconds: 0.0,
        };

        let scan = self.scan(&task, &environment.copies)?;
        if let Some(leak) = scan.leak {
            return Ok(Err(Rejection::Leak.because(leak)));
        }
        task.base_commit = scan.commit;
        task.labels.extend(scan.copy.map(|_| Label::AnswerInDependency));
        let gold = self.try_grade(&task, Submission::Gold, true)?;
        if gold.verdict != Verdict::Resolved {
            return Ok(Err(Rejection::GoldFails.because(gold.detail.unwrap_or_default())));
        }
        task.grading_seconds = gold.seconds.unwrap_or_default();
        testbed.workspace.write_log(task.id.as_str(), &first.log)?;
        Ok(Ok(task))
    }

    pub(crate) fn trial(&self, conditions: Conditions) -> Trial<'static> {
        Trial::cold(conditions, self.testbed.time_limit(3.0, 5.0))
    }

    /// A time-out is retried alone, unless the run had the processor for most of its time.
    pub(crate) fn run_candidate(&self, tree: &Tree, trial: Trial<'_>) -> Result<TestRun> {
        let run = self.testbed.run(tree, trial)?;
        match run.report.stopped {
            Some(Limit::Time) if run.cpu_seconds > 0.7 * run.seconds => Ok(run),
            Some(Limit::Time | Limit::Lost) => {
                self.testbed.run(tree, Trial { alone: true, ..trial })
            }
            None if run.report.killed => self.testbed.run(tree, Trial { alone: true, ..trial }),
            _ => Ok(run),
        }
    }

    /// The stable tests that fail, if the run is one that a task can rest on.
    fn failing(&self, run: &TestRun) -> Result<BTreeSet<TestId>, Rejected> {
        let (report, shortfall) = (
            &run.report,
            Shortfall::of(&self.listed, &run.report, &self.testbed.environment.baseline),
        );
        let not_run: Vec<_> = shortfall
            .not_passed()
            .filter(|id| !report.outcome(id).is_some_and(|it| it.is_failure()))
            .collect();
        let count = shortfall.failed.len();
        Err(match (shortfall.stopped, &shortfall.build_error) {
            (Some(Limit::Time), _) => Rejection::Timeout.because(""),
            (Some(limit), _) => Rejection::ResourceLimit.because(limit.name()),
            (_, Some(error)) => Rejection::BuildFailed.because(error),
            _ if shortfall.is_none() => Rejection::NoTestFails.because(""),
            _ if shortfall.tampering.is_some() || count > 2 && 2 * count > self.listed.len() => {
                Rejection::MostlyBroken.because(format!("{count} of {}", self.listed.len()))
            }
            _ if !not_run.is_empty() => Rejection::TestsNotRun.because(some_of(not_run)),
            _ if report.warnings > self.testbed.environment.baseline.warnings => {
                Rejection::NewWarning.because("")
            }
            _ => return Ok(shortfall.failed),
        })
    }
}
