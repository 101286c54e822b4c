//! Runs commands on a stack of layers under limits, with bubblewrap, Docker or Podman, or in a pod.

mod base;
mod bubblewrap;
mod clock;
mod container;
mod engine;
mod group;
mod guest;
mod interactive;
mod mode;
mod network;
pub mod pod;
mod seccomp;
mod session;
mod shared;
mod silence;
mod spec;
mod stopper;
mod watch;

pub use base::{HIDDEN_FOLDERS, fingerprint};
pub use bubblewrap::Bubblewrap;
pub use container::Containers;
pub use engine::Engine;
pub use guest::start_here;
pub use interactive::{Command, INIT, Interactive, Ran, Refusal, Transfer, init};
pub use network::{LISTEN, PORT, certificates, listen, mirrors};
pub use session::Session;
pub use spec::{ProgramCopy, Spec};
pub use stopper::Stopper;
