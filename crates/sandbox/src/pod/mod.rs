//! The engine inside a pod, where nothing can be mounted and no namespace made.
//!
//! Beside the worker's container, the pod has some that are slots. A slot has a read-only root, no
//! capabilities and no credentials, and sees only its own folders of the pod's volume. The worker
//! makes those folders show a stack of layers, and the slot's first process runs and ends scripts.

mod keeper;
mod layout;
mod mirror;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use swemill_store::{Scratch, free_bytes, remove_tree};
use swemill_task::limits::MIB;
use swemill_task::{Limit, Limits, check_interrupt, locked};

use self::keeper::Request;
pub use self::keeper::{KEEP, TRUST, keep};
use self::layout::PATIENCE;
pub use self::layout::{BAKED, SHARED, SLOTS, VOLUME, WRITABLE, folder};
use self::mirror::{Listings, Mirror};
use crate::clock::Demand;
use crate::mode::set_mode;
use crate::network::{self, Proxy};
use crate::session::{POLL, Supervisor, wait_until_ready};
use crate::shared::Shared;
use crate::watch::{Load, WALK_EVERY};
use crate::{Session, Spec};

/// With less room than this on the node, a failure need not be the tests' own.
const ROOM: u64 = 64 * MIB;

thread_local! {
    /// As with the other engines, a sandbox ends with the thread that started it.
    static ALIVE: Arc<()> = Arc::default();
}

struct Slot {
    keeper: BufReader<UnixStream>,
    mirror: Mirror,
    /// The thread that has it. A lease is valid while `leases` is what it was.
    owner: Weak<()>,
    leases: usize,
    /// Why nothing that ran in this pod can be believed.
    fault: Option<String>,
}

impl Slot {
    /// Starts a server of scripts, and returns its socket.
    fn serve(&mut self) -> Result<UnixStream> {
        let (control, theirs) = UnixStream::pair()?;
        self.keeper.get_mut().write_all(&[Request::Start as u8])?;
        network::send(self.keeper.get_ref(), theirs)?;
        wait_until_ready(&control).map(|()| control)
    }

    fn ask(&mut self, request: Request) -> Result<Load> {
        let mut ask = || {
            let mut line = String::new();
            self.keeper.get_mut().write_all(&[request as u8])?;
            self.keeper.read_line(&mut line)?;
            anyhow::Ok(serde_json::from_str(&line)?)
        };
        let answer = ask().context("a container of the pod has ended, perhaps for want of memory");
        answer.inspect_err(|error| self.fault = Some(error.to_string()))
    }
}

pub struct Slots {
    slots: Vec<Arc<Mutex<Slot>>>,
    listings: Listings,
    /// Whether each run waits until earlier ones have let go of their ports.
    is_patient: AtomicBool,
}

/// The kernel keeps a closed connection for a minute. Only on a port that a program chose can that be in the way.
fn is_port_held() -> bool {
    const TIME_WAIT: &str = "06";
    const FIRST_AUTOMATIC: u16 = 32768;
    let is_chosen = |address: &str| {
        address
            .rsplit(':')
            .next()
            .and_then(|it| u16::from_str_radix(it, 16).ok())
            .is_some_and(|it| it < FIRST_AUTOMATIC)
    };
    let tables =
        ["tcp", "tcp6"].map(|it| fs::read_to_string(format!("/proc/net/{it}")).unwrap_or_default());
    tables.iter().flat_map(|it| it.lines()).any(|line| matches!(Vec::from_iter(line.split_whitespace())[..], [_, local, _, TIME_WAIT, ..] if is_chosen(local)))
}

