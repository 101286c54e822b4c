//! Monorepos, and projects whose build needs more than its tool's defaults.

use super::{ADD, INDEX, catch2, overview_of, project_of, suite, task_of};
use crate::project::{text, texts};

const TEST_ADD: &str = "import sums\n\ndef test_add():\n    assert sums.add(1, 2) == 3\n";

#[test]
#[ignore = "scripts/languages runs it"]
fn package_of_a_pnpm_workspace_gives_tasks_with_its_sibling_built() {
    let sums = r#"{"name": "sums", "scripts": {"test": "jest"}, "dependencies": {"base": "workspace:*"}, "devDependencies": {"jest": "29"}}"#;
    let task = task_of(
        "pnpm_workspace",
        &[
            ("package.json", r#"{"private": true, "scripts": {"test": "pnpm -r test"}}"#),
            ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
            (
                "packages/base/package.json",
                r#"{"name": "base", "main": "out.js", "scripts": {"build": "cp in.js out.js"}}"#,
            ),
            ("packages/base/in.js", "exports.one = 1;\n"),
            ("packages/sums/package.json", sums),
            ("packages/sums/lib/index.js", INDEX.1),
            ("packages/sums/test/sums.test.js", &suite("require('base');\n", "toBe")),
        ],
    );
    assert!(text(&task["FAIL_TO_PASS"][0]).starts_with("packages/sums/test/"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn tool_for_development_whose_git_address_fails_is_left_out() {
    let tools = r#"{"jest": "29", "tool": "git+https://git.invalid/owner/tool.git"}"#;
    let manifest = format!(r#"{{"scripts": {{"test": "jest"}}, "devDependencies": {tools}}}"#);
    let tests = suite("", "toBe");
    let files = [("package.json", &*manifest), INDEX, ("test/sums.test.js", &tests)];
    assert!(!texts(&overview_of("git_tool", &files)["passing"]).is_empty());
}

#[test]
#[ignore = "scripts/languages runs it"]
fn project_is_built_if_its_largest_file_of_tests_needs_that() {
    let manifest = r#"{"scripts": {"test": "mocha", "build": "cp index.js out.js"}, "devDependencies": {"mocha": "10"}}"#;
    let tests =
        |count| String::from_iter((0..count).map(|it| format!("it('{it}', () => {{}});\n")));
    let project = project_of("large_file", &[("package.json", manifest), ("index.js", INDEX.1)]);
    (0..4).for_each(|it| project.write(&format!("test/{it}.js"), tests(3)));
    project.write("test/main.js", format!("require('../out');\n{}", tests(20)));
    assert_eq!(texts(&project.json(&["setup", "repo"])[0]["passing"]).len(), 32);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn go_package_that_calls_c_gets_a_compiler_although_no_message_asks_for_one() {
    let half = "package a\n\n// int half(int n) { return n / 2; }\nimport \"C\"\n\nfunc Half(n int) int { return int(C.half(C.int(n))) }\n";
    let test = "package a\n\nimport \"testing\"\n\nfunc TestHalf(t *testing.T) { Half(Two) }\n";
    let files = [
        ("go.mod", "module a\n\ngo 1.22\n"),
        ("a.go", "package a\n\nconst Two = 2\n"),
        ("half.go", half),
        ("half_test.go", test),
    ];
    assert_eq!(texts(&overview_of("cgo", &files)["passing"]), ["a::TestHalf"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn asynchronous_crate_that_denies_warnings_and_has_one_gives_a_task_with_a_script() {
    let manifest = "[package]\nname = \"sums\"\nversion = \"0.1.0\"\nedition = \"2021\"\n\n\
                    [dev-dependencies]\ntokio = { version = \"1\", features = [\"rt\", \"macros\"] }\n";
    let source = "#![deny(warnings)]\n\nfn unused() {}\n\n\
                  pub async fn add(first: u32, second: u32) -> u32 {\n    first + second\n}\n";
    let tests = "#[tokio::test]\nasync fn adds() {\n    assert_eq!(sums::add(20, 3).await, 23);\n    \
                 assert_eq!(sums::add(40, 2).await, 42);\n}\n\n#[test]\nfn stays() {}\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", source), ("tests/sums.rs", tests)];
    let task = task_of("tokio", &files);
    assert!(text(&task["problem_statement"]).contains("async fn main()"), "{task:#}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn node_runs_a_folder_and_its_failure_is_not_hidden_by_that_of_a_stray_script() {
    let test = |result| {
        format!(
            "require('node:test')('adds', () => require('assert').equal(require('../../lib').add(1, 2), {result}));\n"
        )
    };
    let manifest = ("package.json", r#"{"scripts": {"test": "node --test test/unit"}}"#);
    let others = [manifest, INDEX, ("extra/run.py", "print(1)\n")];
    let project = project_of("node_folder", &others);
    project.write("test/unit/test-sums.js", test(4));
    let error = String::from_utf8(project.output(&["setup", "repo"]).stderr).unwrap();
    assert!(error.contains("python -m pytest"), "{error}");
    let last = error.split("cannot set up").nth(1).unwrap();
    assert!(last.contains("node --test") && last.contains("3 == 4"), "{error}");
    project.write("test/unit/test-sums.js", test(3));
    let overview = project.json(&["setup", "repo"]).remove(0);
    assert_eq!(texts(&overview["passing"]), ["test/unit/test-sums.js::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn go_workspace_gets_the_tags_of_its_makefile_and_outlives_a_broken_module() {
    let files = [
        ("go.work", "go 1.22\n\nuse (\n\t./a\n\t./b\n)\n"),
        ("Makefile", "TAGS = unit\ntest:\n\tgo test -tags=$(TAGS) ./...\n"),
        ("a/go.mod", "module a\n\ngo 1.22\n"),
        ("a/a.go", "package a\n"),
        (
            "a/a_test.go",
            "//go:build unit\n\npackage a\n\nimport \"testing\"\n\nfunc TestTagged(t *testing.T) {}\n",
        ),
        ("b/go.mod", "module b\n\ngo 1.22\n"),
        ("b/b.go", "package b\n\nvar x = missing\n"),
    ];
    assert_eq!(texts(&overview_of("go_work", &files)["passing"]), ["a::TestTagged"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn python_package_is_found_in_a_folder_beside_loose_scripts() {
    let setup = "from setuptools import setup\nsetup(name='sums', py_modules=['sums'])\n";
    let files = [
        ("release.py", ""),
        ("python/setup.py", setup),
        ("python/sums.py", ADD),
        ("python/test_sums.py", TEST_ADD),
    ];
    assert_eq!(overview_of("python_folder", &files)["recipe"]["folder"], "python");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn folder_on_the_import_path_does_not_shadow_a_standard_module() {
    let files = [
        ("src/sums.py", ADD),
        ("src/logging.py", "raise ImportError\n"),
        ("tests/test_sums.py", TEST_ADD),
    ];
    assert_eq!(texts(&overview_of("shadow", &files)["passing"]), ["tests/test_sums.py::test_add"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn project_whose_setuptools_cannot_make_it_editable_is_still_installed() {
    let tests = "import importlib.metadata\nimport sums\n\ndef test_installed():\n    importlib.metadata.version('sums')\n";
    let files = [
        (".python-version", "3.9\n"),
        (
            "pyproject.toml",
            "[build-system]\nrequires = ['setuptools<60', 'wheel']\nbuild-backend = 'setuptools.build_meta'\n",
        ),
        (
            "setup.py",
            "from setuptools import setup\nsetup(name='sums', package_dir={'': 'src'}, packages=['sums'])\n",
        ),
        ("src/sums/__init__.py", ADD),
        ("tests/test_sums.py", tests),
    ];
    assert_eq!(
        texts(&overview_of("old_setuptools", &files)["passing"]),
        ["tests/test_sums.py::test_installed"]
    );
}

#[test]
#[ignore = "scripts/languages runs it"]
fn catch2_goes_on_after_each_case_that_crashes() {
    let tests = "#include <catch2/catch_test_macros.hpp>\n#include <cstdlib>\nint add(int, int);\n\
                 TEST_CASE(\"one\") { CHECK(add(1, 0) == 1); }\n\
                 TEST_CASE(\"dies\") { SECTION(\"inside\") { std::abort(); } }\n\
                 TEST_CASE(\"two\") { CHECK(add(1, 1) == 2); }\nTEST_CASE(\"dies too\") { std::abort(); }\n\
                 TEST_CASE(\"three\") { CHECK(add(1, 2) == 3); }\n";
    let files = catch2(tests);
    let overview = overview_of("catch2_crash", &files);
    let names = texts(&overview["passing"]).into_iter().filter_map(|it| it.rsplit("::").next());
    // Catch2 reports a case apart from its sections.
    assert_eq!(Vec::from_iter(names), ["dies", "one", "three", "two"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn googletest_stands_in_for_its_missing_submodule_in_a_version_that_fits() {
    let build = "cmake_minimum_required(VERSION 3.20)\nproject(sums CXX)\nadd_compile_options(-std=c++11)\nenable_testing()\n\
                 add_subdirectory(extern/gtest EXCLUDE_FROM_ALL)\nadd_executable(check tests/check.cpp src/sums.cpp)\n\
                 target_link_libraries(check gtest_main)\nadd_test(NAME all COMMAND check)\n";
    let tests = "#include <gtest/gtest.h>\nint add(int, int);\nTEST(Sums, adds) { EXPECT_EQ(add(1, 2), 3); }\n";
    let source = "int add(int a, int b) { return a + b; }\n";
    let files = [("CMakeLists.txt", build), ("src/sums.cpp", source), ("tests/check.cpp", tests)];
    assert_eq!(texts(&overview_of("gtest_submodule", &files)["passing"]), ["all::Sums::adds"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn cmake_needs_no_library_for_an_example_gets_one_for_its_tests_and_leaves_out_a_hang() {
    let build = "cmake_minimum_required(VERSION 3.20)\nproject(sums C)\nfind_package(LibArchive REQUIRED)\nenable_testing()\n\
                 add_executable(check tests/check.c src/sums.c)\nadd_test(NAME adds COMMAND check)\nadd_subdirectory(examples)\n\
                 option(SUMS_DEMO demo ON)\nif(SUMS_DEMO)\n  find_package(NoSuchLibrary REQUIRED)\nendif()\n";
    let files = [
        ("CMakeLists.txt", &*format!("{build}add_test(NAME waits COMMAND sleep 999)\n")),
        ("examples/CMakeLists.txt", "find_package(NoSuchLibrary REQUIRED)\n"),
        ("src/sums.c", "int add(int a, int b) { return a + b; }\n"),
        ("tests/check.c", "int add(int, int);\nint main(void) { return add(1, 2) != 3; }\n"),
    ];
    let overview = overview_of("cmake_example", &files);
    assert_eq!(
        (texts(&overview["passing"]), text(&overview["left_out"]["waits"])),
        (vec!["adds"], "hangs")
    );
}

#[test]
#[ignore = "scripts/languages runs it"]
fn release_of_the_project_among_its_tools_is_removed_or_linked() {
    let source = "module.exports = (firstAmount, secondAmount) => firstAmount + secondAmount;\n";
    // mocha loads the one as it starts, and the other only for settings in YAML.
    for (name, step) in [("js-yaml", "'rm -r \"$1\"'"), ("he", "ln -s")] {
        let manifest = format!(
            r#"{{"name": "{name}", "scripts": {{"test": "mocha"}}, "devDependencies": {{"mocha": "10"}}}}"#
        );
        let tests = "it('adds', () => require('assert').equal(require('..')(2, 3), 5));\n";
        let files = [("package.json", &*manifest), ("index.js", source), ("test/a.js", tests)];
        let project = project_of(&format!("own_release_{name}"), &files);
        project.json(&["setup", "repo"]);
        let recipe = project.root.join("swemill.out/recipes/local__repo.toml");
        let recipe = std::fs::read_to_string(recipe).unwrap();
        assert!(recipe.contains(step), "{recipe}");
    }
}

#[test]
#[ignore = "scripts/languages runs it"]
fn crate_that_its_tests_depend_on_takes_the_place_of_its_release() {
    let manifest = "[package]\nname = 'itoa'\nversion = '1.9.0'\nedition = '2021'\n\
                    [dev-dependencies]\nserde_urlencoded = '0.7'\n";
    // This is all that serde_urlencoded uses of it.
    let source = "pub trait Integer: ToString {}\nimpl<T: ToString> Integer for T {}\n\
                  #[derive(Default)]\npub struct Buffer(String);\nimpl Buffer {\n    \
                  pub fn new() -> Self { Self::default() }\n    \
                  pub fn format(&mut self, number: impl Integer) -> &str {\n        \
                  self.0 = number.to_string() + \"x\";\n        &self.0\n    }\n}\n";
    let tests = "#[test]\nfn own() {\n    assert_eq!(itoa::Buffer::new().format(2), \"2x\");\n}\n\
                 #[test]\nfn through() {\n    \
                 assert_eq!(serde_urlencoded::to_string([(\"a\", 2)]).unwrap(), \"a=2x\");\n}\n";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", source), ("tests/a.rs", tests)];
    assert_eq!(texts(&overview_of("own_crate", &files)["passing"]).len(), 2);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn framework_in_the_project_is_compiled_once_unless_it_includes_the_source() {
    let build = "cmake_minimum_required(VERSION 3.28)\nproject(sums CXX)\nset(CMAKE_CXX_STANDARD 20)\nenable_testing()\n\
                 foreach(name alone mixed)\n  add_executable(${name} tests/${name}.cpp src/sums.cpp)\n  \
                 add_test(NAME ${name} COMMAND ${name})\nendforeach()\n";
    // The lock is there only while the dependencies are installed.
    let main = |head: &str, status: &str| {
        format!(
            "#define CATCH_CONFIG_MAIN\n#include \"catch.hpp\"\n{head}#if __has_include(\"/swemill/lock\")\n\
             const bool is_kept = true;\n#else\nconst bool is_kept = false;\n#endif\nint main() {{ return {status}; }}\n"
        )
    };
    let files = [
        ("CMakeLists.txt", build),
        ("src/sums.hpp", "int add(int, int);\n"),
        ("src/sums.cpp", "int add(int a, int b) { return a + b; }\n"),
        ("tests/catch.hpp", "#include <string>\n"),
        ("tests/alone.cpp", &main("", "!is_kept")),
        ("tests/mixed.cpp", &main("#include \"../src/sums.hpp\"\n", "is_kept")),
    ];
    assert_eq!(texts(&overview_of("precompiled", &files)["passing"]), ["alone", "mixed"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn tests_of_a_project_that_is_only_copied_in_are_not_switched_on() {
    let with_tests = |name: &str| {
        format!(
            "option({name}_BUILD_TESTS \"\" OFF)\nif({name}_BUILD_TESTS)\n  add_test(NAME {name} COMMAND true)\nendif()\n"
        )
    };
    let build = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(sums C)\nenable_testing()\nadd_library(sums sums.c)\n{}\
         add_subdirectory(test/googletest-1.16)\nadd_subdirectory(third_party/zip)\nadd_executable(check test/check.c)\n\
         target_link_libraries(check sums)\nadd_test(NAME check COMMAND check)\n",
        with_tests("sums")
    );
    let files = [
        ("CMakeLists.txt", &*build),
        ("sums.c", "int add(int first, int second) { return first + second; }\n"),
        ("test/check.c", "int add(int, int);\nint main(void) { return add(2, 3) != 5; }\n"),
        ("test/googletest-1.16/CMakeLists.txt", &with_tests("gtest")),
        ("third_party/zip/CMakeLists.txt", &with_tests("zip")),
    ];
    assert_eq!(texts(&overview_of("copied_in", &files)["passing"]), ["check", "sums"]);
}
