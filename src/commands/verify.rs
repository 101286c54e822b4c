//! `verify`: prove each task again, and set the unsound ones aside.

use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use swemill_environment::Host;
use swemill_store::Workspace;

use crate::gates::Gates;
use crate::output::{Output, counted, note};
use crate::pool;
use crate::progress::Progress;

pub fn verify(
    workspace: &Workspace,
    ids: &[String],
    jobs: usize,
    output: Output,
) -> Result<ExitCode> {
    let (ids, host) = (super::chosen(workspace, ids, true)?, Host::open(&note));
    let gates = Gates::new(&host, workspace)?;
    let (mut progress, mut done, mut unsound, mut errors) = (Progress::new(), 0, 0, 0);
    let outcome = pool::in_order(
        &ids,
        jobs,
        |id| Ok(workspace.database.task(id).and_then(|task| gates.of(&task)?.verify(&task))),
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
    let sound = done - unsound - errors;
    output.remark(&format!(
        "\n{}: {sound} sound, {unsound} set aside, {errors} not checked",
        counted(done, "task")
    ))?;
    Ok(if sound == done { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
