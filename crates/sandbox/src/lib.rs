//! Runs commands on a stack of layers under limits, with bubblewrap, Docker or Podman, or in a pod.

mod base;
mod bubblewrap;
mod clock;
mod container;
mod group;
mod guest;
mod network;
pub mod pod;
mod seccomp;
mod session;
mod shared;
mod stopper;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use swemill_image::Base;
use swemill_store::Scratch;
use swemill_task::{Isolation, Limits};

pub use base::{HIDDEN_FOLDERS, fingerprint};
pub use bubblewrap::Bubblewrap;
pub use container::Containers;
pub use guest::start_here;
pub use network::{LISTEN, certificates, listen};
pub use session::Session;
pub use stopper::Stopper;

#[derive(Default)]
pub struct Spec {
    /// Without an image, the host's system folders.
    pub base: Option<Base>,
    /// Sealed layers that many sandboxes share, lowest first. Each is a root folder.
    pub layers: Vec<PathBuf>,
    /// Smaller layers above those.
    pub files: Vec<PathBuf>,
    /// Paths of the host's base to hide.
    pub masks: BTreeSet<String>,
    /// All the variables that there are.
    pub env: BTreeMap<String, String>,
    /// Gives it HTTP and HTTPS to other machines, through a proxy.
    pub network: bool,
    /// A folder that gets everything written, in `upper`. Without one, writes go to memory.
    pub keep: Option<PathBuf>,
    /// Lets a system's package manager believe that it can give files to other users.
    pub administers: bool,
    pub limits: Limits,
}

pub enum Engine {
    Bubblewrap(Bubblewrap),
    Containers(Containers),
    Pod(pod::Slots),
}

impl Engine {
    pub fn isolation(&self) -> Isolation {
        match self {
            Self::Bubblewrap(_) => Isolation::Bubblewrap,
            Self::Containers(it) if it.program == "podman" => Isolation::Podman,
            Self::Containers(_) => Isolation::Docker,
            Self::Pod(_) => Isolation::Pod,
        }
    }

    /// Starts a sandbox that runs scripts on request. It owns `scratch`.
    pub fn start(&self, spec: &Spec, scratch: Scratch) -> Result<Session> {
        match self {
            Self::Bubblewrap(engine) => engine.start(spec, scratch),
            Self::Containers(engine) => engine.start(spec, scratch),
            Self::Pod(engine) => engine.start(spec, scratch),
        }
    }

    /// Runs a command, or a shell, on the user's own input and output, and returns its status.
    /// There is no limit on time or output.
    pub fn attach(&self, spec: &Spec, scratch: Scratch, words: &[String]) -> Result<u8> {
        match self {
            Self::Bubblewrap(engine) => engine.attach(spec, scratch, words),
            Self::Containers(engine) => engine.attach(spec, &scratch, words),
            Self::Pod(_) => anyhow::bail!("a pod has no terminal"),
        }
    }
}
