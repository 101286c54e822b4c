//! `grade`: a verdict for each prediction, then a summary.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;
use swemill_environment::EngineKind;
use swemill_grader::{GradeOptions, Submission};
use swemill_pipeline::{Attempt, grade_all};
use swemill_store::Workspace;
use swemill_task::limits::PREDICTIONS_BYTES;
use swemill_task::{Grade, TaskId, counted, refuse};

use crate::output::Output;
use crate::predictions::{self, Prediction};
use crate::summary::GradeTotals;
use crate::{cli, events, user_file};

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    grade: &'a Grade,
    model_name_or_path: Option<&'a str>,
    /// Counts a task's predictions from 1, in the file's order.
    attempt: Option<usize>,
}

pub fn grade(
    workspace: &Workspace,
    options: &cli::Grade,
    engine: EngineKind,
    output: Output,
) -> Result<ExitCode> {
    let ids = super::chosen::tasks(workspace, &options.tasks, false)?;
    let predictions = options
        .file
        .as_deref()
        .map(|file| read(workspace, file, &ids, !options.tasks.is_empty()))
        .transpose()?;
    let mut attempts: Vec<Attempt<'_>> = (predictions.iter().flatten())
        .map(|it| Attempt {
            id: &it.id,
            model: it.model.as_deref(),
            submission: Some(Submission::Patch(&it.patch)),
        })
        .collect();
    let predicted: BTreeSet<&TaskId> = attempts.iter().map(|attempt| attempt.id).collect();
    let submission =
        options.gold.then_some(Submission::Gold).or(options.empty.then_some(Submission::Empty));
    attempts.extend(ids.iter().filter(|id| !predicted.contains(id)).map(|id| Attempt {
        id,
        model: None,
        submission,
    }));

    let venue = options.cluster.venue(engine)?;
    let mut totals = GradeTotals::default();
    let mut counts = HashMap::new();
    grade_all(
        options.jobs.resources(workspace),
        &venue,
        &attempts,
        GradeOptions { no_cache: options.no_cache, stops_early: options.stop_early },
        |attempt, grade| {
            let Attempt { id, model, submission } = *attempt;
            let attempt =
                submission.map(|_| *counts.entry(id).and_modify(|count| *count += 1).or_insert(1));
            totals.add(&grade, model, submission.is_some());
            // People are told in the summary how many tasks had no prediction.
            if !output.json && submission.is_none() {
                return Ok(());
            }
            output
                .print(&Line { grade: &grade, model_name_or_path: model, attempt }, || text(&grade))
        },
    )?;
    events::finish();
    let summary = totals.summary();
    output.remark(&summary.text())?;
    if let Some(path) = &options.summary {
        user_file::write(path, |out| Ok(writeln!(out, "{}", serde_json::to_string(&summary)?)?))?;
    }

    Ok(if totals.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn read(
    workspace: &Workspace,
    file: &Path,
    ids: &[TaskId],
    only_those: bool,
) -> Result<Vec<Prediction>> {
    let text = user_file::read(file, PREDICTIONS_BYTES)?;
    let mut predictions = predictions::parse(&text)
        .with_context(|| format!("cannot read predictions from {}", file.display()))?;
    let known = workspace.database.task_ids(true)?;
    for prediction in predictions.iter_mut().filter(|it| known.binary_search(&it.id).is_err()) {
        // One unknown id is enough to refuse the file, and each costs a search.
        match workspace.database.resolve(prediction.id.as_str())? {
            Some(id) => prediction.id = id,
            None if only_those => {}
            None => break,
        }
    }
    predictions.retain(|prediction| !only_those || ids.binary_search(&prediction.id).is_ok());
    let unknown: BTreeSet<&TaskId> =
        predictions.iter().map(|it| &it.id).filter(|id| known.binary_search(id).is_err()).collect();
    if let Some(first) = unknown.first() {
        refuse!(
            "{} names {} that the workspace does not have, such as `{first:.100}`. Check --workspace, or pick tasks with --task.",
            file.display(),
            counted(unknown.len(), "task")
        );
    }
    Ok(predictions)
}

fn text(grade: &Grade) -> String {
    let mut text = format!("{}  {}", grade.instance_id, grade.verdict);
    text.extend(
        grade.detail.as_ref().map(|detail| format!("  {}", detail.replace('\n', "\n      "))),
    );
    text.extend(grade.flags.iter().map(|flag| {
        format!("\n    flagged: {} {}", flag.kind, flag.path.as_deref().unwrap_or_default())
    }));
    text.extend(
        (!grade.discarded.is_empty())
            .then(|| format!("\n    discarded edits to: {}", grade.discarded.join(", "))),
    );
    text
}
