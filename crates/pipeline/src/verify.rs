//! Proves stored tasks again, and sets the unsound ones aside.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use swemill_environment::Host;
use swemill_export::Export;
use swemill_gate::{Check, Gates, pool, verify};
use swemill_task::{Activity, TaskId, refuse};

use crate::cluster::{Remote, Request};
use crate::tasks_file;
use crate::venue::{Resources, Venue};

pub enum Finding {
    Sound,
    Unsound(String),
    /// A fault of the machine says nothing about the task, which stays as it was.
    NotChecked(String),
}

/// Also scans a running container of each task's image.
pub struct ImageScan<'a> {
    /// `docker` or `podman`.
    pub program: &'a str,
    pub prefix: &'a str,
}

/// `take` gets the findings in the order of `ids`.
pub fn verify_all(
    resources: Resources<'_>,
    venue: &Venue,
    ids: &[TaskId],
    checks: &[&dyn Check],
    images: Option<ImageScan<'_>>,
    take: impl FnMut(&TaskId, Finding) -> Result<()>,
) -> Result<()> {
    let workspace = resources.workspace;
    workspace.check_writable()?;
    let note = |text: &str| resources.note(text);
    let engine = match venue {
        Venue::Here(engine) => *engine,
        Venue::Cluster(_) if images.is_some() => {
            refuse!("--images scans images on this machine. Name another engine.")
        }
        Venue::Cluster(options) => {
            let requests = ids.iter().map(|id| (id, Request::Verify));
            let remote = Remote::ask(resources, options, &note, requests)?;
            record_each(resources, ids, &|id| remote.finding(id), take)?;
            return remote.finish();
        }
    };
    let host = Host::open(engine, &note);
    let gates = Gates::new(host.as_ref(), workspace);
    let names =
        images.as_ref().map(|it| Export::new(workspace, Vec::new(), it.prefix)).transpose()?;
    let find = |id: &TaskId| {
        let task = workspace.database.task(id)?;
        let gate = gates.of(&task)?;
        let finding = verify(&task, &gate.context, checks)?;
        let (None, Some(images), Some(names)) = (&finding, &images, &names) else {
            return Ok(finding);
        };
        let image = names
            .image_name(&task)?
            .context("it has no image. `swemill export --load` makes one.")?;
        let leak = gate.scan_image(&task, images.program, &image)?;
        Ok(leak.map(|leak| format!("the answer leaks in its image: {leak}")))
    };
    record_each(resources, ids, &find, take)
}

/// `find` says why a task is unsound, if it is.
fn record_each(
    Resources { workspace, jobs, events }: Resources<'_>,
    ids: &[TaskId],
    find: &(dyn Fn(&TaskId) -> Result<Option<String>> + Sync),
    mut take: impl FnMut(&TaskId, Finding) -> Result<()>,
) -> Result<()> {
    let total = ids.len();
    let mut done = 0;
    events(Activity::Verifying { done, total }.at(done, total));
    let outcome = pool::in_order(
        ids,
        jobs,
        |id| Ok(find(id)),
        |id, found| {
            if let Ok(reason) = &found {
                workspace.database.set_aside(id, reason.as_deref())?;
            }
            let finding = match found {
                Ok(reason) => reason.map_or(Finding::Sound, Finding::Unsound),
                Err(error) => Finding::NotChecked(format!("{error:#}")),
            };
            take(id, finding)?;
            done += 1;
            events(Activity::Verifying { done, total }.at(done, total));
            Ok(ControlFlow::Continue(()))
        },
    );
    tasks_file::after(workspace, outcome).map(drop)
}
