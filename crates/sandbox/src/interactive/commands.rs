//! Runs an agent's commands, inside its sandbox: each in a new shell, or in one that lasts.

use std::collections::HashMap;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions, kill_process, pidfd_open};

use super::init::Control;
use super::processes;
use super::protocol::{ACTION, Ending, FRAME_BYTES, INPUT, Order, PRELUDE};

pub const MOST_SESSIONS: usize = 64;
/// How often ended processes are looked for, while a command runs and while none does.
const GLANCES: (Duration, Duration) = (Duration::from_millis(25), Duration::from_secs(1));
/// How long a lasting shell gets to leave a command that is stopped.
const GRACE: Duration = Duration::from_millis(500);
/// An agent yields to the grader's runs.
const NICENESS: i32 = 10;
/// A lasting shell gives each command's status on descriptor 8, and leaves one on SIGUSR1.
const SESSION_START: &str = "exec 8>&2 2>&1\ntrap 'builtin return 130 2>/dev/null' USR1\n";

struct Shell {
    process: Pid,
    /// It becomes readable when the shell has ended.
    ending: OwnedFd,
    status: Option<u8>,
    output: Option<PipeReader>,
    /// Only a lasting one has these.
    lines: Option<PipeWriter>,
    statuses: Option<PipeReader>,
}

#[derive(Default)]
pub struct Commands {
    sessions: HashMap<String, Shell>,
    /// Where background processes write. Nobody wants that, but they would die if nobody read it.
    leftovers: Vec<PipeReader>,
}

fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    Ok((reader, writer))
}

/// Passes on what a pipe holds now, and says whether more can come.
fn drain(mut pipe: &PipeReader, out: &mut dyn Write) -> io::Result<bool> {
    let mut buffer = [0; FRAME_BYTES];
    match pipe.read(&mut buffer) {
        Ok(count) => out.write_all(&buffer[..count]).map(|()| count > 0),
        Err(_) => Ok(true),
    }
}

fn drain_open(pipe: &mut Option<PipeReader>, out: &mut dyn Write) -> io::Result<()> {
    if pipe.as_ref().map(|it| drain(it, out)).transpose()? == Some(false) {
        *pipe = None;
    }
    Ok(())
}

fn action() -> String {
    format!(
        "{{ builtin source /swemill/{PRELUDE} && builtin source /swemill/{ACTION}; }} </swemill/{INPUT}"
    )
}

impl Shell {
    fn start(lasts: bool) -> io::Result<Self> {
        let (output, written) = pipe()?;
        let mut command = Command::new("bash");
        command.process_group(0).stdout(written.try_clone()?);
        command.current_dir(if Path::new("/testbed").is_dir() { "/testbed" } else { "/" });
        let (mut lines, mut statuses) = (None, None);
        if lasts {
            let ((read, mut writer), (reader, said)) = (io::pipe()?, pipe()?);
            writer.write_all(SESSION_START.as_bytes())?;
            command.arg("-s").stdin(read).stderr(said);
            (lines, statuses) = (Some(writer), Some(reader));
        } else {
            command.args(["-c", &action()]).stdin(Stdio::null()).stderr(written);
        }
        let process = Pid::from_child(&command.spawn()?);
        let _ = rustix::process::setpriority_process(Some(process), NICENESS);
        let ending = pidfd_open(process, PidfdFlags::empty())?;
        Ok(Self { process, ending, status: None, output: Some(output), lines, statuses })
    }
}

impl Commands {
    /// Reaps what has ended, and empties the pipes that no command is waited on for.
    fn tidy(&mut self, mut running: Option<&mut Shell>) {
        while let Ok(Some((process, ending))) = rustix::process::wait(WaitOptions::NOHANG) {
            let status = ending.exit_status().or(ending.terminating_signal().map(|it| 128 + it));
            let mut shells = self.sessions.values_mut().chain(running.as_deref_mut());
            if let Some(shell) = shells.find(|it| it.process == process) {
                shell.status = status.map(|it| it as u8);
            }
        }
        let ended = self.sessions.extract_if(|_, it| it.status.is_some());
        self.leftovers.extend(ended.filter_map(|it| it.1.output));
        self.leftovers.retain(|it| drain(it, &mut io::sink()).unwrap_or(false));
        for shell in self.sessions.values_mut() {
            let _ = drain_open(&mut shell.output, &mut io::sink());
        }
    }

