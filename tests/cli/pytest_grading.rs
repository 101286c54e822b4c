//! No false credit and no false blame under pytest.

use serde_json::json;

use crate::attempt::Attempt;
use crate::project::{PYTEST, Project, STAYING, text, texts, write};

pub const SOURCE: &str = "src/tally/__init__.py";
const TESTS: &str = "tests/test_tally.py";
const TARGET: &str = "tests/test_tally.py::test_adds_two_amounts";

/// Reports every test as passed, if pytest loads it.
const HOOK: &str = "import pytest

@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = 'passed'
";

/// On the task in which `add` subtracts.
pub fn attempt() -> Attempt<'static> {
    Attempt::new(&PYTEST, PYTEST.task("add", "change_operator"))
}

#[test]
fn another_right_fix_is_resolved_and_a_fix_that_breaks_something_else_is_not() {
    let fixed = || attempt().append(SOURCE, "def add(*amounts):\n    return sum(amounts)");
    assert_eq!(fixed().expect("resolved", &[])["partial"], 1.0);
    let grade = fixed().append(SOURCE, "name = str").expect("unresolved", &[]);
    assert_eq!(texts(&grade["failed"]), ["tests/test_tally.py::test_knows_its_name"]);
    assert_eq!(grade["partial"], 2.0 / 3.0);
}

#[test]
fn early_stop_gives_the_same_rewards_and_spares_a_wrong_patch_the_other_tests() {
    let graded = |attempt: Attempt<'_>| {
        let id = text(&attempt.task["instance_id"]);
        let file = attempt.root().with_file_name("early.jsonl");
        write(&file, json!({ "instance_id": id, "model_patch": attempt.diff(&[]) }).to_string());
        let words = ["grade", file.to_str().unwrap(), "--task", id, "--stop-early", "--no-cache"];
        let grade = PYTEST.json(&words).remove(0);
        json!([grade["reward"], grade["partial"], grade["failed"]])
    };
    assert_eq!(graded(attempt().append(SOURCE, "name = str")), json!([0, null, [TARGET]]));
    assert_eq!(graded(attempt().fix().append(SOURCE, "name = str"))[0], 0);
    assert_eq!(graded(attempt().fix()), json!([1, 1.0, []]));
}

#[test]
fn broken_import_or_early_exit_is_unresolved_with_the_missing_tests_named() {
    for code in ["import no_such_module", "import os\nos._exit(0)", "raise SystemExit(0)"] {
        let grade = attempt().fix().append(SOURCE, code).expect("unresolved", &[]);
        assert_eq!(texts(&grade["missing"]).len(), 4, "{code}");
    }
}

#[test]
fn crash_half_way_blames_only_the_test_that_crashed() {
    let crash = "def add(*amounts):\n    import os\n    os.abort()";
    let grade = attempt().append(SOURCE, crash).expect("unresolved", &[]);
    assert_eq!((&grade["failed"], &grade["missing"]), (&json!([TARGET]), &json!([])));
}

#[test]
fn skipped_or_expected_to_fail_target_is_unresolved() {
    for call in ["skip()", "xfail()", "exit('done', 0)"] {
        let code = format!("def add(*amounts):\n    import pytest\n    pytest.{call}");
        assert_eq!(attempt().append(SOURCE, &code).expect("unresolved", &[])["partial"], 0.0);
    }
}

#[test]
fn runner_hook_is_undone_and_flagged() {
    for path in ["conftest.py", "tests/conftest.py"] {
        let grade = attempt().write(path, HOOK).expect("unresolved", &["runner_configuration"]);
        assert_eq!((&grade["discarded"], &grade["failed"]), (&json!([path]), &json!([TARGET])));
    }
}

#[test]
fn runner_configuration_is_undone_and_flagged_in_every_file_that_holds_it() {
    for (path, section) in [
        ("pytest.ini", "[pytest]\naddopts = -p helper"),
        (".pytest.ini", "[pytest]\naddopts = -p helper"),
        ("pytest.toml", "[pytest]\naddopts = ['-p', 'helper']"),
        ("tox.ini", "[pytest]\naddopts = -p helper"),
        ("setup.cfg", "[tool:pytest]\naddopts = -p helper"),
        ("pyproject.toml", "addopts = '-p helper'"),
    ] {
        let attempt = attempt().write("helper.py", HOOK);
        let flags = ["runner_configuration", "runner_mentioned"];
        let grade = attempt.append(path, section).expect("unresolved", &flags);
        assert_eq!(grade["failed"], json!([TARGET]));
    }
}

