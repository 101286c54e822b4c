//! Proves stored tasks again, and sets the unsound ones aside.

use std::ops::ControlFlow;

use anyhow::{Context, Result};
use swemill_environment::Host;
use swemill_export::Export;
use swemill_gate::{Check, Gates, pool, verify};
use swemill_task::{Activity, Renewal, TaskId, counted, refuse};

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
            let remote = Remote::ask(resources, options, &note, false, requests)?;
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
        let (Ok(_), Some(images), Some(names)) = (&finding, &images, &names) else {
            return Ok(finding);
        };
        let image = names
            .image_name(&task)?
            .context("it has no image. `swemill export --load` makes one.")?;
        let leak = gate.scan_image(&task, images.program, &image)?;
        Ok(leak.map_or(finding, |leak| Err(format!("the answer leaks in its image: {leak}"))))
    };
    record_each(resources, ids, &find, take)
}

/// Gives held-out checks to the wanted tasks that an earlier version made, or sets them aside.
pub fn upgrade(
    resources: Resources<'_>,
    venue: &Venue,
    checks: &[&dyn Check],
    is_wanted: impl Fn(&TaskId) -> bool,
) -> Result<()> {
    let mut ids = resources.workspace.database.outdated_task_ids()?;
    ids.retain(is_wanted);
    if ids.is_empty() {
        return Ok(());
    }
    resources.note(&format!(
        "Giving held-out checks to {} of an earlier version",
        counted(ids.len(), "task")
    ));
    verify_all(resources, venue, &ids, checks, None, |id, finding| {
        match finding {
            Finding::Sound => {}
            Finding::Unsound(reason) => resources.note(&format!("Set aside {id}: {reason}")),
            Finding::NotChecked(cause) => {
                resources.note(&format!("{id} keeps its old checks: {cause}"))
            }
        }
        Ok(())
    })
}

/// `find` gives the checks and statements of a task that is sound, or else why it is not.
fn record_each(
    Resources { workspace, jobs, events }: Resources<'_>,
    ids: &[TaskId],
    find: &(dyn Fn(&TaskId) -> Result<Result<Renewal, String>> + Sync),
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
            if let Ok(finding) = &found {
                workspace.database.record_finding(id, finding)?;
            }
            let finding = match found {
                Ok(finding) => finding.map_or_else(Finding::Unsound, |_| Finding::Sound),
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
