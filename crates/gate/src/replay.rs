//! Runs the checks again on a stored task. An `Err` is the machine's, and says nothing about the task.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use swemill_task::{Rejected, Renewal, Stop, Task, TestId, Timeouts, some_of};

use crate::check::{Check, Phase, run_all};
use crate::checks::example::check_edited;
use crate::checks::held_out::HeldOut;
use crate::checks::leak::NoLeak;
use crate::context::Context;
use crate::draft::{Draft, Occasion};

const NOT_THE_TASKS: &str = "the machine has a fault, which says nothing about the task";

/// The task's held-out checks and statements, which can be new ones, or else why it is unsound.
pub fn verify(
    task: &Task,
    context: &Context<'_>,
    checks: &[&dyn Check],
) -> Result<Result<Renewal, String>> {
    let _span = tracing::info_span!("verify", task = %task.id).entered();
    let draft = confirmed(context, || replay(task, Occasion::Verify, context, checks))?;
    Ok(draft.map(Draft::into_renewal))
}

/// The task with a statement that a user has written, or else why that will not do.
pub fn edit(task: &Task, context: &Context<'_>, text: &str) -> Result<Result<Renewal, String>> {
    let mut task = task.clone();
    task.problem.edit(text);
    let examples = Phase::Soundness.check(check_edited);
    let draft = replay(&task, Occasion::Verify, context, &[&NoLeak, &examples, &HeldOut])?;
    Ok(draft.map(Draft::into_renewal).map_err(|it| it.detail))
}

/// Why a task that comes with its own layers is unsound, as far as that shows without a run.
pub fn check_import(
    task: &Task,
    context: &Context<'_>,
    checks: &[&dyn Check],
) -> Result<Option<String>> {
    Ok(replay(task, Occasion::Import, context, checks)?.err().map(|it| it.detail))
}

/// A task of another environment as one of this, or why it does not hold here. It loses the tests
/// of `PASS_TO_PASS` that do not pass on this base.
pub fn adopt(
    task: &Task,
    context: &Context<'_>,
    checks: &[&dyn Check],
) -> Result<Result<Task, String>> {
    let _span = tracing::info_span!("adopt", task = %task.id).entered();
    let mut task = Task { environment: context.environment.id.clone(), ..task.clone() };
    task.proof.isolation = context.machine.isolation()?;
    let lost = lost_tests(&task, context)?;
    if !lost.is_disjoint(&task.tests.fail_to_pass) {
        let tests = some_of(lost.intersection(&task.tests.fail_to_pass));
        return Ok(Err(format!("{tests} does not pass there")));
    }
    task.tests.listed = Arc::new(&*task.tests.listed - &lost);
    task.tests.suite.iter_mut().for_each(|it| it.not_loaded = &it.not_loaded - &lost);
    let draft = confirmed(context, || replay(&task, Occasion::Move, context, checks))?;
    Ok(draft.map(|draft| {
        task.review.labels.clone_from(&draft.labels);
        task.proof.grading_seconds = draft.grading_seconds;
        // Checks that a new statement shows are made again by the next `verify` or `run`.
        task.renew(draft.into_renewal());
        task
    }))
}

/// The listed tests that do not pass with the gold patch in this environment.
fn lost_tests(task: &Task, context: &Context<'_>) -> Result<BTreeSet<TestId>> {
    if task.tests.suite.is_none() {
        return Ok(&*task.tests.listed - &context.listed);
    }
    // The baseline says nothing about another tree's tests.
    let trees = context.workspace.objects.load_all(&task.trees)?;
    let spec = context.grader.spec(&task.id, &trees, &task.tests)?;
    let gold = spec.restore(&trees.solved)?;
    let mut run = spec.run(&gold, None, &*context.machine)?;
    if !run.shortfall.all_passed() {
        context.check_machine().context(NOT_THE_TASKS)?;
        run = spec.run(&gold, None, &*context.machine)?;
    }
    Ok(run.shortfall.not_passed().cloned().collect())
}

fn replay(
    task: &Task,
    occasion: Occasion,
    context: &Context<'_>,
    checks: &[&dyn Check],
) -> Result<Result<Draft<'static>, Rejected>> {
    let mut draft = Draft::of(task, occasion, context)?;
    Ok(Stop::split(run_all(checks.to_vec(), &mut draft, context))?.map(|()| draft))
}

/// A finding counts once it has been made again, between two checks that the machine has passed.
fn confirmed<T>(
    context: &Context<'_>,
    replay: impl Fn() -> Result<Result<T, Rejected>>,
) -> Result<Result<T, String>> {
    let mut outcome = replay()?;
    let Err(first) = &outcome else { return Ok(outcome.map_err(|finding| finding.detail)) };
    if first.reason.can_be_the_machines() {
        context.check_machine().context(NOT_THE_TASKS)?;
    }
    // What a flaky task has shown once need not show at the very next try.
    for _ in 1..Timeouts::REPEATS {
        outcome = replay()?;
        if outcome.is_err() {
            break;
        }
    }
    if outcome.as_ref().is_err_and(|finding| finding.reason.can_be_the_machines()) {
        context.check_machine().context(NOT_THE_TASKS)?;
        context.machine.check_layer_contents().context(NOT_THE_TASKS)?;
    }
    Ok(outcome.map_err(|finding| finding.detail))
}
