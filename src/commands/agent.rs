//! `checkout` and `shell`: what an agent gets.

use std::fs::{self, File};
use std::path::Path;
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use serde_json::json;
use swemill_environment::{EngineKind, Host, Testbed};
use swemill_store::{FILE_TIME, Workspace};
use swemill_task::refuse;

use crate::output::{Output, note};

pub fn checkout(workspace: &Workspace, id: &str, folder: &Path, output: Output) -> Result<()> {
    let task = super::chosen::task(workspace, id)?;
    if fs::read_dir(folder).map_or(folder.exists(), |mut entries| entries.next().is_some()) {
        refuse!("{} is in the way. Name a new or empty folder.", folder.display());
    }
    let environment = workspace.database.environment(&task.environment)?;
    let commit = workspace.objects.checkout(&task.trees.start, &environment.untracked, folder)?;

    // What set-up left in the repository, such as a compiled extension. Links are not copied, and
    // nothing is written through one.
    let (layer, start) = (
        workspace.layers().join(environment.layers.dependencies.as_str()),
        workspace.objects.load(&task.trees.start)?,
    );
    for path in &environment.untracked {
        let (from, to) = (layer.join("testbed").join(path), folder.join(path));
        let is_blocked = path.match_indices('/').any(|(slash, _)| start.contains(&path[..slash]))
            || start.contains(path);
        if !is_blocked && from.symlink_metadata().is_ok_and(|meta| meta.is_file()) {
            fs::create_dir_all(to.parent().unwrap_or(folder))?;
            fs::copy(from, &to)?;
            File::open(to)?.set_modified(UNIX_EPOCH + FILE_TIME)?;
        }
    }
    let value =
        json!({ "instance_id": task.id, "path": folder.to_string_lossy(), "base_commit": commit });
    output.print(&value, || format!("Wrote {} to {}", task.id, folder.display()))
}

pub fn shell(
    workspace: &Workspace,
    id: &str,
    command: &[String],
    engine: EngineKind,
) -> Result<ExitCode> {
    let (task, host) = (super::chosen::task(workspace, id)?, Host::open(engine, &note)?);
    let testbed =
        Testbed::open(&host, workspace, workspace.database.environment(&task.environment)?)?;
    Ok(testbed.attach(&task, command)?.into())
}
