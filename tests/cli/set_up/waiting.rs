//! Tests that hang, crash or are slow, while the others go on.

use serde_json::{Value, json};

use super::{ADD, INDEX, SUMS, overview_of, pom, project_of, suite, task_in, task_of};
use crate::project::{Project, text, texts};

/// Its suite may take three seconds.
fn recipe(
    language: &str,
    toolchain: &str,
    install: &str,
    test: [&str; 2],
    paths: [&str; 2],
) -> String {
    let ([runner, command], [source, tests]) = (test, paths);
    format!(
        "language = '{language}'\ntoolchain = [{toolchain}]\ninstall = ['{install}']\n\
         test = {{ runner = '{runner}', command = '{command}', seconds = 3 }}\n\
         paths = {{ source = ['{source}'], tests = ['{tests}'] }}\n"
    )
}

fn python() -> String {
    let test = ["pytest", "python -m pytest"];
    recipe(
        "python",
        "'python=3.12', 'uv=0.12'",
        "uv pip install pytest",
        test,
        ["sums.py", "test_*.py"],
    )
}

fn assert_left_out(overview: &Value, passing: &[&str], left_out: Value) {
    assert_eq!((texts(&overview["passing"]), &overview["left_out"]), (passing.to_vec(), &left_out));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn pytest_leaves_out_what_hangs_or_waits_for_the_network() {
    let tests = "import socket, time\nimport sums\n\ndef test_hangs():\n    time.sleep(999)\n\ndef test_downloads():\n    \
                 time.sleep(1.2)\n    raise socket.gaierror(-3, 'Temporary failure in name resolution')\n\ndef test_after():\n    pass\n";
    let files = [
        ("sums.py", ADD),
        ("test_a.py", "import time\ntime.sleep(999)\n"),
        ("test_b.py", tests),
        ("recipe.toml", &python()),
    ];
    let left_out = json!({ "test_a.py": "hangs", "test_b.py::test_hangs": "hangs", "test_b.py::test_downloads": "needs_network" });
    assert_left_out(&overview_of("pytest_hangs", &files), &["test_b.py::test_after"], left_out);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn slow_suite_is_cut_to_its_quick_files_and_its_tasks_say_so() {
    let slow = "import time\nimport pytest\n\n@pytest.mark.parametrize('n', range(900))\ndef test_slow(n):\n    time.sleep(0.3)\n";
    let quick = "import sums\n\ndef test_add():\n    assert sums.add(20, 3) == 23\n    assert sums.add(40, 1) == 41\n\ndef test_stays():\n    pass\n";
    let project = project_of(
        "cut",
        &[("sums.py", ADD), ("test_a.py", slow), ("test_b.py", quick), ("recipe.toml", &python())],
    );
    let task = task_in(&project, &["--recipe=repo/recipe.toml"]);
    assert!(texts(&task["labels"]).contains(&"part_of_suite"), "{task:#}");
    assert_eq!(texts(&task["PASS_TO_PASS"]), ["test_b.py::test_stays"]);
    assert_eq!(project.json(&["grade", "--gold"])[0]["verdict"], "resolved");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn one_slow_test_goes_and_the_others_of_its_file_stay() {
    let stays = String::from_iter((0..4).map(|it| format!("\ndef test_{it}():\n    pass\n")));
    let tests = format!(
        "import time\nimport sums\n\ndef test_waits():\n    print('waiting')\n    end = time.monotonic() + 6\n    while time.monotonic() < end:\n        pass\n\n\
         def test_add():\n    assert sums.add(20, 3) == 23\n    assert sums.add(40, 1) == 41\n{stays}"
    );
    let files = [("sums.py", ADD), ("test_a.py", &tests), ("recipe.toml", &python())];
    let project = project_of("slow_test", &files);
    let overview = project.json(&["setup", "repo", "--recipe=repo/recipe.toml"]).remove(0);
    assert_eq!(overview["left_out"], json!({ "test_a.py::test_waits": "slow" }));
    let task = task_in(&project, &["--recipe=repo/recipe.toml"]);
    assert!(texts(&task["labels"]).contains(&"part_of_suite"), "{task:#}");
    assert_eq!(texts(&task["PASS_TO_PASS"]).len(), 4);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn slow_suite_of_one_file_keeps_its_last_tests() {
    let tests = "import time\nimport pytest\nimport sums\n\n@pytest.mark.parametrize('n', range(100))\ndef test_slow(n):\n    time.sleep(0.06)\n";
    let files = [("sums.py", ADD), ("test_a.py", tests), ("recipe.toml", &python())];
    assert_eq!(texts(&overview_of("slow_file", &files)["passing"]).len(), 100);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn go_leaves_out_a_test_that_hangs_and_a_package_that_is_slow() {
    let tests = |package: &str, name: &str, seconds: &str| {
        format!(
            "package {package}\n\nimport (\n\t\"testing\"\n\t\"time\"\n)\n\nfunc Test{name}(t *testing.T) {{ time.Sleep({seconds}) }}\n\nfunc TestAfter(t *testing.T) {{}}\n"
        )
    };
    let slow = String::from_iter(
        (0..6).map(|it| format!("func Test{it}(t *testing.T) {{ time.Sleep(time.Second) }}\n")),
    );
    let recipe = recipe(
        "go",
        "'go-nocgo=1.26'",
        "go build testing testing/internal/testdeps",
        ["go", "go test ./..."],
        ["*.go", "**/*_test.go"],
    );
    let files = [
        ("go.mod", "module sums\n\ngo 1.22\n"),
        ("sums.go", "package sums\n"),
        ("sums_test.go", &tests("sums", "Hangs", "time.Hour")),
        ("slow/slow_test.go", &(tests("slow", "Quick", "0") + &slow)),
        ("recipe.toml", &recipe),
    ];
    assert_left_out(
        &overview_of("go_hangs", &files),
        &["sums::TestAfter"],
        json!({ "sums::TestHangs": "hangs" }),
    );
}

#[test]
#[ignore = "scripts/languages runs it"]
fn cargo_leaves_out_a_test_that_hangs_and_a_target_that_is_slow() {
    let wait = |name: &str, seconds| {
        format!(
            "#[test]\nfn {name}() {{ std::thread::sleep(std::time::Duration::from_secs({seconds})) }}\n"
        )
    };
    let slow = String::from_iter((0..6).map(|it| wait(&format!("t{it}"), 1)));
    let recipe = recipe(
        "rust",
        "'rust=1.96', 'gcc', 'binutils'",
        "cargo fetch",
        ["cargo", "cargo test"],
        ["src", "tests"],
    );
    let files = [
        ("Cargo.toml", "[package]\nname = 'sums'\nversion = '1.0.0'\nedition = '2021'\n"),
        ("src/lib.rs", &(wait("hangs", 999) + &wait("later", 0))),
        ("tests/slow.rs", &slow),
        ("recipe.toml", &recipe),
    ];
    assert_left_out(
        &overview_of("cargo_hangs", &files),
        &["src/lib.rs::later"],
        json!({ "src/lib.rs::hangs": "hangs" }),
    );
}

fn javascript(name: &str, runner: &str, files: &[(&str, &str)]) -> Value {
    let command = format!("node_modules/.bin/{runner}");
    let recipe = recipe(
        "javascript",
        "'nodejs=22'",
        &format!("npm install --no-save {runner}"),
        [runner, &command],
        ["lib", "test"],
    );
    let own = [("package.json", "{}"), INDEX, ("recipe.toml", &recipe)];
    overview_of(name, &[&own[..], files].concat())
}

#[test]
#[ignore = "scripts/languages runs it"]
fn mocha_is_cut_by_the_time_of_its_hooks_too() {
    let slow = "describe('slow', () => {\n  beforeEach((done) => setTimeout(done, 300));\n  \
                for (let at = 0; at < 20; at++) it(`waits ${at}`, () => {});\n});\n";
    let quick = "require('../lib');\n\nit('is quick', () => {});\n";
    let overview = javascript("mocha_hooks", "mocha", &[("test/a.js", slow), ("test/b.js", quick)]);
    assert_eq!(texts(&overview["passing"]), ["test/b.js::is quick"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn mocha_goes_on_after_a_crash_and_a_hang_even_if_it_is_set_to_be_parallel() {
    let tests = "require('../lib');\nit('exits', () => process.exit(0));\n\
                 it('hangs', (done) => { setInterval(() => {}, 999); }).timeout(0);\nit('follows', () => {});\n";
    let overview = javascript(
        "mocha_goes_on",
        "mocha",
        &[("test/a.js", tests), (".mocharc.json", r#"{"parallel": true}"#)],
    );
    let left_out = json!({ "test/a.js::exits": "crashed", "test/a.js::hangs": "hangs" });
    assert_left_out(&overview, &["test/a.js::follows"], left_out);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn mocha_goes_on_after_a_file_that_does_not_load_and_is_built_only_if_many_need_that() {
    let manifest = r#"{"scripts": {"test": "mocha", "build": "cp -r lib dist"}, "devDependencies": {"mocha": "11"}}"#;
    let of_build = "require('../dist');\n\nit('is built', () => {});\n";
    let cases =
        "require('../lib');\n\nfor (const at of 'abcdefghijk') it(`has ${at}`, () => {});\n";
    let mut files = vec![("package.json", manifest), INDEX, ("test/a.js", of_build)];
    files.push(("test/b.js", cases));
    assert!(texts(&overview_of("mocha_built", &files)["passing"]).contains(&"test/a.js::is built"));

    let sums = suite(
        "const { strictEqual } = require('assert');\nconst expect = (a) => ({ toBe: (b) => strictEqual(a, b) });\n",
        "toBe",
    );
    files.extend([("test/c.js", cases), ("test/sums.js", &sums)]);
    let task = task_of("mocha_unbuilt", &files);
    assert!(texts(&task["PASS_TO_PASS"]).iter().all(|it| !it.ends_with("is built")), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn slow_suite_of_nodes_own_runner_or_of_tap_is_cut_to_its_quick_files() {
    for (name, runner, command, package) in [
        ("node", "node", "node --test", ""),
        ("tap16", "node-tap", "npx tap --reporter=tap --no-coverage", "tap@16"),
        ("tap21", "node-tap", "npx tap --reporter=tap --disable-coverage", "tap@21"),
    ] {
        let module = if package.is_empty() { "node:test" } else { "tap" };
        let test = |name: &str, seconds: u32| {
            format!(
                "require('../lib');\nconst {{ test }} = require('{module}');\n\
                 test('{name}', async (t) => {{\n  await new Promise((end) => setTimeout(end, {seconds}000));\n  t.pass?.();\n}});\n"
            )
        };
        let recipe = format!(
            "language = 'javascript'\ntoolchain = ['nodejs=22']\ninstall = ['npm install --no-save {package}']\n\
             test = {{ runner = '{runner}', command = '{command}', seconds = 6 }}\n\
             paths = {{ source = ['lib'], tests = ['test'] }}\n"
        );
        let (quick, slow) = (test("quick", 0), test("slow", 14));
        let mut files = vec![("recipe.toml", &*recipe), ("package.json", "{}"), INDEX];
        files.extend([("test/a.js", &*quick), ("test/b.js", &slow)]);
        let overview = overview_of(&format!("slow_{name}"), &files);
        assert_eq!(overview["passing"], json!(["test/a.js::quick"]), "{overview:#}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn jest_goes_on_after_a_crash_and_a_hang() {
    // jest starts with the largest file.
    let files = [
        (
            "test/a.test.js",
            "it('exits, and has the longest text of all the files here by some way', () => process.exit(0));\n",
        ),
        (
            "test/b.test.js",
            "it('hangs', () => new Promise(() => setInterval(() => {}, 999)), 999999);\n",
        ),
        ("test/c.test.js", "it('follows', () => void require('../lib'));\n"),
    ];
    let overview = javascript("jest_goes_on", "jest", &files);
    assert_left_out(&overview, &["test/c.test.js::follows"], json!({ "test/b.test.js": "hangs" }));
    assert_eq!(texts(&overview["broken"]), ["test/a.test.js"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn maven_leaves_out_a_class_that_hangs_and_a_module_that_does_not_build() {
    let junit = "<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>";
    let class = |name: &str, body: &str| {
        format!(
            "public class {name} {{\n  @org.junit.Test public void works() throws Exception {{ {body}; }}\n}}\n"
        )
    };
    let files = [
        (
            "pom.xml",
            &*pom(
                "all",
                "<packaging>pom</packaging><modules><module>bad</module><module>good</module></modules>",
            ),
        ),
        ("bad/pom.xml", &pom("bad", "")),
        ("bad/src/main/java/Bad.java", "class Bad { Missing field; }\n"),
        ("good/pom.xml", &pom("good", junit)),
        ("good/src/main/java/Sums.java", SUMS),
        ("good/src/test/java/HangTest.java", &class("HangTest", "Thread.sleep(999999)")),
        ("good/src/test/java/SumsTest.java", &class("SumsTest", "Sums.add(1, 2)")),
    ];
    let overview = overview_of("maven_hangs", &files);
    assert_left_out(&overview, &["SumsTest::works"], json!({ "HangTest": "hangs" }));
    assert_eq!(texts(&overview["broken"]), ["bad"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn suite_that_takes_all_the_time_to_load_is_cut_to_some_of_its_smaller_files() {
    let project = project_of("too_large", &[("sums.py", ADD), ("recipe.toml", &python())]);
    for number in 0..40 {
        let head = if number < 20 { "import time\ntime.sleep(1.5)\n" } else { "" };
        let tests = format!("{head}import sums\n\ndef test_it():\n    pass\n");
        project.write(&format!("test_{number:02}.py"), &tests);
    }
    let overview = project.json(&["setup", "repo", "--recipe=repo/recipe.toml"]).remove(0);
    let expected = Vec::from_iter((20..40).map(|it| format!("test_{it}.py::test_it")));
    assert_eq!(texts(&overview["passing"]), expected);
}

/// A project of GoogleTest whose files `slow_N.cpp` wait for the compiler. `more` goes into the quick file.
fn cut_cpp(name: &str, registering: &str, more: &str) -> Project {
    let build = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(sums CXX)\nfind_package(GTest REQUIRED)\nenable_testing()\n\
         include(GoogleTest)\nset(CMAKE_CXX_COMPILER_LAUNCHER bash ${{CMAKE_SOURCE_DIR}}/wait.sh)\n\
         link_libraries(GTest::gtest_main)\nadd_executable(check tests/quick.cpp tests/slow_1.cpp src/sums.cpp)\n\
         add_executable(other tests/slow_2.cpp)\nadd_test(NAME other COMMAND other)\n{registering}\n"
    );
    let quick = format!(
        "#include <gtest/gtest.h>\nint add(int, int);\n\nTEST(Sums, adds) {{\n  EXPECT_EQ(add(20, 3), 23);\n  \
         EXPECT_EQ(add(40, 1), 41);\n}}\n\nTEST(Sums, stays) {{}}\n{more}"
    );
    let slow = |number| {
        format!(
            "#include <gtest/gtest.h>\nint one() {{ return 1; }}\nTEST(Slow, is{number}) {{}}\n"
        )
    };
    let source = "int add(int first_amount, int second_amount) {\n    return first_amount + second_amount;\n}\n";
    project_of(
        name,
        &[
            ("CMakeLists.txt", &build),
            ("wait.sh", "[[ $* != *-c*slow_* ]] || sleep 70\nexec \"$@\"\n"),
            ("src/sums.cpp", source),
            ("tests/quick.cpp", &quick),
            ("tests/slow_1.cpp", &slow(1)),
            ("tests/slow_2.cpp", &slow(2)),
        ],
    )
}

#[test]
#[ignore = "scripts/languages runs it"]
fn cmake_compiles_only_the_quick_files_of_a_slow_suite_and_an_example_only_its_own() {
    let project = cut_cpp("cut_cpp", "add_test(NAME all COMMAND check)", "");
    let task = task_in(&project, &[]);
    assert!(texts(&task["labels"]).contains(&"part_of_suite"), "{task:#}");
    assert_eq!(texts(&task["PASS_TO_PASS"]), ["all::Sums::stays"]);
    let statement = text(&task["problem_statement"]);
    assert_eq!(statement.matches("-DONLY_TEST_FILES=").count(), 1, "{statement}");
    assert!(statement.contains("-DONLY_TEST_FILES=tests/quick.cpp "), "{statement}");
    assert!(
        statement.contains("+TEST(Sums, repro)") && statement.contains("GTEST_FILTER="),
        "{statement}"
    );
    assert_eq!(statement.matches("Which is:").count(), 1, "{statement}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn ctest_gets_no_pass_from_a_case_that_was_not_compiled() {
    let project = cut_cpp("cut_cpp_scanned", "gtest_add_tests(TARGET check)", "");
    let overview = project.json(&["setup", "repo"]).remove(0);
    assert_eq!(texts(&overview["passing"]), ["Sums.adds", "Sums.stays"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn cpp_suite_stays_whole_if_its_quick_files_need_a_slow_one() {
    let more = "int one();\nTEST(Sums, borrows) { EXPECT_EQ(one(), 1); }\n";
    let project = cut_cpp("cut_cpp_linked", "add_test(NAME all COMMAND check)", more);
    let overview = project.json(&["setup", "repo"]).remove(0);
    assert_eq!(texts(&overview["passing"]).len(), 5, "{overview:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn ctest_runs_the_right_test_beside_a_program_of_cases_and_one_that_is_not_built() {
    let tests = "add_test(NAME all COMMAND check)\nadd_test(NAME plain COMMAND true)\nadd_test(NAME last COMMAND other)";
    let overview = cut_cpp("cut_cpp_mixed", tests, "").json(&["setup", "repo"]).remove(0);
    assert_eq!(texts(&overview["passing"]), ["all::Sums::adds", "all::Sums::stays", "plain"]);
}
