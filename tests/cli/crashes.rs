//! Whatever ends a command, repeating it gives what an uninterrupted one would have.

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use proptest::prelude::{Rng, RngExt};
use proptest::test_runner::{RngAlgorithm, TestRng};
use rustix::process::{Pid, Signal, kill_process};

use crate::project::{PYTEST, Project, SWEMILL, eventually, lines, processes, succeed};

const RUN: [&str; 5] = ["run", "repo", "--family=mutate", "--recipe", "recipe.toml"];

fn fresh(name: &str) -> Project {
    let project = Project::fixture("pytest_project", name);
    project.write("../recipe.toml", fs::read(PYTEST.root.join("recipe.toml")).unwrap());
    project
}

fn assert_no_process_or_mount(project: &Project) {
    let root = project.root.to_str().unwrap();
    eventually("no process is left", || processes(&format!("{root}/")).is_empty());
    assert!(!fs::read_to_string("/proc/mounts").unwrap().contains(root));
}

fn assert_whole(project: &Project) {
    assert_eq!(project.tasks(), PYTEST.tasks());
    let [ours, theirs] = [project, &PYTEST].map(|it| it.json(&["status"]));
    assert_eq!(
        (ours.len(), &ours[0]["rejected"], &ours[0]["tasks"]),
        (1, &theirs[0]["rejected"], &theirs[0]["tasks"])
    );
    assert_eq!(fs::read_dir(project.workspace().join("tmp")).unwrap().count(), 0);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn kills_at_seeded_moments_lose_and_duplicate_nothing() {
    survives_kills("kills", 15);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn fifty_kills_lose_and_duplicate_nothing() {
    survives_kills("fifty_kills", 50);
}

fn survives_kills(name: &str, count: usize) {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let (mut kills, mut patience, mut project) = (0, 1.0_f64, fresh(name));
    while kills < count {
        let jobs = (1 + random.next_u32() % 3).to_string();
        let mut child = project
            .command(&RUN)
            .args(["--jobs", &jobs])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        sleep(Duration::from_secs_f64(patience * random.random::<f64>()));
        if let Some(status) = child.try_wait().unwrap() {
            assert!(status.success());
            assert_whole(&project);
            (patience, project) = (1.0, fresh(name));
            continue;
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert_no_process_or_mount(&project);
        // Set-up starts anew each time, so the waits grow until one outlasts it on this machine.
        let status = project.output(&["--json", "status"]);
        (kills, patience) =
            (kills + 1, if status.stdout.is_empty() { patience * 1.4 } else { 2.5 });
    }
    project.json(&RUN);
    assert_whole(&project);
}

#[test]
fn ctrl_c_cleans_up_and_a_second_command_meanwhile_cooperates_or_says_why_not() {
    let project = fresh("interrupted");
    let child = project.command(&RUN).args(["--jobs", "1"]).stderr(Stdio::piped()).spawn().unwrap();
    eventually("the environment is stored", || {
        !project.output(&["--json", "status"]).stdout.is_empty()
    });
    let pid = Pid::from_child(&child);
    assert!(project.refusal(&RUN, 1).contains("another `swemill run`"));
    assert!(project.refusal(&["gc"], 1).contains("another swemill command"));
    project.json(&["list"]);

    kill_process(pid, Signal::INT).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(130)
            && String::from_utf8_lossy(&output.stderr).contains("repeat the command"),
        "{output:?}"
    );
    assert_eq!(fs::read_dir(project.workspace().join("tmp")).unwrap().count(), 0);
    assert_no_process_or_mount(&project);
    project.json(&RUN);
    assert_whole(&project);
}

#[test]
fn interrupted_run_leaves_its_tasks_in_the_file() {
    let project = fresh("interrupted_with_tasks");
    let mut command = project.command(&RUN);
    let mut child =
        command.args(["--jobs=1", "--confirm=full"]).stderr(Stdio::null()).spawn().unwrap();
    let listed =
        || lines(&String::from_utf8_lossy(&project.output(&["--json", "list"]).stdout)).len();
    eventually("two tasks are stored", || listed() >= 2);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(project.tasks().len(), listed());
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn full_disk_is_a_named_error_and_the_command_continues_once_there_is_room() {
    let project = fresh("full_disk");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/fill_disk.sh");
    let mut command = Command::new("unshare");
    let log = succeed(
        command
            .current_dir(&project.root)
            .args(["--user", "--map-root-user", "--mount", "bash", script, SWEMILL])
            .args(RUN),
    );
    let failures: Vec<_> = log.split("== status ").filter(|it| it.starts_with('1')).collect();
    assert!(failures.len() >= 4 && failures.iter().all(|it| it.contains("disk is full")), "{log}");
    assert_whole(&project);
}
