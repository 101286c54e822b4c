//! Finds other agents' trajectories among the user's files, and the task that each is of.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use swemill_rollout::{Foreign, Work};
use swemill_task::limits::TRAJECTORY_BYTES;
use swemill_task::{BadInput, TaskId};
use walkdir::WalkDir;

use crate::user_file;

/// The exceptions of a Harbor trial that are the agent's own doing.
const LIMITS: [&str; 5] = [
    "AgentTimeoutError",
    "ContextWindowExceededError",
    "ContextLengthExceededError",
    "OutputTokenExceededError",
    "OutputLengthExceededError",
];

/// Those that are named, and those in the named folders that could be trajectories.
pub fn files(paths: &[PathBuf]) -> Result<Vec<PathBuf>, BadInput> {
    let mut files = Vec::new();
    for entry in paths.iter().flat_map(|it| WalkDir::new(it).sort_by_file_name()) {
        let entry =
            entry.map_err(|error| BadInput(format!("cannot read trajectories: {error}")))?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if entry.path().is_file()
            && (entry.depth() == 0 || name.ends_with(".json") || name.ends_with(".traj"))
        {
            files.push(main_of_trial(entry.path()).unwrap_or(entry.into_path()));
        }
    }
    let mut seen = HashSet::new();
    files.retain(|it| seen.insert(it.clone()));
    Ok(files)
}

/// A Harbor trial is one attempt, and can have several trajectories. The agent's own tells most.
fn main_of_trial(path: &Path) -> Option<PathBuf> {
    let is_trajectory = path.file_name()?.to_string_lossy().contains("trajectory");
    let names = ["mini-swe-agent.trajectory.json", "swe-agent.trajectory.json", "trajectory.json"];
    let main = names.iter().map(|it| path.with_file_name(it)).find(|it| it.is_file());
    main.filter(|_| is_trajectory && trial(path).is_some())
}

fn json(path: &Path) -> Result<Value> {
    serde_json::from_str(&user_file::read(path, TRAJECTORY_BYTES)?).context("it is not JSON")
}

/// `None` for a file of another kind, such as an agent's predictions or settings.
pub fn read(path: &Path) -> Result<Option<Foreign>> {
    let mut foreign = Foreign::parse(&json(path)?)?;
    let result = foreign.as_ref().and_then(|_| trial(path)).unwrap_or_default();
    let fault = result["exception_info"]["exception_type"].as_str();
    match foreign.as_mut().zip(fault) {
        Some((foreign, fault)) if LIMITS.contains(&fault) => foreign.end_at_limit(),
        Some((foreign, fault)) => {
            foreign.work = Work::Unknown(format!(
                "its trial ended with `{fault:.60}`, which need not be the model's fault"
            ))
        }
        None => {}
    }
    Ok(foreign)
}

/// The result of the Harbor trial that a trajectory is part of.
fn trial(path: &Path) -> Option<Value> {
    json(&std::path::absolute(path).ok()?.parent()?.with_file_name("result.json")).ok()
}

/// By what it says itself, else by its file's or its folders' names, else by the result of its Harbor trial.
pub fn task_of<'a>(path: &Path, foreign: &Foreign, known: &'a [TaskId]) -> Option<&'a TaskId> {
    let find = |name: &str| {
        let name = name.trim().to_lowercase();
        let id = TaskId(name.trim_end_matches(".json").trim_end_matches(".traj").to_owned());
        Some(&known[known.binary_search(&id).ok()?])
    };
    let path = std::path::absolute(path).ok()?;
    let by_trial = || find(trial(&path)?["task_name"].as_str()?.rsplit('/').next()?);
    let by_name = || path.iter().rev().find_map(|it| find(it.to_str()?));
    foreign.task.as_deref().and_then(find).or_else(by_name).or_else(by_trial)
}
