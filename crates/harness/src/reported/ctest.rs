//! CTest. Where one of its tests is a whole program of GoogleTest, Catch2 or doctest, that program is
//! run directly, so that each of its cases has an outcome and can be hidden.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;
use swemill_task::TestId;

use super::{Case, REPORTS, junit};
use crate::run::Run;
use crate::{Ended, quote};

struct Framework {
    /// One that its programs have.
    symbol: &'static str,
    /// The option that a report's path follows.
    report: &'static str,
    /// The arguments that leave out the cases with these names.
    without: fn(&[&str]) -> Vec<String>,
}

const FRAMEWORKS: &[Framework] = &[
    Framework {
        symbol: "MakeAndRegisterTestInfo",
        report: "--gtest_output=xml:",
        without: |names| vec![format!("--gtest_filter=-*.{}", names.join(":*."))],
    },
    Framework {
        symbol: "N5Catch7AutoReg",
        report: "--reporter junit --out ",
        without: |names| names.iter().map(|it| format!("~{it}")).collect(),
    },
    Framework {
        symbol: "N7doctest6detail7regTest",
        report: "--reporters=junit --out=",
        without: |names| vec![format!("--test-case-exclude={}", names.join(","))],
    },
];

#[derive(Default, Deserialize)]
struct Listing {
    tests: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Test {
    name: String,
    command: Vec<String>,
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let (ctest, report) = (&run.plan.recipe.test.command, format!("{REPORTS}/ctest.xml"));
    let listing = run.step(&format!("{ctest} --show-only=json-v1"))?.stdout;
    let tests = serde_json::from_slice::<Listing>(&listing).unwrap_or_default().tests;
    let (mut cases, mut done) = (Vec::new(), Vec::new());
    let only = run.plan.selection.only.as_ref();
    let is_chosen = |it: &(usize, &Test)| {
        only.is_none_or(|only| only.contains(TestId(it.1.name.clone()).first_name()))
    };
    let (numbers, tests): (Vec<_>, Vec<_>) = (1..).zip(&tests).filter(is_chosen).unzip();
    for test in &tests {
        if run.plan.selection.skipped().any(|it| it == test.name) {
            done.push(regex::escape(&test.name));
        } else if let Some((command, framework)) = direct_command(run, test)? {
            let command = format!("{command}{report}");
            let (mut own, mut fails_late) = run_program(run, test, &command, &report)?;
            // Decoys always fail, so only a run without the failing cases shows how the program ends.
            let failing = own.iter().filter(|case| case.outcome.is_failure());
            let names =
                Vec::from_iter(failing.filter_map(|case| Some(case.names.last()?.as_str())));
            if !names.is_empty() {
                let without =
                    Vec::from_iter((framework.without)(&names).iter().map(|it| quote(it)));
                let (rest, is_late) =
                    run_program(run, test, &format!("{command} {}", without.join(" ")), &report)?;
                fails_late = is_late && !rest.is_empty();
            }
            // A program that crashed, failed after its last case or ignores the option is left to CTest.
            if fails_late {
                own.clear();
            }
            done.extend((!own.is_empty()).then(|| regex::escape(&test.name)));
            cases.extend(own.into_iter().map(|case| Case {
                names: [vec![test.name.clone()], case.names].concat(),
                ..case
            }));
        }
    }
    if done.is_empty() || done.len() < tests.len() {
        let rest = quote(&format!("^({})$", done.join("|")));
        let rest = if done.is_empty() { String::new() } else { format!("--exclude-regex {rest}") };
        let numbers = String::from_iter(numbers.iter().map(|it| format!(",{it}")));
        let chosen = only.map(|_| format!(" -I 0,0,0{numbers}")).unwrap_or_default();
        let command = format!("{ctest} {rest}{chosen} --output-junit {report}");
        let (rest, step) = junit::collect_with_step(run, &command, &report, junit::read)?;
        cases.extend(rest);
        let output = String::from_utf8_lossy(&step.stdout);
        let mut started =
            output.lines().filter_map(|it| it.trim().strip_prefix("Start ")?.split_once(": "));
        if let Some((_, name)) = started.next_back().filter(|_| step.ended == Some(Ended::Hung)) {
            run.blame(name.to_owned());
        }
    }
    Ok(cases)
}

/// Its cases, and whether it failed although none of them did.
fn run_program(
    run: &mut Run<'_>,
    test: &Test,
    command: &str,
    report: &str,
) -> Result<(Vec<Case>, bool)> {
    let command = format!("{command}\necho $? >{REPORTS}/status");
    let (cases, step) = junit::collect_with_step(run, &command, report, junit::read)?;
    if step.ended == Some(Ended::Hung) {
        run.blame(test.name.clone());
    }
    let has_failed = run.step(&format!("cat {REPORTS}/status"))?.stdout != b"0\n";
    let fails_late = has_failed && !cases.iter().any(|case| case.outcome.is_failure());
    Ok((cases, fails_late))
}

/// `None` unless the test is a framework's program, with no argument or setting that alters its run.
fn direct_command(run: &mut Run<'_>, test: &Test) -> Result<Option<(String, &'static Framework)>> {
    let is_neutral =
        |it: &Property| ["LABELS", "TIMEOUT", "WORKING_DIRECTORY"].contains(&&*it.name);
    let ([program], true) = (&test.command[..], test.properties.iter().all(is_neutral)) else {
        return Ok(None);
    };
    let symbols: String = FRAMEWORKS.iter().map(|it| format!(" -e {}", it.symbol)).collect();
    let found = run.step(&format!("grep -aoF {symbols} -- {} | sort -u", quote(program)))?.stdout;
    let found = String::from_utf8_lossy(&found);
    let folder = test.properties.iter().find(|it| it.name == "WORKING_DIRECTORY");
    let folder = quote(folder.and_then(|it| it.value.as_str()).unwrap_or("."));
    let framework = FRAMEWORKS.iter().find(|it| found.contains(it.symbol));
    Ok(framework.map(|it| (format!("cd {folder} && {} {}", quote(program), it.report), it)))
}
