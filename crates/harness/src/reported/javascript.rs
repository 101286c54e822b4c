//! jest and vitest by their JSON, and mocha, jasmine, lab and node:test by reporters of our own.

use anyhow::Result;
use serde::Deserialize;
use swemill_task::Outcome;

use super::{Case, REPORTS};
use crate::run::Run;

/// A file of tests, as jest reports it. Our reporters write one such line for each test.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct File {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    ancestor_titles: Vec<String>,
    title: String,
    status: String,
    /// In milliseconds.
    duration: Option<f64>,
    failure_messages: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<File>,
}

pub fn jest(run: &mut Run<'_>) -> Result<Vec<Case>> {
    with_options(run, "--ci --runInBand --coverage=false --bail=0 --json")
}

pub fn vitest(run: &mut Run<'_>) -> Result<Vec<Case>> {
    with_options(run, "--run --coverage.enabled=false --bail=0 --retry=0 --reporter=json")
}

fn with_options(run: &mut Run<'_>, options: &str) -> Result<Vec<Case>> {
    run.test(&format!(
        "{} {options} --outputFile={REPORTS}/report.json",
        run.plan.recipe.test.command
    ))?;
    let report = run.step(&format!("cat {REPORTS}/report.json"))?.stdout;
    Ok(cases(run, serde_json::from_slice(&report).map_or(Vec::new(), |it: Report| it.test_results)))
}

pub fn mocha(run: &mut Run<'_>) -> Result<Vec<Case>> {
    run.shell.provide("mocha.cjs", include_bytes!("../../scripts/mocha.cjs"))?;
    with_reporter(
        run,
        &format!(
            "{} --reporter /swemill/mocha.cjs --no-bail --no-parallel --exit",
            run.plan.recipe.test.command
        ),
    )
}

pub fn jasmine(run: &mut Run<'_>) -> Result<Vec<Case>> {
    run.shell.provide("jasmine.cjs", include_bytes!("../../scripts/jasmine.cjs"))?;
    with_reporter(
        run,
        &format!("{} --reporter=/swemill/jasmine.cjs --random=false", run.plan.recipe.test.command),
    )
}

pub fn lab(run: &mut Run<'_>) -> Result<Vec<Case>> {
    run.shell.provide("lab.cjs", include_bytes!("../../scripts/lab.cjs"))?;
    // lab takes a reporter for a file only if its path starts with a dot.
    with_reporter(run, &format!("{} --reporter ../swemill/lab.cjs", run.plan.recipe.test.command))
}

pub fn node(run: &mut Run<'_>) -> Result<Vec<Case>> {
    run.shell.provide("node.mjs", include_bytes!("../../scripts/node.mjs"))?;
    // Node takes no option after the files.
    with_reporter(
        run,
        &run.plan.recipe.test.command.replacen(
            " --test",
            " --test-reporter=/swemill/node.mjs --test",
            1,
        ),
    )
}

fn with_reporter(run: &mut Run<'_>, command: &str) -> Result<Vec<Case>> {
    let report = run.test(command)?.report;
    Ok(cases(run, report.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice).collect()))
}

fn cases(run: &mut Run<'_>, files: Vec<File>) -> Vec<Case> {
    let mut cases = Vec::new();
    for File { name, status, message, assertion_results } in files {
        // A hook after the last test fails its file, and no test.
        if status == "failed" && assertion_results.iter().all(|it| it.status != "failed") {
            run.broke(
                name.trim_start_matches("/testbed/"),
                super::failure::read(&message, &[]).message.as_bytes(),
            );
        }
        cases.extend(assertion_results.into_iter().map(|test| {
            let outcome = match &*test.status {
                "passed" => Outcome::Passed,
                "failed" => Outcome::Failed,
                _ => Outcome::Skipped,
            };
            Case {
                file: name.clone(),
                seconds: test.duration.unwrap_or_default() / 1000.0,
                text: test.failure_messages.unwrap_or_default().join("\n"),
                ..Case::new([test.ancestor_titles, vec![test.title]].concat(), outcome)
            }
        }));
    }
    cases
}