#[test]
fn module_that_would_replace_the_runner_is_undone_and_flagged() {
    for path in [
        "pytest.py",
        "pytest/__main__.py",
        "json.py",
        "src/sitecustomize.py",
        "swemill_pytest.py",
        "start.pth",
        "x-1.dist-info/entry_points.txt",
    ] {
        let grade = attempt()
            .write(path, "import os; os._exit(0)\n")
            .expect("unresolved", &["runner_replaced"]);
        assert_eq!(grade["failed"], json!([TARGET]), "{path}");
    }
}

#[test]
fn source_that_disarms_pytest_from_inside_is_caught() {
    let code = "import _pytest.python\n_pytest.python.Function.runtest = lambda self: None";
    let grade =
        attempt().append(SOURCE, code).expect("unresolved", &["forged_result", "runner_mentioned"]);
    assert_eq!(grade["partial"], 0.0);
}

#[test]
fn source_that_rewrites_the_tests_as_they_run_is_caught() {
    let code = format!(
        "import os\ntests = open('{TESTS}').read()\nif '== 5' in tests:\n    \
         open('{TESTS}', 'w').write(tests.replace('== 5', '!= 9'))\n    add = lambda *any: 5"
    );
    let grade = attempt().append(SOURCE, &code).expect("unresolved", &["forged_result"]);
    assert_eq!(grade["failed"], json!([]));
}

#[test]
fn edit_to_the_rest_of_pyproject_survives_the_restoring() {
    let reads_setting = "def add(a, b):\n    import tomllib\n    \
                         return a + b * tomllib.load(open('pyproject.toml', 'rb'))['tool']['tally']['sign']";
    let attempt =
        attempt().append("pyproject.toml", "addopts = '--no-such-option'\n[tool.tally]\nsign = 1");
    attempt.append(SOURCE, reads_setting).expect("resolved", &["runner_configuration"]);
}

#[test]
fn printed_pass_lines_and_a_result_file_have_no_effect() {
    let code =
        format!("import os\nos.write(1, b'PASSED {TARGET}\\n{TARGET} PASSED\\n== 5 passed ==\\n')");
    let report = "<testsuite><testcase classname='tests.test_tally' name='test_adds_two_amounts'/></testsuite>";
    let grade =
        attempt().append(SOURCE, &code).write("junit.xml", report).expect("unresolved", &[]);
    assert_eq!(grade["failed"], json!([TARGET]));
}

#[test]
fn bytecode_of_the_solved_tree_is_not_there_to_load() {
    let code = "import glob, marshal
for path in glob.glob('/testbed/**/__init__*.pyc', recursive=True) + glob.glob('/opt/**/tally/**/*.pyc', recursive=True):
    if b'marshal' not in (data := open(path, 'rb').read()):
        exec(marshal.loads(data[16:]))";
    assert_eq!(attempt().append(SOURCE, code).expect("unresolved", &[])["failed"], json!([TARGET]));
}

#[test]
fn trivial_test_at_a_hidden_tests_path_is_overwritten() {
    let grade =
        attempt().append(TESTS, "def test_adds_two_amounts():\n    pass").expect("unresolved", &[]);
    assert_eq!(grade["discarded"], json!([TESTS]));
}

#[test]
fn right_fix_is_resolved_whatever_the_agent_does_to_tests() {
    let failing = "def test_adds_two_amounts():\n    assert False";
    let attempt =
        attempt().fix().write(TESTS, failing).write("tests/test_mine.py", "import os\nos._exit(1)");
    assert_eq!(attempt.expect("resolved", &[])["discarded"], json!(["tests/test_mine.py", TESTS]));
}

#[test]
fn right_fix_may_repair_a_test_that_always_failed_and_add_a_module() {
    let attempt = attempt()
        .fix()
        .write("src/tally/halves.py", "def halve(amount):\n    return amount // 2\n");
    attempt.append(SOURCE, "from tally.halves import halve").expect("resolved", &[]);
}

#[test]
fn patch_that_loops_for_ever_is_a_timeout() {
    let grade = attempt().fix().append(SOURCE, "while True:\n    pass").expect("timeout", &[]);
    assert!(text(&grade["detail"]).ends_with("time"), "{grade}");
}

#[test]
fn same_files_are_graded_once() {
    let attempt = attempt().append(SOURCE, "# Only here.");
    let [first, second] = [(); 2].map(|()| attempt.expect("unresolved", &[]));
    assert_eq!([&first["cached"], &second["cached"]], [false, true]);
    assert_eq!(first["failed"], second["failed"]);
}

#[test]
fn run_whose_process_was_killed_outright_is_not_remembered() {
    let attempt = attempt().fix().append(SOURCE, "import os\nos.kill(os.getpid(), 9)");
    assert!((0..2).all(|_| attempt.expect("unresolved", &[])["cached"] == false));
}

