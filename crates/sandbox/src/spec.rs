//! What a sandbox is made of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use swemill_image::{Base, Program};
use swemill_store::Scratch;
use swemill_task::Limits;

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
    /// Gives it a port on its loopback at which the caller answers, and no other way out.
    pub listens: bool,
    /// For an interactive sandbox, a copy of swemill that is to be its first process.
    pub program: Option<Arc<ProgramCopy>>,
    /// Folders of the host, each with the path at which it can be read.
    pub mounts: Vec<(PathBuf, String)>,
    /// A folder that gets everything written, in `upper`. Without one, writes go to memory.
    pub keep: Option<PathBuf>,
    /// Lets a system's package manager believe that it can give files to other users.
    pub administers: bool,
    /// Lets the processes that one script leaves behind serve the next.
    pub keeps_processes: bool,
    pub limits: Limits,
}

/// The files of the running program, where each sandbox can get links to them.
pub struct ProgramCopy {
    pub(crate) program: Program,
    pub(crate) folder: Scratch,
}

impl ProgramCopy {
    pub fn new(folder: Scratch) -> anyhow::Result<Self> {
        let program = Program::running()?;
        for (name, path) in &program.files {
            std::fs::copy(path, folder.join(name))?;
            crate::mode::set_mode(&folder.join(name), 0o755)?;
        }
        Ok(Self { program, folder })
    }
}

impl Spec {
    /// What bash is given, to become the process that takes scripts or orders.
    pub(crate) fn server(&self) -> Vec<String> {
        let Some(copy) = &self.program else {
            let words =
                ["/swemill/serve.sh"].into_iter().chain(self.keeps_processes.then_some("spare"));
            return words.map(str::to_owned).collect();
        };
        let words =
            ["/swemill/enter.sh".to_owned()].into_iter().chain(copy.program.command("/swemill"));
        words.chain([crate::INIT.to_owned()]).collect()
    }
}
