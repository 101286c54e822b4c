//! Turns a [`Spec`] into a bubblewrap command.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;

use anyhow::{Context, Result, bail};
use swemill_harness::quote;
use swemill_store::Scratch;
use swemill_task::limits::MIB;

use crate::group::Group;
use crate::watch::{POLL, Watch};
use crate::{LISTEN, Session, Spec, base, check_interrupt, network, seccomp};

/// The first version with overlays.
const MINIMUM: (u32, u32) = (0, 11);

pub struct Bubblewrap {
    pub program: PathBuf,
    pub version: String,
    group: Group,
}

impl Bubblewrap {
    /// `None` if `program` is missing or cannot mount overlays.
    pub fn at(program: &Path) -> Option<Self> {
        // A set-uid bubblewrap refuses overlays and sized file systems.
        if program.metadata().ok()?.permissions().mode() & 0o4000 != 0 {
            return None;
        }
        let output = Command::new(program).arg("--version").output().ok()?;
        let version = String::from_utf8_lossy(&output.stdout).split_whitespace().last()?.to_owned();
        let mut numbers = version.split('.').map(|number| number.parse::<u32>().ok());
        ((numbers.next()??, numbers.next()??) >= MINIMUM).then(|| Self {
            program: program.to_owned(),
            version,
            group: Group::default(),
        })
    }

    /// Starts a sandbox that runs scripts on request. It owns `scratch`.
    pub fn start(&self, spec: &Spec, scratch: Scratch) -> Result<Session> {
        let mut command =
            self.command(spec, &scratch, &["--as-pid-1"]).context("cannot prepare a sandbox")?;
        provide(&scratch, "serve.sh", include_bytes!("../scripts/serve.sh"))?;
        command.args(["bash", "/swemill/serve.sh"]);
        Session::start(command, spec, scratch)
    }

    /// Runs a command, or a shell, on the user's own input and output, and returns its status.
    /// There is no limit on time or output.
    pub fn attach(&self, spec: &Spec, scratch: Scratch, words: &[String]) -> Result<u8> {
        let mut command = self.command(spec, &scratch, &[])?;
        provide(&scratch, "terminal.sh", include_bytes!("../scripts/terminal.sh"))?;
        command.args(["bash", "/swemill/enter.sh"]).args(words);
        command.args(words.is_empty().then_some("/swemill/terminal.sh"));
        let mut child = command.spawn().context("cannot start bubblewrap")?;
        let mut watch = None;
        let outcome = loop {
            if let Some(status) = child.try_wait()? {
                check_interrupt()?;
                return Ok(status.code().map_or(1, |code| code as u8));
            }
            watch = watch.or_else(|| Watch::new(&scratch, spec).ok());
            match (check_interrupt(), watch.as_mut().and_then(Watch::exceeded)) {
                (Ok(()), None) => sleep(POLL),
                (interrupt, limit) => break interrupt.map(|()| limit),
            }
        };
        match watch {
            Some(watch) => watch.kill(),
            None => child.kill()?,
        }
        child.wait()?;
        bail!("the sandbox ran past its limit on {}", outcome?.map_or("", |limit| limit.name()))
    }

    fn command(&self, spec: &Spec, scratch: &Path, options: &[&str]) -> Result<Command> {
        // A descriptor that swemill inherited would be a way out.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        write_files(spec, scratch)?;
        let mut command = Command::new("/bin/sh");
        self.group.add(&mut command)?;
        command.env_clear().arg(scratch.join("launch.sh")).arg(scratch);

        let size = (u64::from(spec.limits.disk_mb) * MIB).to_string();
        let writable = spec.keep.clone().unwrap_or_else(|| scratch.join("memory"));
        let (upper, work) = (writable.join("upper"), writable.join("work"));
        // An outer bubblewrap makes what the inner one cannot: a sized file system for an overlay in
        // memory, and a network namespace that already has its proxy.
        command.arg(&self.program).args(["--unshare-user", "--die-with-parent"]);
        command.args(["--dev-bind", "/", "/"]);
        if spec.keep.is_some() {
            fs::create_dir_all(&upper)?;
            fs::create_dir_all(&work)?;
        } else {
            fs::create_dir(&writable)?;
            command.args(["--size", &size, "--tmpfs"]).arg(&writable);
            command.arg("--dir").arg(&upper).arg("--dir").arg(&work);
        }
        match spec.network {
            true => command.args(["--unshare-net", "--"]).arg(env::current_exe()?).arg(LISTEN),
            false => command.arg("--"),
        };

        command.arg(&self.program).args(["--unshare-all", "--unshare-user", "--disable-userns"]);
        command.args(spec.network.then_some("--share-net")).args(options);
        command.args(["--die-with-parent", "--new-session", "--cap-drop", "ALL", "--clearenv"]);
        command.args([
            "--uid",
            "0",
            "--gid",
            "0",
            "--hostname",
            "sandbox",
            "--info-fd",
            "3",
            "--seccomp",
            "4",
        ]);
        for layer in [&scratch.join("base")].into_iter().chain(&spec.layers) {
            command.arg("--overlay-src").arg(layer);
        }
        command.args([OsStr::new("--overlay"), upper.as_ref(), work.as_ref(), "/".as_ref()]);
        command.args(base::mounts(&spec.masks));
        // Run as root, the sandbox could otherwise write to /proc/sys.
        command.args(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]);
        command.args(["--size", &size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]);
        command.args(["--size", &size, "--tmpfs", "/tmp"]);
        command.arg("--ro-bind").arg(scratch.join("shared")).arg("/swemill");
        command.args(["--setenv", "PATH", "/usr/bin:/bin", "--chdir", "/", "--"]);
        Ok(command)
    }
}

fn write_files(spec: &Spec, scratch: &Path) -> Result<()> {
    fs::create_dir(scratch.join("shared"))?;
    fs::write(scratch.join("launch.sh"), include_bytes!("../scripts/launch.sh"))?;
    fs::write(scratch.join("seccomp"), seccomp::filter())?;
    base::write_layer(&scratch.join("base"))?;

    // Variables are set inside, so that one like LD_PRELOAD cannot act on bubblewrap.
    let shared = if spec.network { network::share(&scratch.join("base"))? } else { Vec::new() };
    let variables = shared.iter().map(|(name, value)| (*name, value));
    let variables = variables.chain(spec.env.iter().map(|(name, value)| (name.as_str(), value)));
    let mut settings: String =
        variables.map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
    // The watch enforces the limits. These only hold a burst until it next looks.
    let (processes, file_kb) =
        (2 * u64::from(spec.limits.processes), 1024 * u64::from(spec.limits.disk_mb));
    settings += &format!("ulimit -c 0 -f {file_kb} -u {processes} 2>/dev/null\n");
    provide(scratch, "settings.sh", settings.as_bytes())?;
    provide(scratch, "enter.sh", include_bytes!("../scripts/enter.sh"))
}

/// Writes a file that the sandbox sees in `/swemill`.
pub(crate) fn provide(scratch: &Path, name: &str, content: &[u8]) -> Result<()> {
    let path = scratch.join("shared").join(name);
    let file = File::options().create(true).write(true).truncate(true).mode(0o755).open(&path);
    file.and_then(|mut file| file.write_all(content))
        .with_context(|| format!("cannot write {}", path.display()))
}
