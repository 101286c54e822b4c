//! Gives the statements of a run's tasks their level of detail, and has a model write them.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use swemill_environment::Host;
use swemill_gate::{Gates, pool};
use swemill_leak::Answer;
use swemill_model::Models;
use swemill_statement::issue::{Run, Subject};
use swemill_statement::labels::by_inspection;
use swemill_statement::report;
use swemill_statement::requirements::by_model;
use swemill_store::Workspace;
use swemill_task::{
    Activity, Events, Label, Layout, ModelStage, Permits, Rejection, StatementDetail, Task, TaskId,
    Voice,
};

/// What a model's work on finished tasks is done with.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    pub models: &'a Models<'a>,
    pub events: Events<'a>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct StatementOptions {
    /// For each task.
    pub count: usize,
    /// Issues whose manner they follow.
    pub examples: Vec<String>,
    /// With none, each task keeps its own.
    pub detail: Option<StatementDetail>,
}

impl StatementOptions {
    pub(crate) fn asks(&self, models: &Models<'_>) -> bool {
        self.count > 0
            && [ModelStage::Issue, ModelStage::Build].iter().any(|it| models.of(*it).is_some())
    }
}

/// A task for which none is written keeps its plain statement.
#[derive(Default, Serialize, Deserialize)]
pub struct Statements {
    pub written: usize,
    pub rejected: BTreeMap<Rejection, usize>,
}

/// A statement that a model or a user has written stays as it is.
pub(crate) fn set_detail(
    workspace: &Workspace,
    ids: &[TaskId],
    detail: Option<StatementDetail>,
) -> Result<()> {
    let (database, Some(detail)) = (&workspace.database, detail) else { return Ok(()) };
    let mut environments = BTreeMap::new();
    for id in ids {
        let Task { mut problem, environment, trees, tests, .. } = database.task(id)?;
        // For a task that asks for a test, the example would be the answer.
        if problem.is_plain()
            && !tests.are_to_be_written()
            && problem.statement_detail != detail
            && !problem.examples.is_empty()
        {
            if !environments.contains_key(&environment) {
                environments.insert(environment.clone(), database.environment(&environment)?);
            }
            problem.statement_detail = detail;
            report::write(&mut problem, &environments[&environment], &trees.start)?;
            database.update_task(id, |task| task.set_problem(problem))?;
        }
    }
    Ok(())
}

/// The reward of any other task rests on the very checks or entries that its statement shows.
fn is_one_report_or_document(task: &swemill_task::Task) -> bool {
    task.detail.feature().is_none()
        && task
            .tests
            .suite
            .as_ref()
            .is_none_or(|it| it.entries.is_empty() && it.assignment.is_source())
}

/// A task whose statement is a real issue gets none. `None` if there is no model for it.
pub fn write(
    writer: Writer<'_>,
    ids: &[TaskId],
    options: &StatementOptions,
    jobs: usize,
) -> Result<Option<Statements>> {
    let StatementOptions { count, ref examples, detail } = *options;
    set_detail(writer.workspace, ids, detail)?;
    if !options.asks(writer.models) {
        return Ok(None);
    }
    let database = &writer.workspace.database;
    let blobs = &writer.workspace.objects;
    let gates = Gates::new(Ok(writer.host), writer.workspace);
    let sandboxes = Permits::new(jobs);
    let write = |id: &TaskId| {
        let task = database.task(id)?;
        let stage =
            if task.detail.hollow().is_some() { ModelStage::Build } else { ModelStage::Issue };
        if [Voice::Issue, Voice::User].contains(&task.problem.source)
            || task.review.set_aside_for().is_some()
            || !is_one_report_or_document(&task)
            || writer.models.of(stage).is_none()
        {
            return Ok(Vec::new());
        }
        let (had, lacking): (Vec<_>, Vec<_>) = (0..count)
            .partition(|number| task.problem.written.iter().any(|it| it.number == *number));
        let mut ends = vec![None; had.len()];
        if lacking.is_empty() {
            return Ok(ends);
        }
        let gate = gates.of(&task)?;
        let recipe = &gate.testbed.environment.recipe;
        let run: Run<'_> = &|trees, script| {
            let _turn = sandboxes.take();
            let mut runner = gate.context.machine.scripts(false)?;
            let alone = |tree: &&_| {
                runner.reset();
                runner.run(tree, script)
            };
            trees.iter().map(alone).collect()
        };
        let trees = blobs.load_all(&task.trees)?;
        let parts = task.detail.parts().iter().map(|it| it.applied_to(&gate.context.solved, blobs));
        let subject = Subject {
            task: &task,
            project: &gate.testbed.environment.repository.name,
            recipe,
            layout: &Layout::new(task.tests.suite.as_ref().map_or(&recipe.paths, |it| &it.paths))?,
            trees: &trees,
            parts: &parts.collect::<Result<Vec<_>, _>>()?,
            failures: &task.proof.failures(),
            answer: &gate.context.answer_of(&task)?,
            examples,
            blobs,
            run,
        };
        for number in lacking {
            let written = if stage == ModelStage::Build {
                let patches = blobs.patches(&task.trees)?;
                let removed = Answer::new(&trees.start, &trees.solved, blobs)?;
                by_model(
                    writer.models,
                    &task,
                    [&patches.fix, &patches.tests],
                    [subject.answer, &removed],
                    number,
                )?
            } else {
                subject.write(writer.models, number)?
            };
            let written = written.and_then(|it| match task.tests.checks.are_shown_by(&it.text) {
                true => Err(Rejection::NoHeldOutCheck.because("")),
                false => Ok(it),
            });
            ends.push(written.as_ref().err().map(|it| it.reason));
            let Ok(written) = written else { continue };
            database.update_task(id, |task| {
                task.add_written(written);
                task.review.labels.retain(|it| ![Label::BehindUrl, Label::NeedsImage].contains(it));
                task.review
                    .labels
                    .extend(task.problem.written.iter().flat_map(|it| by_inspection(&it.text)));
            })?;
        }
        Ok(ends)
    };
    let mut statements = Statements::default();
    let mut done = 0;
    pool::in_order(ids, writer.models.settings.jobs.max(jobs), write, |_, ends| {
        for end in ends {
            *end.map_or(&mut statements.written, |it| {
                statements.rejected.entry(it).or_default()
            }) += 1;
        }
        done += 1;
        (writer.events)(
            Activity::WritingStatements { written: statements.written }.at(done, ids.len()),
        );
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(Some(statements))
}