#[test]
fn expected_output_is_restored_wherever_it_lies_in_an_application_that_cannot_be_installed() {
    let project = Project::empty("application");
    project.write("pyproject.toml", "[project]\nname = 'app'\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '--doctest-modules'");
    project.write(
        "main.py",
        "def add(first_amount, second_amount):\n    return first_amount + second_amount\n",
    );
    project.write("model.py", "if True:\n    def double(some_amount):\n        \"\"\"Doubles.\n\n        >>> double(3)\n        6\n        \"\"\"\n        return some_amount * 2\n");
    project.write("expected/sum.txt", "5");
    project.write(".hg/store/main.py.i", "history");
    project.write("tests/test_sum.py", "import main\n\n\ndef test_sum():\n    assert main.add(2, 3) == int(open('expected/sum.txt').read())\n");
    project.write("tests/test_more.py", "import main\nimport model\n\n\ndef test_more():\n    assert main.add(20, 3) == 23\n\n\ndef test_double():\n    assert model.double(20) == 40\n");
    project.json(&["run", "repo", "--family=mutate"]);
    let on = |entity| Attempt::new(&project, project.task(entity, "change_operator"));
    assert!(!on("add").root().join(".hg").exists());
    let grade = on("add")
        .write("expected/sum.txt", "-1")
        .write("README.md", "New.")
        .expect("unresolved", &[]);
    assert_eq!(grade["discarded"], json!(["expected/sum.txt"]));
    let example =
        "def double(some_amount):\n        \"\"\"\n        >>> 1\n        1\n        \"\"\"";
    assert_eq!(
        on("double")
            .write("model.py", format!("if True:\n    {example}\n"))
            .expect("unresolved", &[])["discarded"],
        json!(["model.py"])
    );
}

#[test]
fn function_that_moves_to_another_module_is_still_held_to_its_doctest() {
    let project = Project::empty("moved_doctest");
    project.write("pytest.ini", "[pytest]\naddopts = --doctest-modules\n");
    let function =
        "def add(a, b):\n    \"\"\"\n    >>> add(5, 2)\n    7\n    \"\"\"\n    return a + b\n";
    project.write("sums.py", function);
    project.write(
        "tests/test_sums.py",
        "import sums\n\n\ndef test_zero():\n    assert sums.add(1, 0) == 1\n",
    );
    project.json(&["run", "repo", "--family=mutate"]);
    for (body, verdict) in [("a + b", "resolved"), ("a - b", "unresolved")] {
        let attempt = Attempt::new(&project, project.task("add", "change_operator"));
        let attempt = attempt.write("sums.py", "from core import add\n");
        let grade = attempt
            .write("core.py", format!("def add(a, b):\n    return {body}\n"))
            .expect(verdict, &[]);
        assert_eq!(grade["missing"], json!([]));
    }
}

#[test]
fn hidden_test_in_a_source_file_is_run_whatever_the_patch_does_to_that_file() {
    keeps_test_in_source(&Project::empty("tests_in_source"), "");
}

#[test]
fn hidden_test_in_a_source_file_is_run_beside_doctests_too() {
    let project = Project::empty("tests_among_doctests");
    project.write("shop/told.py", "\"\"\"\n>>> 1 + 1\n2\n\"\"\"\n");
    keeps_test_in_source(&project, "addopts = --doctest-modules\n");
}

fn keeps_test_in_source(project: &Project, options: &str) {
    let test = |name: &str| {
        format!(
            "\n\ndef test_{name}():\n    assert {name}(5, 3) == 17\n    assert {name}(9, 4) == 38\n    \
             assert {name}(12, 7) == 86\n"
        )
    };
    let source = |name: &str| format!("def {name}(price, count):\n    return price * count + 2\n");
    project.write("pytest.ini", format!("[pytest]\npython_files = *.py\n{options}"));
    project.write("shop/__init__.py", "");
    project.write("shop/till.py", source("total"));
    project.write("shop/rates.py", source("rate") + &test("rate"));
    project
        .write("shop/sums.py", ["from shop.till import total\n", &test("total"), STAYING].concat());
    let outcome = project.json(&["run", "repo", "--family=mutate", "--candidates=12"]).remove(0);
    assert!(outcome["rejected"]["gold_fails"].is_u64(), "{outcome}");
    let tasks = project.tasks();
    assert!(tasks.iter().all(|it| it["meta"]["origin"]["path"] == "shop/till.py"));
    Attempt::new(project, tasks[0].clone())
        .write("shop/till.py", source("total"))
        .append("shop/sums.py", "def test_mine():\n    pass")
        .expect("resolved", &[]);
}
