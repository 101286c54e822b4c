//! The tasks that a command is to work on.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_export::Filter;
use swemill_store::Workspace;
use swemill_task::{Task, TaskId};

use crate::cli::Filters;

pub fn task(workspace: &Workspace, id: &str) -> Result<Task> {
    let found = workspace.database.resolve(id)?;
    workspace.database.task(&found.unwrap_or(TaskId(id.trim().to_lowercase())))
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

/// Those of `ids`, or of all, that pass the filters. One that leaks its answer passes like any other.
pub fn filtered(
    workspace: &Workspace,
    ids: &[String],
    filters: &Filters,
    takes_set_aside: bool,
) -> Result<Vec<TaskId>> {
    let ids = tasks(workspace, &[ids, &filters.tasks].concat(), takes_set_aside)?;
    if filters.given.is_empty() {
        return Ok(ids);
    }
    let filter = Filter { takes_leaks: true, takes_set_aside, ..filters.filter()? };
    Ok(filter.apply(workspace, ids)?.0)
}
