//! The first process of an interactive sandbox. It runs inside, with no more rights than the agent.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::fd::AsFd;

use anyhow::Result;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};

use super::commands::Commands;
use super::protocol::{Ending, FRAME_BYTES, Frames, Order};
use super::{files, processes, snapshot};

/// The first argument with which the program must call [`init`].
pub const INIT: &str = "--init-in-sandbox";

pub struct Control {
    pub orders: BufReader<File>,
    pub answers: Frames<File>,
}

impl Control {
    /// `None` once swemill has gone.
    pub fn next(&mut self) -> io::Result<Option<Order>> {
        let mut line = String::new();
        let is_open = self.orders.read_line(&mut line)? > 0;
        Ok(is_open.then(|| serde_json::from_str(&line)).transpose()?)
    }

    fn answer_with(
        &mut self,
        write: impl FnOnce(&mut dyn Write) -> io::Result<Ending>,
    ) -> io::Result<Ending> {
        let mut out = BufWriter::with_capacity(FRAME_BYTES, &mut self.answers);
        let ending = write(&mut out);
        out.flush().and(ending)
    }
}

pub fn init() -> Result<()> {
    // It can be told to end every process.
    anyhow::ensure!(std::path::Path::new("/swemill/enter.sh").exists(), "this is no sandbox");
    // The agent's processes must not reach the way to swemill through `/proc`.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    // A container's engine is not this process, so orphans have to be claimed.
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut control = Control {
        orders: BufReader::new(io::stdin().as_fd().try_clone_to_owned()?.into()),
        answers: Frames(io::stdout().as_fd().try_clone_to_owned()?.into()),
    };
    control.answers.0.write_all(b"ready\n")?;
    let mut commands = Commands::default();
    loop {
        commands.wait_for_order(&control)?;
        let Some(order) = control.next()? else { return Ok(()) };
        let done = |()| Ending::default();
        let ending = match order {
            Order::Stop => continue,
            Order::Clear => {
                processes::kill_all();
                continue;
            }
            Order::Run { session } => commands.run(session, &mut control),
            Order::Put { path, is_archive } => files::put(&path, is_archive).map(done),
            Order::Get { path } => control.answer_with(|out| files::get(&path, out)),
            Order::Snapshot { paths } => {
                control.answer_with(|out| snapshot::write(paths, out).map(done))
            }
            Order::Restore => snapshot::restore().map(done),
            Order::Ping => Ok(Ending::default()),
        };
        control.answers.end(&ending.unwrap_or_else(Ending::from))?;
    }
}
