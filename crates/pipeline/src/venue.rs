//! Where the tests of stored tasks are run, and with what.

use swemill_environment::EngineKind;
use swemill_store::Workspace;
use swemill_task::{Event, Events};

#[derive(Clone)]
pub enum Venue {
    Here(EngineKind),
    Cluster(Box<ClusterOptions>),
}

#[derive(Clone)]
pub struct ClusterOptions {
    pub settings: swemill_cluster::Settings,
    /// How long a shard should take.
    pub shard_seconds: f64,
}

/// What a command on stored tasks works with.
#[derive(Clone, Copy)]
pub struct Resources<'a> {
    pub workspace: &'a Workspace,
    /// How many sandboxes run at once on this machine.
    pub jobs: usize,
    pub events: Events<'a>,
}

impl Resources<'_> {
    pub(crate) fn note(&self, text: &str) {
        (self.events)(Event::Note(text));
    }
}
