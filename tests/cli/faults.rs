//! Whichever step outside the program fails, no zero is stored, and no task is lost or set aside.
//! `scripts/test` fails one step of each kind, and `scripts/rewards` one of each group of like steps.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::process::Output;

use serde_json::{Value, json};

use crate::injection::{Fault, Step};
use crate::project::{PYTEST, Project, id, lines, text};
use crate::pytest_grading::{SOURCE, attempt};

/// With whether the fault lasts.
const KINDS: [(&str, bool); 8] = [
    ("spawn", false),
    ("spawn", true),
    ("kill_child", false),
    ("read", false),
    ("read", true),
    ("write", false),
    ("full_disk", true),
    ("kill", false),
];

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Sample,
    Whole,
}

/// Steps are alike if they make the same call in the same part of the workspace, or start the same
/// command of git.
fn likeness(step: &Step) -> String {
    let place = match step.subject.split_once("swemill.out/") {
        Some((_, path)) if path.contains("/shared/") => "a sandbox's scripts",
        Some((_, path)) if path.contains("/testbed/") => "a sandbox's tree",
        Some((_, path)) => path.split('/').next().unwrap(),
        // Each start of a sandbox is a group of its own.
        None if step.call == "fork" => &step.subject,
        None if step.subject == "fork" => &step.more,
        None => step
            .more
            .split(' ')
            .find(|it| !it.contains(['/', '=']) && !it.starts_with('-'))
            .unwrap_or_default(),
    };
    format!("{} {place}", step.call)
}

/// Positions from 1. It takes `FAULT_STEPS` of each group, evenly spread, and by default one. Each
/// `turn` takes others.
fn chosen(steps: &[Step], turn: usize) -> Vec<usize> {
    let most = std::env::var("FAULT_STEPS").map_or(1, |it| it.parse().unwrap());
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    steps.iter().zip(1..).for_each(|(step, at)| groups.entry(likeness(step)).or_default().push(at));
    let spread = |group: &Vec<usize>| {
        let count = group.len().min(most);
        Vec::from_iter(
            (0..count).map(|it| group[(4 * it + 1 + turn % 3) * group.len() / (4 * count)]),
        )
    };
    let mut chosen = Vec::from_iter(groups.values().flat_map(spread));
    chosen.sort_unstable();
    chosen
}

/// `check` gets a copy of `before`, and what the command came to in it.
fn with_each_fault(
    before: &Project,
    command: &[&str],
    extent: Extent,
    check: impl Fn(&Project, &Output),
) {
    let name = format!("{}_copy", before.root.file_name().unwrap().display());
    let mut count = 0;
    let mut steps_of = HashMap::new();
    for (turn, (kind, lasts)) in KINDS.into_iter().enumerate() {
        // The kinds that change files have the same steps.
        let counted = if ["full_disk", "kill"].contains(&kind) { "write" } else { kind };
        let steps: &Vec<Step> = steps_of.entry(counted).or_insert_with(|| {
            let (output, steps) =
                Fault { kind, at: 0, lasts }.run(&before.duplicate(&name), command);
            assert!(output.status.success() && !steps.is_empty(), "{kind}: {output:?}");
            steps
        });
        let mut chosen = chosen(steps, turn);
        if extent == Extent::Sample {
            chosen = vec![chosen[chosen.len() * (turn + 4) / (KINDS.len() + 5)]];
        }
        for at in chosen {
            let fault = Fault { kind, at, lasts };
            let project = before.duplicate(&name);
            let (output, _) = fault.run(&project, command);
            let messages = String::from_utf8_lossy(&output.stderr);
            println!("{fault:?} {}: {}\n{messages}", likeness(&steps[at - 1]), output.status);
            assert!(!messages.contains("panicked"));
            assert!(
                project.json(&["list", "--all"]).iter().all(|task| task["set_aside"].is_null())
            );
            check(&project, &output);
            count += 1;
        }
    }
    println!("{count} faults in `{}`", command[0]);
}

fn printed(output: &Output) -> Vec<Value> {
    lines(&String::from_utf8_lossy(&output.stdout))
}

fn ids(project: &Project) -> Vec<Value> {
    project.json(&["list"]).into_iter().map(|task| task["instance_id"].clone()).collect()
}

/// A workspace with the fixture's environment and no task.
fn set_up(name: &str) -> Project {
    let project = Project::fixture("pytest_project", name);
    project.write("../recipe.toml", fs::read(PYTEST.root.join("recipe.toml")).unwrap());
    project.json(&["setup", "repo", "--recipe", "recipe.toml"]);
    project
}

const RUN: [&str; 7] =
    ["run", "repo", "--family=mutate", "--recipe", "recipe.toml", "--jobs=1", "--tasks=2"];

