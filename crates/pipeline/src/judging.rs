//! Has models score the statements of tasks, and labels the tasks.

use std::ops::ControlFlow;

use anyhow::Result;
use swemill_gate::pool;
use swemill_model::Models;
use swemill_statement::judge::{Case, judge};
use swemill_store::Workspace;
use swemill_task::{Activity, Combine, Events, Judgement, Rejection, TaskId};

use crate::tasks_file;

/// What the judges are shown of a task.
pub fn case_of(workspace: &Workspace, id: &TaskId) -> Result<Case> {
    let task = workspace.database.task(id)?;
    let patches = workspace.objects.patches(&task.trees)?;
    Ok(Case { statement: task.problem.statement, patch: patches.fix, test_patch: patches.tests })
}

/// Whether a judge has yet to be asked, or none could be reached.
pub fn is_waiting(judgement: &Judgement) -> bool {
    judgement
        .votes
        .iter()
        .any(|it| matches!(it.rejection, Some(Rejection::Pending | Rejection::OverBudget)))
        || judgement.votes.iter().all(|it| it.rejection.is_some_and(Rejection::is_open))
}

/// `take` gets each judgement after it is stored. One that waits is not stored.
pub fn judge_all(
    workspace: &Workspace,
    models: &Models<'_>,
    ids: &[TaskId],
    combine: Combine,
    events: Events<'_>,
    mut take: impl FnMut(&TaskId, &Judgement) -> Result<()>,
) -> Result<()> {
    workspace.check_writable()?;
    let total = ids.len();
    let mut done = 0;
    events(Activity::Judging { done, total }.at(done, total));
    let ask = |id: &TaskId| judge(models, &case_of(workspace, id)?, combine);
    let outcome = pool::in_order(ids, models.settings.jobs, ask, |id, judgement| {
        if !is_waiting(&judgement) {
            workspace
                .database
                .update_task(id, |task| task.review.set_judgement(Some(judgement.clone())))?;
        }
        take(id, &judgement)?;
        done += 1;
        events(Activity::Judging { done, total }.at(done, total));
        Ok(ControlFlow::Continue(()))
    });
    tasks_file::after(workspace, outcome).map(drop)
}
