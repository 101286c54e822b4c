//! For each family, the way from its candidates through the gate into the workspace.

pub mod changes;
mod environments;
pub mod history;
mod ledger;
pub mod mirror;
pub mod mutate;

use anyhow::Result;
use swemill_gate::Gate;
use swemill_statement::Writer;

/// For the tasks that are made on an environment's own tree.
fn writer<'a>(gate: &'a Gate<'_>) -> Result<Writer<'a>> {
    let (testbed, environment) = (&gate.testbed, &gate.testbed.environment);
    Writer::new(
        &environment.repository.name,
        &environment.recipe,
        &testbed.solved,
        &testbed.layout,
        &testbed.workspace.objects,
    )
}
