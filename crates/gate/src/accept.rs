//! The only place where a task is made.

use anyhow::Context as _;
use swemill_task::{Gated, Label, Proof, Review, Stop, Task};

use crate::check::{Check, run_all};
use crate::draft::Draft;
use crate::evidence::Evidence;
use crate::proposal::Proposal;

/// Runs `checks` and the proposal's own, and makes the task if none of them rejects it.
pub fn accept(
    proposal: Proposal<'_>,
    evidence: Evidence<'_>,
    checks: &[&dyn Check],
) -> Gated<Task> {
    let Proposal { base: context, origin, detail, checks: own, .. } = proposal;
    let mut draft = Draft::new(origin, detail, evidence);
    let all = checks.iter().copied().chain(own.iter().map(|check| &**check as &dyn Check));
    run_all(all.collect(), &mut draft, context).map_err(|stop| match (stop, &draft.runs) {
        (Stop::Rejected(it), Some(runs)) => it.with_log(&runs.log).into(),
        (stop, _) => stop,
    })?;

    let kept = draft.kept_cases().into_iter();
    let (sites, evidence) =
        kept.map(|(id, site, failure)| ((id.clone(), site), (id, failure))).unzip();

    let selection = &context.environment.baseline.selection;
    let is_cut = selection.is_cut() || selection.skips_slow_tests();
    draft.labels.extend(is_cut.then_some(Label::PartOfSuite));
    let trees = draft.tree_ids(context)?;
    let id = trees.task_id(&context.environment.repository.name);
    let runs = draft.runs.take().context("a check has dropped the evidence")?;
    context.workspace.write_log(id.as_str(), &runs.log)?;
    let fix = context.workspace.objects.patches(&trees)?.fix;
    let mut task = Task {
        id,
        environment: context.environment.id.clone(),
        origin: draft.origin,
        base_commit: draft.base_commit,
        trees,
        tests: draft.tests,
        problem: draft.problem,
        proof: Proof {
            confirmed: runs.confirmed,
            isolation: context.machine.isolation()?,
            evidence,
            sites,
            grading_seconds: draft.grading_seconds,
            fix_lines: None,
        },
        detail: draft.detail,
        review: Review { labels: draft.labels, ..Review::default() },
    };
    task.proof.fix_lines = Some(swemill_task::Effort::of(&task, &fix).lines);
    Ok(task)
}
