//! `go test -json`. A panic ends a package's process, so its remaining tests are run again.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Deserialize;
use swemill_task::limits::RESTARTS;
use swemill_task::path::folder_of;
use swemill_task::{Outcome, TestId};

use super::Case;
use super::go_suites::{STARTER, provide_scripts, with_inner_tests};
use crate::quote;
use crate::run::Run;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    elapsed: f64,
    failed_build: String,
}

#[derive(Default)]
pub(super) struct Package {
    pub cases: Vec<Case>,
    /// The tests that have started and not ended, with their output.
    running: BTreeMap<String, String>,
    paused: BTreeSet<String>,
    pub output: String,
    /// Whether its process got to its last line.
    is_whole: bool,
    is_broken: bool,
}

pub(super) const OPTIONS: &str = "-json -count=1 -vet=off";

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    provide_scripts(run)?;
    let own = &run.plan.recipe.test.command;
    let starter = if own.contains("-exec") { String::new() } else { format!(" -exec={STARTER}") };
    let command = format!("{own} {OPTIONS}{starter}");
    let bare = without_packages(&command);
    let (command, bare) = match run.plan.only.map(selection).filter(|it| !it.0.is_empty()) {
        Some((packages, names)) => {
            (format!("{bare} -run {names} {packages}"), format!("{bare} -run {names}"))
        }
        None => (cut(run, &bare).unwrap_or(command), bare),
    };
    let skip = skipping(run, "-skip");
    run_packages(run, &(command + &skip), &|package, skip| format!("{bare} -skip {skip} {package}"))
}

/// What leaves out the tests that are never run, if there are any.
pub(super) fn skipping(run: &Run<'_>, option: &str) -> String {
    let skipped = skipped(run);
    if skipped.is_empty() { String::new() } else { format!(" {option}={}", pattern(skipped)) }
}

/// The command for the packages that the suite has been cut to. Another commit can lack some.
fn cut(run: &Run<'_>, bare: &str) -> Option<String> {
    let only = run.plan.selection.only.as_ref()?;
    let code = only.iter().filter(|it| it.ends_with(".go") || it.ends_with('/'));
    let folders = BTreeSet::from_iter(code.map(|it| quote(&format!("./{}", folder_of(it)))));
    Some(format!("{bare} $(ls -d {} 2>/dev/null)", Vec::from_iter(folders).join(" ")))
}

/// The functions of the tests that are never run.
fn skipped<'a>(run: &Run<'a>) -> BTreeSet<&'a str> {
    run.plan.selection.skip.keys().filter_map(|id| Some(function_of(id)?.1)).collect()
}

/// A test's package, and the function that it is run by.
pub(super) fn function_of(test: &TestId) -> Option<(&str, &str)> {
    let (package, name) = test.outermost().split_once("::")?;
    Some((package, name.split(' ').next()?))
}

/// The packages of some tests, and a pattern for the functions that they are run by.
fn selection(tests: &BTreeSet<TestId>) -> (String, String) {
    let parts = tests.iter().filter_map(function_of);
    let packages = BTreeSet::from_iter(parts.clone().map(|it| quote(it.0)));
    let names = BTreeSet::from_iter(parts.map(|it| it.1));
    (Vec::from_iter(packages).join(" "), pattern(names))
}

pub(super) fn without_packages(command: &str) -> String {
    let words =
        command.split(' ').filter(|it| !it.starts_with("./") && ![".", "work"].contains(it));
    Vec::from_iter(words).join(" ")
}

/// A pattern for exactly some tests, as a word of a command.
pub(super) fn pattern<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    quote(&format!("^({})$", Vec::from_iter(names.into_iter().map(regex::escape)).join("|")))
}

/// `again` is the command that runs one package, but for the tests that a pattern matches.
pub(super) fn run_packages(
    run: &mut Run<'_>,
    command: &str,
    again: &dyn Fn(&str, &str) -> String,
) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    let (step, mut packages) = (run.test(command)?, BTreeMap::new());
    read(&step.stdout, &mut packages);
    for (name, mut package) in packages {
        let mut done = BTreeSet::from_iter(skipped(run).into_iter().map(str::to_owned));
        for _ in 0..RESTARTS {
            let before = done.len();
            let names = package.cases.iter().map(|it| it.names[1].clone());
            done.extend(names.filter(|name| !name.contains('/')));
            cases.append(&mut package.cases);
            if package.is_broken
                || !package.is_whole
                    && done.len() == before
                    && !package.output.contains("no test files")
            {
                run.broke(&name, &[package.output.as_bytes(), &step.stderr].concat());
            }
            if package.is_whole || done.len() == before || run.report.stopped.is_some() {
                break;
            }
            run.report.rebuilds += 1;
            let (skip, mut packages) = (pattern(done.iter().map(String::as_str)), BTreeMap::new());
            read(&run.test(&again(&quote(&name), &skip))?.stdout, &mut packages);
            package = packages.remove(&name).unwrap_or_default();
        }
    }
    Ok(cases)
}

pub(super) fn read(output: &[u8], packages: &mut BTreeMap<String, Package>) {
    let mut build_output = String::new();
    for event in output.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Event>) {
        if event.package.is_empty() {
            build_output += &event.output;
            continue;
        }
        let package = packages.entry(event.package.clone()).or_default();
        let outcome = match &*event.action {
            "pass" => Some(Outcome::Passed),
            "fail" => Some(Outcome::Failed),
            "skip" => Some(Outcome::Skipped),
            _ => None,
        };
        if event.test.is_empty() {
            package.is_whole |= ["PASS\n", "FAIL\n"].contains(&&*event.output);
            package.is_broken |=
                !event.failed_build.is_empty() || event.output.ends_with(" failed]\n");
            package.output +=
                if event.failed_build.is_empty() { &event.output } else { &build_output };
        } else if let Some(outcome) = outcome {
            // Without `go test` around it, test2json ends a dead process by failing the test that spoke last.
            let has_said_so = |text: &String| text.contains("--- FAIL: ");
            if outcome == Outcome::Failed
                && !package.running.get(&event.test).is_some_and(has_said_so)
            {
                continue;
            }
            let text = package.running.remove(&event.test);
            let case = |text| Case {
                text,
                seconds: event.elapsed,
                ..Case::new(vec![event.package, event.test], outcome)
            };
            package.cases.extend(text.map(case).into_iter().flat_map(with_inner_tests));
        } else {
            match &*event.action {
                "run" => drop(package.running.insert(event.test, String::new())),
                "pause" => drop(package.paused.insert(event.test)),
                "cont" => drop(package.paused.remove(&event.test)),
                _ => package
                    .running
                    .get_mut(&event.test)
                    .into_iter()
                    .for_each(|text| *text += &event.output),
            }
        }
    }
    for (name, package) in packages.iter_mut().filter(|it| !it.1.is_whole) {
        // With no test to blame for a panic, those that were running when the process ended are.
        if !package
            .cases
            .iter()
            .any(|case| case.outcome.is_failure() && case.text.contains("panic: "))
        {
            for (test, text) in package.running.iter().filter(|it| !package.paused.contains(it.0)) {
                package.cases.push(Case {
                    text: text.clone(),
                    ..Case::new(vec![name.clone(), test.clone()], Outcome::Crashed)
                });
            }
        }
    }
}
