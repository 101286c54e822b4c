//! The main job, for one repository: set up, propose, prove, and write the tasks.

use anyhow::Result;
use serde::Serialize;
use swemill_families::Job;
use swemill_model::Account;

use crate::config::{Config, Registry};
use crate::mix::{Extent, Mix, Mixer};
use crate::proposed_checks::{self, ProposedChecks};
use crate::statements::{self, StatementOptions, Statements, Writer};
use crate::tasks_file::{self, TasksFile};

#[derive(Serialize)]
pub struct Outcome {
    pub repo: String,
    #[serde(flatten)]
    pub mix: Mix,
    /// Null with no model.
    pub statements: Option<Statements>,
    /// Null with no model for the stage `checks`.
    pub proposed_checks: Option<ProposedChecks>,
    /// Of the whole command so far.
    pub model_usage: Account,
    pub workspace_tasks: usize,
    pub tasks_file: String,
}

/// `jobs` is how many sandboxes run at once.
pub fn run(
    job: &Job<'_>,
    config: &Config,
    statements: &StatementOptions,
    registry: Registry<'_>,
    jobs: usize,
) -> Result<Outcome> {
    let file = TasksFile::new(job.workspace);
    let work = || {
        let mix = Mixer { job, config, registry, jobs, tasks_file: Some(&file), prepared: None }
            .make(&Extent::All)?;
        let Job { host, workspace, models, events, .. } = *job;
        let writer = Writer { host, workspace, models, events };
        let written = statements::write(writer, &mix.tasks, statements, jobs)?;
        let proposed = proposed_checks::add(writer, &mix.tasks, jobs)?;
        Ok((mix, written, proposed))
    };
    let ((mix, statements, proposed_checks), workspace_tasks) =
        tasks_file::after(job.workspace, work())?;
    Ok(Outcome {
        repo: job.name().to_owned(),
        mix,
        statements,
        proposed_checks,
        model_usage: job.models.account(),
        workspace_tasks,
        tasks_file: job.workspace.tasks_file().display().to_string(),
    })
}
