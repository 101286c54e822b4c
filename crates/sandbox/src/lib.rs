//! Runs commands on a stack of layers under limits, with bubblewrap and an overlay.

mod base;
mod bubblewrap;
mod group;
mod interrupt;
mod network;
mod seccomp;
mod session;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use swemill_task::Limits;

pub use base::{HIDDEN_FOLDERS, fingerprint};
pub use bubblewrap::Bubblewrap;
pub use interrupt::{Interrupted, check_interrupt, interrupt};
pub use network::{LISTEN, listen};
pub use session::Session;

#[derive(Default)]
pub struct Spec {
    /// Lowest first. Each is a root folder.
    pub layers: Vec<PathBuf>,
    /// Paths of the host's base to hide.
    pub masks: BTreeSet<String>,
    /// All the variables that there are.
    pub env: BTreeMap<String, String>,
    /// Gives it HTTP and HTTPS to other machines, through a proxy.
    pub network: bool,
    /// A folder that gets everything written, in `upper`. Without one, writes go to memory.
    pub keep: Option<PathBuf>,
    pub limits: Limits,
}
