//! Runs edits that are not to become tasks themselves, for a family to choose from or to measure by.
//! The workspace remembers the results. No label of a task rests on them.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_environment::RunPlan;
use swemill_example::may_find;
use swemill_task::{
    CandidateId, Detail, Failures, Gated, Mutant, Part, Rejected, Rejection, Screening, Shortfall,
    TestId, Tests, Tree, Trees, check_interrupt, digest,
};

use crate::checks::held_out::lack_inputs;
use crate::context::Context;
use crate::failures::{Failing, stopped};
use crate::fast::Fast;

/// How many of an edit's failing tests are tried for a statement.
const TOLD: usize = 12;

pub struct Screener<'a> {
    pub context: &'a Context<'a>,
    pub fast: Option<&'a Fast<'a>>,
}

impl Screener<'_> {
    /// The tests that an edit fails in one run.
    pub fn screen(&self, mutant: &Mutant) -> Result<Screening> {
        let context = self.context;
        self.remembered(&mutant.id, || {
            let tested = mutant.applied_to(&context.solved, &context.workspace.objects)?;
            let quick = self.fast.map(|fast| fast.run_once(mutant, &tested)).transpose()?.flatten();
            let failing = match quick {
                Some(failing) => failing,
                None => context.failing_of_all(context.run(&tested, context.warm_plan())?),
            };
            Ok(match failing {
                Err(rejected) => Err(rejected.reason),
                Ok(failing) => Ok(Failures {
                    tellable: self.tellable(mutant, tested, &failing)?,
                    tests: failing.tests,
                }),
            })
        })
    }

    /// Whether an edit fails one of `tests`. `None` if it does not build.
    pub fn is_caught(&self, mutant: &Mutant, tests: &BTreeSet<TestId>) -> Result<Option<bool>> {
        let ids = tests.iter().map(TestId::as_str);
        let key = CandidateId(digest([mutant.id.as_str()].into_iter().chain(ids)));
        let screening = self.remembered(&key, || {
            let tested =
                mutant.applied_to(&self.context.solved, &self.context.workspace.objects)?;
            let quick = self.fast.map(|it| it.is_caught(Some(mutant), mutant, &tested, tests));
            let is_caught = match quick.transpose()?.flatten() {
                Some(is_caught) => is_caught,
                None => match self.screen(mutant)? {
                    Ok(failures) => !failures.tests.is_disjoint(tests),
                    Err(reason) => return Ok(Err(reason)),
                },
            };
            Ok(if is_caught { Ok(Failures::default()) } else { Err(Rejection::NoTestFails) })
        })?;
        self.fast.inspect(|it| it.forget(mutant));
        Ok(match screening {
            Err(Rejection::BuildFailed) => None,
            Err(Rejection::NotReached | Rejection::NoTestFails) => Some(false),
            _ => Some(true),
        })
    }

    /// How a tree from which code has been taken falls short of passing `tests`.
    pub fn try_without(&self, tree: &Tree, tests: &BTreeSet<TestId>) -> Gated<Shortfall> {
        let context = self.context;
        let run = context.first_run(self.fast, tree, tests, context.warm_plan())?;
        let shortfall = Shortfall::of(tests, &run.report, &context.environment.baseline);
        shortfall.stopped.map_or(Ok(shortfall), |limit| Err(stopped(limit).into()))
    }

    /// The witnesses that really fail with this bug alone. There are none if it could get no held-out check.
    pub fn confirm(&self, part: &Part) -> Result<BTreeSet<TestId>> {
        if lack_inputs(self.context, &part.witnesses)? {
            return Ok(BTreeSet::new());
        }
        let tree = part.applied_to(&self.context.solved, &self.context.workspace.objects)?;
        let witnesses = digest(part.witnesses.iter().map(TestId::as_str));
        let key = CandidateId(digest([tree.digest(), witnesses]));
        let run = || {
            let quick = self
                .fast
                .map(|it| it.run_changes(&tree, Some(&part.witnesses)))
                .transpose()?
                .flatten();
            let screening = |it: Result<Failing, Rejected>| match it {
                Ok(failing) => Ok(Failures {
                    tests: &failing.tests & &part.witnesses,
                    tellable: BTreeSet::new(),
                }),
                Err(rejected) => Err(rejected.reason),
            };
            quick.map_or_else(
                || run_part(self.context, part, &part.witnesses),
                |it| Ok(screening(it)),
            )
        };
        let screening = self.remembered(&key, run)?;
        Ok(screening.map(|it| it.tests).unwrap_or_default())
    }

    fn remembered(
        &self,
        key: &CandidateId,
        run: impl FnOnce() -> Result<Screening>,
    ) -> Result<Screening> {
        let database = &self.context.workspace.database;
        let environment = &self.context.environment.id;
        if let Some(known) = database.screening(environment, key)? {
            return Ok(known);
        }
        let _span = tracing::info_span!("screening", id = %key).entered();
        let screening = run()?;
        check_interrupt()?;
        database.add_screening(environment, key, &screening)?;
        Ok(screening)
    }

    /// Some of the failing tests, each of which would do for a statement by itself.
    fn tellable(
        &self,
        mutant: &Mutant,
        tested: Tree,
        Failing { tests, report, .. }: &Failing,
    ) -> Result<BTreeSet<TestId>> {
        let context = self.context;
        let trees = Trees { start: tested.clone(), solved: context.solved.clone(), tested };
        let project = context.project(&trees, context.vocabulary()?)?;
        let mut seen = BTreeSet::new();
        let mut tellable = BTreeSet::new();
        for id in tests.iter().filter(|id| seen.insert(context.sites.get(id))).take(TOLD) {
            let test = context.failing_test(id, report);
            let alone = Tests { fail_to_pass: [id.clone()].into(), ..Tests::default() };
            let answer = context.answer(&mutant.origin, &Detail::Bug, &trees, &alone)?;
            tellable.extend(may_find(&project, test.as_slice(), &answer)?.then(|| id.clone()));
        }
        Ok(tellable)
    }
}

/// Those of `tests` that fail with one bug, built and loaded as it is written.
pub(crate) fn run_part(
    context: &Context<'_>,
    part: &Part,
    tests: &BTreeSet<TestId>,
) -> Result<Screening> {
    let tree = part.applied_to(&context.solved, &context.workspace.objects)?;
    let plan = RunPlan { only: Some(tests), is_narrow: true, ..context.warm_plan() };
    let report = context.run(&tree, plan)?.report;
    let failing = context.failing(&report, tests, context.environment.baseline.warnings);
    Ok(failing.map(|tests| Failures { tests, tellable: BTreeSet::new() }).map_err(|it| it.reason))
}
