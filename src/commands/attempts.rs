//! `attempts`: what agents have tried, and pass@k.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::json;
use swemill_export::TaskSummary;
use swemill_store::Workspace;
use swemill_task::{Attempt, Score, TaskId, counted, pass_rates};

use crate::cli::{Attempts, Filters};
use crate::output::{Output, note};
use crate::summary::rates_text;
use crate::user_file;

#[derive(Serialize)]
struct Group {
    tasks: usize,
    #[serde(flatten)]
    score: Score,
    pass_at: BTreeMap<usize, f64>,
}

#[derive(Serialize)]
struct Summary {
    #[serde(flatten)]
    all: Group,
    by_family: BTreeMap<String, Group>,
    by_language: BTreeMap<String, Group>,
    by_label: BTreeMap<String, Group>,
}

impl Group {
    fn of(scores: Vec<Score>) -> Self {
        Self {
            tasks: scores.len(),
            score: scores.iter().copied().sum(),
            pass_at: pass_rates(scores, 0),
        }
    }

    fn text(&self, name: &str) -> String {
        format!("\n{name:<28} {:>12}  {}", counted(self.tasks, "task"), rates_text(&self.pass_at))
    }
}

impl Summary {
    fn of(summaries: &[TaskSummary], model: &str) -> Self {
        let scored =
            Vec::from_iter(summaries.iter().filter_map(|it| Some((it, *it.scores.get(model)?))));
        let by = |keys: fn(&TaskSummary) -> Vec<String>| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for (summary, score) in &scored {
                keys(summary)
                    .into_iter()
                    .for_each(|key| groups.entry(key).or_default().push(*score));
            }
            groups.into_iter().map(|(key, scores)| (key, Group::of(scores))).collect()
        };
        Self {
            all: Group::of(scored.iter().map(|it| it.1).collect()),
            by_family: by(|it| vec![it.origin.family.to_string()]),
            by_language: by(|it| vec![it.language.clone()]),
            by_label: by(|it| it.labels.clone()),
        }
    }

    fn text(&self, model: &str) -> String {
        let kinds = [
            ("family", &self.by_family),
            ("language", &self.by_language),
            ("label", &self.by_label),
        ];
        let lines = kinds.iter().flat_map(|(kind, groups)| {
            groups.iter().map(move |(key, it)| it.text(&format!("  {kind} {key}")))
        });
        self.all.text(model) + &String::from_iter(lines)
    }
}

/// The tasks that pass the filters.
pub fn chosen(workspace: &Workspace, filters: &Filters) -> Result<Vec<TaskId>> {
    let (ids, _) = filters
        .filter()?
        .apply(workspace, super::chosen::tasks(workspace, &filters.tasks, false)?)?;
    ensure!(!ids.is_empty(), "no task passes the filters. `swemill list` shows the tasks.");
    Ok(ids)
}

pub fn print(attempt: &Attempt, output: Output) -> Result<()> {
    let Attempt { id, model, agent, ending, usage, grade, .. } = attempt;
    let mut row = serde_json::to_value(grade)?;
    for (name, value) in [
        ("attempt_id", json!(id)),
        ("model_name_or_path", json!(model)),
        ("agent", json!(agent)),
        ("ending", json!(ending)),
        ("usage", json!(usage)),
        ("model_patch", json!(attempt.patch)),
    ] {
        row[name] = value;
    }
    output.print(&row, || {
        let detail =
            grade.detail.iter().filter(|_| grade.reward.is_none()).map(|it| format!("\n    {it}"));
        let (model, steps) =
            (model.as_deref().unwrap_or("-"), counted(usage.requests as usize, "step"));
        format!(
            "{}  {id:.8}  {:<13} {model}  {steps}, {ending}{}",
            grade.instance_id,
            grade.verdict,
            String::from_iter(detail)
        )
    })
}

/// Of the stored attempts at `ids` by `models`, or by all if there is none.
pub fn summarise(
    workspace: &Workspace,
    ids: &[TaskId],
    models: &[String],
    options: &Attempts,
    output: Output,
) -> Result<()> {
    let summaries = TaskSummary::of(workspace, ids, &[])?;
    let names = BTreeSet::from_iter(
        summaries
            .iter()
            .flat_map(|it| it.scores.keys())
            .filter(|it| models.is_empty() || models.contains(it)),
    );
    let summaries =
        BTreeMap::from_iter(names.into_iter().map(|it| (it, Summary::of(&summaries, it))));
    summaries.iter().try_for_each(|(model, it)| output.remark(&it.text(model)))?;
    options.summary.iter().try_for_each(|path| {
        user_file::write(path, |out| Ok(writeln!(out, "{}", serde_json::to_string(&summaries)?)?))
    })
}

pub fn list(workspace: &Workspace, options: &Attempts, output: Output) -> Result<()> {
    let (ids, models, mut count) =
        (chosen(workspace, &options.filters)?, &options.filters.attempts_of, 0);
    for id in &ids {
        for attempt in workspace.database.attempts(id)?.iter().filter(|it| it.is_by(models)) {
            print(attempt, output)?;
            count += 1;
        }
    }
    crate::notices::tell_of_old_checks(workspace)?;
    if count == 0 {
        note("These tasks have no attempts. `swemill rollout --model NAME` makes some.");
    }
    summarise(workspace, &ids, models, options, output)
}
