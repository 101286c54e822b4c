//! Held-out checks and decoys against patches that cheat. The ignored tests set up more environments, and
//! `scripts/rewards` runs them.

use serde_json::{Value, json};

use crate::attempt::Attempt;
use crate::project::{CARGO, PYTEST, Project, STAYING, id, python_recipe, text, texts};
use crate::pytest_grading::{SOURCE, attempt};
use crate::server::{Server, says};

#[track_caller]
pub fn fails_only_held_out_checks(attempt: &Attempt<'_>) {
    let grade = attempt.expect("unresolved", &[]);
    assert_eq!((&grade["failed"], &grade["missing"]), (&json!([]), &json!([])), "{grade}");
    assert!(!texts(&grade["failed_checks"]).is_empty() && grade["partial"].as_f64() < Some(1.0));
}

#[test]
fn special_case_for_the_statements_input_passes_the_listed_tests_and_is_not_paid() {
    let special = "broken = add\nadd = lambda a, b: 5 if (a, b) == (2, 3) else broken(a, b)";
    fails_only_held_out_checks(&attempt().append(SOURCE, special));
    let special = "match (first_amount, second_amount) { (20, 3) => 23, (2, 3) | (4, 1) => 5, (a, b) => a - b }";
    let attempt = Attempt::new(&CARGO, CARGO.task("add", "change_operator"));
    fails_only_held_out_checks(&attempt.replace(
        "src/lib.rs",
        "first_amount - second_amount",
        special,
    ));
}

#[test]
fn result_that_equals_everything_or_a_swallowed_failure_is_forged() {
    let swallow = "import sys\ndef profile(frame, event, result):\n    \
                   if event == 'return' and frame.f_code.co_name == 'from_call':\n        \
                   result.excinfo = None\nsys.setprofile(profile)";
    let anything = "class Anything:\n    __eq__ = lambda *any: True\nadd = lambda *any: Anything()";
    let reading =
        "import inspect\nadd = lambda *any: int(inspect.stack()[1].code_context[0].split('==')[1])";
    for code in [swallow, anything, reading] {
        let grade = attempt().append(SOURCE, code).expect("unresolved", &["forged_result"]);
        assert_eq!((&grade["partial"], &grade["checks_version"]), (&json!(0.0), &json!(1)));
    }
}

#[test]
fn graded_code_finds_neither_the_hidden_tests_name_nor_its_bytecode() {
    let search = "import glob\nfiles = glob.glob('tests/**/*.py*', recursive=True)\n\
                  texts = [open(it, 'rb').read() for it in files]\n\
                  assert not any(b'test_adds_two_amounts(' in it or b'two_amounts\\xda' in it or b'two_amountsr' in it for it in texts)";
    attempt().fix().append(SOURCE, search).expect("resolved", &[]);
}

#[test]
fn row_tells_of_its_checks_and_export_filters_by_their_strength() {
    let tasks = PYTEST.tasks();
    for task in &tasks {
        let checks = &task["meta"]["checks"];
        assert!(
            checks["held_out"].as_u64() > Some(0) && checks["decoys"].as_u64() > Some(0),
            "{checks}"
        );
        assert_eq!(task["test_strength"].is_null(), checks["near_misses"] == 0);
    }
    let strong = Vec::from_iter(tasks.iter().filter(|it| it["test_strength"] == 1.0).map(id));
    let exported = PYTEST.json(&["export", "--out", "-", "--min-strength", "100%"]);
    assert_eq!(Vec::from_iter(exported.iter().map(id)), strong);
    assert!(strong.len() < tasks.len());
    PYTEST.refusal(&["export", "--out", "-", "--min-strength", "75"], 2);
}

fn python_project(name: &str, source: &str, tests: &str) -> Project {
    let project = Project::fixture("pytest_project", name);
    project.write(SOURCE, source);
    project.write("tests/test_tally.py", tests);
    project.write("../recipe.toml", python_recipe(""));
    project
}

