//! What tasks are chosen and listed by. It is small, so that a workspace's worth fits in memory.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use swemill_store::Workspace;
use swemill_task::{Effort, Origin, Score, TaskId, check_interrupt, title_of};

#[derive(Clone)]
pub struct TaskSummary {
    pub id: TaskId,
    pub repo: String,
    pub language: String,
    pub license: Option<String>,
    /// Of its commit, or of a real fix.
    pub time: u64,
    pub origin: Origin,
    /// The files that its fix changes.
    pub paths: Vec<String>,
    pub labels: Vec<String>,
    /// Why it is out of use.
    pub set_aside: Option<String>,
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
        let mut all = Self::of_any(workspace, ids, earlier)?;
        all.retain(|it| it.set_aside.is_none());
        Ok(all)
    }

    pub fn of_any(workspace: &Workspace, ids: &[TaskId], earlier: &[Self]) -> Result<Vec<Self>> {
        let environments = HashMap::<_, _>::from_iter(
            workspace.database.environments()?.into_iter().map(|it| (it.id.clone(), it)),
        );
        let (earlier, mut summaries) =
            (HashMap::<_, _>::from_iter(earlier.iter().map(|it| (&it.id, it))), Vec::new());
        for id in ids {
            check_interrupt()?;
            let task = workspace.database.task(id)?;
            let Some(environment) = environments.get(&task.environment) else { continue };
            let known =
                earlier.get(id).filter(|it| it.statement_bytes == task.problem.statement.len());
            let (effort, paths) = match known {
                Some(it) => {
                    let measured = task.review.scores.values().copied().sum();
                    (Effort { measured, ..it.effort }, it.paths.clone())
                }
                None => {
                    let fix = workspace.objects.patches(&task.trees)?.fix;
                    let headers = fix.lines().filter(|it| it.starts_with("diff --git "));
                    let paths = headers.filter_map(|it| Some(it.rsplit_once(" b/")?.1.to_owned()));
                    (Effort::of(&task, &fix), paths.collect())
                }
            };
            let source = task.repository(&environment.repository);
            summaries.push(Self {
                repo: source.name.to_owned(),
                language: environment.recipe.language.clone(),
                license: source.license.map(str::to_owned),
                time: source.time,
                title: title_of(&task.problem.statement),
                failing: task.tests.fail_to_pass.len(),
                lines: task.detail.change().map(|it| it.lines),
                statement_bytes: task.problem.statement.len(),
                strength: task.tests.checks.near_misses.strength(),
                effort,
                paths,
                labels: task.review.label_names(),
                set_aside: task.review.set_aside_for().map(str::to_owned),
                id: task.id,
                origin: task.origin,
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
