//! Runs scripts right where swemill is: in an exported image, whose container is the sandbox.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use rustix::thread::{CapabilitySet, CapabilitySets};
use swemill_store::{Scratch, remove_tree};
use swemill_task::Limit;

use crate::session::{Supervisor, wait_until_ready};
use crate::shared::Shared;
use crate::{Session, Spec};

/// The container's owner sets its limits, and ends it.
struct Guest;

impl Supervisor for Guest {
    fn exceeded(&mut self, _: bool) -> Option<Limit> {
        None
    }

    fn kill(&mut self) {}

    fn outlives_its_command(&self) -> bool {
        true
    }
}

/// Of `spec`, only the variables and the limits on time and output count.
pub fn start_here(spec: &Spec, scratch: Scratch) -> Result<Session> {
    let folder = PathBuf::from("/swemill");
    remove_tree(&folder)?;
    let shared = Shared::create(folder, spec)?;
    drop_capabilities();
    let mut command = Command::new("/bin/bash");
    command.env_clear().args(["/swemill/serve.sh", "spare"]);
    Session::start(command, spec, shared, scratch, |control| {
        wait_until_ready(control)?;
        Ok((Box::new(Guest), None))
    })
}

/// The tests were validated without them, and some expect to be refused a file.
fn drop_capabilities() {
    // The tests are then this process's equals, and must not reach its output through `/proc`.
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    for capability in CapabilitySet::all().iter() {
        let _ = rustix::thread::remove_capability_from_bounding_set(capability);
    }
    let none = CapabilitySet::empty();
    let _ = rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: none, permitted: none, inheritable: none },
    );
}