/// All the containers share the node's file of hosts. It gives the pod's name an address that a slot
/// cannot reach, and a slot could write to it.
fn settle_hosts() -> Result<()> {
    const NOBODY: Option<u32> = Some(65534);
    let (path, name) = (Path::new("/etc/hosts"), fs::read_to_string("/proc/sys/kernel/hostname")?);
    let own = format!("127.0.0.1 localhost sandbox {}\n::1 localhost\n", name.trim());
    let hosts = fs::read_to_string(path)?;
    let others = hosts.lines().filter(|it| !it.contains(name.trim()) && !it.contains("localhost"));
    match fs::write(path, own + &String::from_iter(others.flat_map(|it| [it, "\n"]))) {
        Err(error) if error.kind() == std::io::ErrorKind::ReadOnlyFilesystem => return Ok(()),
        written => written?,
    }
    Ok(std::os::unix::fs::chown(path, NOBODY, NOBODY)?)
}

impl Slots {
    /// Each slot connects once, before any untrusted code has run, and the way in is then removed.
    pub fn open() -> Result<Self> {
        ensure!(
            Path::new(VOLUME).is_dir(),
            "this command runs only in the pods that swemill makes"
        );
        let (started, mut slots) = (Instant::now(), Vec::new());
        let wait = || {
            check_interrupt()?;
            ensure!(started.elapsed() < PATIENCE, "a container of the pod did not start");
            std::thread::sleep(POLL);
            Ok(())
        };
        for root in (0..SLOTS).map(|it| Path::new(VOLUME).join(folder(it))) {
            // The node makes this folder, and fails the container if another makes it meanwhile.
            while !root.join(SHARED).is_dir() {
                wait()?;
            }
            let socket = root.join(SHARED).join(keeper::SOCKET);
            let listener = UnixListener::bind(&socket)?;
            set_mode(&socket, 0o666).and_then(|()| listener.set_nonblocking(true))?;
            let keeper = loop {
                match listener.accept() {
                    Ok((keeper, _)) => break keeper,
                    Err(_) => wait()?,
                }
            };
            keeper.set_read_timeout(Some(PATIENCE))?;
            fs::remove_file(socket)?;
            let slot = Slot {
                keeper: BufReader::new(keeper),
                mirror: Mirror::new(root),
                owner: Weak::new(),
                leases: 0,
                fault: None,
            };
            slots.push(Arc::new(Mutex::new(slot)));
        }
        settle_hosts().context("cannot write /etc/hosts")?;
        Ok(Self { slots, listings: Listings::default(), is_patient: false.into() })
    }

    /// Fails if the pod itself may have decided how some run ended.
    pub fn check(&self) -> Result<()> {
        for slot in &self.slots {
            let mut slot = locked(slot);
            slot.ask(Request::End)?;
            slot.fault.take().map_or(Ok(()), |fault| Err(anyhow::Error::msg(fault)))?;
        }
        Ok(check_interrupt()?)
    }

    /// The same, as far as that is known without ending any process.
    pub fn check_so_far(&self) -> Result<()> {
        let fault = self.slots.iter().find_map(|it| locked(it).fault.clone());
        fault.map_or(Ok(()), |it| Err(anyhow::Error::msg(it)))
    }

    /// Makes every run wait until earlier ones have let go of their ports.
    pub fn be_patient(&self) {
        self.is_patient.store(true, Ordering::SeqCst);
    }

    /// Does `work`, and again with patience if it may have lacked a port that an earlier run held.
    /// `may_repeat` is told whether one was held before `work` began.
    pub fn with_free_ports<T>(
        &self,
        work: impl Fn() -> T,
        may_repeat: impl Fn(&T, bool) -> bool,
    ) -> T {
        let was_held = is_port_held();
        let first = work();
        if !may_repeat(&first, was_held) || !was_held && !is_port_held() {
            return first;
        }
        self.is_patient.store(true, Ordering::SeqCst);
        let second = work();
        self.is_patient.store(false, Ordering::SeqCst);
        second
    }

