//! A running sandbox, which takes one script after another.
//!
//! Output comes back through pipes and not files, so that a full disk cannot cut a report short
//! and the sandbox has nothing of the host's to write to.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use swemill_harness::{END_OF_ANSWER, Resident, Shell, Step};
use swemill_store::Scratch;
use swemill_task::limits::MIB;
use swemill_task::{Limit, Patience, check_interrupt};

use crate::clock::{Demand, OwnClock};
use crate::mode::set_mode;
use crate::network::Proxy;
use crate::shared::Shared;
use crate::silence::Silence;
use crate::{Spec, Stopper};

pub const POLL: Duration = Duration::from_millis(25);

/// An engine's hold on one running sandbox.
pub trait Supervisor: Send {
    fn exceeded(&mut self, step_failed: bool) -> Option<Limit>;

    fn kill(&mut self);

    /// Ends the script that is running, and leaves the sandbox.
    fn end_step(&mut self) {}

    /// A command that serves scripts on the same files, where a script can kill the one before.
    fn another_server(&mut self) -> Option<Command> {
        None
    }

    /// The same, where another process starts it: the socket of a server that is ready.
    fn serve_again(&mut self) -> Option<UnixStream> {
        None
    }

    /// Where the host can read `/testbed`. A copy goes into the empty folder `spare`.
    fn testbed(&mut self, _spare: &Path) -> Result<PathBuf> {
        bail!("this sandbox cannot be read from outside")
    }

    /// The paths that have been written to or deleted, with the folders that hold them.
    fn changed_paths(&mut self) -> Result<Vec<Vec<u8>>> {
        bail!("this sandbox cannot be copied")
    }

    /// Whether it has processes beside its first, which nothing but [`Self::exceeded`] holds to its limits.
    fn is_busy(&self) -> bool {
        false
    }

    /// Whether writes fail at its limit on disk. If not, they go on to fill what others use.
    fn has_own_disk(&self) -> bool {
        true
    }

    /// Whether the command that serves it has to be killed by itself.
    fn outlives_its_command(&self) -> bool {
        false
    }

    /// `None` where it cannot be measured.
    fn demand(&mut self) -> Option<Demand> {
        None
    }

    /// 0 where it cannot be measured.
    fn cpu_seconds(&self) -> f64 {
        0.0
    }

    /// Brings out what was written, if the spec keeps it and it is not there yet.
    fn keep(&mut self) -> Result<()> {
        Ok(())
    }
}

pub fn wait_until_ready(mut control: impl Read) -> Result<()> {
    Ok(control.read_exact(&mut [0; b"ready\n".len()])?)
}

/// With the socket that it is told and answers through.
pub fn spawn(mut command: Command) -> Result<(Child, UnixStream)> {
    let (control, theirs) = UnixStream::pair()?;
    command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
    Ok((command.stderr(Stdio::piped()).spawn().context("cannot start a sandbox")?, control))
}

pub struct Session {
    pub stopper: Stopper,
    /// `None` where another process has started the server of scripts.
    pub(crate) child: Option<Child>,
    /// A socket, because a pipe could be opened from inside through `/proc`.
    pub(crate) control: UnixStream,
    /// Standard output, standard error and the report.
    channels: Vec<File>,
    pub(crate) watch: Box<dyn Supervisor>,
    proxy: Option<Proxy>,
    pub(crate) listener: Option<TcpListener>,
    clock: OwnClock,
    output_limit: u64,
    output_left: u64,
    /// The way to a script that stays.
    requests: Option<File>,
    stopped: Option<Limit>,
    /// The status of the last script, as far as it has come.
    reply: Vec<u8>,
    /// While a script runs that is ended if it hangs.
    silence: Option<Silence>,
    pub(crate) shared: Shared,
    _scratch: Scratch,
}

