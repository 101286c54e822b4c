//! Work on Kubernetes: what pods are ordered to do, and the coordinator's and the worker's sides of it.

mod checks;
mod coordinator;
mod order;
mod repositories;
mod shards;
mod worker;

pub(crate) use self::checks::Remote;
pub(crate) use self::order::Request;
pub use self::repositories::ClusterRun;
pub use self::worker::{Unreachable, work_here};
