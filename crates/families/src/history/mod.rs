//! The `history` family: the changes that were merged into a repository, each as a fix and its tests.

mod graph;
mod inline;
mod messages;
mod split;

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use swemill_store::{Commit, Difference, History};
use swemill_syntax::{Code, Language, hunks, lines};
use swemill_task::{
    Blobs, Change, Family, InMemory, Layout, Origin, Pair, Paths, Recipe, Rejected, Rejection,
    Tree, glob_set, unless_rejected,
};

pub use self::graph::Landed;
pub use self::messages::{closed_issues, pull_request};
use self::split::{Part, split};
pub use self::split::{Size, Split};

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

/// Splits the change between two trees in memory as the grader tells source from tests there.
/// `recipes` are those of the two trees.
pub fn pair(
    change: &mut Change,
    [start, changed]: [&Tree; 2],
    recipes: [&Recipe; 2],
    most: Size,
) -> Result<Result<Pair, Rejected>> {
    let both = |list: fn(&Paths) -> &Vec<String>| {
        Vec::from_iter(BTreeSet::from_iter(recipes.iter().flat_map(|it| list(&it.paths)).cloned()))
    };
    let paths = Paths { source: both(|it| &it.source), tests: both(|it| &it.tests) };
    let layout = Layout::new(&paths)?;
    let discarded =
        swemill_harness::discarded(&recipes[1].test.runner, [start, changed], &layout, &InMemory)?;
    let part = |path: &str| match discarded.contains(path) {
        _ if layout.is_test(path) => Part::Test,
        true if !is_prose(path) => Part::Setting,
        false if layout.is_source(path) => Part::Source,
        _ => Part::Other,
    };
    let differences = start.differences(changed).into_iter().map(|path| Difference {
        old: start.get(&path).cloned(),
        new: changed.get(&path).cloned(),
        path,
    });
    let split = unless_rejected!(split(differences.collect(), &part, most, &InMemory)?);
    Size { files: change.files, lines: change.lines } = split.size();
    let with = |part: Vec<&Difference>| {
        let mut tree = start.clone();
        part.into_iter().for_each(|it| tree.set(&it.path, it.new.clone()));
        tree
    };
    Ok(Ok(Pair {
        origin: origin(Family::History, change, split.main(), &InMemory)?,
        solved: with(split.source.iter().map(|it| &it.0).chain(&split.other).collect()),
        tested: with(split.tests.iter().collect()),
        start: start.clone(),
        paths,
    }))
}

/// What no test reads, as far as a name can tell. It would describe the fix, so it stays with it.
fn is_prose(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    ["doc", "docs", "example", "examples", "changelog", "changes", "news", ".github", ".changeset"]
        .contains(&top)
        || [".md", ".rst", ".adoc"].iter().any(|it| path.ends_with(it))
        || top == path
            && ["AUTHORS", "CHANGE", "CONTRIBUT", "HISTORY", "NEWS", "README"]
                .iter()
                .any(|it| top.to_uppercase().starts_with(it))
}

/// Where most of a fix lies.
pub(crate) fn origin(
    family: Family,
    change: &Change,
    main: Option<&Difference>,
    blobs: &dyn Blobs,
) -> Result<Origin> {
    let read = |file: Option<&swemill_task::File>| {
        file.map(|it| blobs.read(it)).transpose().map(Option::unwrap_or_default)
    };
    let (old, new) =
        (read(main.and_then(|it| it.old.as_ref()))?, read(main.and_then(|it| it.new.as_ref()))?);
    let path = main.map_or(String::new(), |it| it.path.clone());
    let span = hunks(&old, &new)
        .into_iter()
        .max_by_key(|it| it.old.len() + it.new.len())
        .map_or(0..0, |it| it.new);
    let parsed = Language::of_path(&path).and_then(|it| Some((it, it.parse(&new)?)));
    let code = parsed.as_ref().map(|(language, tree)| Code::read(language, &new, tree));
    let around = code
        .iter()
        .flat_map(|it| &it.entities)
        .filter(|it| it.span.start <= span.end && span.start < it.span.end);
    let entity = around.min_by_key(|it| it.span.len());
    Ok(Origin {
        family,
        strategy: change.landing.name().to_owned(),
        line: lines::number(&new, span.start),
        entity: entity.map_or(String::new(), |it| it.name.clone()),
        tags: Vec::new(),
        model: None,
        complexity: entity.map_or(0, |it| it.complexity()),
        path,
    })
}