impl Session {
    /// `command` runs `serve.sh`, and `supervise` waits for that to be ready.
    pub(crate) fn start(
        command: Command,
        spec: &Spec,
        shared: Shared,
        scratch: Scratch,
        supervise: impl FnOnce(&UnixStream) -> Result<(Box<dyn Supervisor>, Option<Proxy>)>,
    ) -> Result<Self> {
        check_interrupt()?;

        let (mut child, control) = spawn(command)?;

        let (watch, proxy) = match supervise(&control) {
            Ok(ready) => ready,
            Err(error) => {
                let _ = child.kill();
                drop(control);
                let output = child.wait_with_output()?;
                let reason = String::from_utf8_lossy(&output.stderr).trim().to_owned();
                let reason = if reason.is_empty() { format!("{error:#}") } else { reason };
                bail!(
                    "the sandbox did not start: {reason}\n`swemill doctor` says what this host needs."
                );
            }
        };
        Self::of(Some(child), control, spec, (shared, scratch), (watch, proxy))
    }

    /// Of a `serve.sh` that is ready at the other end of `control`.
    pub(crate) fn of(
        child: Option<Child>,
        control: UnixStream,
        spec: &Spec,
        (shared, scratch): (Shared, Scratch),
        (watch, proxy): (Box<dyn Supervisor>, Option<Proxy>),
    ) -> Result<Self> {
        control.set_nonblocking(true)?;
        let output_limit = u64::from(spec.limits.output_mb) * MIB;
        let mut session = Self {
            stopper: Stopper::default(),
            child,
            control,
            channels: Vec::new(),
            watch,
            proxy,
            clock: OwnClock::start(Duration::from_secs(spec.limits.seconds.into())),
            output_limit,
            output_left: output_limit,
            requests: None,
            stopped: None,
            reply: Vec::new(),
            listener: None,
            silence: None,
            shared,
            _scratch: scratch,
        };
        // Should this fail, the session ends its sandbox.
        session.channels = ["stdout", "stderr", "report"]
            .into_iter()
            .map(|it| session.shared.pipe(it))
            .collect::<Result<_>>()?;
        Ok(session)
    }

    /// Ends it. Only then is what the spec keeps complete.
    pub fn finish(mut self) -> Result<()> {
        self.watch.keep()
    }

    /// Sets the limits on time and output anew, and drops what was printed between two scripts.
    pub fn renew(&mut self, seconds: u32) -> Result<()> {
        self.drain(&mut Step::default())?;
        self.clock = OwnClock::start(Duration::from_secs(seconds.into()));
        self.output_left = self.output_limit;
        Ok(())
    }

    /// The paths that have been written to or deleted, with the folders that hold them.
    pub fn changed_paths(&mut self) -> Result<Vec<Vec<u8>>> {
        self.watch.changed_paths()
    }

    pub fn seconds(&self) -> f64 {
        self.clock.wall().as_secs_f64()
    }

    /// How many of those it has waited for a processor.
    pub fn waited(&self) -> f64 {
        self.clock.waited()
    }

    /// Whether it reached its limit on time without having had that time for itself.
    pub fn was_held_up(&self) -> bool {
        self.clock.was_held_up
    }

    pub fn cpu_seconds(&self) -> f64 {
        self.watch.cpu_seconds()
    }

