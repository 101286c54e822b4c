//! The folder that a sandbox sees, read-only, as `/swemill`: scripts going in and pipes coming out.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::fs::{CWD, Mode, OFlags};
use swemill_harness::quote;

use crate::mode::set_mode;
use crate::{Spec, network};

/// In a container the sandbox's user is not the folder's owner, so its files are open to all. The
/// folder around it is closed.
pub struct Shared(pub PathBuf);

impl Shared {
    pub fn create(folder: PathBuf, spec: &Spec) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        set_mode(&folder, 0o755)?;
        // Variables are set inside, so that one like LD_PRELOAD cannot act on the engine.
        let network = if spec.network { network::share(&folder)? } else { Vec::new() };
        let variables = network.iter().map(|(name, value)| (*name, value));
        let variables =
            variables.chain(spec.env.iter().map(|(name, value)| (name.as_str(), value)));
        let mut settings: String =
            variables.map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
        // The engine enforces the limits. These only hold a burst until it next looks.
        let (processes, file_kb) =
            (2 * u64::from(spec.limits.processes), 1024 * u64::from(spec.limits.disk_mb));
        settings += &format!("ulimit -c 0 -f {file_kb} -u {processes} 2>/dev/null\n");
        if let Some(copy) = &spec.program {
            for name in copy.program.files.keys() {
                fs::hard_link(copy.folder.join(name), folder.join(name))
                    .or_else(|_| fs::copy(copy.folder.join(name), folder.join(name)).map(drop))?;
            }
        }
        let shared = Self(folder);
        shared.provide("settings.sh", settings.as_bytes())?;
        shared.provide("enter.sh", include_bytes!("../scripts/enter.sh"))?;
        shared.provide("serve.sh", include_bytes!("../scripts/serve.sh"))?;
        shared.provide("terminal.sh", include_bytes!("../scripts/terminal.sh"))?;
        Ok(shared)
    }

    pub fn provide(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.0.join(name);
        fs::write(&path, content)
            .and_then(|()| set_mode(&path, 0o755))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Makes a pipe, and returns the end to read.
    pub fn pipe(&self, name: &str) -> Result<File> {
        let path = self.0.join(name);
        rustix::fs::mkfifoat(CWD, &path, Mode::empty()).context("cannot make a pipe")?;
        set_mode(&path, 0o622)?;
        Ok(rustix::fs::open(
            &path,
            OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )?
        .into())
    }
}
