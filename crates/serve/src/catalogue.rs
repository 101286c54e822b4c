//! The summaries of all tasks, kept for a while between requests.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use swemill_export::{Division, TaskSummary};
use swemill_store::{Splits, Workspace};
use swemill_task::locked;

/// A reading of the workspace is used for this many times as long as it took.
pub const KEPT: u32 = 20;

/// With when it was read, and for how long it holds.
#[derive(Default)]
pub struct Catalogue(Mutex<(Arc<Vec<TaskSummary>>, Option<Instant>, Duration)>, Mutex<Arc<Splits>>);

impl Catalogue {
    /// Tasks that are new get theirs now.
    pub fn splits(
        &self,
        workspace: &Workspace,
        division: &Division,
        tasks: &[TaskSummary],
    ) -> anyhow::Result<Arc<Splits>> {
        let mut splits = locked(&self.1);
        if tasks.iter().any(|it| !splits.contains_key(&it.id)) {
            *splits = division
                .splits(workspace, &Vec::from_iter(tasks.iter().map(|it| it.id.clone())))?
                .into();
        }
        Ok(splits.clone())
    }

    /// The next request reads the workspace again.
    pub fn forget(&self) {
        locked(&self.0).2 = Duration::ZERO;
    }

    /// Of the tasks in use, by id. Other commands can add some while the server runs.
    pub fn summaries(&self, workspace: &Workspace) -> anyhow::Result<Arc<Vec<TaskSummary>>> {
        let (summaries, read, holds) = &mut *locked(&self.0);
        if read.is_none_or(|it| it.elapsed() > *holds) {
            let (started, is_first) = (Instant::now(), read.is_none());
            *summaries =
                TaskSummary::of(workspace, &workspace.database.task_ids(false)?, summaries)?.into();
            // The first reading compares trees too.
            (*read, *holds) =
                (Some(Instant::now()), started.elapsed() * if is_first { 1 } else { KEPT });
        }
        Ok(summaries.clone())
    }
}
