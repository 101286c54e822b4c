//! What the thread of an episode is asked, and what it answers at its start.

use std::sync::mpsc::SyncSender;

use serde::Serialize;
use swemill_environment::{Command, Ran, Snapshot};
use swemill_model::route::Recording;
use swemill_sandbox::{Stopper, Transfer};
use swemill_task::{Attempt, Task, Turn};
use tokio::sync::oneshot;
use utoipa::ToSchema;

use crate::fault::Fault;

pub type Reply<T> = oneshot::Sender<Result<T, Fault>>;

pub enum Order {
    Run(Command, Reply<Ran>),
    Put(String, Transfer, Reply<()>),
    Get(String, Reply<Transfer>),
    Diff(Reply<String>),
    Trajectory(Reply<(Vec<Turn>, usize)>),
    Fork(Reply<Beginning>),
    /// With whether grading may stop early.
    Submit(bool, Reply<Attempt>),
    Close(Reply<()>),
}

/// What an episode starts from.
pub struct Beginning {
    pub task: Task,
    pub model: Option<String>,
    /// A fork has these of the episode that it is a copy of.
    pub files: Option<Snapshot>,
    pub commands: Vec<Turn>,
    pub recording: Recording,
}

pub struct Handle {
    pub orders: SyncSender<Order>,
    pub stopper: Stopper,
}

#[derive(Serialize, ToSchema)]
pub struct Episode {
    pub id: String,
    pub instance_id: String,
    pub problem_statement: String,
    /// Runs the visible tests.
    pub test_command: String,
    /// It ends after this long with no request.
    pub idle_seconds: u64,
}