    pub(crate) fn start(&self, spec: &Spec, scratch: Scratch) -> Result<Session> {
        check_interrupt()?;
        while self.is_patient.load(Ordering::SeqCst) && is_port_held() {
            check_interrupt()?;
            std::thread::sleep(Duration::from_secs(1));
        }
        ensure!(
            !spec.administers,
            "a pod cannot install `system` packages. Pass a --base that has them."
        );
        let free =
            self.slots.iter().map(|it| (it, locked(it))).find(|it| it.1.owner.strong_count() == 0);
        let (handle, mut slot) = free.context("the pod has no free container")?;
        slot.ask(Request::End)?;
        (slot.owner, slot.leases) = (ALIVE.with(Arc::downgrade), slot.leases + 1);
        let mut start = || {
            slot.mirror
                .show(spec, &self.listings)
                .context("cannot prepare the container's files")?;
            let shared = slot.mirror.root.join(SHARED);
            fs::read_dir(&shared)?.try_for_each(|it| remove_tree(&it?.path()))?;
            let shared = Shared::create(shared, spec)?;
            if spec.program.is_some() {
                shared.provide(
                    "serve.sh",
                    format!("exec /bin/bash {}\n", spec.server().join(" ")).as_bytes(),
                )?;
            }
            let control = slot.serve()?;
            anyhow::Ok((
                shared,
                control,
                spec.network.then(|| Proxy::start(network::bind()?)).transpose()?,
            ))
        };
        let (shared, control, proxy) =
            start().inspect_err(|error| slot.fault = Some(format!("{error:#}")))?;
        let lease = Lease {
            slot: handle.clone(),
            number: slot.leases,
            limits: spec.limits,
            keep: spec.keep.clone(),
            walked: Instant::now(),
            cpu_seconds: 0.0,
        };
        drop(slot);
        Session::of(None, control, spec, (shared, scratch), (Box::new(lease), proxy))
    }
}

struct Lease {
    slot: Arc<Mutex<Slot>>,
    number: usize,
    limits: Limits,
    keep: Option<PathBuf>,
    walked: Instant,
    cpu_seconds: f64,
}

impl Lease {
    fn slot(&self) -> Option<MutexGuard<'_, Slot>> {
        Some(locked(&self.slot)).filter(|it| it.leases == self.number)
    }
}

impl Supervisor for Lease {
    fn exceeded(&mut self, _: bool) -> Option<Limit> {
        let Some((Ok(load), root)) =
            self.slot().map(|mut it| (it.ask(Request::Measure), it.mirror.root.clone()))
        else {
            return Some(Limit::Lost);
        };
        self.cpu_seconds = self.cpu_seconds.max(load.cpu_seconds);
        if free_bytes(&root).is_ok_and(|it| it < ROOM) {
            self.slot()?.fault = Some("the node's disk is full".to_owned());
        }
        if self.walked.elapsed() > WALK_EVERY {
            self.walked = Instant::now();
            // A local sandbox has that much in each of three places.
            if self.slot()?.mirror.growth() > 3 * u64::from(self.limits.disk_mb) * MIB {
                return Some(Limit::Disk);
            }
        }
        load.exceeds(self.limits)
    }

    fn kill(&mut self) {
        let _ = self.slot().map(|mut it| it.ask(Request::End));
    }

    fn has_own_disk(&self) -> bool {
        false
    }

    fn serve_again(&mut self) -> Option<UnixStream> {
        self.slot()?.serve().ok()
    }

    /// The worker has secrets, so nothing may swap a file for a link while it reads.
    fn testbed(&mut self, _: &Path) -> Result<PathBuf> {
        let mut slot = self.slot().context("the sandbox has ended")?;
        slot.ask(Request::End)?;
        Ok(slot.mirror.root.join("testbed"))
    }

    fn demand(&mut self) -> Option<Demand> {
        let load = self.slot()?.ask(Request::MeasureThreads).ok()?;
        Some(Demand { cpu_seconds: load.cpu_seconds, runnable_threads: load.runnable_threads })
    }

    fn cpu_seconds(&self) -> f64 {
        self.cpu_seconds
    }

    fn keep(&mut self) -> Result<()> {
        let Some(folder) = &self.keep else { return Ok(()) };
        let mut slot = self.slot().context("the sandbox has ended")?;
        slot.ask(Request::End)?;
        slot.mirror.take_changes(&folder.join("upper"))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(mut slot) = self.slot() {
            slot.owner = Weak::new();
        }
    }
}
