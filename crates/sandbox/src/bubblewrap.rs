//! Turns a [`Spec`] into a bubblewrap command.

use std::collections::HashSet;
use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::sleep;

use anyhow::{Context, Result, bail};
use rustix::process::Pid;
use swemill_store::Scratch;
use swemill_task::check_interrupt;
use swemill_task::limits::MIB;

use crate::group::Group;
use crate::network::Proxy;
use crate::session::{POLL, Supervisor, wait_until_ready};
use crate::shared::Shared;
use crate::watch::Watch;
use crate::{LISTEN, Session, Spec, base, network, seccomp};

/// The first version with overlays.
const MINIMUM: (u32, u32) = (0, 11);

pub struct Bubblewrap {
    pub program: PathBuf,
    pub version: String,
    group: Group,
}

/// What bubblewrap says of a sandbox. It comes through a pipe: if bubblewrap cannot write it, as
/// to a full disk, it leaves a child that waits for ever.
struct Info {
    pipe: File,
    text: Vec<u8>,
}

impl Info {
    fn create(scratch: &Path) -> Result<Self> {
        Ok(Self { pipe: Shared(scratch.to_owned()).pipe("info")?, text: Vec::new() })
    }

    fn child(&mut self) -> Result<Pid> {
        // The read ends with an error once the pipe is empty.
        let _ = self.pipe.read_to_end(&mut self.text);
        let info: serde_json::Value = serde_json::from_slice(&self.text)?;
        let pid = info["child-pid"].as_i64().and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        pid.context("bubblewrap did not name its child")
    }
}

/// The folder that holds what a sandbox writes.
fn writable(spec: &Spec, scratch: &Path) -> PathBuf {
    spec.keep.clone().unwrap_or_else(|| scratch.join("memory"))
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

    pub(crate) fn start(&self, spec: &Spec, scratch: Scratch) -> Result<Session> {
        let mut command =
            self.command(spec, &scratch, &["--as-pid-1"]).context("cannot prepare a sandbox")?;
        command.arg("bash").args(spec.server());
        let (shared, mut info) = (Shared(scratch.join("shared")), Info::create(&scratch)?);
        let (upper, mut listener) = (writable(spec, &scratch).join("upper"), None);
        let mut session = Session::start(command, spec, shared, scratch, |control| {
            listener =
                (spec.network || spec.listens).then(|| network::receive(control)).transpose()?;
            let proxy = listener.take_if(|_| spec.network).map(Proxy::start).transpose()?;
            wait_until_ready(control)?;
            Ok((Box::new(Watch::new(info.child()?, spec, upper)?), proxy))
        })?;
        session.listener = listener;
        Ok(session)
    }

    pub(crate) fn attach(&self, spec: &Spec, scratch: Scratch, words: &[String]) -> Result<u8> {
        let mut command = self.command(spec, &scratch, &[])?;
        command.args(["bash", "/swemill/enter.sh"]).args(words);
        command.args(words.is_empty().then_some("/swemill/terminal.sh"));
        let mut info = Info::create(&scratch)?;
        let mut child = command.spawn().context("cannot start bubblewrap")?;
        let mut watch = None;
        let outcome = loop {
            if let Some(status) = child.try_wait()? {
                check_interrupt()?;
                return Ok(status.code().map_or(1, |code| code as u8));
            }
            watch = watch.or_else(|| Watch::new(info.child().ok()?, spec, PathBuf::new()).ok());
            match (check_interrupt(), watch.as_mut().and_then(|it| it.exceeded(false))) {
                (Ok(()), None) => sleep(POLL),
                (interrupt, limit) => break interrupt.map(|()| limit),
            }
        };
        match watch {
            Some(mut watch) => watch.kill(),
            None => child.kill()?,
        }
        child.wait()?;
        bail!("the sandbox ran past its limit on {}", outcome?.map_or("", |limit| limit.name()))
    }

    fn command(&self, spec: &Spec, scratch: &Path, options: &[&str]) -> Result<Command> {
        // A descriptor that swemill inherited would be a way out.
        close_fds::set_fds_cloexec_threadsafe(3, &[]);
        Shared::create(scratch.join("shared"), spec)?;
        fs::write(scratch.join("launch.sh"), include_bytes!("../scripts/launch.sh"))?;
        fs::write(scratch.join("seccomp"), seccomp::filter(spec.administers))?;
        let own = scratch.join("base");
        base::write_layer(&own, spec.base.is_some())?;
        let mut command = Command::new("/bin/sh");
        self.group.add(&mut command)?;
        command.env_clear().arg(scratch.join("launch.sh")).arg(scratch);

        let size = (u64::from(spec.limits.disk_mb) * MIB).to_string();
        let (writable, has_port) = (writable(spec, scratch), spec.network || spec.listens);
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
        match has_port {
            true => command.args(["--unshare-net", "--"]).arg(own_program()?).arg(LISTEN),
            false => command.arg("--"),
        };

        command.arg(&self.program).args(["--unshare-all", "--unshare-user", "--disable-userns"]);
        command.args(has_port.then_some("--share-net")).args(options);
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
        // Two empty layers are one folder, which an overlay refuses to take twice.
        let (below, mut seen) = (spec.base.iter().map(|it| &it.root).chain([&own]), HashSet::new());
        for layer in below.chain(&spec.layers).chain(&spec.files).filter(|it| seen.insert(*it)) {
            command.arg("--overlay-src").arg(layer);
        }
        command.args([OsStr::new("--overlay"), upper.as_ref(), work.as_ref(), "/".as_ref()]);
        if spec.base.is_none() {
            command.args(base::mounts(&spec.masks));
        }
        // Run as root, the sandbox could otherwise write to /proc/sys.
        command.args(["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]);
        command.args(["--size", &size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]);
        command.args(["--size", &size, "--tmpfs", "/tmp"]);
        command.arg("--ro-bind").arg(scratch.join("shared")).arg("/swemill");
        for (folder, path) in &spec.mounts {
            command.arg("--ro-bind").arg(folder).arg(path);
        }
        command.args(["--setenv", "PATH", "/usr/bin:/bin", "--chdir", "/", "--"]);
        Ok(command)
    }
}

/// Linux marks the path of a program that has been replaced while it runs, as by an upgrade.
fn own_program() -> Result<PathBuf> {
    let path = env::current_exe()?;
    Ok(path
        .to_str()
        .and_then(|it| it.strip_suffix(" (deleted)"))
        .map_or(path.clone(), PathBuf::from))
}