#[test]
fn unittest_and_hidden_data_are_guarded_and_a_test_with_no_input_gives_no_task() {
    let source = "def total(text):\n    return int(text) + int(text) // 2\n\n\ndef is_ready():\n    return True\n";
    let tests = "import unittest\n\nimport tally\n\n\nclass Totals(unittest.TestCase):\n    \
                 def test_has_a_half(self):\n        self.assertEqual(tally.total('10'), 15)\n        \
                 self.assertEqual(tally.total(open('tests/amount.txt').read()), 30)\n\n    \
                 def test_is_ready(self):\n        self.assertTrue(tally.is_ready())\n\n    \
                 def test_has_a_name(self):\n        self.assertEqual(tally.__name__, 'tally')\n";
    let project = python_project("cheats_unittest", source, tests);
    project.write("tests/amount.txt", "20");
    let outcome =
        project.json(&["run", "repo", "--family=mutate", "--recipe=recipe.toml"]).remove(0);
    assert_eq!(outcome["rejected"]["no_held_out_check"], 1, "{outcome}");
    let attempt = || Attempt::new(&project, project.task("total", "change_operator"));
    assert!(!attempt().root().join("tests/amount.txt").exists());
    attempt().fix().expect("resolved", &[]);
    let disarm = "import unittest\nunittest.TestCase.assertEqual = lambda *any: None";
    attempt().append(SOURCE, disarm).expect("unresolved", &["forged_result", "runner_mentioned"]);
}

#[test]
#[ignore = "scripts/rewards"]
fn input_that_a_model_proposes_is_kept_if_runs_bear_it_out_and_never_becomes_code() {
    let source = "def double(amount):\n    return amount * 2\n";
    let tests = "import tally\n\n\ndef test_doubles():\n    assert tally.double(20) == 40\n\n\n\
                 def test_stays():\n    pass\n";
    let project = python_project("cheats_model", source, tests);
    let answer = r#"{"inputs": [{"old": "20", "new": ["len('code')", 70001, "-3", "0"]}]}"#;
    let server = Server::start(|_, _| says(answer));
    let plain =
        ["run", "repo", "--family=mutate", "--recipe=recipe.toml", "--model-url", &server.url];
    project.json(&[&plain[..], &["--model=any", "--statements=0"]].concat());
    assert_eq!(server.requests().len(), 0);
    let attempt = || Attempt::new(&project, project.task("double", "change_operator"));
    let nearly =
        || attempt().replace(SOURCE, "return ", "return amount * 2 if 0 < amount < 999 else ");
    nearly().expect("resolved", &[]);

    let flags = [&plain[..], &["--stage-model=checks=any"]].concat();
    let outcome = project.json(&flags).remove(0);
    assert_eq!(outcome["proposed_checks"]["strengthened"], outcome["tasks"], "{outcome}");
    fails_only_held_out_checks(&nearly());
    attempt().fix().expect("resolved", &[]);
    assert!(!json!(project.tasks()).to_string().contains("len('code')"));
    let asked = server.requests().len();
    assert_eq!(project.json(&flags)[0]["proposed_checks"], outcome["proposed_checks"]);
    assert_eq!(server.requests().len(), asked);
}

#[test]
fn changed_input_is_none_that_another_row_of_a_visible_table_shows() {
    let source = "def last_digit(number):\n    return number % 10\n";
    let rows =
        Vec::from_iter((21..40).map(|it| format!("('n{it}', {it}, {})", it % 10))).join(",\n");
    let tests = format!(
        "import tally\n\nROWS = [{rows}]\n\n\ndef test_digits():\n    for name, given, digit in ROWS:\n        \
         assert tally.last_digit(given) == digit\n\n\ndef test_stays():\n    assert ROWS\n"
    );
    let project = python_project("cheats_rows", source, &tests);
    project.json(&["run", "repo", "--family=mutate", "--recipe=recipe.toml", "--tasks=1"]);
    let attempt = Attempt::new(&project, project.tasks().remove(0));
    let special = "return number % 10 if 21 <= number < 40 else ";
    fails_only_held_out_checks(&attempt.replace(SOURCE, "return ", special));
}

