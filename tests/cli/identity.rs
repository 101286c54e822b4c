//! Each test has one whole, stable id and its own outcome.

use std::sync::LazyLock;

use serde_json::Value;

use crate::project::{Project, texts};

fn baseline(fixture: &str) -> Value {
    Project::fixture(fixture, fixture).json(&["setup", "repo"]).remove(0)
}

static PYTEST: LazyLock<Value> = LazyLock::new(|| baseline("pytest_identity"));
static CARGO: LazyLock<Value> = LazyLock::new(|| baseline("cargo_identity"));

#[track_caller]
fn assert_outcomes(baseline: &Value, prefix: &str, expected: &[(&str, &str)]) {
    for (name, outcome) in expected {
        let id = format!("{prefix}{name}");
        let passes = texts(&baseline["passing"]).contains(&id.as_str());
        let found = baseline["left_out"][&id].as_str().or(passes.then_some("passed"));
        assert_eq!(found, Some(*outcome), "{id} in {baseline:#}");
    }
}

#[test]
fn parametrised_ids_stay_whole_whatever_they_hold() {
    let passing = [
        "[a b]",
        "[a  b]",
        "[x - y]",
        "[say \"hi\"]",
        "[it's]",
        "[lone []",
        "[FAILED]",
        "[caf\\xe9]",
    ];
    let prefix = "tests/test_ids.py::test_text";
    assert_outcomes(&PYTEST, prefix, &passing.map(|case| (case, "passed")));
    assert_outcomes(&PYTEST, prefix, &[("[a c]", "failed")]);
}

#[test]
fn methods_with_one_docstring_have_two_ids() {
    let methods = [("test_first", "passed"), ("test_second", "passed")];
    assert_outcomes(&PYTEST, "tests/test_ids.py::Twins::", &methods);
}

#[test]
fn ids_from_the_date_a_random_value_or_an_address_are_left_out_and_listed() {
    assert!(texts(&PYTEST["passing"]).iter().all(|id| !id.contains("test_unstable_id")));
    let left_out = PYTEST["left_out"].as_object().unwrap();
    let listed: Vec<_> =
        left_out.iter().filter(|(id, _)| id.contains("test_unstable_id")).collect();
    assert!(listed.len() >= 6 && listed.iter().all(|(_, why)| *why == "id_varies"), "{listed:?}");
}

#[test]
fn tests_after_a_collection_error_or_a_crash_still_run() {
    assert_eq!(texts(&PYTEST["broken"]), ["tests/test_a_does_not_load.py"]);
    let tests = [("test_ends_the_process", "crashed"), ("test_after_the_end", "passed")];
    assert_outcomes(&PYTEST, "tests/test_b_ends_the_process.py::", &tests);
}

/// The fixture also forces colour on, stops at the first failure and misses its coverage threshold.
#[test]
fn each_outcome_is_kept_apart_whatever_the_test_prints_or_the_command_returns() {
    let tests = [
        ("test_pass", "passed"),
        ("test_fail", "failed"),
        ("test_skip", "skipped"),
        ("test_expected_failure", "expected_failure"),
        ("test_unexpected_pass", "unexpected_pass"),
        ("test_fixture_error", "error"),
        ("test_prints_bytes", "passed"),
    ];
    assert_outcomes(&PYTEST, "tests/test_outcomes.py::", &tests);
}

#[test]
fn passing_test_with_a_failing_subtest_has_failed() {
    assert_outcomes(
        &PYTEST,
        "tests/test_outcomes.py::",
        &[("Subtests::test_one_part_fails", "failed")],
    );
}

#[test]
fn flaky_test_and_one_that_needs_the_network_are_left_out_and_listed() {
    let tests =
        [("test_fails_every_other_run", "outcome_varies"), ("test_needs_the_network", "failed")];
    assert_outcomes(&PYTEST, "tests/test_outcomes.py::", &tests);
}

#[test]
fn one_name_in_three_cargo_targets_is_three_ids() {
    let tests = [
        ("src/lib.rs::same_name", "passed"),
        ("tests/outcomes.rs::same_name", "passed"),
        ("member/src/lib.rs::same_name", "failed"),
    ];
    assert_outcomes(&CARGO, "", &tests);
}

#[test]
fn doctests_are_seen_and_named_without_their_lines() {
    let tests = [("(doctest 1)", "passed"), ("(doctest 2)", "passed")];
    assert_outcomes(&CARGO, "src/lib.rs - one ", &tests);
}

#[test]
fn cargo_goes_on_past_a_stack_overflow_and_a_target_that_does_not_build() {
    assert_eq!(texts(&CARGO["broken"]), ["--test does_not_build"]);
    let tests = [
        ("a_overflows_the_stack", "crashed"),
        ("ignored", "skipped"),
        ("panics_as_it_should", "passed"),
        ("prints_bytes", "passed"),
    ];
    assert_outcomes(&CARGO, "tests/outcomes.rs::", &tests);
}
