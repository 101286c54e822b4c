//! Measures a running sandbox from outside. This needs no cgroup, and holds for root too.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use swemill_store::folder_bytes;
use swemill_task::limits::MIB;
use swemill_task::{Limit, Limits};

use crate::Spec;
use crate::session::Supervisor;

/// A kept layer has to be walked to be measured.
const WALK_EVERY: Duration = Duration::from_secs(5);

pub struct Watch {
    first_process: OwnedFd,
    /// The sandbox's root folder, seen from the host.
    root: PathBuf,
    limits: Limits,
    kept: Option<(PathBuf, Instant)>,
    cpu_seconds: f64,
}

impl Watch {
    pub fn new(pid: Pid, spec: &Spec) -> Result<Self> {
        Ok(Self {
            first_process: pidfd_open(pid, PidfdFlags::empty())?,
            root: format!("/proc/{}/root", pid.as_raw_pid()).into(),
            limits: spec.limits,
            kept: spec.keep.clone().map(|folder| (folder, Instant::now())),
            cpu_seconds: 0.0,
        })
    }

    /// Until bubblewrap has moved in, the root is still the host's.
    fn is_inside(&self) -> bool {
        self.root.join("swemill/enter.sh").exists()
    }

    /// The folder of each in the sandbox's own `/proc`.
    fn processes(&self) -> impl Iterator<Item = PathBuf> + use<> {
        let entries = fs::read_dir(self.root.join("proc")).ok().filter(|_| self.is_inside());
        let entries = entries.into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
            .map(|it| it.path())
    }

    fn is_disk_full(&mut self) -> bool {
        if let Some((folder, walked)) =
            self.kept.as_mut().filter(|(_, walked)| walked.elapsed() > WALK_EVERY)
        {
            let is_over = folder_bytes(folder) > u64::from(self.limits.disk_mb) * MIB;
            *walked = Instant::now();
            return is_over;
        }
        let in_memory =
            ["tmp", "dev/shm", "."].into_iter().take(if self.kept.is_some() { 2 } else { 3 });
        in_memory
            .filter_map(|path| rustix::fs::statvfs(self.root.join(path)).ok())
            .any(|it| it.f_bavail == 0 || it.f_favail == 0)
    }
}

impl Supervisor for Watch {
    /// The kernel ends every other process of the sandbox along with the first.
    fn kill(&mut self) {
        let _ = pidfd_send_signal(&self.first_process, Signal::KILL);
    }

    /// The first process ends the rest once the script is gone.
    fn end_step(&mut self) {
        for process in self.processes().filter(|it| !it.ends_with("1")) {
            let _ = fs::File::open(process).map(|it| pidfd_send_signal(it, Signal::KILL));
        }
    }

    fn testbed(&mut self, _: &Path) -> Result<PathBuf> {
        Ok(self.root.join("testbed"))
    }

    fn exceeded(&mut self, _: bool) -> Option<Limit> {
        if !self.is_inside() {
            return None;
        }
        let (mut threads, mut pages, mut ticks) = (0, 0, 0);
        for process in self.processes() {
            let Ok(stat) = fs::read(process.join("stat")) else { continue };
            // The name, in brackets, can hold anything. proc_pid_stat(5) counts it as field 2.
            let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
            let fields: Vec<&str> =
                str::from_utf8(after_name).unwrap_or_default().split_whitespace().collect();
            let field = |number: usize| {
                fields.get(number - 3).and_then(|it| it.parse::<u64>().ok()).unwrap_or(0)
            };
            (threads, pages) = (threads + field(20), pages + field(24));
            ticks += (14..=17).map(field).sum::<u64>();
            if threads > self.limits.processes.into() {
                return Some(Limit::Processes);
            }
        }
        self.cpu_seconds = self.cpu_seconds.max(ticks as f64 / clock_ticks_per_second() as f64);
        if pages * page_size() as u64 > u64::from(self.limits.memory_mb) * MIB {
            return Some(Limit::Memory);
        }
        self.is_disk_full().then_some(Limit::Disk)
    }

    fn cpu_seconds(&self) -> f64 {
        self.cpu_seconds
    }
}