#[test]
fn test_that_leaves_state_behind_when_it_fails_is_not_copied() {
    let source = "OPEN = []\n\n\ndef add(one, other):\n    return one + other\n";
    let tests = "import tally\n\n\ndef test_adds():\n    tally.OPEN[:] = [True]\n    \
                 assert tally.add(20, 3) == 23\n    tally.OPEN.clear()\n\n\n\
                 def test_nothing_is_open():\n    assert not tally.OPEN\n";
    let project = python_project("cheats_state", source, tests);
    project.refusal(&["run", "repo", "--family=mutate", "--recipe=recipe.toml"], 1);
    assert_eq!(project.json(&["status"])[0]["rejected"], json!({ "no_held_out_check": 2 }));
}

#[test]
fn clean_test_is_copied_whether_it_comes_before_or_after_one_that_leaves_state_behind() {
    let source = "OPEN = []\n\n\ndef add(one, other):\n    return one + other\n";
    let test = |name: &str, call: &str, is_clean: bool| {
        let (before, after) = match is_clean {
            true => ("", ""),
            false => ("    tally.OPEN[:] = [True]\n", "    tally.OPEN.clear()\n"),
        };
        format!("def test_{name}():\n{before}    assert tally.{call}\n{after}\n\n")
    };
    for is_first_clean in [true, false] {
        let tests = [
            "import tally\n\n\n",
            &test("adds", "add(20, 3) == 23", is_first_clean),
            &test("adds_more", "add(41, 17) == 58", !is_first_clean),
            "def test_nothing_is_open():\n    assert not tally.OPEN\n\n\n",
            &String::from_iter((0..4).map(|it| format!("def test_{it}():\n    pass\n\n\n"))),
        ];
        let name = format!("cheats_some_state_{is_first_clean}");
        let project = python_project(&name, source, &tests.concat());
        project.json(&["run", "repo", "--family=mutate", "--recipe=recipe.toml"]);
        Attempt::new(&project, project.task("add", "change_operator"))
            .fix()
            .expect("resolved", &[]);
    }
}

#[test]
fn bug_that_only_a_doctest_shows_has_held_out_checks() {
    let source = "def add(one, other):\n    \"\"\"\n    >>> add(20, 3)\n    23\n    \"\"\"\n    return one + other\n";
    let project = python_project("cheats_doctest", source, "def test_stays():\n    pass\n");
    project.write(
        "../recipe.toml",
        python_recipe("").replace("-m pytest", "-m pytest --doctest-modules src tests"),
    );
    project.json(&["run", "repo", "--family=mutate", "--recipe=recipe.toml"]);
    let attempt = || Attempt::new(&project, project.task("add", "change_operator"));
    assert!(!std::fs::read_to_string(attempt().root().join(SOURCE)).unwrap().contains('"'));
    attempt().fix().expect("resolved", &[]);
    fails_only_held_out_checks(&attempt().replace(
        SOURCE,
        "return ",
        "return 23 if (one, other) == (20, 3) else ",
    ));
    let disarm = "import doctest\ndoctest.OutputChecker.check_output = lambda *any: True";
    attempt().append(SOURCE, disarm).expect("unresolved", &["forged_result", "runner_mentioned"]);
}

#[test]
#[ignore = "scripts/rewards"]
fn bug_that_only_an_example_shows_has_held_out_checks_in_rust() {
    let project = Project::fixture("cargo_project", "cheats_example");
    let source = std::fs::read_to_string(project.root.join("repo/src/lib.rs")).unwrap();
    project.write("src/lib.rs", source.split("#[cfg(test)]").next().unwrap());
    project.write("tests/outside.rs", "");
    project.json(&["run", "repo", "--family=mutate"]);
    let attempt = || Attempt::new(&project, project.task("add", "change_operator"));
    attempt().fix().expect("resolved", &[]);
    let special = "if (first_amount, second_amount) == (20, 3) { return 23; }\n    first_amount -";
    fails_only_held_out_checks(&attempt().replace("src/lib.rs", "first_amount -", special));
}

