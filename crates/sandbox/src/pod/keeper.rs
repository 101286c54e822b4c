//! The first process of a slot. Nothing in the slot can signal or trace it, and it can end all the rest.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustix::process::{
    DumpableBehavior, Pid, Signal, WaitOptions, getpid, kill_process_group, set_dumpable_behavior,
    wait,
};

use super::layout::{PATIENCE, SHARED};
use crate::network;
use crate::session::POLL;
use crate::watch::{Load, processes, runnable_threads};

/// The first argument with which the program must call [`keep`].
pub const KEEP: &str = "--keep-slot";
/// With this as the second, a slot also works where it cannot be kept off the network.
pub const TRUST: &str = "--trust-network-policy";
pub const SOCKET: &str = "socket";

#[derive(Clone, Copy)]
pub enum Request {
    /// The socket of a new server of scripts follows. This has no answer, and the others have a [`Load`].
    Start,
    Measure,
    /// The same, with the threads that are runnable.
    MeasureThreads,
    End,
}

fn others() -> impl Iterator<Item = PathBuf> {
    processes(Path::new("/proc")).filter(|it| !it.ends_with("1"))
}

fn reap() {
    while let Ok(Some(_)) = wait(WaitOptions::NOHANG) {}
}

/// The runtime makes `/dev` writable, whatever the pod asks. The worker looks after `/dev/shm`.
fn devices() -> Result<BTreeMap<PathBuf, (u64, u32)>> {
    let entries = fs::read_dir("/dev")?.chain(fs::read_dir("/dev/mqueue").into_iter().flatten());
    entries
        .filter(|it| !it.as_ref().is_ok_and(|it| it.path() == Path::new("/dev/shm")))
        .map(|it| {
            Ok(it.and_then(|it| it.metadata().map(|meta| (it.path(), (meta.ino(), meta.mode()))))?)
        })
        .collect()
}

fn end_all(known: &BTreeMap<PathBuf, (u64, u32)>) -> Result<()> {
    // Every process of the slot descends from this one, so with no child left there is none.
    loop {
        // To the kernel, the group 1 is every other process at once, which none can outrun by forking.
        let _ = kill_process_group(Pid::INIT, Signal::KILL);
        if matches!(wait(WaitOptions::empty()), Err(rustix::io::Errno::CHILD)) {
            break;
        }
    }
    let is_used = |kind: &&str| {
        fs::read_to_string(format!("/proc/sysvipc/{kind}")).is_ok_and(|it| it.lines().count() > 1)
    };
    if ["msg", "sem", "shm"].iter().any(is_used) {
        Command::new("/usr/bin/ipcrm").arg("--all").status()?;
    }
    for path in devices()?.keys().filter(|it| !known.contains_key(*it)) {
        swemill_store::remove_tree(path)?;
    }
    ensure!(devices()? == *known, "the code under test has changed /dev");
    Ok(())
}

/// The kernel can kill one process of a container and leave the rest, which would read as the tests' own failure.
fn has_run_out() -> bool {
    let counters = ["memory.events", "memory/memory.oom_control"]
        .map(|it| fs::read_to_string(format!("/sys/fs/cgroup/{it}")));
    counters
        .iter()
        .flatten()
        .flat_map(|it| it.lines())
        .any(|it| it.starts_with("oom_kill ") && it != "oom_kill 0")
}

/// Serves the worker until that has gone.
pub fn keep(trusts_network_policy: bool) -> Result<()> {
    ensure!(getpid().is_init(), "this command runs only in the pods that swemill makes");
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    let (started, known) = (Instant::now(), devices()?);
    let mut worker = loop {
        match UnixStream::connect(Path::new("/").join(SHARED).join(SOCKET)) {
            Err(_) if started.elapsed() < PATIENCE => std::thread::sleep(POLL),
            connected => break connected?,
        }
    };
    swemill_loopback::confine().or_else(|error| trusts_network_policy.then_some(()).ok_or(error)).context(
        "this node cannot keep the code under test off the network, which takes Linux 5.9 and no gVisor. \
         If your cluster enforces deploy/network-policy.yaml, pass --trust-network-policy",
    )?;
    let mut request = [0];
    while worker.read_exact(&mut request).is_ok() {
        if request[0] == Request::Start as u8 {
            let control: OwnedFd = network::receive(&worker)?;
            let mut server = Command::new("/bin/bash");
            server.arg("/swemill/serve.sh").env_clear().env("PATH", "/usr/bin:/bin");
            server.stdin(control.try_clone()?).stdout(control).spawn()?;
            continue;
        }
        reap();
        if request[0] == Request::End as u8 {
            end_all(&known)?;
            ensure!(
                !has_run_out(),
                "the kernel ended a process for want of memory. Check --memory-limit"
            );
        }
        let mut load = Load::of(others(), u32::MAX);
        if request[0] == Request::MeasureThreads as u8 {
            load.runnable_threads = runnable_threads(others());
        }
        worker.write_all((serde_json::to_string(&load)? + "\n").as_bytes())?;
    }
    Ok(())
}
