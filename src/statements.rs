//! Has a model write the statements of a run's tasks.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use swemill_gate::{Gates, pool};
use swemill_leak::Answer;
use swemill_model::Permits;
use swemill_statement::issue::{Run, Subject};
use swemill_statement::labels::by_inspection;
use swemill_statement::requirements::by_model;
use swemill_task::limits::{DOCUMENT_BYTES, RECIPE_BYTES};
use swemill_task::{Label, Layout, ModelStage, Rejection, TaskId, Voice, refuse};

use crate::job::Job;
use crate::output::counted;
use crate::progress::Progress;
use crate::{table, user_file};

const TEXTS: &[&str] = &["problem_statement", "body", "text", "issue"];

/// A task for which none is written keeps its plain statement.
#[derive(Default, Serialize)]
pub struct Statements {
    written: usize,
    rejected: BTreeMap<Rejection, usize>,
}

impl Statements {
    pub fn text(&self) -> String {
        let reasons = self
            .rejected
            .iter()
            .map(|(reason, count)| format!("\n{count:>7}   {reason:<16} {}", reason.meaning()));
        let asked = self.written + self.rejected.values().sum::<usize>();
        format!(
            "{asked:>7} statements asked of the model{}\n{:>7} written",
            String::from_iter(reasons),
            self.written
        )
    }
}

/// A folder of texts, one text, or a table.
pub fn examples(path: &Path) -> Result<Vec<String>> {
    let is_text = |path: &Path| {
        path.extension().is_some_and(|it| {
            ["md", "markdown", "txt"].iter().any(|kind| it.eq_ignore_ascii_case(kind))
        })
    };
    let texts = if path.is_dir() {
        let mut files =
            Vec::from_iter(path.read_dir()?.flatten().map(|it| it.path()).filter(|it| is_text(it)));
        files.sort();
        files.iter().map(|it| user_file::read(it, RECIPE_BYTES)).collect::<Result<_>>()?
    } else if is_text(path) {
        vec![user_file::read(path, DOCUMENT_BYTES)?]
    } else {
        let text = |row: &table::Row| {
            let title = row.get("title").map_or(String::new(), |it| format!("# {it}\n\n"));
            Some(title + TEXTS.iter().find_map(|it| row.get(*it))?)
        };
        table::read(path, TEXTS)?.iter().filter_map(text).collect()
    };
    let texts = Vec::from_iter(
        texts.iter().map(|it| it.trim().replace("\r\n", "\n")).filter(|it| !it.is_empty()),
    );
    if texts.is_empty() {
        refuse!("{} holds no issue. In a folder, each is a .md or .txt file.", path.display());
    }
    Ok(texts)
}

/// `count` for each task, but for those whose statement is a real issue.
pub fn write(
    job: &Job<'_>,
    ids: &[TaskId],
    count: usize,
    examples: &[String],
    jobs: usize,
) -> Result<Statements> {
    let (database, blobs) = (&job.workspace.database, &job.workspace.objects);
    let (gates, sandboxes) = (Gates::new(Ok(job.host), job.workspace), Permits::new(jobs));
    let write = |id: &TaskId| {
        let task = database.task(id)?;
        let stage = if task.hollow.is_some() { ModelStage::Build } else { ModelStage::Issue };
        if task.statement_source == Voice::Issue
            || task.set_aside.is_some()
            || job.models.of(stage).is_none()
        {
            return Ok(Vec::new());
        }
        let (had, lacking): (Vec<_>, Vec<_>) =
            (0..count).partition(|number| task.written.iter().any(|it| it.number == *number));
        let mut ends = vec![None; had.len()];
        if lacking.is_empty() {
            return Ok(ends);
        }
        let gate = gates.of(&task)?;
        let recipe = &gate.testbed.environment.recipe;
        let run: Run<'_> = &|tree, command| {
            let (_turn, step) = (sandboxes.take(), gate.testbed.run_command(tree, command)?);
            Ok((step.stopped.is_none().then_some(step.succeeded), step.output()))
        };
        let trees =
            [blobs.load(&task.start)?, blobs.load(&task.solved)?, blobs.load(&task.tested)?];
        let subject = Subject {
            task: &task,
            project: job.name(),
            recipe,
            layout: &Layout::new(task.suite.as_ref().map_or(&recipe.paths, |it| &it.paths))?,
            trees: trees.each_ref(),
            parts: &task.parts.iter().map(|it| gate.with_part(it)).collect::<Result<Vec<_>>>()?,
            failures: &gate.failures(&task),
            answer: &gate.answer_of(&task)?,
            examples,
            blobs,
            run,
        };
        for number in lacking {
            let written = if stage == ModelStage::Build {
                let (patches, removed) =
                    (blobs.patches(&task)?, Answer::new(&trees[0], &trees[1], blobs)?);
                by_model(
                    job.models,
                    &task,
                    [&patches.fix, &patches.tests],
                    [subject.answer, &removed],
                    number,
                )?
            } else {
                subject.write(job.models, number)?
            };
            ends.push(written.as_ref().err().map(|it| it.reason));
            let Ok(written) = written else { continue };
            database.update_task(id, |task| {
                task.add_written(written);
                task.labels.retain(|it| ![Label::BehindUrl, Label::NeedsImage].contains(it));
                task.labels.extend(task.written.iter().flat_map(|it| by_inspection(&it.text)));
            })?;
        }
        Ok(ends)
    };
    let (mut statements, mut progress, mut done) = (Statements::default(), Progress::new(), 0);
    pool::in_order(ids, job.models.settings.jobs.max(jobs), write, |_, ends| {
        for end in ends {
            *end.map_or(&mut statements.written, |it| {
                statements.rejected.entry(it).or_default()
            }) += 1;
        }
        done += 1;
        progress.update(
            done as f64 / ids.len() as f64,
            &format!("{} written", counted(statements.written, "statement")),
        );
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(statements)
}