    /// Takes what the channels hold. Returns false once the limit on output is reached.
    fn drain(&mut self, step: &mut Step) -> Result<bool> {
        for (channel, buffer) in
            self.channels.iter().zip([&mut step.stdout, &mut step.stderr, &mut step.report])
        {
            let before = buffer.len();
            // At most a pipe's worth, so that a flood does not keep the limits from being checked.
            match channel.take(self.output_left.min(MIB)).read_to_end(buffer) {
                Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error.into()),
                _ => self.output_left -= (buffer.len() - before) as u64,
            }
        }
        Ok(self.output_left > 0)
    }

    fn wait(&mut self, step: &mut Step) -> Result<Option<Limit>> {
        let mut looked = Instant::now();
        self.reply.clear();
        loop {
            let mut sources: Vec<_> =
                self.channels.iter().map(|it| PollFd::new(it, PollFlags::IN)).collect();
            sources.push(PollFd::new(&self.control, PollFlags::IN));
            // An interrupted wait is only a short one.
            let _ = poll(&mut sources, Some(&Timespec::try_from(POLL)?));
            check_interrupt()?;
            ensure!(!self.stopper.is_stopped(), "the sandbox was closed");
            let is_closed = !matches!((&self.control).take(64).read_to_end(&mut self.reply), Err(e) if e.kind() == ErrorKind::WouldBlock);
            let has_ended = self.reply.ends_with(b"\n");
            if !self.drain(step)? {
                return Ok(Some(Limit::Output));
            }
            if has_ended || looked.elapsed() >= POLL {
                looked = Instant::now();
                if let Some(limit) = self.watch.exceeded(has_ended && self.reply != b"0\n") {
                    return Ok(Some(limit));
                }
                let output = step.stdout.len() + step.stderr.len() + step.report.len();
                if let Some(silence) = self.silence.as_mut().filter(|_| !has_ended)
                    && let Some(ended) = silence.ending(output, self.watch.cpu_seconds())
                {
                    step.ended.get_or_insert(ended);
                    self.watch.end_step();
                }
            }
            if has_ended {
                step.succeeded = self.reply == b"0\n" && self.requests.is_none();
                step.killed = self.reply == b"137\n" && step.ended.is_none();
                return Ok(None);
            } else if self.requests.is_some() && step.report.ends_with(END_OF_ANSWER) {
                step.succeeded = true;
                return Ok(None);
            } else if is_closed {
                return Ok(Some(Limit::Lost));
            } else if self.clock.is_over(|| self.watch.demand()) {
                return Ok(Some(Limit::Time));
            }
        }
    }
}

impl Shell for Session {
    fn provide(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.shared.provide(name, content)
    }

    fn run(&mut self, script: &str) -> Result<Step> {
        let mut step = Step::default();
        if self.stopped.is_none() {
            self.provide("step.sh", script.as_bytes())?;
            self.stopped = match self.control.write_all(b"\n") {
                Ok(()) => self.wait(&mut step)?,
                Err(_) => Some(Limit::Lost),
            };
        }
        if self.stopped.is_some() {
            self.watch.kill();
        }
        if let Some(refusal) = self.proxy.as_ref().and_then(Proxy::take_refusal) {
            step.stderr.extend(format!("\n{refusal}\n").bytes());
        }
        Ok(Step { stopped: self.stopped, ..step })
    }

    fn run_with_patience(&mut self, script: &str, patience: Patience) -> Result<Step> {
        self.silence = Some(Silence::start(patience, self.cpu_seconds()));
        let step = self.run(script);
        self.silence = None;
        step
    }
}

impl Resident for Session {
    fn serve(&mut self, script: &str) -> Result<()> {
        self.requests = Some(self.shared.pipe("requests")?);
        set_mode(&self.shared.0.join("requests"), 0o644)?;
        self.provide("step.sh", script.as_bytes())?;
        self.stopped = self.stopped.or(self.control.write_all(b"\n").err().map(|_| Limit::Lost));
        Ok(())
    }

    fn ask(&mut self, seconds: u32) -> Result<Step> {
        let mut step = Step::default();
        if self.stopped.is_none() {
            self.clock = OwnClock::start(Duration::from_secs(seconds.into()));
            self.output_left = self.output_limit;
            self.requests.as_ref().context("no script serves requests")?.write_all(b"\n")?;
            self.stopped = self.wait(&mut step)?;
        }
        Ok(Step { stopped: self.stopped, ..step })
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.watch.kill();
        if let Some(child) = &mut self.child {
            if self.watch.outlives_its_command() {
                let _ = child.kill();
            }
            let _ = child.wait();
        }
    }
}
