//! What tasks are chosen and listed by. It is small, so that a workspace's worth fits in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use swemill_store::Workspace;
use swemill_task::{Effort, Label, Origin, Score, TaskId, check_interrupt};

pub struct TaskSummary {
    pub id: TaskId,
    pub repo: String,
    pub language: String,
    pub license: Option<String>,
    /// Of its commit, or of a real fix.
    pub time: u64,
    pub origin: Origin,
    pub labels: BTreeSet<Label>,
    /// The first line of its statement.
    pub title: String,
    pub failing: usize,
    /// Of a real fix.
    pub lines: Option<usize>,
    pub scores: BTreeMap<String, Score>,
    pub strength: Option<f64>,
    pub effort: Effort,
    /// It tells whether `effort`, which is costly, still holds.
    statement_bytes: usize,
}

impl TaskSummary {
    /// Of those among `ids` that are in use. `earlier` ones only save time.
    pub fn of(workspace: &Workspace, ids: &[TaskId], earlier: &[Self]) -> Result<Vec<Self>> {
        let environments = HashMap::<_, _>::from_iter(
            workspace.database.environments()?.into_iter().map(|it| (it.id.clone(), it)),
        );
        let (earlier, mut summaries) =
            (HashMap::<_, _>::from_iter(earlier.iter().map(|it| (&it.id, it))), Vec::new());
        for id in ids {
            check_interrupt()?;
            let task = workspace.database.task(id)?;
            let Some(environment) = environments
                .get(&task.environment)
                .filter(|_| task.review.set_aside_for().is_none())
            else {
                continue;
            };
            let effort = match earlier
                .get(id)
                .filter(|it| it.statement_bytes == task.problem.statement.len())
            {
                Some(it) => {
                    Effort { measured: task.review.scores.values().copied().sum(), ..it.effort }
                }
                None => Effort::of(&task, &workspace.objects.patches(&task.trees)?.fix),
            };
            let (source, title) = (
                task.repository(&environment.repository),
                task.problem.statement.trim_start().lines().next(),
            );
            summaries.push(Self {
                repo: source.name.to_owned(),
                language: environment.recipe.language.clone(),
                license: source.license.map(str::to_owned),
                time: source.time,
                title: format!("{:.140}", title.unwrap_or_default().trim_start_matches(['#', ' '])),
                failing: task.tests.fail_to_pass.len(),
                lines: task.detail.change().map(|it| it.lines),
                statement_bytes: task.problem.statement.len(),
                strength: task.tests.checks.near_misses.strength(),
                effort,
                id: task.id,
                origin: task.origin,
                labels: task.review.labels,
                scores: task.review.scores,
            });
        }
        Ok(summaries)
    }

    /// Of these models together, or of all if none is named.
    pub fn score(&self, models: &[String]) -> Score {
        self.scores
            .iter()
            .filter(|it| models.is_empty() || models.contains(it.0))
            .map(|it| *it.1)
            .sum()
    }
}
