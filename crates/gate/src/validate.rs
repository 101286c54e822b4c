//! Decides whether a candidate becomes a task, by cold runs of the whole suite.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use swemill_environment::{TestRun, Trial};
use swemill_leak::Answer;
use swemill_task::{
    Candidate, Conditions, Confirmation, Failure, Label, Limit, Rejected, Rejection, Report,
    Shortfall, Site, Statement, Suite, Task, TaskId, TestId, Tree, Verdict, unless_rejected,
};

use crate::fast::Fast;
use crate::hide::Hidden;
use crate::{Gate, Submission, some_of};

/// Writes a statement from a tree, the tests that fail on it and what must stay unsaid.
pub type Describe<'a> = &'a dyn Fn(&Tree, &[(Site, Failure)], &Answer) -> Result<Option<Statement>>;

/// How many failures a task keeps as evidence.
pub(crate) const EVIDENCE: usize = 5;

/// The tests that fail, with the run that shows how.
pub(crate) struct Failing {
    pub tests: BTreeSet<TestId>,
    pub report: Report,
    pub log: Vec<u8>,
}

impl Gate<'_> {
    pub fn validate(
        &self,
        candidate: &Candidate,
        describe: Describe<'_>,
    ) -> Result<Result<Task, Rejected>> {
        let tested = self.tested(candidate)?;
        let TestRun { report, log, .. } =
            self.run_candidate(&tested, Trial { warm: true, ..self.trial(Conditions::STANDARD) })?;
        let failing =
            Failing { tests: unless_rejected!(self.failing_of_all(&report)), report, log };
        let statement = unless_rejected!(self.statement(candidate, &tested, &failing, describe)?);

        // This run has nothing that was built from the solved tree.
        let again = self.run_candidate(&tested, self.trial(Conditions::VARIED))?;
        match self.failing_of_all(&again.report) {
            Ok(repeated) if repeated == failing.tests => {}
            Ok(other) => {
                return Ok(Err(
                    Rejection::Flaky.because(some_of(failing.tests.symmetric_difference(&other)))
                ));
            }
            Err(rejected) => return Ok(Err(Rejection::Flaky.because(rejected.reason.meaning()))),
        }
        self.accept(candidate, &tested, failing, statement, Confirmation::Full, None)
    }

    /// The tests that fail in one cold run of the whole suite, if a task could rest on that run.
    pub fn label(&self, candidate: &Candidate) -> Result<Result<BTreeSet<TestId>, Rejected>> {
        let run = self.run_candidate(&self.tested(candidate)?, self.trial(Conditions::STANDARD))?;
        Ok(self.failing_of_all(&run.report))
    }

    /// The solved tree with the candidate's edit.
    pub fn tested(&self, candidate: &Candidate) -> Result<Tree> {
        let (mut tree, path) = (self.testbed.solved.clone(), &candidate.origin.path);
        let text = tree.read(path, &self.testbed.workspace.objects)?;
        tree.write(path, candidate.apply(&text.context("the candidate edits no file")?));
        candidate.more.iter().for_each(|(path, file)| tree.set(path, file.clone()));
        Ok(tree)
    }

    /// Where a test is written in the tree that `report` is of.
    pub(crate) fn site(&self, id: &TestId, report: &Report) -> Option<Site> {
        Some(Site { example: report.tests.get(id)?.site.example, ..self.sites.get(id)?.clone() })
    }

    pub(crate) fn statement(
        &self,
        candidate: &Candidate,
        tested: &Tree,
        failing: &Failing,
        describe: Describe<'_>,
    ) -> Result<Result<Statement, Rejected>> {
        let failures: Vec<(Site, Failure)> = failing
            .tests
            .iter()
            .filter_map(|id| {
                Some((
                    self.site(id, &failing.report)?,
                    failing.report.tests.get(id)?.failure.clone()?,
                ))
            })
            .collect();
        let answer =
            self.answer(&candidate.origin, [tested, &self.testbed.solved], &failing.tests)?;
        let statement = describe(tested, &failures, &answer)?;
        Ok(statement.ok_or_else(|| Rejection::NoStatement.because(some_of(&failing.tests))))
    }

    /// Makes a task of a candidate whose failures are proved, unless it leaks or gold fails.
    pub(crate) fn accept(
        &self,
        candidate: &Candidate,
        tested: &Tree,
        failing: Failing,
        statement: Statement,
        confirmed: Confirmation,
        fast: Option<&Fast<'_>>,
    ) -> Result<Result<Task, Rejected>> {
        let hidden = self.hide(tested, &failing.tests, &failing.report, fast)?;
        self.accept_hidden(candidate, (tested, &hidden), failing, statement, confirmed, None)
    }

    pub(crate) fn accept_hidden(
        &self,
        candidate: &Candidate,
        (tested, hidden): (&Tree, &Hidden),
        Failing { tests: failing, report, log }: Failing,
        statement: Statement,
        confirmed: Confirmation,
        suite: Option<Suite>,
    ) -> Result<Result<Task, Rejected>> {
        let testbed = &self.testbed;
        let (environment, objects) = (&testbed.environment, &testbed.workspace.objects);

        let trees =
            [objects.save(&hidden.start)?, objects.save(&hidden.solved)?, objects.save(tested)?];
        let is_shared = hidden
            .start
            .differences(&hidden.solved)
            .iter()
            .any(|it| hidden.start.get(it) != tested.get(it));
        let labels = [
            (Label::TestsVisible, !hidden.is_complete),
            (Label::TestsInSolutionFile, is_shared),
            (Label::InlineTests, is_shared && candidate.origin.family.is_real()),
        ];
        // The cases of one test say much the same, so other tests go first.
        let mut seen = BTreeSet::new();
        let (firsts, others): (Vec<_>, Vec<_>) =
            failing.iter().partition(|id| seen.insert(self.sites.get(id)));
        let evidence = firsts
            .into_iter()
            .chain(others)
            .filter_map(|id| Some((id.clone(), report.tests.get(id)?.failure.clone()?)));
        let evidence = BTreeMap::from_iter(evidence.take(EVIDENCE));
        let id = TaskId::of(&environment.repository.name, trees.each_ref());
        let [start, solved, tested_id] = trees;
        let mut task = Task {
            id,
            environment: environment.id.clone(),
            origin: candidate.origin.clone(),
            start,
            solved,
            tested: tested_id,
            base_commit: String::new(),
            sites: evidence
                .keys()
                .filter_map(|id| Some((id.clone(), self.site(id, &report)?)))
                .collect(),
            evidence,
            fail_to_pass: failing,
            listed: self.listed.clone(),
            statement: statement.whole(),
            interface: statement.interface,
            statement_source: statement.source,
            change: None,
            suite,
            labels: labels
                .into_iter()
                .filter_map(|(label, applies)| applies.then_some(label))
                .chain(statement.labels)
                .collect(),
            confirmed,
            set_aside: None,
            written: Vec::new(),
            plain: None,
            judgement: None,
            parts: Vec::new(),
            distance: None,
            hollow: None,
            isolation: Some(testbed.host.engine.isolation()),
            scores: BTreeMap::new(),
            grading_seconds: 0.0,
        };

        // A checkout and a patch are made alike for every tree, so the audit's sample proves them.
        let is_sampled = confirmed == Confirmation::Full;
        let scan = match is_sampled {
            true => self.scan(&task, &environment.copies)?,
            false => self.scan_trees(&task, &hidden.start, &hidden.solved)?,
        };
        if let Some(leak) = scan.leak {
            return Ok(Err(Rejection::Leak.because(leak)));
        }
        task.base_commit = scan.commit;
        task.labels.extend(scan.copy.map(|_| Label::AnswerInDependency));
        let known = if is_sampled { None } else { self.known_gold(&task, hidden, tested)? };
        task.grading_seconds = match known {
            Some(seconds) => seconds,
            None => {
                let gold = self.try_grade(&task, Submission::Gold, true)?;
                if gold.verdict != Verdict::Resolved {
                    return Ok(Err(Rejection::GoldFails.because(gold.detail.unwrap_or_default())));
                }
                gold.seconds.unwrap_or_default()
            }
        };
        testbed.workspace.write_log(task.id.as_str(), &log)?;
        Ok(Ok(task))
    }

    pub(crate) fn trial(&self, conditions: Conditions) -> Trial<'static> {
        Trial::cold(conditions, self.testbed.time_limit(3.0, 5.0))
    }

    /// A time-out is retried alone, unless the run had the processor for most of its time.
    pub(crate) fn run_candidate(&self, tree: &Tree, trial: Trial<'_>) -> Result<TestRun> {
        let run = self.testbed.run(tree, trial)?;
        match run.report.stopped {
            Some(Limit::Time) if run.was_busy() => Ok(run),
            Some(Limit::Time | Limit::Lost) => {
                self.testbed.run(tree, Trial { alone: true, ..trial })
            }
            None if run.report.killed => self.testbed.run(tree, Trial { alone: true, ..trial }),
            _ => Ok(run),
        }
    }

    /// With more failures than this, the suite is mostly broken.
    pub fn most_failures(&self) -> usize {
        (self.listed.len() / 2).max(2)
    }

    pub(crate) fn failing_of_all(&self, report: &Report) -> Result<BTreeSet<TestId>, Rejected> {
        self.failing(report, &self.listed, self.testbed.environment.baseline.warnings)
    }

    /// Those of `tests` that fail, if the run is one that a task can rest on.
    pub(crate) fn failing(
        &self,
        report: &Report,
        tests: &BTreeSet<TestId>,
        most_warnings: usize,
    ) -> Result<BTreeSet<TestId>, Rejected> {
        let shortfall = Shortfall::of(tests, report, &self.testbed.environment.baseline);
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
            _ if shortfall.tampering.is_some() || count > self.most_failures() => {
                Rejection::MostlyBroken.because(format!("{count} of {}", self.listed.len()))
            }
            _ if !not_run.is_empty() => Rejection::TestsNotRun.because(some_of(not_run)),
            _ if report.warnings.len() > most_warnings => Rejection::NewWarning.because(""),
            _ => return Ok(shortfall.failed),
        })
    }
}
