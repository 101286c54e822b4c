//! A sandbox that an agent works in. Its first process is swemill's own, and keeps shells and background
//! processes from one command to the next. Nothing that it answers is trusted.

mod commands;
mod files;
mod init;
mod processes;
mod protocol;
mod snapshot;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use swemill_harness::quote;
use swemill_task::limits::{COMMAND_BYTES, MIB, TRANSFER_BYTES};
use swemill_task::{Limit, check_interrupt};

pub use self::init::{INIT, init};
pub use self::protocol::Refusal;
use self::protocol::{ACTION, Ending, INPUT, Order, PRELUDE, read_frames};
use crate::session::{POLL, spawn, wait_until_ready};
use crate::{Session, Stopper};

const LOST: &str = "the sandbox has ended";
/// How long a command gets to end once it is stopped, and any other order gets in all.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Command {
    pub script: String,
    /// The name of a shell that lasts.
    pub session: Option<String>,
    pub folder: Option<String>,
    /// Each name is a plain word.
    pub variables: BTreeMap<String, String>,
    pub input: Vec<u8>,
    pub time: Duration,
}

pub struct Ran {
    /// Standard output and standard error, as they were written.
    pub output: String,
    /// `None` if it was stopped.
    pub status: Option<u8>,
    pub stopped: Option<Limit>,
    pub has_session_ended: bool,
    /// The limit for which all background processes were ended, since the last command.
    pub stopped_before: Option<Limit>,
    pub seconds: f64,
}

/// A file, or a folder as a tar archive.
pub struct Transfer {
    pub content: Vec<u8>,
    pub is_archive: bool,
}

pub struct Interactive {
    session: Session,
    received: Vec<u8>,
    is_lost: bool,
    stopped_before: Option<Limit>,
}

/// Where the data of an answer go.
struct Answer<'a> {
    out: &'a mut dyn Write,
    most_bytes: u64,
    time: Duration,
}

impl<'a> Answer<'a> {
    fn to(out: &'a mut dyn Write, most_bytes: u64) -> Self {
        Self { out, most_bytes, time: PATIENCE }
    }
}

impl Interactive {
    /// The session's spec must have had a `program`.
    pub fn new(session: Session) -> Self {
        Self { session, received: Vec::new(), is_lost: false, stopped_before: None }
    }

    pub fn stopper(&self) -> Stopper {
        self.session.stopper.clone()
    }

    /// The port on the sandbox's loopback, if its spec `listens`.
    pub fn take_listener(&mut self) -> Option<TcpListener> {
        self.session.listener.take()
    }

    /// Whether it takes no more orders.
    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// A background process can still be reading the file of that name.
    fn provide(&self, name: &str, content: &[u8]) -> Result<()> {
        let _ = fs::remove_file(self.session.shared.0.join(name));
        self.session.shared.provide(name, content)
    }

    /// A command that passes a limit is ended, and the sandbox stays with its files.
    pub fn run(&mut self, command: &Command) -> Result<Result<Ran, Refusal>> {
        let started = Instant::now();
        let exports =
            command.variables.iter().map(|(name, it)| format!("export {name}={}\n", quote(it)));
        let change = command.folder.iter().map(|it| format!("cd -- {}\n", quote(it)));
        self.provide(PRELUDE, String::from_iter(exports.chain(change)).as_bytes())?;
        self.provide(ACTION, command.script.as_bytes())?;
        self.provide(INPUT, &command.input)?;
        let mut output = Vec::new();
        let answer = Answer { out: &mut output, most_bytes: COMMAND_BYTES, time: command.time };
        let (ending, stopped) =
            self.ask(&Order::Run { session: command.session.clone() }, answer)?;
        Ok(ending.refusal.map_or(Ok(()), Err).map(|()| Ran {
            output: String::from_utf8_lossy(&output).into_owned(),
            status: stopped.is_none().then_some(ending.status),
            stopped,
            has_session_ended: ending.has_session_ended,
            stopped_before: self.stopped_before.take(),
            seconds: started.elapsed().as_secs_f64(),
        }))
    }

