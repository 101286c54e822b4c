//! CTest. Where one of its tests is a whole program of GoogleTest, Catch2 or doctest, that program is
//! run directly, so that each of its cases has an outcome and can be hidden. The cases of other
//! programs are read from their output, if the recipe has patterns for that.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use swemill_task::Outcome;
use swemill_task::limits::RESTARTS;

use super::failure::plain;
use super::junit::Entry;
use super::lines::Patterns;
use super::{Case, REPORTS, junit, lines, ninja};
use crate::run::Run;
use crate::{Ended, quote};

/// CTest would keep only the start of a program's output.
const WHOLE_OUTPUT: &str = " --test-output-size-passed 8000000 --test-output-size-failed 8000000";

/// The properties of a test that change nothing in a direct run.
const NEUTRAL: [&str; 3] = ["LABELS", "TIMEOUT", "WORKING_DIRECTORY"];
/// Those that only tell CTest when to start it, and the one whose variables a direct run sets too.
const BEARABLE: [&str; 8] = [
    "COST",
    "DEF_SOURCE_LINE",
    "ENVIRONMENT",
    "PROCESSORS",
    "PROCESSOR_AFFINITY",
    "RESOURCE_LOCK",
    "RUN_SERIAL",
    "SKIP_RETURN_CODE",
];
/// The frameworks' options for the look of their output and the order of their cases.
static COSMETIC: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let flags =
        "gtest_(color|output|print_time|brief|shuffle|random_seed)|(no|force)-colors|success";
    let with_value = "use-colour|colour-mode|durations|order|rng-seed|reporters?|out";
    Regex::new(&format!(r"^( (--({flags})(=\S*)?|(--({with_value})|-[dor])[ =]\S+|-s))*$")).ok()
});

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
        // From version 3.9 its order is random.
        report: "--order decl --reporter junit --out ",
        // A section is named after its case, and only a whole case can be left out.
        without: |names| {
            let cases = names.iter().flat_map(|it| [*it, it.split('/').next().unwrap_or(it)]);
            BTreeSet::from_iter(cases).iter().map(|it| format!("~{it}")).collect()
        },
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

impl Test {
    /// A detected recipe's `build` labels the tests whose files it has not compiled.
    fn is_built(&self) -> bool {
        !self.property("LABELS").as_array().into_iter().flatten().any(|it| it == "not_built")
    }

    fn property(&self, name: &str) -> &Value {
        self.properties.iter().find(|it| it.name == name).map_or(&Value::Null, |it| &it.value)
    }

    /// Its program, unless an argument or a property would make a direct run another one. Only a recipe
    /// that `wants_cases` bears any such thing, so that a stored baseline keeps its tests.
    fn plain_program(&self, wants_cases: bool) -> Option<&str> {
        let (program, arguments) = self.command.split_first()?;
        let arguments = String::from_iter(arguments.iter().flat_map(|it| [" ", it]));
        let is_neutral = |it: &Property| {
            NEUTRAL.contains(&&*it.name) || wants_cases && BEARABLE.contains(&&*it.name)
        };
        let is_cosmetic =
            arguments.is_empty() || wants_cases && COSMETIC.as_ref()?.is_match(&arguments);
        (is_cosmetic && self.properties.iter().all(is_neutral)).then_some(program)
    }

    /// Such a test is slow and has no copies, so a run of some tests has it only by name.
    fn builds_a_project(&self) -> bool {
        self.command.iter().any(|it| it == "--build-and-test")
    }
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    if run.plan.patience.is_some_and(|it| it.may_cut()) {
        run.report.survey.compiling = ninja::shares(run)?;
    }
    run_some(run, &|_| true)
}

