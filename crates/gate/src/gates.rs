//! The gate of each environment in a workspace, opened when a task first needs it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow};
use swemill_environment::{Host, Testbed};
use swemill_grader::{GradeOptions, Submission};
use swemill_store::Workspace;
use swemill_task::{EnvironmentId, Grade, Task, Verdict, locked};

use crate::context::Context;

/// An environment whose tests run in real sandboxes.
pub struct Gate<'a> {
    pub testbed: Arc<Testbed<'a>>,
    pub context: Context<'a>,
}

impl<'a> Gate<'a> {
    pub fn new(testbed: Testbed<'a>) -> Result<Self> {
        let testbed = Arc::new(testbed);
        let environment = testbed.environment.clone();
        let context =
            Context::new(testbed.workspace, environment, testbed.solved.clone(), testbed.clone())?;
        Ok(Self { testbed, context })
    }
}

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

    /// A failure is not remembered, and nor is a gate that has lost a layer. Both can be mended
    /// while a server runs.
    pub fn of(&self, task: &Task) -> Result<Arc<Gate<'a>>> {
        let host = self.host.map_err(|error| anyhow!("{error:#}"))?;
        let slot = locked(&self.gates).entry(task.environment.clone()).or_default().clone();
        let mut slot = locked(&slot);
        if let Some(gate) = slot.as_ref().filter(|gate| gate.testbed.check_layers().is_ok()) {
            return Ok(gate.clone());
        }
        let environment = self.workspace.database.environment(&task.environment)?;
        let gate = Gate::new(Testbed::open(host, self.workspace, environment)?)?;
        Ok(slot.insert(Arc::new(gate)).clone())
    }

    /// A fault of ours or the machine's is the verdict `error`. Only an interruption is an `Err`.
    pub fn grade(
        &self,
        task: &Task,
        submission: Submission<'_>,
        options: GradeOptions,
    ) -> Result<Grade> {
        let detail = match (task.review.unsound_for(), self.of(task)) {
            (Some(reason), _) => format!("the task is set aside: {reason}"),
            (None, Err(cause)) => format!("{cause:#}"),
            (None, Ok(gate)) => return gate.context.grader.grade(task, submission, options),
        };
        Ok(Grade::new(&task.id, Verdict::Error, Some(detail)))
    }

    /// Grades what [`swemill_environment::Episode::diff`] gave, and returns the patch too.
    pub fn grade_work(
        &self,
        task: &Task,
        work: Result<Result<String, String>>,
        options: GradeOptions,
    ) -> Result<(String, Grade)> {
        swemill_task::check_interrupt()?;
        let (verdict, detail) = match work {
            Ok(Ok(patch)) => {
                return self.grade(task, Submission::Patch(&patch), options).map(|it| (patch, it));
            }
            Ok(Err(objection)) => (Verdict::PatchFailed, objection),
            Err(error) => (Verdict::Error, format!("{error:#}")),
        };
        let grade = Grade::new(&task.id, verdict, Some(detail));
        Ok((String::new(), Grade { checks_version: task.tests.checks.version, ..grade }))
    }
}
