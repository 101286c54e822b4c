//! Where things lie in a pod, and how long its containers wait for each other.

use std::time::Duration;

/// Enough for one job: its warm runners, a build and a cold run.
pub const SLOTS: usize = 4;

/// The pod's volume, in the worker's container.
pub const VOLUME: &str = "/work";

/// All that a slot can write to, and the folder that it can only read.
pub const WRITABLE: [&str; 8] =
    ["testbed", "opt/swemill", "root", "tmp", "var/tmp", "var/cache", "var/mamba", "dev/shm"];

pub const SHARED: &str = "swemill";

/// Layers that the pod's image has, each under its id. The worker's cache has links to them.
pub const BAKED: &str = "/opt/swemill-layers";

/// How long a slot's container may take to start, and to answer.
pub const PATIENCE: Duration = Duration::from_secs(300);

/// Where a slot's folders lie in the volume.
pub fn folder(slot: usize) -> String {
    format!("slots/{slot}")
}
