//! Runners that give a result for each test.

use serde_json::json;

use super::{ADD, INDEX, catch2, overview_of, project_of, suite, task_in, task_of};
use crate::project::{text, texts};

#[test]
#[ignore = "scripts/languages runs it"]
fn jasmine_names_each_test() {
    let manifest =
        r#"{"scripts": {"test": "jasmine 'test/*.js'"}, "devDependencies": {"jasmine": "5"}}"#;
    let task = task_of(
        "jasmine",
        &[("package.json", manifest), INDEX, ("test/sums.js", &suite("", "toBe"))],
    );
    assert!(text(&task["FAIL_TO_PASS"][0]).ends_with("sums::adds"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn function_that_a_file_of_tests_calls_as_it_loads_keeps_its_body_in_a_build_task() {
    for (runner, version, options) in [("jest", "29", ""), ("vitest", "3", "--globals")] {
        let scripts = json!({ "test": format!("{runner} {options}") });
        let manifest = json!({ "scripts": scripts, "devDependencies": { runner: version } });
        let function = |name: &str, body: &str| {
            format!("/** Gives the {name}. */\nfunction {name}(a) {{\n  return {body};\n}}\n\n")
        };
        let bodies =
            [("unit", "a + 1"), ("half", "a / 2"), ("third", "a / 3"), ("double", "a * 2")];
        let source = String::from_iter(bodies.map(|it| function(it.0, it.1)))
            + "module.exports = { unit, half, third, double };\n";
        let test = |(name, result): (&str, u32)| {
            format!(
                "it('{name}', () => {{\n  expect(sums.{name}(60)).toBe({result});\n  expect(sums.{name}(600)).toBe({result}0);\n}});\n"
            )
        };
        let tests = "const sums = require('../lib');\n\nconst one = sums.unit(0);\n\nit('stays', () => {});\n".to_owned()
            + &String::from_iter([("half", 30), ("third", 20), ("double", 120)].map(test));
        let files = [
            ("package.json", &*manifest.to_string()),
            ("lib/index.js", &source),
            ("test/sums.test.js", &tests),
        ];
        let project = project_of(&format!("loaded_{runner}"), &files);
        project.json(&["run", "repo", "--family=build", "--candidates=1", "--strength-mutants=0"]);
        let patch = text(&project.tasks().remove(0)["patch"]).to_owned();
        assert!(patch.contains("+  return a / 2") && !patch.contains("+  return a + 1"), "{patch}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn python_test_whose_rows_become_methods_is_hidden_and_copied() {
    let manifest = "[project]\nname = 'sums'\nversion = '1'\ndependencies = ['parameterized']\n";
    let tests = "import unittest\n\nfrom parameterized import parameterized\n\nimport sums\n\n\nclass Sums(unittest.TestCase):\n    \
                 @parameterized.expand([(20, 3, 23), (40, 2, 42)])\n    def test_add(self, a, b, total):\n        \
                 self.assertEqual(sums.add(a, b), total)\n\n    def test_stays(self):\n        pass\n\n    \
                 def test_stays_too(self):\n        pass\n";
    let files = [("pyproject.toml", manifest), ("sums.py", ADD), ("tests/test_sums.py", tests)];
    let task = task_of("parameterized", &files);
    assert!(text(&task["test_patch"]).contains("+    @parameterized.expand"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn test_in_a_group_with_rows_and_one_that_a_function_makes_are_hidden_and_copied() {
    let manifest = r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "29"}}"#;
    let check = "() => expect(sums.add(a, b)).toBe(total)";
    let grouped = format!(
        "describe.each([[20, 3, 23], [40, 2, 42]])('%d', (a, b, total) => {{\n  it('adds', {check});\n  it('stays', () => {{}});\n}});"
    );
    let made = format!(
        "function check(title, a, b, total) {{\n  it(title, {check});\n}}\n\ncheck('adds', 20, 3, 23);\ncheck('zero', 0, 0, 0);"
    );
    for (name, tests) in [("grouped", grouped), ("made", made)] {
        let tests =
            format!("const sums = require('../lib');\n\n{tests}\n\nit('is there', () => {{}});\n");
        let task =
            task_of(name, &[("package.json", manifest), INDEX, ("test/sums.test.js", &tests)]);
        assert_eq!(task["labels"], json!([]), "{task:#}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn early_jasmine_node_is_replaced_and_names_each_test() {
    let manifest = r#"{"scripts": {"test": "jasmine-node test"}, "devDependencies": {"jasmine-node": "1.11.0"}}"#;
    let task = task_of(
        "jasmine_node",
        &[("package.json", manifest), INDEX, ("test/sums-spec.js", &suite("", "toBe"))],
    );
    assert!(text(&task["FAIL_TO_PASS"][0]).ends_with("sums::adds"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn c_program_that_prints_its_cases_and_runs_as_it_is_built_gives_a_task() {
    let build = "cmake_minimum_required(VERSION 3.20)\nproject(sums C)\nenable_testing()\n\
                 add_subdirectory(missing)\nconfigure_file(missing/a.in a)\n\
                 add_executable(test_sums tests/sums.c src/sums.c)\nadd_test(NAME sums COMMAND test_sums)\n\
                 add_custom_command(TARGET test_sums POST_BUILD COMMAND $<TARGET_FILE:test_sums>)\n\
                 add_custom_command(TARGET test_sums POST_BUILD COMMAND echo \"a b\" VERBATIM)\n";
    let tests = r#"#include <stdio.h>
int add(int, int);
static int has_failed, failures;
#define TEST_ASSERT_EQUAL(a, b) if ((a) != (b)) { printf("got %d\n", b); has_failed = ++failures; }
#define RUN_TEST(f) has_failed = 0; f(); printf("Testing " #f ": %s\n", has_failed ? "FAILED" : "OK")

static void adds_amounts(void) {
    TEST_ASSERT_EQUAL(23, add(20, 3));
    TEST_ASSERT_EQUAL(41, add(40, 1));
}

static void stays(void) {}

int main(void) {
    RUN_TEST(adds_amounts);
    RUN_TEST(stays);
    return failures;
}
"#;
    let source = "int add(int first_amount, int second_amount) {\n    return first_amount + second_amount;\n}\n";
    let files = [("CMakeLists.txt", build), ("tests/sums.c", tests), ("src/sums.c", source)];
    let task = task_of("printed_cases", &files);
    assert_eq!(texts(&task["FAIL_TO_PASS"]), ["sums::adds_amounts"]);
    assert!(text(&task["test_patch"]).contains("+    RUN_TEST(adds_amounts);"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn lab_names_each_test() {
    let manifest = r#"{"scripts": {"test": "lab -t 100"}, "devDependencies": {"@hapi/lab": "26", "@hapi/code": "9"}}"#;
    let head = "const { describe, it } = (exports.lab = require('@hapi/lab').script());\nconst { expect } = require('@hapi/code');\n";
    let task = task_of(
        "lab",
        &[("package.json", manifest), INDEX, ("test/sums.js", &suite(head, "to.equal"))],
    );
    assert!(text(&task["FAIL_TO_PASS"][0]).ends_with("sums::adds"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn early_mocha_gives_a_task_and_goes_on_after_a_failure() {
    for version in ["3", "5"] {
        let manifest = json!({ "scripts": { "test": "mocha" }, "devDependencies": { "mocha": version, "chai": "4" } });
        let files = [
            ("package.json", &*manifest.to_string()),
            INDEX,
            ("test/mocha.opts", "--bail\n"),
            ("test/sums.js", &suite("const { expect } = require('chai');\n", "to.equal")),
        ];
        let task = task_of(&format!("mocha_{version}"), &files);
        assert_eq!(texts(&task["PASS_TO_PASS"]), ["test/sums.js::sums::stays"]);
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn jasmine_2_names_each_test() {
    let manifest =
        r#"{"scripts": {"test": "jasmine test/*.js"}, "devDependencies": {"jasmine": "2"}}"#;
    let task = task_of(
        "jasmine_2",
        &[("package.json", manifest), INDEX, ("test/sums.js", &suite("", "toBe"))],
    );
    assert_eq!(texts(&task["FAIL_TO_PASS"]), ["sums::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn qunit_gives_a_task_whose_test_is_hidden() {
    let manifest = r#"{"scripts": {"test": "qunit"}, "devDependencies": {"qunit": "2"}}"#;
    let tests = "const sums = require('../lib');\n\nQUnit.module('sums', function () {\n  QUnit.test('adds', function (assert) {\n    \
                 assert.equal(sums.add(20, 3), 23);\n    assert.equal(sums.add(40, 1), 41);\n  });\n\n  \
                 QUnit.test('stays', function (assert) {\n    assert.ok(true);\n  });\n});\n";
    let task = task_of("qunit", &[("package.json", manifest), INDEX, ("test/sums.js", tests)]);
    assert!(text(&task["test_patch"]).contains("+  QUnit.test('adds'"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn compiler_of_the_project_is_not_given_our_reporter() {
    let tools = json!({ "mocha": "6", "babel-register": "6" });
    let manifest =
        json!({ "scripts": { "test": "mocha -r babel-register" }, "devDependencies": tools });
    let files = [
        ("package.json", &*manifest.to_string()),
        INDEX,
        ("test/sums.js", "it('adds', () => {\n  require('../lib');\n});\n"),
    ];
    assert_eq!(texts(&overview_of("babel_6", &files)["passing"]), ["test/sums.js::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn loader_esm_gets_a_node_that_it_runs_on() {
    let manifest =
        r#"{"scripts": {"test": "mocha -r esm"}, "devDependencies": {"mocha": "7", "esm": "3"}}"#;
    let tests = "import { add } from '../lib';\n\nit('adds', () => {\n  add(1, 2);\n});\n";
    let overview =
        overview_of("esm_loader", &[("package.json", manifest), INDEX, ("test/sums.js", tests)]);
    assert_eq!(texts(&overview["passing"]), ["test/sums.js::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn karma_runs_in_firefox_whatever_browser_the_project_names() {
    let manifest = r#"{"scripts": {"test": "karma start --browsers Safari"},
        "devDependencies": {"karma": "6", "karma-jasmine": "5", "jasmine-core": "4"}}"#;
    let settings = "module.exports = (config) => config.set({ frameworks: ['jasmine'], browsers: ['Chrome'], \
                    files: ['lib/*.js', 'test/*.js'], client: { jasmine: { random: false } } });\n";
    let tests = "describe('sums', () => {\n  it('adds', () => expect(add(1, 2)).toBe(document.images.length + 3));\n  \
                 it('breaks', () => expect(add(1, 2)).toBe(4));\n});\n";
    let source = "function add(first, second) {\n  return first + second;\n}\n";
    let files = [
        ("package.json", manifest),
        ("karma.conf.js", settings),
        ("lib/index.js", source),
        ("test/sums.js", tests),
    ];
    assert_named("karma", &files);
}

/// The suite has a test `adds` that passes, and one `breaks` that fails.
fn assert_named(name: &str, files: &[(&str, &str)]) {
    let overview = overview_of(name, files);
    assert!(texts(&overview["passing"]).iter().any(|it| it.ends_with("adds")), "{overview:#}");
    let mut left_out = overview["left_out"].as_object().unwrap().iter();
    assert!(left_out.any(|(id, why)| id.ends_with("breaks") && why == "failed"), "{overview:#}");
}

fn assert_script_names(script: &str, package: &str, head: &str, check: &str) {
    let manifest =
        format!(r#"{{"scripts": {{"test": "{script}"}}, "devDependencies": {{{package}}}}}"#);
    let test = |name, sum| {
        format!(
            "test('{name}', async (t) => {{ {}; }});\n",
            check.replace("ARGUMENTS", &format!("sums.add(1, 2), {sum}"))
        )
    };
    let end = if script.starts_with("uvu") { "test.run();\n" } else { "" };
    let tests = format!(
        "{head};\nconst sums = require('../lib');\n{}{}{end}",
        test("adds", 3),
        test("breaks", 4)
    );
    let name = script.split(' ').next().unwrap();
    assert_named(name, &[("package.json", &manifest), INDEX, ("test/sums.test.js", &tests)]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn ava_and_a_late_tap_name_each_test() {
    assert_script_names("ava", r#""ava": "6""#, "const test = require('ava')", "t.is(ARGUMENTS)");
    let head = "const { test } = require('tap')";
    assert_script_names("tap", r#""tap": "^18""#, head, "t.equal(ARGUMENTS)");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn rust_test_that_starts_the_projects_program_gives_a_task() {
    let manifest = "[package]\nname = 'sums'\nversion = '1.0.0'\nedition = '2021'\n\n[dev-dependencies]\nassert_cmd = '2.1'\n";
    let source = "fn add(first_amount: u32, second_amount: u32) -> u32 {\n    first_amount + second_amount\n}\n\n\
                  fn main() {\n    let number = |at| std::env::args().nth(at).unwrap().parse().unwrap();\n    \
                  print!(\"{}\", add(number(1), number(2)));\n}\n";
    let tests = "fn sum(first: &str, second: &str) -> String {\n    let mut command = assert_cmd::Command::cargo_bin(\"sums\").unwrap();\n    \
                 String::from_utf8(command.args([first, second]).output().unwrap().stdout).unwrap()\n}\n\n\
                 #[test]\nfn adds() {\n    assert_eq!(sum(\"20\", \"3\"), \"23\");\n    assert_eq!(sum(\"40\", \"1\"), \"41\");\n}\n\n\
                 #[test]\nfn stays() {}\n\n#[test]\nfn stays_too() {}\n";
    let files = [("Cargo.toml", manifest), ("src/main.rs", source), ("tests/cli.rs", tests)];
    assert_eq!(texts(&task_of("rust_program", &files)["FAIL_TO_PASS"]), ["tests/cli.rs::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn test_of_ava_keeps_its_id_whichever_files_run_with_it() {
    let head = "const test = require('ava');\nconst sums = require('../lib');\n\n";
    let adds =
        "test('adds', (t) => {\n  t.is(sums.add(20, 3), 23);\n  t.is(sums.add(40, 1), 41);\n});\n";
    let [adds, stays] =
        [adds, "test('stays', (t) => {\n  t.pass();\n});\n"].map(|it| head.to_owned() + it);
    // The one runs each file in a process, and the other in a thread.
    for version in [3, 6] {
        let manifest = json!({ "scripts": { "test": "ava" }, "devDependencies": { "ava": version.to_string() } });
        let files = [
            ("package.json", &*manifest.to_string()),
            INDEX,
            ("test/a.js", &adds),
            ("test/b.js", &stays),
        ];
        let task = task_of(&format!("ava_{version}"), &files);
        assert_eq!(texts(&task["FAIL_TO_PASS"]), ["test/a.js::adds"]);
        assert_eq!(texts(&task["PASS_TO_PASS"]), ["test/b.js::stays"]);
        assert!(!texts(&task["labels"]).contains(&"tests_visible"), "{task:#}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn subtest_of_tap_is_one_test_whatever_it_asserts() {
    let manifest = r#"{"scripts": {"test": "tap"}, "devDependencies": {"tap": "16"}}"#;
    let tests = "const { test } = require('tap');\nconst sums = require('../lib');\n\n\
                 test('adds', async (t) => {\n  t.equal(sums.add(20, 3), 23);\n  t.equal(sums.add(40, 1), 41);\n});\n\n\
                 test('stays', async (t) => {\n  t.equal(1, 1);\n});\n";
    let task = task_of("tap_task", &[("package.json", manifest), INDEX, ("test/sums.js", tests)]);
    assert_eq!(texts(&task["FAIL_TO_PASS"]), ["test/sums.js::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn node_reports_every_test_of_a_file_whose_failures_are_long() {
    let tests = "const { test } = require('node:test');\nrequire('../lib');\n\
                 for (let n = 0; n < 300; n++) test(`fails ${n}`, () => { throw new Error('x'.repeat(9000)); });\n\
                 test('follows', () => {});\n";
    let manifest = r#"{"scripts": {"test": "node --test"}}"#;
    let overview =
        overview_of("node_long", &[("package.json", manifest), INDEX, ("test/a.js", tests)]);
    assert_eq!(texts(&overview["passing"]), ["test/a.js::follows"]);
    let left_out = overview["left_out"].as_object().unwrap();
    assert!(left_out.len() == 300 && left_out.values().all(|it| it == "failed"), "{overview:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn test_unit_names_each_test() {
    let tests = "require 'test/unit'\nrequire 'sums'\n\nclass SumsTest < Test::Unit::TestCase\n  \
                 def test_adds\n    assert_equal(3, add(1, 2))\n  end\n\n  def test_breaks\n    assert_equal(4, add(1, 2))\n  end\nend\n";
    let source = "def add(first, second)\n  first + second\nend\n";
    assert_named("test_unit", &[("lib/sums.rb", source), ("test/test_sums.rb", tests)]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn phpunit_finds_the_classes_that_composer_would_load() {
    let manifest =
        r#"{"require": {"absent/absent": "1"}, "autoload": {"psr-4": {"Shop\\": "src"}}}"#;
    let settings = r#"<phpunit bootstrap="vendor/autoload.php"><testsuite name="all"><directory>tests</directory></testsuite></phpunit>"#;
    let source =
        "<?php\nnamespace Shop;\nclass Sums { static function add($a, $b) { return $a + $b; } }\n";
    let test = |name, sum| {
        format!("function test_{name}() {{ $this->assertSame({sum}, Shop\\Sums::add(1, 2)); }}\n")
    };
    let tests = format!(
        "<?php\nclass SumsTest extends PHPUnit\\Framework\\TestCase {{\n{}{}}}\n",
        test("adds", 3),
        test("breaks", 4)
    );
    let files = [
        ("composer.json", manifest),
        ("phpunit.xml", settings),
        ("src/Sums.php", source),
        ("tests/SumsTest.php", &tests),
    ];
    assert_named("autoload", &files);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn early_vitest_runs_without_the_options_that_it_lacks() {
    let tests = "import { expect, test } from 'vitest';\nimport sums from '../lib/index.js';\n\
                 test('adds', () => expect(sums.add(1, 2)).toBe(3));\ntest('breaks', () => expect(sums.add(1, 2)).toBe(4));\n";
    let manifest = r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "0.30.1"}}"#;
    assert_named("early_vitest", &[("package.json", manifest), INDEX, ("test/a.test.js", tests)]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn uvu_and_bun_name_each_test() {
    let check = "require('assert').equal(ARGUMENTS)";
    assert_script_names("uvu test", r#""uvu": "0.5""#, "const { test } = require('uvu')", check);
    assert_script_names("bun test", "", "const { test } = require('bun:test')", check);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn vitest_counts_neither_a_retry_nor_a_file_whose_last_hook_throws_as_passing() {
    let manifest = r#"{"scripts": {"test": "vitest"}, "devDependencies": {"vitest": "3"}}"#;
    let tests = "import { test } from 'vitest';\nimport '../lib/index.js';\nlet tries = 0;\ntest('adds', () => {});\n\
                 test('breaks', () => { if (tries++ === 0) throw new Error('first'); });\n";
    let hook = "import { afterAll, test } from 'vitest';\ntest('x', () => {});\nafterAll(() => { throw new Error('late'); });\n";
    let overview = overview_of(
        "vitest",
        &[
            ("package.json", manifest),
            ("vitest.config.mjs", "export default { test: { retry: 2 } };\n"),
            ("lib/index.js", "export const one = 1;\n"),
            ("test/a.test.js", tests),
            ("test/b.test.js", hook),
        ],
    );
    assert_eq!(overview["left_out"]["test/a.test.js::breaks"], "failed", "{overview:#}");
    assert_eq!(texts(&overview["broken"]), ["test/b.test.js"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn testng_names_each_test() {
    let pom = super::pom(
        "sums",
        "<dependencies><dependency><groupId>org.testng</groupId><artifactId>testng</artifactId>\
                                  <version>7.10.2</version></dependency></dependencies>",
    );
    let tests = "import org.testng.*;\nimport org.testng.annotations.*;\npublic class SumsTest {\n  \
                 @Test public void adds() { Assert.assertEquals(Sums.add(1, 2), 3); }\n  \
                 @Test public void breaks() { Assert.assertEquals(Sums.add(1, 2), 4); }\n}\n";
    assert_named(
        "testng",
        &[
            ("pom.xml", &pom),
            ("src/main/java/Sums.java", super::SUMS),
            ("src/test/java/SumsTest.java", tests),
        ],
    );
}

#[test]
#[ignore = "scripts/languages runs it"]
fn method_of_a_testify_suite_is_hidden_shown_and_copied_without_the_function_that_runs_it() {
    let source = "package sums\n\nfunc Add(firstAmount, secondAmount int) int {\n\treturn firstAmount + secondAmount\n}\n";
    let tests = |name: &str, check: &str| {
        format!(
            "package sums\n\nimport (\n\t\"testing\"\n\n\t\"github.com/stretchr/testify/suite\"\n)\n\n\
             type all{name} struct{{ suite.Suite }}\n\n\
             func TestAllOf{name}(t *testing.T) {{ suite.Run(t, &all{name}{{}}) }}\n\n\
             func (my *all{name}) TestTwo() {{\n\t{check}\n}}\n\n\
             func (my *all{name}) TestStays() {{}}\n"
        )
    };
    let project = project_of(
        "testify",
        &[
            (
                "go.mod",
                "module example.org/sums\n\ngo 1.22\n\nrequire github.com/stretchr/testify v1.10.0\n",
            ),
            ("sums.go", source),
            ("a_test.go", &tests("Words", "my.Len(\"ab\", 2)")),
            ("b_test.go", &tests("Sums", "my.Require().Equal(23, Add(20, 3))")),
            ("c_test.go", &tests("Lists", "my.Empty([]int{})")),
        ],
    );
    let task = task_in(&project, &[]);
    let (hidden, statement) = (text(&task["test_patch"]), text(&task["problem_statement"]));
    assert!(hidden.contains("+func (my *allSums) TestTwo") && !hidden.contains("+func TestAllOf"));
    assert!(statement.contains("sums.Add(20, 3)") && statement.contains("go run"), "{statement}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn example_of_catch2_has_only_the_failing_section_and_not_the_tests_title() {
    let tests = "#include <catch2/catch_test_macros.hpp>\nint add(int, int);\n\nTEST_CASE(\"amounts add up\", \"[sums]\") {\n  \
                 SECTION(\"idle\") {\n    CHECK(sizeof(int) > 1);\n  }\n\n  SECTION(\"small\") {\n    CHECK(add(20, 3) == 23);\n    \
                 CHECK(add(40, 1) == 41);\n  }\n}\n\nTEST_CASE(\"stays\") {\n  CHECK(true);\n}\n";
    let files = catch2(tests);
    let task = task_of("catch2_sections", &files);
    let statement = text(&task["problem_statement"]);
    assert!(statement.contains("TEST_CASE(\"shows the problem\", \"[sums]\")"), "{statement}");
    assert!(statement.contains("SECTION(\"small\")") && !statement.contains("idle"), "{statement}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn section_that_ends_its_program_takes_the_later_ones_with_it() {
    let tests = "#include <catch2/catch_test_macros.hpp>\n#include <cstdlib>\nint add(int, int);\n\n\
                 TEST_CASE(\"dies\") {\n  SECTION(\"first\") {\n    CHECK(true);\n    if (add(1, 2) != 3) std::abort();\n  }\n  \
                 SECTION(\"later\") {\n    CHECK(true);\n  }\n}\n\nTEST_CASE(\"adds\") {\n  CHECK(add(20, 3) == 23);\n  \
                 CHECK(add(40, 1) == 41);\n}\n\nTEST_CASE(\"stays\") {\n  CHECK(std::getenv(\"UNIT\"));\n}\n";
    let files = catch2(tests);
    let task = task_of("catch2_ended", &files);
    assert!(texts(&task["PASS_TO_PASS"]).contains(&"all::check.global::stays"), "{task:#}");
    assert!(texts(&task["FAIL_TO_PASS"]).contains(&"all::check.global::dies/later"), "{task:#}");
}