/// Runs those of CTest's tests whose names are chosen.
pub fn run_some(run: &mut Run<'_>, is_chosen: &dyn Fn(&str) -> bool) -> Result<Vec<Case>> {
    let (ctest, report) = (&run.plan.recipe.test.command, format!("{REPORTS}/ctest.xml"));
    let listing = run.step(&format!("{ctest} --show-only=json-v1"))?.stdout;
    let all = serde_json::from_slice::<Listing>(&listing).unwrap_or_default().tests;
    let (mut cases, mut rest) = (Vec::new(), Vec::new());
    for (number, test) in (1..).zip(&all) {
        let is_skipped = run.plan.selection.skipped().any(|it| it == test.name);
        let is_spared = test.builds_a_project()
            && run.plan.only.is_some_and(|it| it.iter().all(|id| id.first_name() != test.name));
        if is_skipped || is_spared || !test.is_built() || !is_chosen(&test.name) {
            continue;
        }
        let own = match direct_command(run, test)? {
            Some((command, framework)) => {
                cases_of(run, test, framework, &format!("{command}{report}"), &report)?
            }
            None => Vec::new(),
        };
        rest.extend(own.is_empty().then(|| format!(",{number}")));
        cases.extend(
            own.into_iter()
                .map(|case| Case { names: [vec![test.name.clone()], case.names].concat(), ..case }),
        );
    }
    if all.is_empty() || !rest.is_empty() {
        // CTest numbers what its other options have left, so no pattern may choose beside this.
        run.shell.provide("numbers", format!("0,0,0{}\n", rest.concat()).as_bytes())?;
        let chosen = if rest.len() < all.len() { " -I /swemill/numbers" } else { "" };
        let patterns = run.plan.recipe.test.lines.as_ref().map(lines::compile).transpose()?;
        let sizes = if patterns.is_some() { WHOLE_OUTPUT } else { "" };
        let command = format!("{ctest}{chosen}{sizes} --output-junit {report}");
        let read = |xml: &str| {
            let entries = junit::entries(xml)?.into_iter();
            Ok(entries.flat_map(|it| printed_cases(it, patterns.as_ref())).collect())
        };
        let (rest, step) = junit::collect_with_step(run, &command, &report, read)?;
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

/// The cases that a program has printed. It is one case itself if it printed none, crashed, or failed
/// although none of them did.
fn printed_cases(entry: Entry, patterns: Option<&Patterns>) -> Vec<Case> {
    let Entry { case: whole, summary, output } = entry;
    let output = plain(output.as_bytes());
    let mut cases = patterns.map(|it| lines::read(&output, it)).unwrap_or_default();
    let is_explained = summary == "Failed" && cases.iter().any(|it| it.outcome.is_failure());
    if cases.is_empty() || whole.outcome != Outcome::Passed && !is_explained {
        return vec![whole];
    }
    let seconds = whole.seconds / cases.len() as f64;
    for case in &mut cases {
        let name = case.names.last().cloned().unwrap_or_default();
        if case.outcome.is_failure() && case.text.trim().is_empty() {
            case.text = told_later(&output, &name);
        }
        case.names.splice(..0, whole.names.iter().cloned());
        case.seconds = seconds;
    }
    cases
}

/// Some frameworks explain all their failures at the end, each under a line with its name.
fn told_later(output: &str, name: &str) -> String {
    let naming = output.lines().enumerate().filter(|it| it.1.split(' ').any(|it| it == name));
    let Some((at, heading)) = naming.last() else { return String::new() };
    let start = heading.split(name).next().filter(|it| !it.trim().is_empty()).unwrap_or(heading);
    let own = output.lines().skip(at + 1).take_while(|it| !it.starts_with(start));
    Vec::from_iter(own.take(lines::EXPLANATION)).join("\n")
}

/// There are none if the program crashed without a report, failed after its last case or ignores the
/// option. It is then left to CTest.
fn cases_of(
    run: &mut Run<'_>,
    test: &Test,
    framework: &Framework,
    command: &str,
    report: &str,
) -> Result<Vec<Case>> {
    let (mut cases, mut fails_late) = run_program(run, test, command, report)?;
    let mut left_out = 0;
    // Decoys always fail, so only a run without the failing cases shows how the program ends. That run
    // also has the cases that a crash has cut off.
    for _ in 0..RESTARTS {
        let failing = cases.iter().filter(|case| case.outcome.is_failure());
        let names = Vec::from_iter(failing.filter_map(|case| Some(case.names.last()?.as_str())));
        if std::mem::replace(&mut left_out, names.len()) == names.len() {
            break;
        }
        let without = Vec::from_iter((framework.without)(&names).iter().map(|it| quote(it)));
        let command = format!("{command} {}", without.join(" "));
        let (mut rest, is_late) = run_program(run, test, &command, report)?;
        fails_late = is_late && !rest.is_empty();
        let known = BTreeSet::from_iter(cases.iter().map(|it| &it.names));
        rest.retain(|it| !known.contains(&it.names));
        cases.extend(rest);
    }
    Ok(if fails_late { Vec::new() } else { cases })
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
    let Some(program) = test.plain_program(run.plan.recipe.test.lines.is_some()) else {
        return Ok(None);
    };
    let symbols: String = FRAMEWORKS.iter().map(|it| format!(" -e {}", it.symbol)).collect();
    let found = run.step(&format!("grep -aoF {symbols} -- {} | sort -u", quote(program)))?.stdout;
    let found = String::from_utf8_lossy(&found);
    let folder = quote(test.property("WORKING_DIRECTORY").as_str().unwrap_or("."));
    let variables = test.property("ENVIRONMENT").as_array().into_iter().flatten();
    let variables = variables.filter_map(Value::as_str).filter(|it| it.contains('='));
    let variables = String::from_iter(variables.map(|it| format!("export {} && ", quote(it))));
    let framework = FRAMEWORKS.iter().find(|it| found.contains(it.symbol));
    Ok(framework
        .map(|it| (format!("cd {folder} && {variables}{} {}", quote(program), it.report), it)))
}

#[cfg(test)]
mod tests {
    use swemill_task::Lines;

    use super::*;

    fn outcomes(outcome: Outcome, summary: &str, output: &str) -> Vec<String> {
        let patterns = Lines {
            passed: "^(?<id>.+): OK$".into(),
            failed: "^(?<id>.+): FAILED$".into(),
            skipped: None,
            broken: None,
        };
        let case = Case::new(vec!["all".into()], outcome);
        let entry = Entry { case, summary: summary.into(), output: output.into() };
        let told = |it: &Case| format!("{} {} {}", it.names.concat(), it.outcome, it.text.trim());
        printed_cases(entry, Some(&lines::compile(&patterns).unwrap())).iter().map(told).collect()
    }

    #[test]
    fn program_is_run_directly_unless_an_argument_or_a_property_chooses_its_cases_or_its_verdict() {
        let is_plain = |command: &str, property: &str, wants_cases| {
            let command = command.split(' ').map(str::to_owned).collect();
            let properties = vec![Property { name: property.into(), value: Value::Null }];
            Test { command, properties, ..Test::default() }.plain_program(wants_cases).is_some()
        };
        assert!(is_plain("all --gtest_color=yes -r compact --order rand", "RUN_SERIAL", true));
        assert!(is_plain("all", "LABELS", false) && !is_plain("all", "RUN_SERIAL", false));
        assert!(!is_plain("all --gtest_filter=A.b", "LABELS", true));
        assert!(
            !is_plain("all -r compact adds", "LABELS", true) && !is_plain("all", "WILL_FAIL", true)
        );
    }

    #[test]
    fn printed_cases_count_only_if_they_explain_how_the_program_ended() {
        let output = "A: FAILED\nB: FAILED\nC: OK\n* In A :\n1 != 2\n* In B :\n3 != 4";
        assert_eq!(
            outcomes(Outcome::Failed, "Failed", output),
            ["allA failed 1 != 2", "allB failed 3 != 4", "allC passed "]
        );
        assert_eq!(outcomes(Outcome::Failed, "SEGFAULT", output), ["all failed "]);
        assert_eq!(outcomes(Outcome::Failed, "Failed", "A: OK"), ["all failed "]);
    }
}
