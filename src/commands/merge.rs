//! `merge`: adds other workspaces to this one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;
use swemill_store::{Part, Workspace};
use swemill_task::{check_interrupt, counted};

use crate::output::Output;

pub fn merge(root: &Path, others: &[PathBuf], output: Output) -> Result<()> {
    // A mistyped name is found before anything is written.
    others.iter().try_for_each(|it| Workspace::open(it).map(drop))?;
    let workspace = Workspace::create(root)?;
    let (_claim, before) = (workspace.claim()?, workspace.database.task_ids(true)?.len());
    for path in others {
        check_interrupt()?;
        let other = Workspace::open(path)?;
        if other.root() != workspace.root() {
            let _claim = (!other.is_read_only()).then(|| other.claim()).transpose()?;
            workspace
                .absorb(&other, Part::All)
                .with_context(|| format!("cannot merge {}", path.display()))?;
        }
    }
    let (added, tasks) = (
        workspace.database.task_ids(true)?.len() - before,
        swemill_pipeline::refresh_tasks_file(&workspace)?,
    );
    let file = workspace.tasks_file().display().to_string();
    output.print(&json!({ "added": added, "workspace_tasks": tasks, "tasks_file": file }), || {
        format!("Added {}. {} in {file}", counted(added, "task"), counted(tasks, "task"))
    })
}
