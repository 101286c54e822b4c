//! Proves that a tree does without a feature, and that the feature's tests do not.

use std::collections::BTreeSet;
use std::sync::Arc;

use swemill_environment::RunPlan;
use swemill_task::{Conditions, Gated, Rejection, Shortfall, Suite};

use crate::context::Context;
use crate::evidence::Evidence;
use crate::failures::{Failing, stopped};
use crate::fast::Fast;
use crate::proposal::Removal;

/// The second run, under other conditions, is left to the checks.
pub(super) fn prove(
    context: &Context<'_>,
    removal: &Removal,
    fast: Option<&Fast<'_>>,
) -> Gated<Evidence<'static>> {
    let Removal { trees, hidden, staying } = removal;
    let seconds = context.environment.timeouts().skeleton(hidden.len());
    let plan = RunPlan::warm(Conditions::STANDARD, seconds);
    let run = context.first_run(fast, &trees.tested, &(hidden | staying), plan)?;
    let baseline = &context.environment.baseline;
    let all = Shortfall::of(&(hidden | staying), &run.report, baseline);
    if let Some(limit) = all.stopped {
        return Err(stopped(limit).into());
    }
    let tests = BTreeSet::from_iter(all.not_passed().filter(|it| hidden.contains(it)).cloned());
    // A visible test that fails only beside the hidden ones would be a failure that no list has.
    let listed = &(hidden | staying) - &(&all.failed - hidden);
    let suite = Suite {
        hidden_names: context.hidden_names(hidden)?,
        not_loaded: all.missing,
        ..context.grader.default_suite.clone()
    };
    if tests.is_empty() {
        return Err(Rejection::NoTestFails.because("").into());
    }
    let load_error =
        run.report.broken.iter().find(|it| !baseline.broken.contains(it.0)).map(|it| it.1.clone());
    let mut evidence =
        Evidence::new(context, trees.clone(), Failing { tests, report: run.report, log: run.log });
    evidence.unproved = vec![Conditions::VARIED];
    evidence.runs.load_error = load_error;
    evidence.tests.listed = Arc::new(listed);
    evidence.tests.suite = Some(suite);
    Ok(evidence)
}