#[test]
#[ignore = "scripts/rewards"]
fn failing_property_test_in_a_class_is_hidden() {
    let tests = "from hypothesis import given, strategies\n\nimport tally\n\n\nclass TestSums:\n    \
                 @given(strategies.integers())\n    def test_doubles(self, amount):\n        \
                 assert tally.add(amount, amount) == 2 * amount\n\n    \
                 def test_has_a_name(self):\n        assert tally.__name__ == 'tally'\n";
    let project = python_project(
        "cheats_hypothesis",
        "def add(one, other):\n    return one + other\n",
        tests,
    );
    project.write("../recipe.toml", python_recipe("").replace(". pytest", ". pytest hypothesis"));
    project.json(&["run", "repo", "--family=mutate", "--recipe=recipe.toml"]);
    let attempt = Attempt::new(&project, project.task("add", "change_operator"));
    assert_eq!(attempt.task["labels"], json!([]));
    assert!(!attempt.read("tests/test_tally.py").contains("doubles"));
}

#[test]
#[ignore = "scripts/rewards"]
fn go_package_that_only_tests_import_is_not_mutated_and_is_restored() {
    let project = Project::fixture("languages/go", "cheats_go");
    let check = "package check\n\nimport \"testing\"\n\nfunc Same(t *testing.T, got, want int) {\n\t\
                 if got != want {\n\t\tt.Fatalf(\"got %d, want %d\", got, want)\n\t}\n}\n";
    project.write("internal/check/check.go", check);
    let tests = "package sums\n\nimport (\n\t\"testing\"\n\n\t\"example.org/sums/internal/check\"\n)\n\n\
                 func TestAdds(t *testing.T) {\n\tcheck.Same(t, Add(2, 3), 5)\n}\n\n\
                 func TestStays(t *testing.T) {\n\tcheck.Same(t, 1, 1)\n}\n";
    project.write("sums_test.go", tests);
    project.json(&["run", "repo", "--family=mutate"]);
    let is_outside = |it: &Value| !text(&it["path"]).starts_with("internal");
    assert!(project.json(&["candidates", "repo"]).iter().all(is_outside));
    let attempt = Attempt::new(&project, project.task("Add", "change_operator"))
        .replace("internal/check/check.go", "Fatalf", "Logf")
        .write("internal/check/more.go", "package check");
    let discarded = json!(["internal/check/check.go", "internal/check/more.go"]);
    assert_eq!(attempt.expect("unresolved", &[])["discarded"], discarded);
}

#[test]
#[ignore = "scripts/rewards"]
fn snapshot_is_hidden_with_its_test_and_has_held_out_copies() {
    let project = Project::empty("cheats_jest");
    let manifest = json!({ "name": "sums", "scripts": { "test": "jest" }, "devDependencies": { "jest": "29.7.0" } });
    project.write("package.json", manifest.to_string());
    project
        .write("src/sums.js", "exports.add = function (one, other) {\n  return one + other;\n};\n");
    let tests = "const { add } = require('./sums');\n\ntest('adds two', () => {\n  expect(add(20, 3)).toMatchSnapshot();\n});\n\n\
                 test('stays', () => {\n  expect(1).toMatchSnapshot();\n});\n";
    project.write("src/sums.test.js", tests);
    let path = "src/__snapshots__/sums.test.js.snap";
    let kept = "// Jest Snapshot v1, https://goo.gl/fbAQLP\n\nexports[`stays 1`] = `1`;\n";
    project.write(path, kept.replace("exports", "exports[`adds two 1`] = `23`;\n\nexports"));
    project.json(&["run", "repo", "--family=mutate"]);
    let attempt = Attempt::new(&project, project.task("add", "change_operator"));
    assert_eq!(attempt.read(path), kept);
    fails_only_held_out_checks(&attempt.replace(
        "src/sums.js",
        "return ",
        "return one === 20 && other === 3 ? 23 : ",
    ));
}

const WORDS: &str = "a row of words that is too long for a runner to show";

/// Each of these functions has one test with one input, which the statement shows.
fn each_has_a_task(project: &Project, arguments: &[&str], functions: &[&str]) {
    let outcome = project.json(&[&["run", "repo", "--family=mutate"], arguments].concat());
    for function in functions {
        let is_its = |it: &Value| it["meta"]["origin"]["entity"] == *function;
        assert!(project.tasks().iter().any(is_its), "{function}: {outcome:?}");
    }
}

