//! Work on Kubernetes: what pods are ordered to do, and the coordinator's and the worker's sides of it.

mod attempts;
mod checks;
mod coordinator;
mod order;
mod repositories;
mod repository_pod;
mod shards;
mod worker;
mod writing;

pub use self::attempts::ClusterRollouts;
pub(crate) use self::checks::Remote;
pub(crate) use self::order::Request;
pub use self::repositories::ClusterRun;
pub use self::worker::{Unreachable, work_here};
