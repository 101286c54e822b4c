//! Restores tests, runs them and reads the report. Validation and grading share all of it.

mod cargo;
pub mod probed;
mod pytest;
mod reported;
mod restore;
mod run;
mod shell;

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_task::{BadInput, Blobs, Layout, Site, TestCommand, Tree, refuse};

pub use self::probed::Trace;
pub use self::pytest::{Regions, warm};
use self::restore::Rule;
pub use self::restore::{Restoration, Restored, discarded};
use self::run::Attempt;
pub use self::run::{CLOCK_LIBRARY, Plan, Run, clock_variables, guarded, run_tests};
pub use self::shell::{END_OF_ANSWER, Resident, Shell, Step, quote, tail};

/// Changes whenever the same tree could get another result, so that cached runs lapse.
pub const REVISION: &str = "3";

const RUNNERS: &[&dyn Runner] = &[
    &pytest::Pytest,
    &cargo::Cargo,
    &reported::GO,
    &reported::JEST,
    &reported::VITEST,
    &reported::MOCHA,
    &reported::NODE,
    &reported::CTEST,
    &reported::DART,
    &reported::DOTNET,
    &reported::JUNIT,
    &reported::TAP,
    &reported::TAPE,
    &reported::LINES,
];

trait Runner: Sync {
    fn name(&self) -> &'static str;

    /// Builds the suite, and returns its parts: each runs in a process of its own.
    fn prepare(&self, run: &mut Run<'_>) -> Result<Vec<Part>>;

    /// Runs one part, but for what `skip` names.
    fn attempt(&self, run: &mut Run<'_>, part: &Part, skip: &BTreeSet<String>) -> Result<Attempt>;

    /// What becomes of a patch's change to `path`, if the runner has a stake in it.
    fn rule(&self, path: &str, patched: &Tree, restoration: &Restoration<'_>) -> Option<Rule>;

    /// Text that only code which reaches for the runner would hold.
    fn internals(&self) -> &'static [&'static str];

    /// The file and item that each reported site stands for.
    fn locate(&self, sites: Vec<Site>, _: &Tree, _: &Layout, _: &dyn Blobs) -> Result<Vec<Site>> {
        Ok(sites)
    }
}

#[derive(Default)]
struct Part {
    /// What the ids of its tests start with.
    name: String,
    program: String,
}

pub fn runner_names() -> Vec<&'static str> {
    RUNNERS.iter().map(|runner| runner.name()).collect()
}

fn runner(name: &str) -> Result<&'static dyn Runner, BadInput> {
    RUNNERS.iter().copied().find(|runner| runner.name() == name).ok_or_else(|| {
        BadInput(format!(
            "test.runner is `{name}`, and must be one of: {}",
            runner_names().join(", ")
        ))
    })
}

pub fn check_runner(test: &TestCommand) -> Result<(), BadInput> {
    match (runner(&test.runner)?.name(), &test.lines) {
        ("lines", Some(lines)) => reported::check_lines(lines),
        ("lines", None) => refuse!(
            "the runner `lines` needs [test.lines], with patterns for `passed` and `failed`"
        ),
        (_, Some(_)) => refuse!("[test.lines] is only for the runner `lines`"),
        (name, None) if test.report.is_some() && name != "junit" => {
            refuse!("test.report is only for the runner `junit`")
        }
        _ => Ok(()),
    }
}

/// Where in `tree` the tests that a runner reported at `sites` are written.
pub fn locate(
    runner_name: &str,
    sites: Vec<Site>,
    tree: &Tree,
    layout: &Layout,
    blobs: &dyn Blobs,
) -> Result<Vec<Site>> {
    runner(runner_name)?.locate(sites, tree, layout, blobs)
}

pub use cargo::modules::test_only_files;