    /// `path` is from `/testbed`.
    pub fn put(&mut self, path: &str, transfer: &Transfer) -> Result<Result<(), Refusal>> {
        self.provide(INPUT, &transfer.content)?;
        let order = Order::Put { path: path.to_owned(), is_archive: transfer.is_archive };
        let ending = self.order(&order, Answer::to(&mut io::sink(), 0))?;
        self.provide(INPUT, b"")?;
        Ok(ending.map(drop))
    }

    pub fn get(&mut self, path: &str) -> Result<Result<Transfer, Refusal>> {
        let mut content = Vec::new();
        let order = Order::Get { path: path.to_owned() };
        let ending = self.order(&order, Answer::to(&mut content, TRANSFER_BYTES))?;
        Ok(ending.map(|it| Transfer { content, is_archive: it.is_archive }))
    }

    /// Writes the files that have changed since its start to `file`, for [`Self::restore`].
    pub fn snapshot(&mut self, file: &Path, most_bytes: u64) -> Result<Result<(), Refusal>> {
        let order = Order::Snapshot { paths: self.session.watch.changed_paths()? };
        let mut out = BufWriter::new(File::create(file)?);
        let ending = self.order(&order, Answer::to(&mut out, most_bytes))?;
        out.flush()?;
        Ok(ending.map(drop))
    }

    pub fn restore(&mut self, file: &Path) -> Result<Result<(), Refusal>> {
        let input = self.session.shared.0.join(INPUT);
        fs::rename(file, &input)?;
        crate::mode::set_mode(&input, 0o644)?;
        let ending = self.order(&Order::Restore, Answer::to(&mut io::sink(), 0))?;
        self.provide(INPUT, b"")?;
        Ok(ending.map(drop))
    }

    /// Holds the background processes to the limits, and says whether there are any.
    pub fn look(&mut self) -> bool {
        if let Some(limit) = self.exceeded(false) {
            self.stopped_before = Some(limit);
            self.clear();
        }
        !self.is_lost && self.session.watch.is_busy()
    }

    /// Ends every shell and background process.
    pub fn clear(&mut self) {
        // A sandbox that is gone shows at the next order.
        let _ = self.send(&Order::Clear);
    }

    /// Reads the sandbox's `/testbed` from outside. A copy, if one is needed, goes into `spare`.
    pub fn with_testbed<T>(
        &mut self,
        spare: &Path,
        read: impl FnOnce(&Path) -> Result<T>,
    ) -> Result<T> {
        self.ping()?;
        let path: PathBuf = self.session.watch.testbed(spare)?;
        let found = read(&path)?;
        // The files of a sandbox that has died look deleted.
        self.ping().map(|()| found)
    }

    fn ping(&mut self) -> Result<()> {
        self.ask(&Order::Ping, Answer::to(&mut io::sink(), 0)).map(drop)
    }

    /// A full disk is the agent's own to deal with.
    fn exceeded(&mut self, has_failed: bool) -> Option<Limit> {
        let watch = &mut self.session.watch;
        watch.exceeded(has_failed).filter(|it| *it != Limit::Disk || !watch.has_own_disk())
    }

    fn send(&mut self, order: &Order) -> Result<()> {
        let control = &mut self.session.control;
        control.set_nonblocking(false)?;
        control.set_write_timeout(Some(PATIENCE))?;
        let written = control.write_all((serde_json::to_string(order)? + "\n").as_bytes());
        control.set_nonblocking(true)?;
        Ok(written?)
    }

