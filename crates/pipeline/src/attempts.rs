//! Has a model attempt many tasks.

use std::ops::ControlFlow;

use anyhow::Result;
use swemill_gate::pool;
use swemill_model::Models;
use swemill_rollout::Rollouts;
use swemill_task::{Activity, Attempt, Rejected, TaskId};

use crate::venue::Resources;

/// Makes `count` attempts at each task. `take` gets each, or why it is not finished.
pub fn attempt_all(
    Resources { workspace, jobs, events }: Resources<'_>,
    rollouts: &Rollouts<'_, '_>,
    models: &Models<'_>,
    ids: &[TaskId],
    count: usize,
    mut take: impl FnMut(Result<Attempt, Rejected>) -> Result<()>,
) -> Result<()> {
    let wanted =
        Vec::from_iter(ids.iter().flat_map(|id| (0..count).map(move |number| (id, number))));
    let attempt = |(id, number): &(&TaskId, usize)| {
        rollouts.attempt(models, &workspace.database.task(id)?, *number)
    };
    let total = wanted.len();
    let mut done = 0;
    events(Activity::Attempting { done, total }.at(done, total));
    pool::in_order(&wanted, models.settings.jobs.max(jobs), attempt, |_, end| {
        take(end)?;
        done += 1;
        events(Activity::Attempting { done, total }.at(done, total));
        Ok(ControlFlow::Continue(()))
    })
}
