//! The user's choices that families read.

use serde::{Deserialize, Serialize};
use swemill_store::license::AllowList;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Options {
    /// Fixes the order of the candidates.
    pub seed: u64,
    pub license: Option<AllowList>,
    /// How many mutants measure the tests of each `build` task.
    pub strength_mutants: usize,
    /// How many hunks of a fix are left out in turn.
    pub hunk_runs: usize,
    pub changes: ChangeOptions,
}

/// Which real changes are looked at, and where their issues come from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ChangeOptions {
    /// Among so many of the newest commits.
    pub commits: Option<usize>,
    /// In seconds since 1970.
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// An empty list lets all through.
    pub pull_requests: Vec<u64>,
    pub most_files: usize,
    pub most_lines: usize,
    pub asks_github: bool,
    /// Of a GitHub Enterprise server.
    pub github_url: Option<String>,
    /// The repository's name there, if it is not that of its remote.
    pub github_repo: Option<String>,
    /// The longest wait for a rate limit, in seconds.
    pub github_wait: u64,
}
