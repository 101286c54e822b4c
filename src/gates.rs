//! The gate of each environment in a workspace, opened when a task first needs it.

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow};
use swemill_environment::{Host, Testbed};
use swemill_gate::Gate;
use swemill_store::Workspace;
use swemill_task::{Environment, EnvironmentId, Task};

pub struct Gates<'a> {
    /// A machine that cannot run sandboxes is an error for each task, and no zero.
    host: Result<&'a Host, &'a anyhow::Error>,
    workspace: &'a Workspace,
    gates: HashMap<EnvironmentId, (Environment, OnceLock<Result<Gate<'a>>>)>,
}

impl<'a> Gates<'a> {
    pub fn new(
        host: Result<&'a Host, &'a anyhow::Error>,
        workspace: &'a Workspace,
    ) -> Result<Self> {
        let environments = workspace.database.environments()?.into_iter();
        Ok(Self {
            host,
            workspace,
            gates: environments.map(|it| (it.id.clone(), (it, OnceLock::new()))).collect(),
        })
    }

    pub fn of(&self, task: &Task) -> Result<&Gate<'a>> {
        let host = self.host.map_err(|error| anyhow!("{error:#}"))?;
        let (environment, gate) =
            self.gates.get(&task.environment).context("the task's environment is lost")?;
        let gate = gate
            .get_or_init(|| Gate::new(Testbed::open(host, self.workspace, environment.clone())?));
        gate.as_ref().map_err(|error| anyhow!("{error:#}"))
    }
}