fn run(name: &str, extent: Extent) {
    let before = set_up(name);
    let whole = before.duplicate(&format!("{name}_whole"));
    let rejected = whole.json(&RUN).remove(0)["rejected"].take();
    with_each_fault(&before, &RUN, extent, |project, output| {
        assert!(!output.status.success() || project.tasks().len() == 2);
        assert_eq!(project.json(&RUN)[0]["rejected"], rejected);
        assert_eq!(ids(project), ids(&whole));
        let lists = |it: &Project| {
            Vec::from_iter(it.tasks().into_iter().map(|it| it["FAIL_TO_PASS"].clone()))
        };
        assert_eq!(lists(project), lists(&whole));
    });
}

fn grade(name: &str, extent: Extent) {
    let before = PYTEST.duplicate(name);
    let fix = attempt().append(SOURCE, "def add(*amounts):\n    return sum(amounts, 0)");
    let prediction = json!({ "instance_id": id(&fix.task), "model_patch": fix.diff(&[]) });
    let file = before.root.join("predictions.jsonl");
    fs::write(&file, prediction.to_string()).unwrap();
    let command = ["grade", file.to_str().unwrap(), "--task", id(&fix.task), "--jobs=1"];
    with_each_fault(&before, &command, extent, |project, output| {
        for grade in printed(output) {
            assert!(["resolved", "error"].contains(&text(&grade["verdict"])), "{grade}");
        }
        assert_eq!(project.json(&command)[0]["verdict"], "resolved");
    });
}

fn verify(name: &str, extent: Extent) {
    let before = PYTEST.duplicate(name);
    let task = attempt().task;
    with_each_fault(&before, &["verify", id(&task), "--jobs=1"], extent, |project, output| {
        assert!(printed(output).iter().all(|finding| finding["sound"] != false));
        assert_eq!(project.tasks(), PYTEST.tasks());
    });
}

/// The workspace has the environment that the export is moved to, so that none is installed each time.
fn import(name: &str, extent: Extent) {
    let before = set_up(name);
    let tasks = PYTEST.tasks();
    let export = |name: &str, tasks: &[Value]| {
        let folder = before.root.join(name).display().to_string();
        let ids = Vec::from_iter(tasks.iter().map(id)).join(",");
        PYTEST.json(&["export", "--format", "git", "--out", &folder, "--task", &ids]);
        folder
    };
    before.json(&["import", &export("first", &tasks[..1])]);
    let both = export("both", &tasks[..2]);
    let command = ["import", &both, "--jobs=1"];
    with_each_fault(&before, &command, extent, |project, output| {
        assert!(printed(output).iter().all(|counts| counts["left_out"] == 0));
        assert!(ids(project).contains(&tasks[0]["instance_id"]));
        assert_eq!(project.json(&command), [json!({ "tasks": 2, "left_out": 0 })]);
        assert_eq!(project.tasks(), tasks[..2]);
    });
}

#[test]
fn faults_in_grade_give_no_zero() {
    grade("faults_grade", Extent::Sample);
}

#[test]
fn faults_in_verify_set_nothing_aside() {
    verify("faults_verify", Extent::Sample);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn every_fault_in_run_loses_no_task() {
    run("all_faults_run", Extent::Whole);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn every_fault_in_grade_gives_no_zero() {
    grade("all_faults_grade", Extent::Whole);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn every_fault_in_verify_sets_nothing_aside() {
    verify("all_faults_verify", Extent::Whole);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn every_fault_in_import_leaves_nothing_out() {
    import("all_faults_import", Extent::Whole);
}

#[test]
fn objects_are_on_the_disk_before_the_record_that_names_them() {
    let project = set_up("write_order");
    // Its last candidate is its only task, so no other candidate is under way when that is stored.
    let candidates =
        project.duplicate("write_order_first").json(&[&RUN[..6], &["--tasks=1"]].concat());
    let limit = format!("--candidates={}", candidates[0]["candidates"]);
    let command = [&RUN[..6], &[&limit]].concat();
    let (_, steps) = Fault { kind: "write", at: 0, lasts: false }.run(&project, &command);
    let task = project.tasks().remove(0);
    let is_synced = |steps: &[Step], path: &Path| {
        steps.iter().any(|it| it.call == "sync" && Path::new(&it.subject) == path)
    };

    // The task's log is the last thing that is written before its record.
    let logged =
        steps.iter().position(|it| it.subject.ends_with(&format!("{}.log", id(&task)))).unwrap();
    let is_record =
        |step: &Step| step.call == "write" && step.subject.ends_with("swemill.sqlite-wal");
    let recorded = logged + steps[logged..].iter().position(is_record).unwrap();
    let is_object = |(_, step): &(usize, &Step)| {
        step.call == "rename" && step.subject.contains("objects.git/objects/")
    };
    let objects = Vec::from_iter(steps.iter().enumerate().filter(is_object));
    assert!(objects.len() >= 5, "three trees, and the files that differ");
    for (at, object) in objects {
        assert!(is_synced(&steps[..at], object.more.as_ref()), "{}", object.subject);
        assert!(
            is_synced(&steps[at..recorded], Path::new(&object.subject).parent().unwrap()),
            "{}",
            object.subject
        );
    }
    assert!(is_synced(&steps[recorded..], steps[recorded].subject.as_ref()));
}
