//! Brings tasks into another environment and proves them there: for `export`, and for `import`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use swemill_environment::{EngineKind, Host, move_to};
use swemill_export::Bundle;
use swemill_gate::Gate;
use swemill_image::{Base, DEFAULT_BASE};
use swemill_store::{Cache, Workspace};
use swemill_task::{BaseImage, Environment, Task, TaskId, refuse};

use crate::cli::Import;
use crate::output::{Output, counted, note};
use crate::progress::Progress;
use swemill_gate::pool;

/// Moves the tasks that stand on the host, or on another image than `base`. Returns all that now
/// stand on the image.
pub fn onto_images(
    workspace: &Workspace,
    ids: Vec<TaskId>,
    base: Option<&str>,
    engine: EngineKind,
    jobs: usize,
) -> Result<Vec<TaskId>> {
    let (cache, environments) = (Cache::open()?, workspace.database.environments()?);
    let named = base.map(|reference| Base::find(&cache, reference, &note)).transpose()?;
    let fits = |image: &BaseImage| named.as_ref().is_none_or(|named| named.id == image.id);
    let (mut ready, mut moving) = (Vec::new(), BTreeMap::<usize, Vec<Task>>::new());
    for id in ids {
        let task = workspace.database.task(&id)?;
        match environments
            .iter()
            .position(|it| it.id == task.environment && !it.base.image.as_ref().is_some_and(fits))
        {
            Some(index) => moving.entry(index).or_default().push(task),
            None => ready.push(id),
        }
    }
    if !moving.is_empty() {
        let (_claim, host) = (workspace.claim()?, Host::open(engine, &note)?);
        let image = named.map_or_else(|| Base::find(&cache, DEFAULT_BASE, &note), Ok)?;
        for (index, tasks) in moving {
            ready.extend(adopt(
                &host,
                workspace,
                &environments[index],
                Some(image.clone()),
                &tasks,
                jobs,
            )?);
        }
        super::refresh_tasks_file(workspace)?;
    }
    ready.sort();
    Ok(ready)
}

/// Returns the tasks that hold. The others stay as they were.
fn adopt(
    host: &Host,
    workspace: &Workspace,
    old: &Environment,
    image: Option<BaseImage>,
    tasks: &[Task],
    jobs: usize,
) -> Result<Vec<TaskId>> {
    let gate = Gate::new(move_to(host, workspace, old, image, &note)?)?;
    let (name, new) = (&old.repository.name, &gate.testbed.environment);
    let lost = old
        .baseline
        .passing()
        .filter(|(id, _)| {
            new.baseline.tests.get(*id).is_none_or(|it| it.outcome != swemill_task::Outcome::Passed)
        })
        .count();
    if lost > 0 {
        note(&format!(
            "{name}: {} that passed before will no longer be listed",
            counted(lost, "test")
        ));
    }
    let (mut progress, mut done, mut adopted) = (Progress::new(), 0, Vec::new());
    let prove = |task: &Task| match workspace.database.task(&task.id) {
        Ok(task) if task.environment == new.id => Ok(Ok(task)),
        _ => gate.adopt(task),
    };
    pool::in_order(tasks, jobs, prove, |task, outcome| {
        match outcome {
            Ok(task) => {
                workspace.database.add_task(&task)?;
                adopted.push(task.id);
            }
            Err(reason) => progress.above(|| note(&format!("Left out {}: {reason}", task.id))),
        }
        done += 1;
        progress.update(
            done as f64 / tasks.len() as f64,
            &format!("Proved {done} of {} again", counted(tasks.len(), "task")),
        );
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(adopted)
}

pub fn import(root: &Path, options: &Import, engine: EngineKind, output: Output) -> Result<()> {
    if !options.path.exists() {
        refuse!("{} does not exist. Pass what `swemill export` wrote.", options.path.display());
    }
    let cache = Cache::open()?;
    let bundle = Bundle::open(&options.path, &cache)?;
    let workspace = Workspace::create(root)?;
    let _claim = workspace.claim()?;
    bundle.add_trees(&workspace)?;
    let (mut imported, mut left_out) = (0, 0);
    for (entry, tasks) in &bundle.entries {
        let whole = options
            .base
            .is_none()
            .then(|| bundle.add_layers(entry, &workspace, &cache))
            .transpose()?;
        let count = match whole.flatten() {
            Some(environment) => {
                if workspace.database.environments()?.iter().all(|it| it.id != environment.id) {
                    workspace.database.add_environment(&environment)?;
                }
                tasks.iter().try_for_each(|task| workspace.database.add_task(task))?;
                tasks.len()
            }
            None => {
                let (host, own) =
                    (Host::open(engine, &note)?, entry.environment.base.image.as_ref());
                let image = match own
                    .filter(|it| options.base.is_none() && Base::cached(&cache, &it.id).is_some())
                {
                    Some(image) => Some(image.clone()),
                    None => super::setup::base(
                        &host,
                        options.base.as_deref().or(own.map(|it| &*it.reference)),
                    )?,
                };
                adopt(&host, &workspace, &entry.environment, image, tasks, options.jobs.count())?
                    .len()
            }
        };
        (imported, left_out) = (imported + count, left_out + tasks.len() - count);
    }
    super::refresh_tasks_file(&workspace)?;
    output.print(&json!({ "tasks": imported, "left_out": left_out }), || {
        format!(
            "Imported {} into {}; {left_out} left out",
            counted(imported, "task"),
            root.display()
        )
    })?;
    anyhow::ensure!(imported > 0, "no task holds here");
    Ok(())
}