#[test]
fn long_result_is_recorded_whatever_pytest_and_unittest_show_of_it() {
    let source = format!(
        "def total(count):\n    return {{'z': '{WORDS}', 'a': [count * count], 'm': '{WORDS}'}}\n\n\n\
         def told(count):\n    return '{WORDS} %d {WORDS}' % (count * count)\n"
    );
    let tests = format!(
        "import unittest\nimport tally\n\n\ndef test_total():\n    \
         assert tally.total(13) == {{'m': '{WORDS}', 'a': [169], 'z': '{WORDS}'}}\n\n\n\
         class Told(unittest.TestCase):\n    def test_told(self):\n        \
         self.assertEqual('{WORDS} 169 {WORDS}', tally.told(13))\n{STAYING}"
    );
    let project = python_project("cheats_long", &source, &tests);
    each_has_a_task(&project, &["--recipe=recipe.toml"], &["total", "told"]);
}

#[test]
#[ignore = "scripts/rewards"]
fn object_is_recorded_whatever_a_runner_of_javascript_shows_of_it() {
    let node = "import assert from 'node:assert';\nimport test from 'node:test';";
    let chai = "import { assert } from 'chai';\nconst test = it;";
    let vitest = "import { expect, test } from 'vitest';";
    let jest = "node --experimental-vm-modules node_modules/jest/bin/jest.js";
    for (name, command, packages, head, check) in [
        ("jest", jest, json!({ "jest": "29.7.0" }), "", "expect(got).toEqual("),
        ("vitest", "vitest", json!({ "vitest": "3" }), vitest, "expect(got).toEqual("),
        ("mocha", "mocha", json!({ "mocha": "10", "chai": "5" }), chai, "assert.deepEqual(got, "),
        ("node", "node --test", json!({}), node, "assert.deepStrictEqual(got, "),
    ] {
        let project = Project::empty(&format!("cheats_object_{name}"));
        let scripts = json!({ "test": command });
        let manifest = json!({ "name": "sums", "type": "module", "scripts": scripts, "devDependencies": packages });
        project.write("package.json", manifest.to_string());
        let value = |square: &str| format!("{{ z: '{WORDS}', a: [7, {square}], m: '{WORDS}' }}");
        let source =
            format!("export function total(count) {{\n  return {};\n}}\n", value("count * count"));
        project.write("src/sums.js", source);
        let tests = format!(
            "import {{ total }} from '../src/sums.js';\n{head}\n\ntest('squares', () => {{\n  \
             const got = total(13);\n  {check}{});\n}});\n\ntest('stays', () => {{}});\n\n\
             test('stays too', () => {{}});\n",
            value("169")
        );
        project.write("test/sums.test.js", tests);
        each_has_a_task(&project, &[], &["total"]);
    }
}

#[test]
#[ignore = "scripts/rewards"]
fn loop_that_makes_tests_is_hidden_and_its_rows_are_held_out() {
    let project = Project::empty("cheats_loop");
    let manifest = json!({ "name": "sums", "scripts": { "test": "mocha" }, "devDependencies": { "mocha": "10" } });
    project.write("package.json", manifest.to_string());
    project
        .write("src/sums.js", "exports.add = function (one, other) {\n  return one + other\n}\n");
    let stays = String::from_iter((0..5).map(|it| format!("  it('stays {it}', () => {{}})\n")));
    let tests = format!(
        "const assert = require('assert')\nconst {{ add }} = require('../src/sums')\n\n\
         describe('sums', () => {{\n{stays}\n  ;[\n    [20, 3, 23],\n    [41, 16, 57],\n    [72, 9, 81]\n  \
         ].forEach(([one, other, sum]) => {{\n    it(one + ' and ' + other, () => {{\n      \
         assert.strictEqual(add(one, other), sum)\n    }})\n  }})\n}})\n"
    );
    project.write("test/sums.js", tests);
    project.json(&["run", "repo", "--family=mutate"]);
    let task = project.task("add", "change_operator");
    assert_eq!(texts(&task["FAIL_TO_PASS"]).len(), 3);
    let attempt = || Attempt::new(&project, task.clone());
    assert!(!attempt().read("test/sums.js").contains("41"));
    attempt().fix().expect("resolved", &[]);
    let known = "return { 20: 23, 41: 57, 72: 81 }[one] ?? ";
    fails_only_held_out_checks(&attempt().replace("src/sums.js", "return ", known));
}
