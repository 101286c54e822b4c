//! Keeps the workspace's own `tasks.jsonl` up to date. New rows are added at its end, and it is
//! written anew when another row has changed.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use swemill_export::{DEFAULT_PREFIX, Export};
use swemill_store::{Unwritten, Workspace, write_atomically};
use swemill_task::{despite_interrupt, digest, locked};

/// While tasks are made, at most one part in this many of the time goes to the file.
const PARTS: u32 = 20;
/// A file of at most this many rows is put in order when a command ends.
const SORTED_ROWS: usize = 1000;

/// Changes with the file, and with the program, since another one can write other rows.
fn stamp(file: &Path) -> Option<String> {
    let about = |path: &Path| {
        let it = path.metadata().ok()?;
        Some(format!("{} {} {}", it.len(), it.mtime(), it.mtime_nsec()))
    };
    Some(digest([about(file)?, about(&std::env::current_exe().ok()?)?]))
}

fn update(workspace: &Workspace, may_append: bool) -> Result<()> {
    let path = workspace.tasks_file();
    // Two commands must not add the same rows.
    let lock = File::open(workspace.root())?;
    lock.lock()?;
    let unwritten = workspace.database.unwritten(stamp(&path).filter(|_| may_append).as_deref())?;
    let Unwritten { appends, tasks, .. } = &unwritten;
    if *appends && tasks.is_empty() {
        return Ok(());
    }
    let export = Export::new(workspace, tasks.clone(), DEFAULT_PREFIX)?;
    match appends {
        true => append(&path, &export).with_context(|| format!("cannot write {}", path.display())),
        false => {
            write_atomically(&path, &workspace.scratch()?, |it| export.write_jsonl(it)).map(drop)
        }
    }?;
    workspace.database.mark_written(&unwritten, &stamp(&path).unwrap_or_default())
}

/// Each row is one write. If any fails, the file is as it was.
fn append(path: &Path, export: &Export<'_>) -> Result<()> {
    let mut file = File::options().append(true).open(path)?;
    let length = file.metadata()?.len();
    let written = export.write_jsonl(&mut file).and_then(|_| Ok(file.flush()?));
    let written = written.and_then(|()| Ok(file.sync_all()?));
    written.inspect_err(|_| drop(file.set_len(length)))
}

/// Returns the number of tasks in the file.
pub fn refresh_tasks_file(workspace: &Workspace) -> Result<usize> {
    let count = workspace.database.count_without_leaks()?;
    update(workspace, count > SORTED_ROWS).map(|()| count)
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

/// So that tasks can be used as they are made, and a command that is killed leaves them in the file.
pub struct TasksFile<'a> {
    workspace: &'a Workspace,
    /// When this began, and how much of the time since has gone to the file.
    started: Instant,
    spent: Mutex<Duration>,
}

impl<'a> TasksFile<'a> {
    pub fn new(workspace: &'a Workspace) -> Self {
        Self { workspace, started: Instant::now(), spent: Mutex::default() }
    }

    pub fn refresh_if_due(&self) -> Result<()> {
        let (mut spent, started) = (locked(&self.spent), Instant::now());
        if PARTS * *spent <= self.started.elapsed() {
            update(self.workspace, true)?;
            *spent += started.elapsed();
        }
        Ok(())
    }
}