    /// For an order that is no command.
    fn order(&mut self, order: &Order, answer: Answer<'_>) -> Result<Result<Ending, Refusal>> {
        let most = answer.most_bytes / MIB;
        let (mut ending, stopped) = self.ask(order, answer)?;
        let reason = match stopped {
            Some(Limit::Output) => Some(format!("it is over {most} MiB")),
            _ => (ending.status != 0)
                .then(|| "a process of the episode has ended the transfer".to_owned()),
        };
        let refusal =
            ending.refusal.take().or(reason.map(|reason| Refusal { is_missing: false, reason }));
        Ok(refusal.map_or(Ok(ending), Err))
    }

    /// Also returns the limit that was reached meanwhile. An `Err` is a lost sandbox.
    fn ask(&mut self, order: &Order, answer: Answer<'_>) -> Result<(Ending, Option<Limit>)> {
        ensure!(!self.is_lost, LOST);
        // In a container, a background process can have killed the first.
        let is_sent =
            self.send(order).is_ok() || self.start_again().is_ok() && self.send(order).is_ok();
        let ended = if is_sent { self.wait(answer) } else { Err(anyhow::anyhow!(LOST)) };
        ended.inspect_err(|_| {
            self.is_lost = true;
            self.session.watch.kill();
        })
    }

    fn wait(&mut self, mut answer: Answer<'_>) -> Result<(Ending, Option<Limit>)> {
        let (mut deadline, mut looked) = (Instant::now() + answer.time, Instant::now());
        let mut stopped = None;
        loop {
            let control = &self.session.control;
            // An interrupted wait is only a short one.
            let _ =
                poll(&mut [PollFd::new(control, PollFlags::IN)], Some(&Timespec::try_from(POLL)?));
            check_interrupt()?;
            ensure!(!self.session.stopper.is_stopped(), "the sandbox was closed");
            // At most so much, so that a flood does not keep the limits from being checked.
            let read = control.take(MIB).read_to_end(&mut self.received);
            let is_closed =
                read.map_or_else(|it| it.kind() != ErrorKind::WouldBlock, |it| it < MIB as usize);
            let (mut is_over, mut written) = (false, Ok(()));
            let ending = read_frames(&mut self.received, |data| {
                let count = data.len().min(answer.most_bytes.try_into().unwrap_or(usize::MAX));
                is_over |= count < data.len();
                answer.most_bytes -= count as u64;
                written = std::mem::replace(&mut written, Ok(()))
                    .and(answer.out.write_all(&data[..count]));
            })?;
            written?;
            let has_failed = ending.as_ref().is_some_and(|it| it.status != 0);
            let mut limit = None;
            if has_failed || looked.elapsed() >= POLL {
                looked = Instant::now();
                limit = self.exceeded(has_failed);
                limit.inspect(|_| self.clear());
            }
            let is_late = ending.is_none() && Instant::now() > deadline;
            ensure!(!is_late || stopped.is_none(), LOST);
            let limit =
                limit.or(is_over.then_some(Limit::Output)).or(is_late.then_some(Limit::Time));
            if stopped.is_none() && limit.is_some() {
                (stopped, deadline) = (limit, Instant::now() + PATIENCE);
                let _ = self.send(&Order::Stop);
            }
            if let Some(ending) = ending {
                return Ok((ending, stopped));
            } else if is_closed {
                self.start_again()?;
                return Ok((
                    Ending { status: 137, has_session_ended: true, ..Ending::default() },
                    stopped,
                ));
            }
        }
    }

    /// Where the first process is not the sandbox's own, a command can kill it.
    fn start_again(&mut self) -> Result<()> {
        let control = match self.session.watch.another_server() {
            Some(command) => {
                let (child, control) = spawn(command)?;
                self.session.child.replace(child).map(|mut it| it.wait()).transpose()?;
                ensure!(wait_until_ready(&control).is_ok(), LOST);
                control
            }
            None => self.session.watch.serve_again().context(LOST)?,
        };
        control.set_nonblocking(true)?;
        (self.session.control, self.received) = (control, Vec::new());
        Ok(())
    }
}
