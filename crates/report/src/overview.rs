//! The data of the first page: the funnels, and a row for each task.

use anyhow::Result;
use serde_json::{Value, json};
use swemill_export::TaskSummary;
use swemill_store::Workspace;
use swemill_task::{Rejection, Stage};

const COLUMNS: [&str; 15] = [
    "id", "repo", "language", "family", "strategy", "path", "entity", "title", "labels", "horizon",
    "level", "score", "attempts", "resolved", "failing",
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
    ])
}

pub fn of(workspace: &Workspace, summaries: &[TaskSummary]) -> Result<Value> {
    let funnels = workspace.database.funnels()?.into_iter().map(|((repo, family, strategy), it)| {
        json!({ "repo": repo, "family": family, "strategy": strategy, "candidates": it.candidates, "tasks": it.tasks, "rejected": it.rejected })
    });
    let reasons = Rejection::ALL
        .iter()
        .map(|it| json!({ "name": it, "stage": it.stage(), "meaning": it.meaning() }));
    Ok(json!({
        "columns": COLUMNS,
        "rows": Vec::from_iter(summaries.iter().map(row)),
        "funnels": Vec::from_iter(funnels),
        "stages": Stage::ALL,
        "reasons": Vec::from_iter(reasons),
        "set_aside": workspace.database.task_ids(true)?.len().saturating_sub(summaries.len()),
    }))
}
