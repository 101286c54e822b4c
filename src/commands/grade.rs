//! `grade`: a verdict for each prediction, then a summary.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;
use swemill_environment::{EngineKind, Host};
use swemill_gate::{Gates, Submission, pool};
use swemill_store::Workspace;
use swemill_task::limits::PREDICTIONS_BYTES;
use swemill_task::{Grade, TaskId, Verdict, refuse};

use crate::cluster::{Check, Remote};
use crate::output::{Output, counted, note};
use crate::predictions::{self, Prediction};
use crate::progress::Progress;
use crate::summary::Tally;
use crate::{cli, user_file};

struct Attempt<'a> {
    id: &'a TaskId,
    model: Option<&'a str>,
    /// `None` for a task that the predictions leave out.
    submission: Option<Submission<'a>>,
}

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
    let ids = super::chosen(workspace, &options.tasks, false)?;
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

    let checks = attempts.iter().filter_map(|it| Some((it.id, Check::grade(it.submission?))));
    let remote = Remote::of(workspace, engine, &options.cluster, checks)?;
    let host = Host::open(engine, &note);
    let gates = Gates::new(host.as_ref(), workspace);
    let (mut tally, mut progress, mut done, mut counts) =
        (Tally::default(), Progress::new(), 0, HashMap::new());
    let total = attempts.iter().filter(|attempt| attempt.submission.is_some()).count();
    pool::in_order(
        &attempts,
        options.jobs.count(),
        |attempt| match (attempt.submission, &remote) {
            (None, _) => Ok(Grade::new(attempt.id, Verdict::NoPrediction, None)),
            (Some(submission), Some(remote)) => Ok(remote.grade(attempt.id, submission)),
            (Some(submission), None) => {
                gates.grade(&workspace.database.task(attempt.id)?, submission, !options.no_cache)
            }
        },
        |Attempt { id, model, submission }, grade| {
            let attempt =
                submission.map(|_| *counts.entry(*id).and_modify(|count| *count += 1).or_insert(1));
            tally.add(&grade, *model, submission.is_some());
            // People are told in the summary how many tasks had no prediction.
            if output.json || submission.is_some() {
                progress.above(|| {
                    output
                        .print(&Line { grade: &grade, model_name_or_path: *model, attempt }, || {
                            text(&grade)
                        })
                })?;
            }
            done += usize::from(submission.is_some());
            progress.update(done as f64 / total as f64, &format!("Graded {done} of {total}"));
            Ok(ControlFlow::Continue(()))
        },
    )?;
    drop(progress);
    let summary = tally.summary();
    output.remark(&summary.text())?;
    if let Some(path) = &options.summary {
        user_file::write(path, |out| Ok(writeln!(out, "{}", serde_json::to_string(&summary)?)?))?;
    }
    remote.map(Remote::finish).transpose()?;
    Ok(if tally.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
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
    predictions.retain(|prediction| !only_those || ids.binary_search(&prediction.id).is_ok());
    let known = workspace.database.task_ids(true)?;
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
