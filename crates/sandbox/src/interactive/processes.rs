//! The processes of an interactive sandbox, as its first process sees them.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};

use crate::watch::{parent_of, processes};

/// How often the processes are gone through, since they can fork meanwhile.
const ROUNDS: usize = 20;

fn id(folder: &Path) -> Option<i32> {
    folder.file_name()?.to_str()?.parse().ok()
}

pub fn all() -> HashSet<i32> {
    processes(Path::new("/proc")).filter_map(|it| id(&it)).collect()
}

/// All but this one. The group of the first process is `-1`, which stands for every process.
pub fn kill_all() {
    let _ = kill_process_group(Pid::INIT, Signal::KILL);
}

/// Kills what a command has started: those that are not among `earlier`, and that come from `shell`
/// or have lost their parent. What an earlier background process has started meanwhile stays.
pub fn kill_new(earlier: &HashSet<i32>, shell: Pid) {
    let (starters, mut killed) = ([shell, getpid()].map(Pid::as_raw_pid), HashSet::new());
    for _ in 0..ROUNDS {
        let with_parent = |it: std::path::PathBuf| Some((id(&it)?, parent_of(&it)?));
        let parents =
            HashMap::<_, _>::from_iter(processes(Path::new("/proc")).filter_map(with_parent));
        let is_the_commands = |process: &&i32| {
            let line = std::iter::successors(Some(*process), |it| parents.get(it));
            let elder = line.take(parents.len() + 1).find(|it| earlier.contains(it));
            !earlier.contains(process) && elder.is_some_and(|it| starters.contains(it))
        };
        let new =
            Vec::from_iter(parents.keys().filter(is_the_commands).filter(|it| killed.insert(**it)));
        if new.is_empty() {
            break;
        }
        for process in new.into_iter().filter_map(|it| Pid::from_raw(*it)) {
            let _ = kill_process(process, Signal::KILL);
        }
    }
}
