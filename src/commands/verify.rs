//! `verify`: prove each task again, and set the unsound ones aside.

use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_export::Export;
use swemill_gate::{Gates, pool};
use swemill_store::Workspace;

use crate::cli::Verify;

use crate::cluster::{Check, Remote};
use crate::output::{Output, counted, note};
use crate::progress::Progress;

pub fn verify(
    workspace: &Workspace,
    options: &Verify,
    engine: EngineKind,
    output: Output,
) -> Result<ExitCode> {
    let (ids, host) = (super::chosen(workspace, &options.ids, true)?, Host::open(engine, &note));
    if engine == EngineKind::Kubernetes && options.images.is_some() {
        swemill_task::refuse!("--images scans images on this machine. Name another engine.");
    }
    let remote =
        Remote::of(workspace, engine, &options.cluster, ids.iter().map(|it| (it, Check::Verify)))?;
    let gates = Gates::new(host.as_ref(), workspace);
    let (mut progress, mut done, mut unsound, mut errors) = (Progress::new(), 0, 0, 0);
    let names = options
        .images
        .map(|_| Export::new(workspace, Vec::new(), &options.image_prefix))
        .transpose()?;
    let check = |id: &swemill_task::TaskId| {
        let task = workspace.database.task(id)?;
        let gate = gates.of(&task)?;
        match (gate.verify(&task)?, options.images.zip(names.as_ref())) {
            (None, Some((program, names))) => {
                let image = names
                    .image_name(&task)?
                    .context("it has no image. `swemill export --load` makes one.")?;
                Ok(gate
                    .scan_image(&task, program.name(), &image)?
                    .map(|leak| format!("the answer leaks in its image: {leak}")))
            }
            (finding, _) => anyhow::Ok(finding),
        }
    };
    let outcome = pool::in_order(
        &ids,
        options.jobs.count(),
        |id| Ok(remote.as_ref().map_or_else(|| check(id), |it| it.finding(id))),
        |id, finding| {
            let (sound, word, reason) = match finding {
                Ok(None) => (Some(true), "sound", None),
                Ok(Some(reason)) => (Some(false), "unsound", Some(reason)),
                // The machine's fault says nothing about the task, which stays as it was.
                Err(error) => (None, "error", Some(format!("{error:#}"))),
            };
            if sound.is_some() {
                workspace.database.set_aside(id, reason.as_deref())?;
            }
            (done, unsound, errors) = (
                done + 1,
                unsound + usize::from(sound == Some(false)),
                errors + usize::from(sound.is_none()),
            );
            let text = || {
                format!("{id}  {word}  {}", reason.as_deref().unwrap_or_default())
                    .trim_end()
                    .to_owned()
            };
            progress.above(|| {
                output.print(&json!({ "instance_id": id, "sound": sound, "reason": reason }), text)
            })?;
            progress.update(
                done as f64 / ids.len() as f64,
                &format!("Verified {done} of {}", ids.len()),
            );
            Ok(ControlFlow::Continue(()))
        },
    );
    drop(progress);
    // Also after an interruption, what was set aside must leave the file.
    outcome.and(super::refresh_tasks_file(workspace))?;
    remote.map(Remote::finish).transpose()?;
    let sound = done - unsound - errors;
    output.remark(&format!(
        "\n{}: {sound} sound, {unsound} set aside, {errors} not checked",
        counted(done, "task")
    ))?;
    Ok(if sound == done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
