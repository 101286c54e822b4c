//! The programs that can run a sandbox, behind one type.

use anyhow::Result;
use swemill_store::Scratch;
use swemill_task::Isolation;

use crate::bubblewrap::Bubblewrap;
use crate::container::Containers;
use crate::pod;
use crate::session::Session;
use crate::spec::Spec;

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

    /// Whether it honours [`Spec::keeps_processes`], and can tell at once what a script has written.
    pub fn can_keep_processes(&self) -> bool {
        matches!(self, Self::Bubblewrap(_))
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
