//! The list of runners.

use anyhow::Result;
use swemill_task::{BadInput, Blobs, Layout, Recipe, Site, TestCommand, Tree, refuse};

use crate::abilities::Setting;
use crate::runner::Runner;
use crate::{Abilities, ONLY_TEST_FILES, Parts, cargo, pytest, reported};

const RUNNERS: &[&dyn Runner] = &[
    &pytest::Pytest,
    &cargo::Cargo,
    &reported::GO,
    &reported::JEST,
    &reported::VITEST,
    &reported::MOCHA,
    &reported::JASMINE,
    &reported::JASMINE_NODE,
    &reported::LAB,
    &reported::AVA,
    &reported::UVU,
    &reported::KARMA,
    &reported::NODE,
    &reported::CTEST,
    &reported::DART,
    &reported::DOTNET,
    &reported::MAVEN,
    &reported::GRADLE,
    &reported::JUNIT,
    &reported::TAP,
    &reported::NODE_TAP,
    &reported::TAPE,
    &reported::LINES,
];

pub fn runner_names() -> Vec<&'static str> {
    RUNNERS.iter().map(|runner| runner.abilities().name).collect()
}

pub(crate) fn runner(name: &str) -> Result<&'static dyn Runner, BadInput> {
    RUNNERS.iter().copied().find(|runner| runner.abilities().name == name).ok_or_else(|| {
        BadInput(format!(
            "test.runner is `{name}`, and must be one of: {}",
            runner_names().join(", ")
        ))
    })
}

pub fn abilities(test: &TestCommand) -> Result<Abilities, BadInput> {
    runner(&test.runner).map(Runner::abilities)
}

/// What the recipe's suite can be cut into. Only a `build` that asks which sources to compile can spare any.
pub fn parts(recipe: &Recipe) -> Result<Option<Parts>, BadInput> {
    let asks = recipe.build.iter().any(|it| it.contains(ONLY_TEST_FILES));
    Ok(abilities(&recipe.test)?.parts.filter(|it| *it != Parts::Sources || asks))
}

pub fn check_runner(test: &TestCommand) -> Result<(), BadInput> {
    match (abilities(test)?.setting, &test.lines) {
        (Some(Setting::Lines | Setting::LinesOfTests), Some(lines)) => reported::check_lines(lines),
        (Some(Setting::Lines), None) => refuse!(
            "the runner `lines` needs [test.lines], with patterns for `passed` and `failed`"
        ),
        (_, Some(_)) => refuse!("[test.lines] is only for the runners `lines` and `ctest`"),
        (None | Some(Setting::LinesOfTests), None) if test.report.is_some() => {
            refuse!("test.report is only for the runners `junit` and `maven`")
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
