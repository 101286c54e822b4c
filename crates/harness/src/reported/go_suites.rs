//! The tests of a Ginkgo or a gocheck suite, which is one test to `go test`. They are read from what that
//! test prints, and become its subtests.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_task::Outcome;

use super::{Case, junit};
use crate::run::Run;

/// What `go test` is to start each program with, once the scripts are provided.
pub(super) const STARTER: &str = "/swemill/start_go_test.sh";

static PLACE: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\S+_test\.go:\d+").ok());
static GOCHECK: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let outcomes = "PASS|FAIL EXPECTED|FAIL|PANIC|SKIP|MISS";
    Regex::new(&format!(r"(?m)({outcomes}): \S+:\d+: (\w+\.\w+)(?: \(.*\))?(?:\t *([\d.]+)s)?$"))
        .ok()
});

pub(super) fn provide_scripts(run: &mut Run<'_>) -> Result<()> {
    let options = include_bytes!("../../scripts/go_suite_options.sh");
    run.shell.provide("go_suite_options.sh", options)?;
    run.shell.provide("start_go_test.sh", include_bytes!("../../scripts/start_go_test.sh"))
}

/// A test of `go test`, after the tests of the suite that it has run, if any.
pub(super) fn with_inner_tests(mut suite: Case) -> Vec<Case> {
    let mut cases = specs(&suite.text).unwrap_or_else(|| methods(&suite.text));
    if let [package, name] = &suite.names[..] {
        for case in &mut cases {
            case.names = vec![package.clone(), format!("{name}/{}", case.names.concat())];
        }
    }
    // Like any Go test, it says nothing of a failure that is a subtest's.
    if cases.iter().any(|it| it.outcome.is_failure()) {
        suite.text.clear();
    }
    cases.push(suite);
    cases
}

/// Ginkgo's report in JUnit's XML. Version 1 writes no `testsuites`, and no kind before a name.
fn specs(output: &str) -> Option<Vec<Case>> {
    output.contains("Running Suite: ").then_some(())?;
    let end = output.rfind("</testsuite>")? + "</testsuite>".len();
    let entries = junit::entries(&output[output[..end].rfind("<testsuite ")?..end]).ok()?;
    let has_kinds = output[end..].trim_start().starts_with("</testsuites>");
    let spec = |junit::Entry { mut case, summary, .. }| {
        let name = case.names.pop()?;
        let is_spec = !has_kinds || name.starts_with("[It] ");
        if !summary.is_empty() {
            let places = PLACE.iter().flat_map(|it| it.find_iter(&case.text));
            case.text = places.fold(summary, |text, it| format!("{text}\n{}", it.as_str()));
        }
        case.names = vec![name.strip_prefix("[It] ").unwrap_or(&name).to_owned()];
        (is_spec || case.outcome.is_failure()).then_some(case)
    };
    Some(entries.into_iter().filter_map(spec).collect())
}

/// gocheck's lines. After that of a failure, it quotes the test's source, and then says what has happened.
fn methods(output: &str) -> Vec<Case> {
    let heads = Vec::from_iter(GOCHECK.iter().flat_map(|it| it.captures_iter(output)));
    let starts = heads.iter().skip(1).map(|it| it.get_match().start()).chain([output.len()]);
    let method = |(head, end): (&regex::Captures<'_>, usize)| {
        let outcome = match &head[1] {
            "PASS" | "FAIL EXPECTED" => Outcome::Passed,
            "SKIP" | "MISS" => Outcome::Skipped,
            _ => Outcome::Failed,
        };
        let told = output[head.get_match().end()..end].lines().filter_map(|line| {
            line.strip_prefix("... ").or_else(|| Some(PLACE.as_ref()?.find(line)?.as_str()))
        });
        Case {
            seconds: head.get(3).and_then(|it| it.as_str().parse().ok()).unwrap_or_default(),
            text: Vec::from_iter(told).join("\n"),
            ..Case::new(vec![head[2].to_owned()], outcome)
        }
    };
    heads.iter().zip(starts).map(method).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(output: &str) -> Vec<String> {
        let names = vec!["shop".to_owned(), "TestAll".to_owned()];
        let suite = Case { text: output.to_owned(), ..Case::new(names, Outcome::Failed) };
        let shown = |it: Case| format!("{} {}: {}", it.names[1], it.outcome, it.text);
        with_inner_tests(suite).into_iter().map(shown).collect()
    }

    #[test]
    fn specs_of_ginkgo_are_subtests_with_their_own_failures() {
        let output = r#"Running Suite: Shop
<testsuite name="printed by a spec"><testcase name="[It] none"/></testsuite>
<testsuites><testsuite name="Shop"><testcase name="[BeforeSuite]" classname="Shop"/>
<testcase name="[It] Basket adds [slow]" classname="Shop" status="passed"/>
<testcase name="[It] Basket halves" classname="Shop" status="failed"><failure message="Expected 2"
>[FAILED] Expected 2&#xA;In [It] at: /testbed/a_test.go:12 @ 01/04/27</failure></testcase>
</testsuite></testsuites>--- FAIL: TestAll"#;
        assert_eq!(
            read(output),
            [
                "TestAll/Basket adds [slow] passed: ",
                "TestAll/Basket halves failed: Expected 2\n/testbed/a_test.go:12",
                "TestAll failed: "
            ]
        );
    }

    #[test]
    fn methods_of_gocheck_are_subtests_without_the_source_that_it_quotes() {
        let output = "PASS: a_test.go:5: S.TestAdds\t0.002s\n\n-----\nFAIL: a_test.go:9: S.TestHalves\n\n\
                      a_test.go:10:\n    c.Assert(Half(4), Equals, 2)\n... obtained int = 3\n\n\
                      SKIP: a_test.go:13: S.TestLater (no time)\nOOPS: 1 passed, 1 FAILED\n";
        assert_eq!(
            read(output),
            [
                "TestAll/S.TestAdds passed: ",
                "TestAll/S.TestHalves failed: a_test.go:10\nobtained int = 3",
                "TestAll/S.TestLater skipped: ",
                "TestAll failed: "
            ]
        );
    }

    #[test]
    fn test_that_prints_a_report_of_its_own_has_no_subtests() {
        let output = "<testsuite name='a'><testcase name='b'/></testsuite>";
        assert_eq!(read(output), [format!("TestAll failed: {output}")]);
    }
}
