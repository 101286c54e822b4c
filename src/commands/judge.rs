//! `judge`: models score each task's statement, and label the task.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::{Result, ensure};
use serde_json::json;
use swemill_gate::pool;
use swemill_statement::judge::{Case, judge as ask_judges};
use swemill_store::Workspace;
use swemill_task::{Judgement, ModelStage, Rejection, TaskId, refuse};

use crate::cli::Judge;
use crate::models::with_models;
use crate::output::{Output, counted};
use crate::progress::Progress;

pub fn case(workspace: &Workspace, id: &TaskId) -> Result<Case> {
    let task = workspace.database.task(id)?;
    let patches = workspace.objects.patches(&task)?;
    Ok(Case { statement: task.statement, patch: patches.fix, test_patch: patches.tests })
}

/// Whether a judge has yet to be asked, or none could be reached.
pub fn is_waiting(judgement: &Judgement) -> bool {
    judgement
        .votes
        .iter()
        .any(|it| matches!(it.rejection, Some(Rejection::Pending | Rejection::OverBudget)))
        || judgement.votes.iter().all(|it| it.rejection.is_some_and(Rejection::is_open))
}

pub fn judge(workspace: &Workspace, options: &Judge, output: Output) -> Result<()> {
    let settings = options.models.settings(|it| it == ModelStage::Judge)?;
    if settings.models.is_empty() {
        refuse!("name the judges, as in --model A,B,C");
    }
    let (ids, database) = (super::chosen(workspace, &options.ids, false)?, &workspace.database);
    with_models(&options.models, &settings, database, |models| {
        let (mut progress, mut ends, mut missing) =
            (Progress::new(), BTreeMap::<_, usize>::new(), BTreeMap::<_, usize>::new());
        let ask = |id: &TaskId| ask_judges(models, &case(workspace, id)?, options.combine);
        let outcome = pool::in_order(&ids, settings.jobs, ask, |id, judgement| {
            let end = match (is_waiting(&judgement), judgement.clear) {
                (true, _) => "not judged yet",
                (_, true) => "clear",
                (_, false) => "unclear",
            };
            if !is_waiting(&judgement) {
                database.update_task(id, |task| task.set_judgement(Some(judgement.clone())))?;
            }
            *ends.entry(end).or_default() += 1;
            judgement
                .votes
                .iter()
                .filter_map(|it| it.rejection)
                .for_each(|it| *missing.entry(it).or_default() += 1);
            let (Judgement { score, category, difficulty, votes, .. }, labels) =
                (&judgement, database.task(id)?.labels);
            let row = json!({
                "instance_id": id, "clear": end == "clear", "score": (!is_waiting(&judgement)).then_some(score), "labels": labels,
                "category": category, "difficulty": difficulty, "votes": votes,
            });
            let scores =
                votes.iter().map(|it| it.score.map_or("-".to_owned(), |it| it.to_string()));
            let words =
                category.map(|it| it.name()).into_iter().chain(difficulty.map(|it| it.name()));
            let words =
                words.chain(labels.iter().map(|it| it.name()).filter(|it| !it.ends_with("clear")));
            progress.above(|| {
                output.print(&row, || {
                    format!(
                        "{id}  {end:<7}  {}  {}",
                        Vec::from_iter(scores).join(" "),
                        Vec::from_iter(words).join(" ")
                    )
                })
            })?;
            let done: usize = ends.values().sum();
            progress
                .update(done as f64 / ids.len() as f64, &format!("Judged {done} of {}", ids.len()));
            Ok(ControlFlow::Continue(()))
        });
        drop(progress);
        outcome.and(super::refresh_tasks_file(workspace))?;
        let ends = Vec::from_iter(ends.iter().map(|(end, count)| format!("{count} {end}")));
        let reasons = missing
            .iter()
            .map(|(reason, count)| format!("\n{count:>7} {reason:<16} {}", reason.meaning()));
        output.remark(&format!(
            "\n{}: {}{}",
            counted(ids.len(), "task"),
            ends.join(", "),
            String::from_iter(reasons)
        ))?;
        ensure!(
            !missing.contains_key(&Rejection::ModelFailed),
            "some requests got no answer. Repeating the command asks only those."
        );
        Ok(())
    })
}
