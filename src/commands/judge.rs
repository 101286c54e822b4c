//! `judge`: models score each task's statement, and label the task.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::json;
use swemill_pipeline::{is_waiting, judge_all};
use swemill_store::Workspace;
use swemill_task::{Judgement, ModelStage, Rejection, counted, refuse};

use crate::cli::Judge;
use crate::events;
use crate::models::with_models;
use crate::output::Output;

pub fn judge(workspace: &Workspace, options: &Judge, output: Output) -> Result<()> {
    let settings = options.models.settings(|it| it == ModelStage::Judge)?;
    if settings.models.is_empty() {
        refuse!("name the judges, as in --model A,B,C");
    }
    let (ids, database) =
        (super::chosen::tasks(workspace, &options.ids, false)?, &workspace.database);
    with_models(&options.models, &settings, database, |models| {
        let mut ends = BTreeMap::<_, usize>::new();
        let mut missing = BTreeMap::<_, usize>::new();
        judge_all(workspace, models, &ids, options.combine, &events::draw, |id, judgement| {
            let end = match (is_waiting(judgement), judgement.clear) {
                (true, _) => "not judged yet",
                (_, true) => "clear",
                (_, false) => "unclear",
            };

            *ends.entry(end).or_default() += 1;
            judgement
                .votes
                .iter()
                .filter_map(|it| it.rejection)
                .for_each(|it| *missing.entry(it).or_default() += 1);
            let Judgement { score, category, difficulty, votes, .. } = judgement;
            let labels = database.task(id)?.review.labels;
            let row = json!({
                "instance_id": id, "clear": end == "clear", "score": (!is_waiting(judgement)).then_some(score), "labels": labels,
                "category": category, "difficulty": difficulty, "votes": votes,
            });
            let scores =
                votes.iter().map(|it| it.score.map_or("-".to_owned(), |it| it.to_string()));
            let words =
                category.map(|it| it.name()).into_iter().chain(difficulty.map(|it| it.name()));
            let words =
                words.chain(labels.iter().map(|it| it.name()).filter(|it| !it.ends_with("clear")));

            output.print(&row, || {
                format!(
                    "{id}  {end:<7}  {}  {}",
                    Vec::from_iter(scores).join(" "),
                    Vec::from_iter(words).join(" ")
                )
            })
        })?;
        events::finish();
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
