//! Measures a running sandbox from outside. This needs no cgroup, and holds for root too.

use std::fs;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::fs::{Mode, OFlags};
use rustix::param::{clock_ticks_per_second, page_size};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use serde::{Deserialize, Serialize};
use swemill_store::folder_bytes;
use swemill_task::limits::{MIB, NESTING};
use swemill_task::{Limit, Limits};

use crate::Spec;
use crate::clock::Demand;
use crate::session::Supervisor;

/// A kept layer has to be walked to be measured.
pub const WALK_EVERY: Duration = Duration::from_secs(5);

/// What some processes take.
#[derive(Default, Serialize, Deserialize)]
pub struct Load {
    threads: u64,
    bytes: u64,
    pub cpu_seconds: f64,
    /// It is counted only on request.
    pub runnable_threads: usize,
}

impl Load {
    /// Of their folders in a `/proc`. Counting stops past `most` threads.
    pub fn of(processes: impl Iterator<Item = PathBuf>, most: u32) -> Self {
        let mut load = Self::default();
        for stat in processes.flat_map(|it| fs::read(it.join("stat"))) {
            let fields = fields_from_third(&stat);
            let field = |number: usize| {
                fields.get(number - 3).and_then(|it| it.parse::<u64>().ok()).unwrap_or(0)
            };
            load.threads += field(20);
            load.bytes += field(24) * page_size() as u64;
            load.cpu_seconds +=
                (14..=17).map(field).sum::<u64>() as f64 / clock_ticks_per_second() as f64;
            if load.threads > most.into() {
                break;
            }
        }
        load
    }

    pub fn exceeds(&self, limits: Limits) -> Option<Limit> {
        let memory = (self.bytes > u64::from(limits.memory_mb) * MIB).then_some(Limit::Memory);
        (self.threads > limits.processes.into()).then_some(Limit::Processes).or(memory)
    }
}

/// The fields of proc_pid_stat(5) after the name, which is in brackets and can hold anything.
fn fields_from_third(stat: &[u8]) -> Vec<&str> {
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    str::from_utf8(after_name).unwrap_or_default().split_whitespace().collect()
}

/// For a process's folder in a `/proc`.
pub fn parent_of(process: &Path) -> Option<i32> {
    fields_from_third(&fs::read(process.join("stat")).ok()?).get(1)?.parse().ok()
}

/// Adds the paths below an open folder. It follows no link, whatever is renamed meanwhile.
fn list_below(folder: OwnedFd, path: &[u8], depth: usize, paths: &mut Vec<Vec<u8>>) -> Result<()> {
    ensure!(depth < NESTING, "its folders are nested over {NESTING} deep");
    let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    for entry in rustix::fs::Dir::read_from(&folder)?.flatten() {
        let name = entry.file_name();
        if name != c"." && name != c".." {
            let own = [path, b"/", name.to_bytes()].concat();
            if let Ok(inner) = rustix::fs::openat(&folder, name, flags, Mode::empty()) {
                list_below(inner, &own, depth + 1, paths)?;
            }
            paths.push(own);
        }
    }
    Ok(())
}

/// How many threads of these processes run, or wait for a processor or for the disk.
pub fn runnable_threads(folders: impl Iterator<Item = PathBuf>) -> usize {
    let threads = folders.flat_map(|it| processes(&it.join("task")));
    let stats = threads.flat_map(|it| fs::read(it.join("stat")));
    stats.filter(|it| matches!(fields_from_third(it).first(), Some(&("R" | "D")))).count()
}

/// The folder of each process in a `/proc`.
pub fn processes(proc: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(proc).into_iter().flatten().flatten();
    entries
        .filter(|it| it.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit))
        .map(|it| it.path())
}

pub struct Watch {
    first_process: OwnedFd,
    /// The sandbox's root folder, seen from the host.
    root: PathBuf,
    /// Where the outer bubblewrap has the layer that is written to.
    upper: PathBuf,
    limits: Limits,
    kept: Option<(PathBuf, Instant)>,
    cpu_seconds: f64,
    threads: u64,
}

impl Watch {
    pub fn new(pid: Pid, spec: &Spec, upper: PathBuf) -> Result<Self> {
        Ok(Self {
            first_process: pidfd_open(pid, PidfdFlags::empty())?,
            root: format!("/proc/{}/root", pid.as_raw_pid()).into(),
            limits: spec.limits,
            kept: spec.keep.clone().map(|folder| (folder, Instant::now())),
            cpu_seconds: 0.0,
            threads: 0,
            upper,
        })
    }

    /// Until bubblewrap has moved in, the root is still the host's.
    fn is_inside(&self) -> bool {
        self.root.join("swemill/enter.sh").exists()
    }

    /// The folder of each in the sandbox's own `/proc`.
    fn processes(&self) -> impl Iterator<Item = PathBuf> + use<> {
        self.is_inside().then(|| processes(&self.root.join("proc"))).into_iter().flatten()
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

    fn changed_paths(&mut self) -> Result<Vec<Vec<u8>>> {
        let outer = self.root.parent().and_then(parent_of).context("the sandbox has ended")?;
        let upper = format!("/proc/{outer}/root{}", std::path::absolute(&self.upper)?.display());
        let mut paths = Vec::new();
        list_below(fs::File::open(upper)?.into(), b"", 0, &mut paths).map(|()| paths)
    }

    fn is_busy(&self) -> bool {
        self.threads > 1
    }

    fn exceeded(&mut self, _: bool) -> Option<Limit> {
        if !self.is_inside() {
            return None;
        }
        let load = Load::of(self.processes(), self.limits.processes);
        self.cpu_seconds = self.cpu_seconds.max(load.cpu_seconds);
        self.threads = load.threads;
        load.exceeds(self.limits).or_else(|| self.is_disk_full().then_some(Limit::Disk))
    }

    fn demand(&mut self) -> Option<Demand> {
        let runnable_threads = runnable_threads(self.processes());
        Some(Demand { cpu_seconds: self.cpu_seconds, runnable_threads })
    }

    fn cpu_seconds(&self) -> f64 {
        self.cpu_seconds
    }
}
