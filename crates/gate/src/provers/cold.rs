//! Proves changes to an environment's own tree by runs of the whole suite.

use std::collections::BTreeSet;

use swemill_environment::RunPlan;
use swemill_task::{Conditions, Gated, Mutant, Rejection, Suite, TestId, Trees};

use super::prover::Prover;
use crate::context::Context;
use crate::evidence::Evidence;
use crate::failures::Failing;
use crate::fast::Fast;
use crate::proposal::{Changes, Expects, Proposal};

pub struct Cold;

impl Prover for Cold {
    fn prove(&self, proposal: &Proposal<'_>) -> Gated<Evidence<'_>> {
        prove(proposal, None)
    }
}

/// With `fast`, the first run of a tree that lacks code can be the fast path's.
pub(super) fn prove(proposal: &Proposal<'_>, fast: Option<&Fast<'_>>) -> Gated<Evidence<'static>> {
    if let Changes::Removal(removal) = &proposal.changes {
        return super::removed::prove(proposal.base, removal, fast);
    }
    match proposal.expects {
        Expects::FewFail => few_fail(proposal.base, proposal.trees()?),
        Expects::ManyFail => many_fail(proposal.base, proposal.trees()?, fast),
    }
}

/// The second run, which has nothing that was built from the solved tree, is left to the checks. A
/// bug that no statement can tell of does without it.
fn few_fail(context: &Context<'_>, trees: Trees) -> Gated<Evidence<'static>> {
    if context.is_cut_off(&trees.tested)? {
        return Err(Rejection::NotReached.because("no test that is run names its class").into());
    }
    let failing = context.failing_of_all(context.run(&trees.tested, context.warm_plan())?)?;
    Ok(Evidence { unproved: vec![Conditions::VARIED], ..Evidence::new(context, trees, failing) })
}

fn many_fail(
    context: &Context<'_>,
    trees: Trees,
    fast: Option<&Fast<'_>>,
) -> Gated<Evidence<'static>> {
    let seconds = context.environment.timeouts().skeleton(context.listed.len());
    let run_first = |fast| -> Gated<_> {
        let plan = RunPlan::warm(Conditions::STANDARD, seconds);
        let run = context.first_run(fast, &trees.tested, &context.listed, plan)?;
        Ok((context.lacking(&run).map_err(|it| it.with_log(&run.log))?, run))
    };
    let (mut lacking, mut first) = run_first(fast)?;
    let again = context.run(&trees.tested, RunPlan::cold(Conditions::VARIED, seconds))?;
    let repeated = context.lacking(&again).ok();
    if repeated.as_ref() != Some(&lacking) && fast.is_some_and(Fast::is_quicker_for_all) {
        (lacking, first) = run_first(None)?;
    }
    if repeated.as_ref() != Some(&lacking) {
        return Err(Rejection::Flaky.because("").into());
    }
    let mut suite = Suite {
        not_loaded: lacking.not_loaded,
        hidden_names: context.hidden_names(&lacking.tests)?,
        ..context.grader.default_suite.clone()
    };
    // An attempt that leaves stubs in is to get the time that the skeleton takes.
    suite.baseline.seconds = suite.baseline.seconds.max(again.seconds / 2.0);
    let failing = Failing { tests: lacking.tests, report: first.report, log: first.log };
    let mut evidence = Evidence::new(context, trees, failing);
    evidence.tests.suite = Some(suite);
    Ok(evidence)
}

/// The tests that an edit fails in one cold run of the whole suite, if a task could rest on that run.
pub fn label(context: &Context<'_>, mutant: &Mutant) -> Gated<BTreeSet<TestId>> {
    let tested = mutant.applied_to(&context.solved, &context.workspace.objects)?;
    let run = context.run(&tested, RunPlan { warm: false, ..context.warm_plan() })?;
    Ok(context.failing_of_all(run)?.tests)
}
