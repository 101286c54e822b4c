//! The process group that sandboxes start in.
//!
//! A bubblewrap that is killed while it starts leaves a child waiting for ever. So the group's
//! leader ends all its members when swemill is gone, however that came about. The group also keeps
//! Ctrl-C from ending a sandbox in a way that reads as an outcome.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};
use swemill_task::locked;

#[derive(Default)]
pub struct Group(Mutex<Option<Child>>);

impl Group {
    pub fn add(&self, command: &mut Command) -> Result<()> {
        let mut slot = locked(&self.0);
        let leader = match slot.take() {
            Some(leader) => leader,
            None => {
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", "read -r _; kill -KILL 0"]).env_clear().current_dir("/");
                shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
                shell.process_group(0).spawn().context("cannot run /bin/sh")?
            }
        };
        command.process_group(slot.insert(leader).id().try_into()?);
        Ok(())
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let leader = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = leader.as_mut().map(Child::wait);
    }
}
