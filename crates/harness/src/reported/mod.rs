//! Runners that swemill only starts and listens to. Each reads one format into [`Case`]s; the ids,
//! the search for where a test is written, and the rules of restoring are the same for all.

mod ctest;
mod dart;
mod dotnet;
mod failure;
mod go;
mod javascript;
mod junit;
mod lines;
mod locate;
pub mod probed_go;
pub mod probed_javascript;
mod tap;

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_syntax::Language;
use swemill_task::{Blobs, FlagKind, Layout, Outcome, Site, TestId, TestResult, Tree};

pub use self::lines::check as check_lines;
use crate::restore::{Restoration, Rule};
use crate::run::{Attempt, Run};
use crate::{Part, Runner, Step};

/// Where runners write their reports. It is new in each sandbox.
const REPORTS: &str = "/tmp/reports";

pub const GO: Reported = Reported { name: "go", run: go::run };
pub const JEST: Reported = Reported { name: "jest", run: javascript::jest };
pub const VITEST: Reported = Reported { name: "vitest", run: javascript::vitest };
pub const MOCHA: Reported = Reported { name: "mocha", run: javascript::mocha };
pub const NODE: Reported = Reported { name: "node", run: javascript::node };
pub const CTEST: Reported = Reported { name: "ctest", run: ctest::run };
pub const DART: Reported = Reported { name: "dart", run: dart::run };
pub const DOTNET: Reported = Reported { name: "dotnet", run: dotnet::run };
pub const JUNIT: Reported = Reported { name: "junit", run: junit::run };
pub const TAP: Reported = Reported { name: "tap", run: tap::run };
pub const TAPE: Reported = Reported { name: "tape", run: tap::run_tape };
pub const LINES: Reported = Reported { name: "lines", run: lines::run };

/// Files and folders that say how a project is built or tested, or that stand in for its modules,
/// by the start of their names.
const CONFIGURATION: &[&str] = &[
    ".babelrc",
    ".busted",
    ".mocharc",
    ".mvn",
    ".npmrc",
    ".rspec",
    ".swcrc",
    ".taprc",
    "CMakeLists.txt",
    "Directory.Build",
    "GNUmakefile",
    "Gemfile",
    "META-INF",
    "Makefile",
    "Package.swift",
    "Project.toml",
    "Rakefile",
    "__mocks__",
    "ava.config",
    "babel.config",
    "build.gradle",
    "build.sbt",
    "composer.json",
    "dart_test.yaml",
    "deps.edn",
    "dune",
    "go.mod",
    "go.work",
    "gradle",
    "jest.config",
    "junit-platform",
    "meson",
    "mix.exs",
    "node_modules",
    "phpunit.xml",
    "pom.xml",
    "project.clj",
    "pubspec.yaml",
    "settings.gradle",
    "tsconfig",
    "vite.config",
    "vitest.",
];

pub struct Reported {
    name: &'static str,
    run: fn(&mut Run<'_>) -> Result<Vec<Case>>,
}

#[derive(Debug, PartialEq)]
struct Case {
    /// From the repository's root. Empty if the runner does not say.
    file: String,
    /// The groups around it, then its own name.
    names: Vec<String>,
    outcome: Outcome,
    seconds: f64,
    /// What the runner says of a failure.
    text: String,
}

impl Case {
    fn new(names: Vec<String>, outcome: Outcome) -> Self {
        Self { file: String::new(), names, outcome, seconds: 0.0, text: String::new() }
    }
}

impl Run<'_> {
    /// Runs a test command under the plan's conditions, and logs its output.
    fn test(&mut self, command: &str) -> Result<Step> {
        let variables = self.plan.variables(false);
        let step = self
            .step(&format!("export {variables} CI=1 NO_COLOR=1\nmkdir -p {REPORTS}\n{command}"))?;
        self.log.extend(step.output());
        Ok(step)
    }

    fn record(&mut self, cases: Vec<Case>) {
        for Case { file, mut names, outcome, seconds, text } in cases {
            let path = file
                .trim_start_matches("file://")
                .trim_start_matches("/testbed/")
                .trim_start_matches("./")
                .to_owned();
            names.retain(|name| !name.is_empty());
            let id = Vec::from_iter(
                [&path].into_iter().filter(|it| !it.is_empty()).chain(&names).map(String::as_str),
            )
            .join("::");
            let failure = outcome.is_failure().then(|| failure::read(&text, &names));
            self.report.record(
                TestId(id),
                TestResult { outcome, seconds, site: Site { path, names, example: None }, failure },
            );
        }
    }
}

impl Runner for Reported {
    fn name(&self) -> &'static str {
        self.name
    }

    fn prepare(&self, _: &mut Run<'_>) -> Result<Vec<Part>> {
        Ok(vec![Part::default()])
    }

    fn attempt(&self, run: &mut Run<'_>, _: &Part, _: &BTreeSet<String>) -> Result<Attempt> {
        let cases = (self.run)(run)?;
        if cases.is_empty() && run.report.broken.is_empty() {
            let log = run.log.clone();
            run.broke(&run.plan.recipe.test.command, &log);
        }
        run.record(cases);
        Ok(Attempt { done: Vec::new(), is_complete: true })
    }

    fn rule(&self, path: &str, _: &Tree, restoration: &Restoration<'_>) -> Option<Rule> {
        let is_source = restoration.layout.is_source(path) && Language::of_path(path).is_some();
        let configures = |part: &str| {
            CONFIGURATION
                .iter()
                .any(|it| part == *it || part.starts_with(it) && (!is_source || it.contains('.')))
        };
        if path.split('/').any(configures) || path.ends_with(".cmake") || path.ends_with("proj") {
            Some(Rule::Undo(Some(FlagKind::RunnerConfiguration)))
        } else if path == "package.json" && restoration.tested.contains(path) {
            Some(Rule::JsonKeys(&[
                "ava",
                "babel",
                "imports",
                "jest",
                "mocha",
                "scripts",
                "tap",
                "workspaces",
            ]))
        } else if path.ends_with("/package.json") {
            Some(Rule::Undo(Some(FlagKind::RunnerConfiguration)))
        } else {
            // Too many tools load too many files for a list of them to be whole.
            let is_own = restoration.layout.is_source(path)
                && !restoration.tested.in_submodule(restoration.blobs)(path);
            (!is_own && !path.ends_with(".md")).then_some(Rule::Undo(None))
        }
    }

    fn internals(&self) -> &'static [&'static str] {
        &[
            "swemill",
            REPORTS,
            "surefire",
            "--- PASS",
            "testing.Testing",
            "JEST_WORKER_ID",
            "VITEST",
            "global.expect",
            "globalThis.expect",
        ]
    }

    fn locate(
        &self,
        sites: Vec<Site>,
        tree: &Tree,
        layout: &Layout,
        blobs: &dyn Blobs,
    ) -> Result<Vec<Site>> {
        locate::locate(sites, tree, layout, blobs)
    }
}

#[cfg(test)]
mod tests;
