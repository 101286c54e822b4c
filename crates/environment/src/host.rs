//! What this machine gives to every environment: a cache and an engine.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use swemill_harness::{Shell, tail};
use swemill_sandbox::{Bubblewrap, Containers, Engine, ProgramCopy, Spec, fingerprint};
use swemill_store::{Cache, Scratch, Workspace, remove_tree};
use swemill_task::{LayerId, check_interrupt, locked};

use crate::{Note, micromamba};

const BUBBLEWRAP: &str = "bubblewrap=0.11";

#[derive(Clone, Copy, PartialEq)]
pub enum EngineKind {
    Bubblewrap,
    Docker,
    Podman,
    /// It runs nothing on this machine.
    Kubernetes,
}

pub type Supplier = Box<dyn Fn(&Cache, &str) -> Result<()> + Send + Sync>;

pub struct Host {
    pub cache: Cache,
    pub engine: Engine,
    pub fingerprint: String,
    /// Tries to bring the toolchain with this key into the cache, so that it need not be installed.
    pub supplier: Option<Supplier>,
    /// The layer with tmux, once an episode has needed it.
    pub(crate) terminal: OnceLock<Option<LayerId>>,
    program: Mutex<Option<Arc<ProgramCopy>>>,
}

impl Host {
    pub fn open(kind: EngineKind, note: Note<'_>) -> Result<Self> {
        let cache = Cache::open()?;
        let engine = match kind {
            EngineKind::Bubblewrap => Engine::Bubblewrap(bubblewrap(&cache, note)?),
            EngineKind::Docker => Engine::Containers(Containers::open("docker")?),
            EngineKind::Podman => Engine::Containers(Containers::open("podman")?),
            EngineKind::Kubernetes => swemill_task::refuse!(
                "--engine kubernetes is for `run`, `verify`, `grade`, `regrade` and `rollout`. Name another engine for this command."
            ),
        };
        Ok(Self::with(cache, engine))
    }

    pub fn with(cache: Cache, engine: Engine) -> Self {
        Self {
            cache,
            engine,
            fingerprint: fingerprint(),
            supplier: None,
            terminal: OnceLock::new(),
            program: Mutex::default(),
        }
    }

    /// The copy of swemill that episodes start.
    pub(crate) fn program(&self, workspace: &Workspace) -> Result<Arc<ProgramCopy>> {
        let mut program = locked(&self.program);
        let copy = match program.take() {
            Some(copy) => copy,
            None => Arc::new(ProgramCopy::new(workspace.scratch()?)?),
        };
        Ok(program.insert(copy).clone())
    }

    /// Whether the host's own system folders can be the base.
    pub fn can_be_base(&self) -> bool {
        matches!(self.engine, Engine::Bubblewrap(_))
    }

    /// Whether two runs at once stay out of each other's way. Those of a pod share its network.
    pub fn keeps_runs_apart(&self) -> bool {
        !matches!(self.engine, Engine::Pod(_))
    }

    /// Starts a sandbox and writes in it: to memory, or to a layer in `keep`.
    pub fn try_sandbox(&self, scratch: Scratch, keep: Option<&Path>) -> Result<()> {
        let spec = Spec { keep: keep.map(Path::to_owned), ..Spec::default() };
        let step = self.engine.start(&spec, scratch)?.run("mkdir /testbed/folder")?;
        ensure!(step.succeeded, "cannot write in the sandbox: {}", tail(&step.stderr, 2));
        Ok(())
    }
}

/// The host's if it is new enough, and otherwise one in the cache.
fn bubblewrap(cache: &Cache, note: Note<'_>) -> Result<Bubblewrap> {
    let folders: Vec<PathBuf> =
        env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut on_path =
        folders.iter().filter(|folder| folder.is_absolute()).map(|folder| folder.join("bwrap"));
    if let Some(bubblewrap) = on_path.find_map(|program| Bubblewrap::at(&program)) {
        return Ok(bubblewrap);
    }
    let prefix = cache.program(&BUBBLEWRAP.replace('=', "-"));
    let cached = || Bubblewrap::at(&prefix.join("bin/bwrap"));
    if let Some(bubblewrap) = cached() {
        return Ok(bubblewrap);
    }
    let _lock = cache.lock()?;
    if cached().is_none() {
        note("Installing bubblewrap from conda-forge");
        let scratch = cache.scratch()?;
        let mut command = Command::new(micromamba::program(cache)?);
        command
            .args(micromamba::CREATE)
            .arg("--prefix")
            .arg(scratch.join("prefix"))
            .arg(BUBBLEWRAP);
        // micromamba keeps a list of its prefixes in the home folder.
        let output = command
            .env("HOME", &*scratch)
            .env("MAMBA_ROOT_PREFIX", scratch.join("root"))
            .env_remove("XDG_CACHE_HOME")
            .output()?;
        check_interrupt()?;
        if !output.status.success() {
            let reason = tail(&output.stderr, 8);
            bail!(
                "cannot install bubblewrap:\n{reason}\nCheck the network, or put bwrap 0.11 or later on PATH."
            );
        }
        remove_tree(&prefix)?;
        fs::rename(scratch.join("prefix"), &prefix)?;
    }
    cached().with_context(|| {
        format!("{}/bin/bwrap does not run. Put bwrap 0.11 or later on PATH.", prefix.display())
    })
}
