//! What the thread of an episode is asked, and what it answers at its start.

use std::sync::mpsc::SyncSender;
use std::time::Duration;

use serde::Serialize;
use swemill_environment::Ran;
use swemill_sandbox::Stopper;
use swemill_task::Grade;
use tokio::sync::oneshot;
use utoipa::ToSchema;

use crate::fault::Fault;

pub type Reply<T> = oneshot::Sender<Result<T, Fault>>;

pub enum Order {
    Run(String, Duration, Reply<Ran>),
    Diff(Reply<String>),
    Submit(Reply<Grade>),
    Close(Reply<()>),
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
