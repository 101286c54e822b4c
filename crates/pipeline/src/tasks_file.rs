//! Keeps the workspace's own `tasks.jsonl` up to date.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use swemill_export::{DEFAULT_PREFIX, Export};
use swemill_store::{Workspace, write_atomically};
use swemill_task::{despite_interrupt, locked};

/// While tasks are made, the file is written at most this often, and for at most one part in this
/// many of the time.
const PAUSE: Duration = Duration::from_secs(30);
const PARTS: u32 = 50;

/// Returns the number of tasks in the file.
pub fn refresh_tasks_file(workspace: &Workspace) -> Result<usize> {
    let export =
        Export::new(workspace, workspace.database.task_ids_without_leaks()?, DEFAULT_PREFIX)?;
    write_atomically(&workspace.tasks_file(), &workspace.scratch()?, |out| {
        export.write_jsonl(out)
    })?;
    Ok(export.count())
}

/// Writes the file after work that changes tasks, also if that has failed or was interrupted. Returns
/// the number of tasks in the file too.
pub(crate) fn after<T>(workspace: &Workspace, outcome: Result<T>) -> Result<(T, usize)> {
    if outcome.is_err() && workspace.database.task_ids(true).is_ok_and(|it| it.is_empty()) {
        return outcome.map(|value| (value, 0));
    }
    let count = despite_interrupt(|| refresh_tasks_file(workspace));
    Ok((outcome?, count?))
}

/// So that a command which is killed leaves most of its tasks in the file.
pub struct TasksFile<'a> {
    workspace: &'a Workspace,
    due: Mutex<Instant>,
}

impl<'a> TasksFile<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        let wait = if workspace.tasks_file().exists() { PAUSE } else { Duration::ZERO };
        Self { workspace, due: Mutex::new(Instant::now() + wait) }
    }

    pub fn refresh_if_due(&self) -> Result<()> {
        let mut due = locked(&self.due);
        let started = Instant::now();
        if started >= *due {
            refresh_tasks_file(self.workspace)?;
            *due = Instant::now() + PAUSE.max(PARTS * started.elapsed());
        }
        Ok(())
    }
}
