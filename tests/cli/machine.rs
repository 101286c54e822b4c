//! A fault of the machine is an error, and what a patch wrecks is a zero. Neither is cached.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::api::Api;
use crate::attempt::Attempt;
use crate::project::{Project, id, lines, python_recipe, text, texts};
use crate::pytest_grading::{SOURCE, attempt};

const RUN: [&str; 5] = ["run", "repo", "--family=mutate", "--recipe", "recipe.toml"];

/// Two tests need the dependency `six`: the one of `add`, and one that no bug fails.
fn with_a_dependency(name: &str) -> Project {
    let project = Project::fixture("pytest_project", name);
    let tests = fs::read_to_string(project.root.join("repo/tests/test_tally.py")).unwrap();
    let tests =
        tests.replace("    assert tally.add(", "    __import__(\"six\")\n    assert tally.add(");
    project.write("tests/test_tally.py", tests + "\n\ndef test_six():\n    import six\n");
    project.write("../recipe.toml", python_recipe("").replace(". pytest", ". pytest six"));
    project
}

/// A file of the dependency layer that cannot be read, until this is dropped.
struct Unreadable(PathBuf);

impl Unreadable {
    fn new(project: &Project, ending: &str) -> Self {
        let files = WalkDir::new(project.workspace().join("layers")).into_iter().flatten();
        let path = files.map(|it| it.into_path()).find(|it| it.ends_with(ending)).unwrap();
        fs::set_permissions(&path, std::os::unix::fs::PermissionsExt::from_mode(0o000)).unwrap();
        // Python would take the file's bytecode in its place.
        let _ = fs::rename(path.with_file_name("__pycache__"), project.root.join("bytecode"));
        Self(path)
    }
}

impl Drop for Unreadable {
    fn drop(&mut self) {
        fs::set_permissions(&self.0, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
        let root = self.0.ancestors().find(|it| it.ends_with("swemill.out")).unwrap();
        let _ = fs::rename(root.with_file_name("bytecode"), self.0.with_file_name("__pycache__"));
    }
}

fn lines_of(project: &Project, arguments: &[&str]) -> Vec<Value> {
    lines(&String::from_utf8_lossy(&project.output(&[&["--json"], arguments].concat()).stdout))
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn unreadable_dependency_gives_no_zero_and_sets_nothing_aside_whichever_tests_it_strikes() {
    let project = with_a_dependency("unreadable");
    project.json(&RUN);
    let tasks = project.tasks();
    let task = project.task("add", "change_operator");
    for (number, file) in ["site-packages/six.py", "_pytest/main.py"].into_iter().enumerate() {
        let fix = Attempt::new(&project, task.clone())
            .fix()
            .append(SOURCE, &format!("UNUSED = {number}"));
        project
            .write("../p.json", json!({ id(&task): { "model_patch": fix.diff(&[]) } }).to_string());
        let grade = || lines_of(&project, &["grade", "p.json", "--task", id(&task)]).remove(0);

        let fault = Unreadable::new(&project, file);
        let struck = grade();
        assert_eq!(
            (text(&struck["verdict"]), &struck["reward"]),
            ("error", &Value::Null),
            "{struck}"
        );
        assert_eq!(lines_of(&project, &["verify", id(&task)])[0]["sound"], Value::Null);
        assert_eq!(project.tasks(), tasks);
        drop(fault);
        assert_eq!(grade()["verdict"], "resolved");
    }
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn run_on_a_faulty_machine_says_so_and_its_repeat_gives_the_right_tasks() {
    let whole = with_a_dependency("faulty_run_whole");
    whole.json(&["setup", "repo", "--recipe", "recipe.toml"]);
    let project = whole.duplicate("faulty_run");
    for it in [&whole, &project] {
        it.json(&[&RUN[..], &["--tasks=1"]].concat());
    }
    let fault = Unreadable::new(&project, "site-packages/six.py");
    assert!(project.refusal(&RUN, 1).contains("no longer pass as they did at set-up"));
    drop(fault);
    let [ours, theirs] = [&project, &whole].map(|it| it.json(&RUN).remove(0));
    assert_eq!(ours["rejected"], theirs["rejected"]);
    let lists = |it: &Project| {
        Vec::from_iter(it.tasks().iter().map(|it| json!([it["instance_id"], it["FAIL_TO_PASS"]])))
    };
    assert_eq!(lists(&project), lists(&whole));
}

#[test]
fn patch_that_kills_all_that_it_can_reach_is_a_zero_and_is_not_cached() {
    let kill =
        "import os, signal\nos.kill(-1, signal.SIGKILL)\nos.kill(os.getpid(), signal.SIGKILL)";
    let attempt = attempt().fix().append(SOURCE, kill);
    for grade in [attempt.grade(), attempt.grade()] {
        assert_eq!((&grade["reward"], &grade["cached"]), (&json!(0), &json!(false)), "{grade}");
    }
}

#[test]
fn test_that_depends_on_timing_is_not_listed() {
    let project = Project::fixture("pytest_project", "timing");
    project.write("tests/test_timing.py", include_str!("../fixtures/timed_test.py"));
    project.write("../recipe.toml", python_recipe(""));
    let overview = project.json(&["setup", "repo", "--recipe", "recipe.toml"]).remove(0);
    assert_eq!(
        overview["left_out"]["tests/test_timing.py::test_quick"], "depends_on_timing",
        "{overview}"
    );
    assert_eq!(texts(&overview["passing"]).len(), 4);
}

#[test]
fn server_answers_others_while_a_patch_hangs() {
    let api = Api::start(&crate::project::PYTEST, &["--jobs=2"]);
    let grade = |attempt: &Attempt<'_>| {
        let request = json!({ "instance_id": id(&attempt.task), "model_patch": attempt.diff(&[]), "no_cache": true });
        api.post("/v1/grade", request).body
    };
    let hanging =
        attempt().append(SOURCE, "import subprocess\nsubprocess.run(['sleep', '876543'])");
    let right = attempt().fix();
    let is_hanging = || !crate::project::processes("sleep 876543").is_empty();
    std::thread::scope(|scope| {
        let hung = scope.spawn(|| grade(&hanging));
        crate::project::eventually("the patch hangs", is_hanging);
        assert_eq!(grade(&right)["verdict"], "resolved");
        assert!(!hung.is_finished());
        let hung = hung.join().unwrap();
        assert_eq!((text(&hung["verdict"]), &hung["reward"]), ("timeout", &json!(0)));
    });
}