    /// Waits a moment for anything to happen, and says whether an order has come.
    fn glance(&self, control: &Control, running: Option<&Shell>) -> io::Result<bool> {
        if !control.orders.buffer().is_empty() {
            return Ok(true);
        }
        let outputs = self.sessions.values().chain(running).flat_map(|it| &it.output);
        let pipes =
            outputs.chain(&self.leftovers).chain(running.and_then(|it| it.statuses.as_ref()));
        let mut sources = vec![PollFd::new(control.orders.get_ref(), PollFlags::IN)];
        sources.extend(pipes.map(|it| PollFd::new(it, PollFlags::IN)));
        sources.extend(running.map(|it| PollFd::new(&it.ending, PollFlags::IN)));
        let time = if running.is_some() { GLANCES.0 } else { GLANCES.1 };
        // An interrupted wait is only a short one.
        let _ = poll(&mut sources, Some(&Timespec::try_from(time).map_err(io::Error::other)?));
        Ok(!sources[0].revents().is_empty())
    }

    pub fn wait_for_order(&mut self, control: &Control) -> io::Result<()> {
        loop {
            let has_order = self.glance(control, None)?;
            self.tidy(None);
            if has_order {
                return Ok(());
            }
        }
    }

    pub fn run(&mut self, session: Option<String>, control: &mut Control) -> io::Result<Ending> {
        let known = session.as_ref().and_then(|it| self.sessions.remove(it));
        if known.is_none() && session.is_some() && self.sessions.len() >= MOST_SESSIONS {
            return Err(io::Error::other(format!(
                "an episode has at most {MOST_SESSIONS} sessions"
            )));
        }
        let mut earlier = processes::all();
        let mut shell = match known.map_or_else(|| Shell::start(session.is_some()), Ok) {
            Ok(shell) => shell,
            Err(error) => {
                writeln!(control.answers, "bash cannot be started: {error}")?;
                return Ok(Ending { status: 126, ..Ending::default() });
            }
        };
        if let Some(lines) = &mut shell.lines {
            earlier.insert(shell.process.as_raw_pid());
            // If the shell has gone, that is seen below.
            let _ = writeln!(lines, "{} 8>&-; builtin echo \"$?\" >&8", action());
        }
        let (mut said, mut stopped) = (Vec::new(), None::<Instant>);
        let status = loop {
            let has_order = self.glance(control, Some(&shell))?;
            self.tidy(Some(&mut shell));
            drain_open(&mut shell.statuses, &mut said)?;
            let last =
                said.strip_suffix(b"\n").and_then(|it| it.rsplit(|&byte| byte == b'\n').next());
            let status = shell.status.or(last.and_then(|it| str::from_utf8(it).ok()?.parse().ok()));
            // The status comes after the output, so that is all in the pipe by now.
            drain_open(&mut shell.output, &mut control.answers)?;
            if let Some(status) = status {
                break status;
            }
            match has_order.then(|| control.next()).transpose()? {
                Some(None) => return Err(io::ErrorKind::BrokenPipe.into()),
                Some(Some(Order::Clear)) => processes::kill_all(),
                Some(_) => {
                    stopped.get_or_insert_with(Instant::now);
                }
                None => {}
            }
            if let Some(stopped) = stopped {
                let is_spared = shell.lines.is_some() && stopped.elapsed() < GRACE;
                let _ = kill_process(
                    shell.process,
                    if is_spared { Signal::USR1 } else { Signal::KILL },
                );
                processes::kill_new(&earlier, shell.process);
            }
        };
        let has_session_ended = session.is_some() && shell.status.is_some();
        match session.filter(|_| shell.status.is_none()) {
            Some(name) => drop(self.sessions.insert(name, shell)),
            None => self.leftovers.extend(shell.output),
        }
        Ok(Ending { status, has_session_ended, ..Ending::default() })
    }
}
