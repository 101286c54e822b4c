//! `rollout`: a model's attempts at the tasks, or other agents' trajectories, graded and stored.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_export::{DEFAULT_PREFIX, Export, check_folder, write_folder};
use swemill_gate::{Gates, pool};
use swemill_model::{Models, Settings};
use swemill_pipeline::cluster::ClusterRollouts;
use swemill_pipeline::{Venue, attempt_all};
use swemill_rollout::Rollouts;
use swemill_store::Workspace;
use swemill_task::{Attempt, ModelStage, Permits, Rejected, Rejection, TaskId, counted, refuse};

use super::attempts;
use crate::cli::Rollout;
use crate::events;
use crate::models::with_models;
use crate::output::{Output, note};
use crate::trajectories;

pub fn rollout(
    workspace: &Workspace,
    options: &Rollout,
    engine: EngineKind,
    output: Output,
) -> Result<()> {
    let settings =
        options.models.settings(|it| it == ModelStage::Rollout && options.import.is_empty())?;
    let mut models = Vec::from_iter(settings.models.values().flatten().map(|it| it.name.clone()));
    if models.is_empty() && options.import.is_empty() {
        refuse!("name a model with --model, or trajectories with --import");
    }
    workspace.check_writable()?;
    options.out.as_deref().map(check_folder).transpose()?;
    let ids = attempts::chosen(workspace, &options.chosen.filters)?;
    let resources = options.jobs.resources(workspace);
    let count = options.attempts.into();
    let without_tools = options.no_tools;
    let time = Duration::from_secs(options.command_seconds.into());
    let outcome = match options.cluster.venue(engine)? {
        Venue::Cluster(_) if !options.import.is_empty() => {
            refuse!("--import does not run on a cluster. Leave out --engine kubernetes.")
        }
        Venue::Cluster(cluster) => play(workspace, &settings, options, output, |models, take| {
            ClusterRollouts { resources, options: &cluster, models, without_tools, time }
                .attempt_all(&ids, count, take)
        }),
        Venue::Here(engine) => {
            let host = Host::open(engine, &note)?;
            let gates = &Gates::new(Ok(&host), workspace);
            let rollouts =
                Rollouts { gates, without_tools, cores: Permits::new(resources.jobs), time };
            match options.import.is_empty() {
                true => play(workspace, &settings, options, output, |models, take| {
                    attempt_all(resources, &rollouts, models, &ids, count, take)
                }),
                false => import(&rollouts, &ids, options, output),
            }
        }
    };
    if options.cluster.dry_run {
        return outcome;
    }
    if outcome.as_ref().is_err_and(|it| it.chain().any(|it| it.is::<swemill_task::BadInput>())) {
        return outcome;
    }
    // The pass rates are the tasks' difficulty now, also if some attempts are lacking.
    swemill_pipeline::refresh_tasks_file(workspace)?;
    models.extend(options.models.name()?);
    attempts::summarise(workspace, &ids, &models, &options.chosen, output)?;
    if let Some(folder) = &options.out {
        let export = Export::new(workspace, ids, DEFAULT_PREFIX)?;
        let count = write_folder(folder, |root| export.write_atif(&models, root))?;
        output.remark(&format!("\n{} in {}", counted(count, "attempt"), folder.display()))?;
    }
    outcome
}

type Take<'a> = &'a mut dyn FnMut(Result<Attempt, Rejected>) -> Result<()>;

fn play(
    workspace: &Workspace,
    settings: &Settings,
    options: &Rollout,
    output: Output,
    attempt_all: impl FnOnce(&Models<'_>, Take<'_>) -> Result<()>,
) -> Result<()> {
    with_models(&options.models, settings, &workspace.database, |models| {
        let mut errors = 0;
        let mut open = BTreeMap::new();
        attempt_all(models, &mut |end| match end {
            Ok(attempt) => {
                errors += usize::from(attempt.grade.reward.is_none());
                attempts::print(&attempt, output)
            }
            Err(Rejected { reason, detail, .. }) => {
                open.entry(reason).or_insert((0, detail)).0 += 1;
                Ok(())
            }
        })?;
        events::finish();
        for (reason, (count, detail)) in &open {
            note(
                format!(
                    "{} not finished, since {}. {detail}",
                    counted(*count, "attempt"),
                    reason.meaning()
                )
                .trim_end(),
            );
            errors += if [Rejection::ModelFailed, Rejection::NoEnvironment, Rejection::WorkerFailed]
                .contains(reason)
            {
                *count
            } else {
                0
            };
        }
        ensure!(
            errors == 0,
            "{} got no reward. Repeating the command makes only those again.",
            counted(errors, "attempt")
        );
        Ok(())
    })
}

fn import(
    rollouts: &Rollouts<'_, '_>,
    ids: &[TaskId],
    options: &Rollout,
    output: Output,
) -> Result<()> {
    let (database, model) = (&rollouts.gates.workspace.database, options.models.name()?);
    let (files, known) = (trajectories::files(&options.import)?, database.task_ids(true)?);
    let only = Some(&ids[0]).filter(|_| options.chosen.filters.tasks.len() == 1);
    let take = |path: &Path| {
        let Some(mut foreign) = trajectories::read(path)? else { return Ok(None) };
        let Some(id) = trajectories::task_of(path, &foreign, &known)
            .or(only.filter(|_| foreign.task.is_none()))
        else {
            match foreign.task {
                Some(other) => bail!("its task is `{other:.200}`, which this workspace lacks"),
                None => bail!("neither it nor its path names a task. Name one with --task"),
            }
        };
        foreign.model = model.clone().or(foreign.model).or(Some("unnamed".to_owned()));
        let attempt =
            ids.binary_search(id).ok().map(|_| rollouts.import(&database.task(id)?, foreign));
        attempt.transpose()?.transpose().map_err(anyhow::Error::msg)
    };
    let (mut taken, mut failed) = (0, 0);
    pool::in_order(
        &files,
        options.jobs.count(),
        |path| Ok(take(path)),
        |path, end| {
            match end {
                Ok(None) => {}
                Ok(Some(attempt)) => {
                    (taken, failed) =
                        (taken + 1, failed + usize::from(attempt.grade.reward.is_none()));
                    attempts::print(&attempt, output)?;
                }
                Err(error) => {
                    let (source, error) = (path.display().to_string(), format!("{error:#}"));
                    output.print(&json!({ "source": source, "error": error }), || {
                        format!("{source}: left out: {error}")
                    })?;
                    failed += 1;
                }
            }
            Ok(ControlFlow::Continue(()))
        },
    )?;
    if taken + failed == 0 {
        refuse!(
            "there is no trajectory of mini-swe-agent, SWE-agent or ATIF for these tasks in {}",
            options.import[0].display()
        );
    }
    ensure!(failed == 0, "{} got no reward. The rest are stored.", counted(failed, "file"));
    Ok(())
}
