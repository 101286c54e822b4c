//! What an instrumented runner has to provide, and the runs that all of them share.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use regex::bytes::{Captures, Regex};
use serde::{Deserialize, Serialize};
use swemill_syntax::{Body, Edit, Span};
use swemill_task::{Recipe, Report, Script, Site, TestId};

use super::Function;
use crate::{Run, Shell, TestPlan};

/// What a sandbox keeps for later ones, apart from what its tools keep by themselves.
pub const WARM: &str = "/opt/swemill/warm";
/// A part with more chosen tests than this is run whole, since their names would not fit a command.
pub(crate) const MOST_NAMES: usize = 500;
/// In seconds, what starting a program costs beside its tests.
const START_UP: f64 = 0.02;
/// And what a test is taken to need that is too quick for its runner's clock.
const LEAST: f64 = 0.002;

/// Regions by file, as their positions in it.
pub type Reached = Vec<(String, Vec<usize>)>;

/// Tests that passed in one process, and what they reached.
#[derive(Default, Serialize, Deserialize)]
pub struct Trace {
    pub tests: Vec<TestId>,
    pub seconds: f64,
    pub is_opaque: bool,
    pub ran: Reached,
    /// What was run before any test of its part. Only the first trace of a part has it.
    pub loaded: Reached,
}

/// A suite that is compiled, and can be run in any sandbox that gets its products.
#[derive(Default)]
pub struct Programs {
    /// By part.
    pub(crate) parts: BTreeMap<String, String>,
    pub(crate) examples: BTreeMap<TestId, Example>,
    /// The probes that were reached during the build, as by a macro.
    pub reached: Vec<usize>,
    /// The files that are known to be no part of the build.
    pub unbuilt: Vec<String>,
}

pub(crate) struct Example {
    pub site: Site,
    /// Its program, and whether that is meant to succeed. Some examples are only compiled.
    pub program: Option<(String, bool)>,
}

/// Where a compiler found an error: so many bytes after the start of a line, counted from 1.
pub struct Fault {
    pub(crate) path: String,
    pub(crate) line: usize,
    pub(crate) bytes: usize,
}

impl Fault {
    /// Those that `pattern` finds in a compiler's output. Its groups are a path and a line.
    pub(crate) fn all(pattern: &Option<Regex>, output: &[u8]) -> Vec<Self> {
        let fault = |found: Captures<'_>| {
            let [path, line] = found.extract().1.map(String::from_utf8_lossy);
            Some(Self { path: path.into_owned(), line: line.parse().ok()?, bytes: 0 })
        };
        pattern.iter().flat_map(|it| it.captures_iter(output)).filter_map(fault).collect()
    }
}

/// Each run takes its tests from the plan's `only`.
pub trait InstrumentedRunner: Send + Sync {
    /// The process that a test runs in, and the least of it that can be run alone.
    fn place<'a>(&'a self, test: &'a TestId) -> (&'a str, &'a str);

    /// Nothing, for a function that cannot hold a probe. `text` is that of its file.
    fn probe(&self, path: &str, text: &[u8], function: &Function, number: usize) -> Vec<Edit>;

    /// Code for the top of a function, that runs `edited` in place of its body on `choice`.
    fn arm(&self, _path: &str, _body: &Body, _edited: &[u8], _choice: usize) -> Option<Vec<u8>> {
        None
    }

