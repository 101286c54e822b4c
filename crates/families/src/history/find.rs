//! Finds the changes that were merged into a repository.

use std::collections::HashMap;

use anyhow::Result;
use swemill_store::{Commit, History};
use swemill_syntax::Language;
use swemill_task::{Change, Layout, Recipe, Rejected, Rejection, glob_set};

use super::graph::{self, Landed};
use super::messages::closed_issues;
use super::split::{Part, Size, Split, split};

/// Where tests lie by convention. A project's layout of today may not be that of an old commit.
const USUAL_TESTS: &[&str] = &[
    "**/test",
    "**/tests",
    "**/testing/test_*",
    "**/spec",
    "**/specs",
    "**/__tests__",
    "**/testdata",
    "**/test_*.py",
    "**/*_test.*",
    "**/*_tests.*",
    "**/*.test.*",
    "**/*.spec.*",
    "**/*_spec.*",
    "**/test.*",
    "**/tests.*",
    "**/conftest.py",
];
const NEVER_SOURCE: &[&str] = &[
    "doc",
    "docs",
    "example",
    "examples",
    "bench",
    "benches",
    "benchmark",
    "benchmarks",
    ".*/**",
    "setup.py",
];
/// How many changes git compares in one call.
const BATCH: usize = 1000;

/// Which changes are looked at. An empty list of pull requests lets all through.
#[derive(Clone)]
pub struct Window {
    /// Among this many of the newest commits.
    pub commits: usize,
    pub times: std::ops::RangeInclusive<u64>,
    pub pull_requests: Vec<u64>,
    pub most: Size,
}

pub struct Found {
    pub change: Change,
    /// That of the commit that landed, then those of the others, oldest first.
    pub messages: Vec<String>,
    /// When its first commit was written.
    pub written: u64,
    pub split: Result<Split, Rejected>,
}

pub struct Finder<'a> {
    pub history: &'a History,
    pub repository: &'a str,
    /// That of the newest commit.
    pub recipe: &'a Recipe,
    pub folder: Option<&'a str>,
    pub window: &'a Window,
}

impl Finder<'_> {
    /// Every change in the window, newest first. `landed` is what a host knows, by commit.
    pub fn find(&self, commits: &[Commit], landed: &HashMap<String, Landed>) -> Result<Vec<Found>> {
        let Window { times, pull_requests, most, .. } = self.window;
        let mut groups = graph::groups(commits, landed, pull_requests);
        groups.retain(|it| {
            it.commits[0] < self.window.commits
                && times.contains(&commits[it.commits[0]].time)
                && (pull_requests.is_empty()
                    || it.pull_request.is_some_and(|it| pull_requests.contains(&it)))
        });
        let (layout, tests, aside) =
            (Layout::new(&self.recipe.paths)?, glob_set(USUAL_TESTS)?, glob_set(NEVER_SOURCE)?);
        let part = |path: &str| {
            let is_code = Language::of_path_in(path, &self.recipe.language).is_some();
            match layout.is_source(path) {
                false if layout.is_test(path) || tests.is_match(path) => Part::Test,
                is_source if is_code && (is_source || !aside.is_match(path)) => Part::Source,
                _ => Part::Other,
            }
        };

        let mut found = Vec::new();
        for groups in groups.chunks(BATCH) {
            let pair = |it: &graph::Group| {
                Some([
                    &*commits[it.parent.filter(|_| !it.is_opened)?].id,
                    &*commits[it.commits[0]].id,
                ])
            };
            let pairs = Vec::from_iter(groups.iter().filter_map(pair));
            let mut differences = self.history.differences(&pairs, self.folder)?.into_iter();
            for group in groups {
                let split = match pair(group).and_then(|_| differences.next()) {
                    Some(differences) => split(differences, &part, *most, self.history)?,
                    None if group.is_opened => Err(Rejection::BranchMerge.because("")),
                    None => Err(Rejection::NoParent.because("")),
                };
                let own = group.commits[..1]
                    .iter()
                    .chain(group.commits[1..].iter().rev())
                    .map(|at| &commits[*at]);
                let messages = Vec::from_iter(own.clone().map(|it| it.message.clone()));
                let (commit, size) =
                    (&commits[group.commits[0]], split.as_ref().ok().map(Split::size));
                let change = Change {
                    commit: commit.id.clone(),
                    parent: group.parent.map_or(String::new(), |at| commits[at].id.clone()),
                    landing: group.landing,
                    time: commit.time,
                    pull_request: group.pull_request,
                    issues: closed_issues(&messages.join("\n"), self.repository),
                    files: size.map_or(0, |it| it.files),
                    lines: size.map_or(0, |it| it.lines),
                    version: None,
                    license: None,
                    hunks_tried: 0,
                    hunks_unneeded: 0,
                    notes: Vec::new(),
                };
                let written = own.map(|it| it.written).min().unwrap_or(commit.time);
                found.push(Found { change, messages, written, split });
            }
        }
        Ok(found)
    }
}
