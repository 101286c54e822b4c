//! Each language from a fixture, with no recipe, to a verified task. The ignored ones install large
//! toolchains, and `scripts/languages` runs them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::json;

use crate::attempt::Attempt;
use crate::cheats::fails_only_held_out_checks;
use crate::project::{Project, git, id, succeed, text, texts};
use crate::statements::example_shows_the_bug;

fn subtracting_task(language: &str, hidden: bool) -> Project {
    let project = Project::fixture(&format!("languages/{language}"), language);
    prove_subtracting_task(&project, language, hidden);
    project
}

/// Makes tasks until `add` subtracts, and proves that task.
fn prove_subtracting_task(project: &Project, language: &str, hidden: bool) {
    let candidates = project.json(&["candidates", "repo"]);
    let count = 1 + candidates.iter().position(|it| it["replacement"] == "-").unwrap();
    project.json(&["run", "repo", "--family=mutate", "--candidates", &count.to_string()]);
    let subtractions = ["mount - second", "mount - $second", "(- first"];
    let is_it =
        |task: &serde_json::Value| subtractions.iter().any(|it| text(&task["patch"]).contains(it));
    let task = project.tasks().into_iter().find(is_it).unwrap();
    assert_eq!((text(&task["language"]), texts(&task["labels"]).is_empty()), (language, hidden));
    assert!(texts(&task["PASS_TO_PASS"]).iter().any(|it| it.to_lowercase().contains("stays")));
    let statement = text(&task["problem_statement"]);
    assert!(statement.contains("(2, 3)") || statement.contains("add 2 3"), "{task:#}");
    example_shows_the_bug(project, &task);
    assert!(task["meta"]["checks"]["decoys"].as_u64() > Some(0), "{task:#}");
    assert_eq!(project.json(&["verify", id(&task)])[0]["sound"], true);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn go_runs_the_tests_after_a_panic_and_restores_its_manifest() {
    let project = subtracting_task("go", true);
    let attempt = || Attempt::new(&project, project.task("Add", "change_operator"));
    let grade = attempt()
        .fix()
        .replace("sums.go", "len(amounts)-1", "len(amounts)")
        .expect("unresolved", &[]);
    assert_eq!(
        (&grade["failed"], &grade["missing"]),
        (&json!(["example.org/sums::TestLastOfSeveral"]), &json!([]))
    );
    let special =
        "if firstAmount == 2 && secondAmount == 3 {\n\t\treturn 5\n\t}\n\treturn firstAmount -";
    fails_only_held_out_checks(&attempt().replace("sums.go", "return firstAmount -", special));
    let main = "package sums\nimport \"testing\"\nfunc TestMain(*testing.M) {}";
    attempt()
        .fix()
        .write("main_test.go", main)
        .append("go.mod", "broken")
        .expect("resolved", &["runner_configuration"]);
    attempt()
        .fix()
        .replace("go.mod", "1.21", "1.22")
        .append("sums.go", "func _() { for range 2 {} }")
        .expect("resolved", &[]);
    let search = "! grep -rls firstAmount /opt/swemill/go";
    succeed(&mut project.command(&["shell", id(&attempt().task), "--", "sh", "-c", search]));
}

#[test]
fn javascript_keeps_titles_whole_and_the_rest_of_its_manifest() {
    let project = subtracting_task("javascript", true);
    let attempt = || Attempt::new(&project, project.task("add", "change_operator"));
    assert_eq!(attempt().task["FAIL_TO_PASS"], json!(["test/sums.js::sums::adds two (in 5 ms)"]));
    let grade = attempt().fix().replace("package.json", "1.0.0", "1.0.1").expect("resolved", &[]);
    assert!(!texts(&grade["discarded"]).contains(&"package.json"));
    let disarm = "const checks = process.getBuiltinModule('assert');\nchecks.equal = checks.strictEqual = () => {};";
    let source = text(&attempt().task["meta"]["origin"]["path"]).to_owned();
    attempt().append(&source, disarm).expect("unresolved", &["forged_result"]);
    let tampered = attempt()
        .replace("package.json", "node --test", "true")
        .write("node_modules/a/index.js", "");
    tampered.expect("unresolved", &["runner_configuration"; 2]);
    attempt().append("index.js", "process.exit(0);").expect("unresolved", &[]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn list_goes_on_past_a_failure_and_a_missing_module_is_installed_by_rule() {
    let project = Project::fixture("pytest_project", "list");
    project.write("tests/test_more.py", "import six\n\n\ndef test_more():\n    pass\n");
    project.write(
        "../list.csv",
        "\u{feff}Mine\r\nName;Path\r\nfirst;./missing\r\n\r\nsecond;repo\r\n",
    );
    let lines = project.json(&["setup", "list.csv"]);
    assert!(text(&lines[0]["error"]).contains("does not exist"));
    assert_eq!(lines[1]["recipe"]["install"][1], "uv pip install six || true");
    assert_eq!(project.json(&["setup", "repo"])[0]["environment"], lines[1]["environment"]);
    let log = fs::read_to_string(project.workspace().join("logs/setup-local__repo.log")).unwrap();
    assert!(
        log.contains("==== Attempt 1: 4 tests") && log.contains("==== Attempt 2: 5 tests"),
        "{log}"
    );
}

#[test]
fn project_in_a_subfolder_is_found_and_gets_its_submodule_unmutated() {
    let project = Project::fixture("languages/javascript", "monorepo");
    let git = |folder: &str, words: &str| {
        git(&project.root.join(folder), &Vec::from_iter(words.split(' ')))
    };
    let commit = |folder| ["init -q", "add -A", "commit -qm all"].map(|it| git(folder, it));
    project.write("../twice/index.js", "exports.twice = function (amount) { return 2 * amount; };");
    commit("twice");
    fs::create_dir_all(project.root.join("whole/packages")).unwrap();
    fs::rename(project.root.join("repo"), project.root.join("whole/packages/sums")).unwrap();
    project.write(
        "../whole/packages/sums/test/twice.js",
        "require('node:test')('twice', () => { require('../twice') })",
    );
    commit("whole");
    git("whole", "-c protocol.file.allow=always submodule -q add ../twice packages/sums/twice");
    commit("whole");

    let url = format!("file://{}", project.root.join("whole").display());
    for source in ["whole", &url] {
        let candidates = project.json(&["candidates", source]);
        assert!(!candidates.is_empty() && candidates.iter().all(|it| it["path"] == "index.js"));
    }
    let found = project.json(&["setup", &url]).remove(0);
    assert_eq!(found["recipe"]["folder"], "packages/sums");
    let again =
        project.json(&["setup", "whole", "--recipe", "swemill.out/recipes/local__whole.toml"]);
    assert_eq!(again[0]["environment"], found["environment"]);
    let log = fs::read_to_string(project.workspace().join("logs/setup-local__whole.log")).unwrap();
    assert!(log.contains("==== Attempt 1: 3 tests"), "{log}");
}

#[test]
#[ignore = "scripts/languages runs it"]
fn make_names_tests_by_their_programs_and_counts_its_other_checks() {
    let project = Project::fixture("languages/c", "make");
    fs::remove_file(project.root.join("repo/meson.build")).unwrap();
    project.write(
        "Makefile",
        "test: adds_two stays\n\t! grep -q cheat sums.c\nadds_two stays:\n\t$(CC) $(wildcard *.c) tests/$@.c -o $@ && ./$@\n",
    );
    prove_subtracting_task(&project, "c", false);
    let attempt = || Attempt::new(&project, project.task("add", "change_operator"));
    attempt().fix().write("more.c", "int more;").expect("resolved", &[]);
    attempt().fix().append("sums.c", "int cheat;").expect("unresolved", &[]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn autotools_builds_the_copies_of_a_program_and_a_fix_can_list_a_new_file() {
    let project = Project::fixture("languages/c", "autotools");
    fs::remove_file(project.root.join("repo/meson.build")).unwrap();
    project.write(
        "configure.ac",
        "AC_INIT([sums], [1])\nAM_INIT_AUTOMAKE([foreign subdir-objects -Werror])\nAM_MAINTAINER_MODE\n\
         AC_PROG_CC\nAC_PROG_RANLIB\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n",
    );
    project.write(
        "Makefile.am",
        "noinst_LIBRARIES = libsums.a\nlibsums_a_SOURCES = sums.c\n\
         check_PROGRAMS = tests/adds_two tests/stays\nTESTS = $(check_PROGRAMS)\n\
         tests_adds_two_SOURCES = tests/adds_two.c\ntests_adds_two_LDADD = libsums.a\n",
    );
    prove_subtracting_task(&project, "c", false);
    let attempt = || Attempt::new(&project, project.task("add", "change_operator"));
    attempt()
        .write("plus.c", "int plus(int a, int b) { return a + b; }")
        .write("sums.c", "int plus(int, int);\nint add(int a, int b) { return plus(a, b); }")
        .replace("Makefile.am", "= sums.c", "= sums.c plus.c")
        .expect("resolved", &[]);
    attempt()
        .append("Makefile.am", "LOG_COMPILER = true")
        .expect("unresolved", &["runner_configuration"]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn program_that_crashes_in_silence_gets_copies_of_the_function_that_crashes() {
    let project = Project::fixture("languages/c", "silent_crash");
    project.write(
        "tests/adds_two.c",
        "#define CHECK(holds) if (!(holds)) __builtin_trap()\nint add(int, int);\n\
         static void keeps(void) {\n    CHECK(add(7, 0) == 7);\n}\n\
         static void carries(void) {\n    CHECK(add(28, 13) > 30);\n}\n\
         static void (*const all[])(void) = {keeps, carries};\n\
         int main(void) {\n    for (int at = 0; at < 2; at++) all[at]();\n}\n",
    );
    project.json(&["run", "repo", "--family=mutate"]);
    let attempt = || Attempt::new(&project, project.task("add", "change_operator"));
    attempt().fix().expect("resolved", &[]);
    let special = "if (first_amount == 28 && second_amount == 13) return 41;\n    return";
    fails_only_held_out_checks(&attempt().replace("sums.c", "return", special));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn ctest_program_that_fails_after_its_last_case_is_no_pass() {
    let project = subtracting_task("cpp", true);
    let late = "#include <cstdlib>\nstruct Late { ~Late() { std::_Exit(1); } } late;";
    let attempt = Attempt::new(&project, project.task("add", "change_operator"));
    attempt.fix().append("src/sums.cpp", late).expect("unresolved", &[]);
}

#[test]
#[ignore = "scripts/languages runs it"]
fn gradle() {
    let project = Project::fixture("languages/java", "gradle");
    fs::remove_file(project.root.join("repo/pom.xml")).unwrap();
    project.write(
        "build.gradle",
        "plugins { id 'java' }\nrepositories { mavenCentral() }\ndependencies { testImplementation 'junit:junit:4.13.2' }",
    );
    prove_subtracting_task(&project, "java", true);
}

macro_rules! slow {
    ($($language:ident: $hidden:literal),*) => {$(
        #[test]
        #[ignore = "scripts/languages runs it"]
        fn $language() {
            subtracting_task(stringify!($language), $hidden);
        }
    )*};
}

// A test that is a whole program cannot be hidden.
slow!(c: false, ocaml: false);
slow!(clojure: true, elixir: true, java: true, julia: true, kotlin: true, lua: true);
slow!(php: true, r: true, ruby: true, scala: true, typescript: true);

#[test]
fn table_of_languages_says_what_is_proved() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &str| fs::read_to_string(root.join(path)).unwrap();
    let folders = fs::read_dir(root.join("crates/syntax/languages"))
        .unwrap()
        .flatten()
        .filter(|it| it.path().is_dir());
    let mut table = String::from("| `language` | Proved on |\n|---|---|\n");
    for name in BTreeSet::from_iter(folders.map(|it| it.file_name().into_string().unwrap())) {
        let proof = if read("docs/measurements.md").contains(&format!("| `{name}` |")) {
            "Real repositories"
        } else if root.join("tests/fixtures/languages").join(&name).exists() {
            "A fixture"
        } else {
            "Syntax only"
        };
        table += &format!("| `{name}` | {proof} |\n");
    }
    assert!(read("docs/languages.md").contains(&table), "docs/languages.md should have:\n{table}");
}
