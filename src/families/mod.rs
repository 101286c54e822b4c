//! For each family, the way from its candidates through the gate into the workspace.

mod build;
pub mod changes;
mod combine;
mod environments;
mod functions;
mod history;
mod ledger;
mod mirror;
pub mod mix;
mod mutate;
mod ripple;
pub mod tally;
pub mod validator;

use anyhow::Result;
use swemill_gate::Gate;
use swemill_statement::Writer;
use swemill_store::Funnel;
use swemill_task::{Rejection, Shard, TaskId};

/// A family's share of a run.
#[derive(Clone, Copy)]
pub struct Quota {
    pub tasks: usize,
    /// Of all shards together.
    pub candidates: usize,
    /// Whether near-duplicates are dropped.
    pub is_mixed: bool,
    pub shard: Shard,
}

impl Quota {
    pub const ALL: Self =
        Self { tasks: usize::MAX, candidates: usize::MAX, is_mixed: false, shard: Shard::WHOLE };
}

/// What a family's candidates came to, those of earlier commands included.
#[derive(Default)]
pub struct Made {
    pub funnel: Funnel,
    pub tasks: Vec<TaskId>,
    /// The candidates on the way that are other shards'.
    passed_over: usize,
}

impl Made {
    fn count(&mut self, end: &Result<TaskId, Rejection>) {
        self.funnel.count(end.as_ref().err().copied());
        self.tasks.extend(end.as_ref().ok().cloned());
    }

    /// How many more it takes to have `wanted`. A request with no answer may yet give one.
    fn lacking(&self, wanted: usize) -> usize {
        wanted.saturating_sub(
            self.tasks.len()
                + self
                    .funnel
                    .rejected
                    .iter()
                    .filter(|it| it.0.is_open())
                    .map(|it| it.1)
                    .sum::<usize>(),
        )
    }
}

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
