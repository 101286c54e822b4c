//! Edits that are tried without becoming tasks, and the proof that each bug of a `combine` task matters.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use swemill_environment::Trial;
use swemill_task::{
    Candidate, CandidateId, Conditions, Failures, Part, Rejected, Screening, Task, TestId, Tree,
    digest,
};

use crate::validate::Failing;
use crate::{Describe, Fast, Gate};

/// How many of an edit's failing tests are tried for a statement.
const TOLD: usize = 12;

impl Gate<'_> {
    /// One run, which the workspace remembers. No label of a task rests on it.
    pub fn screen(
        &self,
        candidate: &Candidate,
        fast: Option<&Fast<'_>>,
        describe: Describe<'_>,
    ) -> Result<Screening> {
        let (database, environment) =
            (&self.testbed.workspace.database, &self.testbed.environment.id);
        if let Some(known) = database.screening(environment, &candidate.id)? {
            return Ok(known);
        }
        let tested = self.tested(candidate)?;
        let cold = || -> Result<Result<Failing, Rejected>> {
            let run = self
                .run_candidate(&tested, Trial { warm: true, ..self.trial(Conditions::STANDARD) })?;
            Ok(self.failing_of_all(&run.report).map(|tests| Failing {
                tests,
                report: run.report,
                log: run.log,
            }))
        };
        let screening = match fast
            .map(|it| it.glance(candidate, &tested))
            .transpose()?
            .flatten()
            .map_or_else(cold, Ok)?
        {
            Err(rejected) => Err(rejected.reason),
            Ok(Failing { tests, report, .. }) => {
                let (mut seen, mut tellable) = (BTreeSet::new(), BTreeSet::new());
                let mut one = Failing { tests: BTreeSet::new(), report, log: Vec::new() };
                for id in tests.iter().filter(|id| seen.insert(self.sites.get(id))).take(TOLD) {
                    one.tests = [id.clone()].into();
                    tellable.extend(
                        self.statement(candidate, &tested, &one, describe)?
                            .ok()
                            .map(|_| id.clone()),
                    );
                }
                Ok(Failures { tests, tellable })
            }
        };
        swemill_sandbox::check_interrupt()?;
        database.add_screening(environment, &candidate.id, &screening)?;
        Ok(screening)
    }

    /// The solved tree with one bug in it.
    pub fn with_part(&self, part: &Part) -> Result<Tree> {
        let (mut tree, Part { origin, range, replacement, .. }) =
            (self.testbed.solved.clone(), part);
        let text = tree.read(&origin.path, &self.testbed.workspace.objects)?.unwrap_or_default();
        let (before, after) = text
            .get(..range.start)
            .zip(text.get(range.end..))
            .context("a part of the task does not fit its file")?;
        tree.write(&origin.path, [before, replacement, after].concat());
        Ok(tree)
    }

    /// Those of `tests` that fail with one bug, built and loaded as it is written.
    fn run_part(&self, part: &Part, tests: &BTreeSet<TestId>) -> Result<Screening> {
        let trial = Trial { warm: true, only: Some(tests), ..self.trial(Conditions::STANDARD) };
        let report = self.run_candidate(&self.with_part(part)?, trial)?.report;
        let failing = self.failing(&report, tests, self.testbed.environment.baseline.warnings);
        Ok(failing
            .map(|tests| Failures { tests, tellable: BTreeSet::new() })
            .map_err(|it| it.reason))
    }

    /// The witnesses that really fail with this bug alone. The workspace remembers them.
    pub fn confirm(&self, part: &Part) -> Result<BTreeSet<TestId>> {
        let (database, environment) =
            (&self.testbed.workspace.database, &self.testbed.environment.id);
        let key = CandidateId(digest([
            self.with_part(part)?.digest(),
            digest(part.witnesses.iter().map(TestId::as_str)),
        ]));
        let screening = database
            .screening(environment, &key)?
            .map_or_else(|| self.run_part(part, &part.witnesses), Ok)?;
        swemill_sandbox::check_interrupt()?;
        database.add_screening(environment, &key, &screening)?;
        Ok(screening.map(|it| it.tests).unwrap_or_default())
    }

    /// The first bug that the task does not need fixed, by a run with all the others fixed.
    pub(crate) fn idle_part(&self, task: &Task) -> Result<Option<String>> {
        for part in &task.parts {
            let hidden = &part.witnesses & &task.fail_to_pass;
            if hidden.is_empty() || self.run_part(part, &hidden)?.is_err() {
                return Ok(Some(format!(
                    "no hidden test fails for the bug in {} alone",
                    part.origin.entity
                )));
            }
        }
        Ok(None)
    }
}
