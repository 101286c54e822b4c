//! The gate of each environment in a workspace, opened when a task first needs it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use swemill_environment::{Host, Testbed};
use swemill_store::Workspace;
use swemill_task::{EnvironmentId, Grade, Task, Verdict};

use crate::{Gate, Submission, locked};

type Slot<'a> = Arc<Mutex<Option<Arc<Gate<'a>>>>>;

pub struct Gates<'a> {
    /// A machine that cannot run sandboxes is an error for each task, and no zero.
    host: Result<&'a Host, &'a anyhow::Error>,
    pub workspace: &'a Workspace,
    gates: Mutex<HashMap<EnvironmentId, Slot<'a>>>,
}

impl<'a> Gates<'a> {
    pub fn new(host: Result<&'a Host, &'a anyhow::Error>, workspace: &'a Workspace) -> Self {
        Self { host, workspace, gates: Mutex::default() }
    }

    /// A failure is not remembered: its cause can be mended while a server runs.
    pub fn of(&self, task: &Task) -> Result<Arc<Gate<'a>>> {
        let host = self.host.map_err(|error| anyhow!("{error:#}"))?;
        let slot = locked(&self.gates).entry(task.environment.clone()).or_default().clone();
        let mut slot = locked(&slot);
        if let Some(gate) = &*slot {
            return Ok(gate.clone());
        }
        let environment = self.workspace.database.environment(&task.environment)?;
        Ok(slot
            .insert(Arc::new(Gate::new(Testbed::open(host, self.workspace, environment)?)?))
            .clone())
    }

    /// As with [`Gate::grade`], only an interruption is an `Err`.
    pub fn grade(&self, task: &Task, submission: Submission<'_>, use_cache: bool) -> Result<Grade> {
        let detail = match (&task.set_aside, self.of(task)) {
            (Some(reason), _) => format!("the task is set aside: {reason}"),
            (None, Err(cause)) => format!("{cause:#}"),
            (None, Ok(gate)) => return gate.grade(task, submission, use_cache),
        };
        Ok(Grade::new(&task.id, Verdict::Error, Some(detail)))
    }

    /// Grades what [`swemill_environment::Episode::diff`] gave, and returns the patch too.
    pub fn grade_work(
        &self,
        task: &Task,
        work: Result<Result<String, String>>,
    ) -> Result<(String, Grade)> {
        swemill_sandbox::check_interrupt()?;
        let (verdict, detail) = match work {
            Ok(Ok(patch)) => {
                return self.grade(task, Submission::Patch(&patch), true).map(|it| (patch, it));
            }
            Ok(Err(objection)) => (Verdict::PatchFailed, objection),
            Err(error) => (Verdict::Error, format!("{error:#}")),
        };
        Ok((String::new(), Grade::new(&task.id, verdict, Some(detail))))
    }
}
