//! `run`, the main job: set up, propose, validate, and write the tasks.

use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;
use swemill_environment::EngineKind;
use swemill_model::Account;
use swemill_store::Workspace;
use swemill_task::{Family, ModelStage, Shard, refuse};

use crate::cli::Run;
use crate::families::mix::Mix;
use crate::output::{Output, counted, note};
use crate::statements::{self, Statements};

#[derive(Serialize)]
pub struct Outcome<'a> {
    pub repo: &'a str,
    #[serde(flatten)]
    pub mix: Mix,
    /// Null with no model.
    pub statements: Option<Statements>,
    /// Of the whole command so far.
    pub model_usage: Account,
    pub workspace_tasks: usize,
    pub tasks_file: String,
}

impl Outcome<'_> {
    fn text(&self) -> String {
        let mut text = self.mix.text();
        text.extend(self.statements.as_ref().map(|it| format!("\n\n{}", it.text())));
        text.extend((self.workspace_tasks > 0).then(|| {
            format!("\n\n{} in {}", counted(self.workspace_tasks, "task"), self.tasks_file)
        }));
        text
    }
}

pub fn run(root: &Path, options: &Run, engine: EngineKind, output: Output) -> Result<()> {
    if options.shard.is_some_and(|it| it.count > options.wanted())
        && !crate::repository_list::is_list(options.setup.source.repo.as_ref())
    {
        refuse!("there are more shards than tasks. Pass a larger --tasks, or --candidates.");
    }
    if engine == EngineKind::Kubernetes {
        return crate::cluster::run(root, options, output);
    }
    options.cluster.check_unused()?;
    let (families, count) = (&options.selection.family, options.statements.unwrap_or(1));
    let settings = options.setup.models.settings(|stage| match stage {
        ModelStage::Setup => true,
        ModelStage::Rollout => false,
        ModelStage::Issue => count > 0,
        stage => families.is_empty() || families.iter().any(|it| it.name() == stage.name()),
    })?;
    let is_writing = options.statements.is_some_and(|it| it > 1)
        || options.example_issues.is_some() && count > 0;
    let mut needed =
        families.iter().filter_map(|it| it.needs()).chain(is_writing.then_some(ModelStage::Issue));
    if let Some(stage) = needed.find(|it| !settings.models.contains_key(it)) {
        refuse!("the stage `{stage}` needs a model. Name one with --model.");
    }
    let examples = options
        .example_issues
        .as_deref()
        .map(statements::examples)
        .transpose()?
        .unwrap_or_default();
    super::setup::each(
        root,
        (&options.setup, &settings, options.shard.unwrap_or(Shard::WHOLE)),
        engine,
        output,
        |job| {
            let mix = Mix::make(job, options, false)?;
            let write = || {
                statements::write(job, &mix.tasks, count.into(), &examples, options.jobs.count())
            };
            let is_written = count > 0
                && [ModelStage::Issue, ModelStage::Build]
                    .iter()
                    .any(|it| job.models.of(*it).is_some());
            let outcome = Outcome {
                repo: job.name(),
                statements: is_written.then(write).transpose()?,
                mix,
                model_usage: job.models.account(),
                workspace_tasks: super::refresh_tasks_file(job.workspace)?,
                tasks_file: job.workspace.tasks_file().display().to_string(),
            };
            conclude(&outcome, job.workspace, job.shard.share(options.wanted()), options, output)
        },
    )
}

/// Prints what a repository has come to, and fails if the workspace has no task.
pub fn conclude(
    outcome: &Outcome<'_>,
    workspace: &Workspace,
    wanted: usize,
    options: &Run,
    output: Output,
) -> Result<()> {
    output.print(outcome, || outcome.text())?;

    let has_changes = outcome.mix.families.keys().all(|it| it.is_real());
    let is_open = outcome.mix.funnel.rejected.keys().any(|it| it.is_open());
    if outcome.workspace_tasks == 0 && is_open {
        bail!("there is no task yet, since the model has not answered");
    } else if outcome.workspace_tasks == 0 && has_changes {
        bail!(
            "no change became a task. The reasons are above, and `swemill changes` has them for each."
        );
    } else if outcome.workspace_tasks == 0 && outcome.mix.funnel.candidates == 0 {
        let lack = if outcome.mix.families.contains_key(&Family::Mutate) {
            "nothing to mutate"
        } else {
            "no candidate, which can be for want of other modules or of tests that tell bugs apart"
        };
        bail!(
            "there is {lack}. Check `paths.source` in {}.",
            workspace.recipe_file(outcome.repo).display()
        );
    } else if outcome.workspace_tasks == 0 {
        bail!(
            "no candidate became a task. The reasons are above; more --candidates or another --seed may give some."
        );
    } else if outcome.mix.funnel.tasks < wanted
        && options.selection.candidates.is_none()
        && !is_open
    {
        note("Every candidate has been tried.");
    }
    Ok(())
}