    /// What each arm needs at the end of the function.
    fn end_of_arm(&self) -> Option<&'static str> {
        None
    }

    /// Whether it has arms, and programs that outlast their build.
    fn is_compiled(&self) -> bool;

    /// Whether [`Self::run_written`] builds all that an edit of this part of a file can change.
    fn builds_enough(&self, _text: &[u8], _edit: &Span) -> bool {
        true
    }

    /// Whether the project's own build can refuse code that [`Self::run_written`] takes.
    fn is_lenient(&self) -> bool {
        false
    }

    /// Whether later runs need something that a build has written, outside the usual places.
    fn keeps(&self, _path: &Path, _is_folder: bool) -> bool {
        false
    }

    /// What a file needs for its probes and arms.
    fn support(&self, _path: &str, _text: &[u8]) -> Vec<Edit> {
        Vec::new()
    }

    /// Fills the caches that make later runs quicker, on the solved tree.
    fn warm_up(&self, _: &mut Run<'_>) -> Result<()> {
        Ok(())
    }

    /// By default the recipe's `build`, with no fault that can be placed.
    fn compile(&self, run: &mut Run<'_>) -> Result<Result<Programs, Vec<Fault>>> {
        if !run.build()? {
            return Ok(Err(Vec::new()));
        }
        Ok(Ok(Programs { reached: reached(run)?, ..Programs::default() }))
    }

    /// By default a run of the tree as it is, without the recipe's `build`.
    fn run_compiled(&self, run: &mut Run<'_>, _: &Programs) -> Result<()> {
        let recipe = &Recipe { build: Vec::new(), ..run.plan.recipe.clone() };
        let plan = TestPlan { recipe, ..*run.plan };
        ((), run.report, run.log) =
            within(run.shell, &plan, run.most_failures, |run| self.run_written(run))?;
        Ok(())
    }

    /// Builds what the tests need of the tree as it is. Only new warnings are reported.
    fn run_written(&self, run: &mut Run<'_>) -> Result<()>;

    /// Whether [`Self::run_written`] finds the copies of tests that are named beside their originals.
    fn runs_copies(&self) -> bool {
        true
    }

    /// Whether it has a quicker way to tell what a statement's example does, in a worker.
    fn rehearses(&self, _: &Recipe, _: &Script) -> bool {
        false
    }

    /// Whether such an example passes. The run's log gets its output.
    fn rehearse(&self, _: &mut Run<'_>, _: &Script) -> Result<bool> {
        Ok(false)
    }

    /// How much it takes to build a part after an edit of `path`, beside the others.
    fn cost(&self, _part: &str, _path: &str) -> usize {
        0
    }

    /// Whether the suite is whole after the tests `gone` have been taken out of `files`.
    /// `None` where only a cold run can tell.
    fn survives(
        &self,
        run: &mut Run<'_>,
        files: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>>;
}

/// Gives `work` a run, which ends early once more than `most_failures` tests have failed.
pub fn within<T>(
    shell: &mut dyn Shell,
    plan: &TestPlan<'_>,
    most_failures: usize,
    work: impl FnOnce(&mut Run<'_>) -> Result<T>,
) -> Result<(T, Report, Vec<u8>)> {
    let mut run = Run { most_failures, ..Run::new(shell, plan) };
    Ok((work(&mut run)?, run.report, run.log))
}

/// Runs some tests of a tree with probes. Returns how long they took and the probes that they
/// reached, if they all pass.
pub fn trace(
    runner: &dyn InstrumentedRunner,
    shell: &mut dyn Shell,
    plan: &TestPlan<'_>,
    programs: &Programs,
    tests: &BTreeSet<TestId>,
) -> Result<Option<(f64, Vec<usize>)>> {
    let plan = TestPlan { only: Some(tests), ..*plan };
    let (mut run, started) = (Run::new(shell, &plan), Instant::now());
    runner.run_compiled(&mut run, programs)?;
    let (seconds, reached) = (started.elapsed().as_secs_f64(), reached(&mut run)?);
    let passed = run.report.stopped.is_none() && tests.iter().all(|id| run.report.passed(id));
    let reported: f64 = run.report.tests.values().map(|it| it.seconds).sum();
    Ok(passed.then_some(((seconds - START_UP).max(reported).max(LEAST), reached)))
}

/// The probes that have been reached since the last call.
pub(crate) fn reached(run: &mut Run<'_>) -> Result<Vec<usize>> {
    let step = run.step("cat /tmp/.reached && : >/tmp/.reached")?;
    Ok(String::from_utf8_lossy(&step.stdout).lines().flat_map(str::parse).collect())
}

/// The plan's tests by their parts, each by what can be run alone.
pub(crate) fn chosen<'a>(
    runner: &'a dyn InstrumentedRunner,
    plan: &TestPlan<'a>,
) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut parts: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (part, unit) in plan.only.into_iter().flatten().map(|id| runner.place(id)) {
        parts.entry(part).or_default().insert(unit);
    }
    parts
}
