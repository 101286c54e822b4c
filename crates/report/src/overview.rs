//! The data of the first page: the funnels, and a row for each task.

use anyhow::Result;
use serde_json::{Value, json};
use swemill_export::TaskSummary;
use swemill_store::Workspace;
use swemill_task::{Rejection, Stage};

const COLUMNS: [&str; 17] = [
    "id", "repo", "language", "family", "strategy", "path", "entity", "title", "labels", "horizon",
    "level", "score", "attempts", "resolved", "failing", "paths", "dropped",
];

fn row(task: &TaskSummary) -> Value {
    let TaskSummary { id, repo, language, origin, title, labels, effort, failing, .. } = task;
    json!([
        id,
        repo,
        language,
        origin.family,
        origin.strategy,
        origin.path,
        origin.entity,
        title,
        labels,
        effort.horizon(),
        effort.level(),
        effort.score(),
        effort.measured.attempts,
        effort.measured.resolved,
        failing,
        task.paths,
        task.set_aside,
    ])
}

/// Beside the tasks `in_use`, it has those that were dropped, so that they can be taken back.
pub fn of(workspace: &Workspace, in_use: &[TaskSummary], is_served: bool) -> Result<Value> {
    let dropped = TaskSummary::of_any(workspace, &workspace.database.dropped_task_ids()?, &[])?;
    let mut summaries = Vec::from_iter(dropped.iter().chain(in_use));
    summaries.sort_by_key(|it| &it.id);
    summaries.dedup_by_key(|it| &it.id);
    let funnels = workspace.database.funnels()?.into_iter().map(|((repo, family, strategy), it)| {
        json!({ "repo": repo, "family": family, "strategy": strategy, "candidates": it.candidates, "tasks": it.tasks, "rejected": it.rejected })
    });
    let reasons = Rejection::ALL
        .iter()
        .map(|it| json!({ "name": it, "stage": it.stage(), "meaning": it.meaning() }));
    Ok(json!({
        "columns": COLUMNS,
        "stores_marks": is_served && !workspace.is_read_only(),
        "rows": Vec::from_iter(summaries.iter().copied().map(row)),
        "funnels": Vec::from_iter(funnels),
        "stages": Stage::ALL,
        "reasons": Vec::from_iter(reasons),
        "set_aside": workspace.database.task_ids(true)?.len().saturating_sub(summaries.len()),
    }))
}
