//! CTest. Where one of its tests is a whole program of GoogleTest, Catch2 or doctest, that program is
//! run directly, so that each of its cases has an outcome and can be hidden.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::{Case, REPORTS, junit};
use crate::quote;
use crate::run::Run;

/// A symbol in a framework's programs, and their option that a report's path follows.
const FRAMEWORKS: &[(&str, &str)] = &[
    ("MakeAndRegisterTestInfo", "--gtest_output=xml:"),
    ("N5Catch7AutoReg", "--reporter junit --out "),
    ("N7doctest6detail7regTest", "--reporters=junit --out="),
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
    for test in &tests {
        if let Some(command) = direct_command(run, test)? {
            let command = format!("{command}{report}\necho $? >{REPORTS}/status");
            let mut own = junit::collect(run, &command, &report, junit::read)?;
            let has_failed = run.step(&format!("cat {REPORTS}/status"))?.stdout != b"0\n";
            // A program that crashed, failed after its last case or ignores the option is left to CTest.
            if has_failed && !own.iter().any(|case| case.outcome.is_failure()) {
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
        let command = format!("{ctest} {rest} --output-junit {report}");
        cases.extend(junit::collect(run, &command, &report, junit::read)?);
    }
    Ok(cases)
}

/// `None` unless the test is a framework's program, with no argument or setting that alters its run.
fn direct_command(run: &mut Run<'_>, test: &Test) -> Result<Option<String>> {
    let is_neutral =
        |it: &Property| ["LABELS", "TIMEOUT", "WORKING_DIRECTORY"].contains(&&*it.name);
    let ([program], true) = (&test.command[..], test.properties.iter().all(is_neutral)) else {
        return Ok(None);
    };
    let symbols: String = FRAMEWORKS.iter().map(|(symbol, _)| format!(" -e {symbol}")).collect();
    let found = run.step(&format!("grep -aoF {symbols} -- {} | sort -u", quote(program)))?.stdout;
    let found = String::from_utf8_lossy(&found);
    let folder = test.properties.iter().find(|it| it.name == "WORKING_DIRECTORY");
    let folder = quote(folder.and_then(|it| it.value.as_str()).unwrap_or("."));
    let option = FRAMEWORKS.iter().find(|(symbol, _)| found.contains(symbol));
    Ok(option.map(|(_, option)| format!("cd {folder} && {} {option}", quote(program))))
}
