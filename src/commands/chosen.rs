//! The tasks that a command is to work on.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_store::Workspace;
use swemill_task::{Task, TaskId};

pub fn task(workspace: &Workspace, id: &str) -> Result<Task> {
    workspace.database.task(&TaskId(id.trim().to_lowercase()))
}

/// The tasks that the user named, or else all.
pub fn tasks(workspace: &Workspace, ids: &[String], with_set_aside: bool) -> Result<Vec<TaskId>> {
    let named =
        ids.iter().map(|id| Ok(task(workspace, id)?.id)).collect::<Result<BTreeSet<_>>>()?;
    let ids = if named.is_empty() {
        workspace.database.task_ids(with_set_aside)?
    } else {
        named.into_iter().collect()
    };
    anyhow::ensure!(
        !ids.is_empty(),
        "the workspace has no tasks in use. Make some with `swemill run REPO`."
    );
    Ok(ids)
}
