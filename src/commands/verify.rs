//! `verify`: prove each task again, and set the unsound ones aside.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use swemill_environment::EngineKind;
use swemill_gate::CHECKS;
use swemill_pipeline::{Finding, ImageScan, verify_all};
use swemill_store::Workspace;
use swemill_task::counted;

use crate::cli::Verify;
use crate::events;
use crate::output::Output;

pub fn verify(
    workspace: &Workspace,
    options: &Verify,
    engine: EngineKind,
    output: Output,
) -> Result<ExitCode> {
    let ids = super::chosen::tasks(workspace, &options.ids, true)?;
    let venue = options.cluster.venue(engine)?;
    let images =
        options.images.map(|it| ImageScan { program: it.name(), prefix: &options.image_prefix });
    let mut findings = Vec::new();
    verify_all(options.jobs.resources(workspace), &venue, &ids, CHECKS, images, |id, finding| {
        let (sound, word, reason) = match finding {
            Finding::Sound => (Some(true), "sound", None),
            Finding::Unsound(reason) => (Some(false), "unsound", Some(reason)),
            Finding::NotChecked(cause) => (None, "error", Some(cause)),
        };
        findings.push(sound);
        output.print(&json!({ "instance_id": id, "sound": sound, "reason": reason }), || {
            format!("{id}  {word}  {}", reason.as_deref().unwrap_or_default()).trim_end().to_owned()
        })
    })?;
    events::finish();
    let count = |sound: Option<bool>| findings.iter().filter(|it| **it == sound).count();
    output.remark(&format!(
        "\n{}: {} sound, {} set aside, {} not checked",
        counted(findings.len(), "task"),
        count(Some(true)),
        count(Some(false)),
        count(None)
    ))?;
    Ok(if count(Some(true)) == findings.len() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
