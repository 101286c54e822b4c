//! A workspace over time: lost layers, the lock, `gc` and other formats.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use swemill_store::Workspace;
use swemill_task::{Grade, Label, TaskId, Verdict};

use crate::project::{PYTEST, Project, SWEMILL, files, id, lines, python_recipe, succeed, texts};

fn layers(project: &Project) -> Vec<PathBuf> {
    fs::read_dir(project.workspace().join("layers")).unwrap().map(|it| it.unwrap().path()).collect()
}

#[test]
fn missing_environment_is_an_error_with_no_reward_and_setup_restores_it() {
    let project = PYTEST.duplicate("lost_layers");
    layers(&project).iter().for_each(|layer| fs::remove_dir_all(layer).unwrap());
    let output = project.output(&["--json", "grade", "--gold"]);
    let grades = lines(&String::from_utf8_lossy(&output.stdout));
    assert_eq!((output.status.code(), grades.len()), (Some(1), project.tasks().len()));
    assert!(grades.iter().all(|grade| grade["verdict"] == "error" && grade["reward"].is_null()));
    assert_eq!(project.output(&["verify"]).status.code(), Some(1));
    assert_eq!(project.tasks(), PYTEST.tasks());

    project.json(&["setup", "repo", "--recipe", "recipe.toml"]);
    assert_eq!(project.tasks(), PYTEST.tasks());
    assert!(project.json(&["grade", "--gold"]).iter().all(|grade| grade["verdict"] == "resolved"));
}

#[test]
fn rebuilding_obeys_the_lock_though_a_later_release_exists() {
    let project = Project::fixture("pytest_project", "lock");
    // Only a first set-up, which has no lock, is held back, as if the later release were not out.
    let install =
        "'test -s /swemill/lock || uv pip install six==1.15.0', 'uv pip install -e . pytest six'";
    project.write(
        "../recipe.toml",
        python_recipe("").replace("'uv pip install -e . pytest'", install),
    );
    let lock =
        || project.json(&["setup", "repo", "--recipe", "recipe.toml"]).remove(0)["lock"].clone();
    let first = lock();
    assert!(first.to_string().contains("six==1.15.0"));
    layers(&project).iter().for_each(|layer| fs::remove_dir_all(layer).unwrap());
    assert_eq!(lock(), first);
}

#[test]
fn gc_frees_what_nothing_uses_and_every_task_still_verifies() {
    let project = PYTEST.duplicate("gc");
    let used = layers(&project).len();
    crate::project::write(&project.workspace().join("layers/orphan/file"), vec![0; 1 << 20]);
    let freed = project.json(&["gc"]).remove(0);
    assert!(freed["layers"] == 1 && freed["bytes"].as_u64() > Some(1 << 20), "{freed}");
    assert_eq!(layers(&project).len(), used);
    project.json(&["verify", id(&project.tasks()[0])]);
    assert_eq!(project.tasks(), PYTEST.tasks());
}

#[test]
fn workspace_of_a_later_format_is_refused_and_left_alone() {
    let project = PYTEST.duplicate("later_format");
    project.json(&["status"]);
    // SQLite keeps `user_version` at this offset of its header.
    let path = project.workspace().join("swemill.sqlite");
    let mut database = fs::read(&path).unwrap();
    database[60..64].copy_from_slice(&99_u32.to_be_bytes());
    fs::write(&path, &database).unwrap();
    assert!(project.refusal(&["list"], 2).contains("newer swemill"));
    assert_eq!(fs::read(path).unwrap(), database);
}

/// `format_6.tar.gz` is what the first release made of the fixture `shop`, without its layers. Beside
/// the workspace, it has what that release printed about it, and an export with records of format 1.
#[test]
fn workspace_of_format_6_opens_whole() {
    let project = Project::fixture("shop", "format_6");
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format_6.tar.gz");
    succeed(Command::new("tar").args(["-xzf", archive]).current_dir(&project.root));
    let printed = |name: &str| {
        lines(&fs::read_to_string(project.root.join(format!("{name}.jsonl"))).unwrap())
    };
    for (arguments, name) in [
        (&["list", "--all"][..], "list"),
        (&["export", "--out", "-"], "export"),
        (&["changes"], "changes"),
        (&["attempts"], "attempts"),
    ] {
        let mut rows = project.json(arguments);
        assert_eq!(rows.len(), printed(name).len(), "{name}");
        for (row, mut old) in rows.iter_mut().zip(printed(name)) {
            old.get_mut("labels")
                .and_then(|it| it.as_array_mut())
                .into_iter()
                .for_each(|it| it.push(json!("old_checks")));
            // Attempts that were paid under the old checks no longer count.
            old.as_object_mut().unwrap().remove("difficulty");
            assert_holds(row, &old);
        }
    }
    let counts = |rows: Vec<serde_json::Value>| {
        Vec::from_iter(
            rows.iter()
                .map(|it| json!([it["environment"], it["rejected"], it["tasks"], it["audit"]])),
        )
    };
    assert_eq!(counts(project.json(&["status"])), counts(printed("status")));

    project.json(&["setup", "repo"]);
    let grades = project.json(&["grade", "--gold"]);
    assert!(
        grades.len() >= 5 && grades.iter().all(|grade| grade["verdict"] == "resolved"),
        "{grades:?}"
    );
    assert_eq!(
        project.json(&["--workspace=other", "import", "exported"]),
        [json!({ "tasks": 2, "left_out": 0 })]
    );
    let is_old = |task: &serde_json::Value| texts(&task["labels"]).contains(&"old_checks");
    assert!(project.json(&["--workspace=other", "list"]).iter().all(is_old));

    let counted = || {
        project.tasks().iter().filter_map(|it| it["difficulty"]["attempts"].as_u64()).sum::<u64>()
    };
    // Its one attempt is wrong. It is made one that the old checks have paid.
    let database = Workspace::open(&project.workspace()).unwrap().database;
    let attempt = database.attempts(&TaskId(id(&printed("attempts")[0]).into())).unwrap().remove(0);
    let paid = Grade::new(&attempt.grade.instance_id, Verdict::Resolved, None);
    database.regrade_attempt(&attempt.id, &Grade { checks_version: 0, ..paid }).unwrap();
    assert!(
        project
            .refusal(&["export", "--format=sft", "--out=sft.jsonl"], 1)
            .contains("swemill regrade")
    );
    project.json(&["--workspace=earlier", "merge", project.workspace().to_str().unwrap()]);
    let regraded = project.json(&["regrade"]).remove(0);
    assert_eq!(
        (&regraded["earlier_verdict"], &regraded["verdict"], &regraded["checks_version"]),
        (&json!("resolved"), &json!("unresolved"), &json!(1))
    );
    assert_eq!((counted(), project.json(&["regrade"]).len()), (1, 0));

    project.json(&["run", "repo", "--family=mutate", "--tasks=1"]);
    let ids =
        |rows: Vec<serde_json::Value>| Vec::from_iter(rows.iter().map(|it| id(it).to_owned()));
    let all = ids(project.json(&["list", "--all"]));
    assert!(ids(printed("list")).iter().all(|it| all.contains(it)));
    assert!(project.tasks().len() >= 5 && !project.tasks().iter().any(is_old));
    // Its statements had pasted tests, and have been renewed.
    for task in project.tasks().iter().filter(|it| it["meta"]["hollow"].is_null()) {
        crate::statements::example_shows_the_bug(&project, task);
    }

    project.json(&["--workspace=earlier", "merge", project.workspace().to_str().unwrap()]);
    for command in ["list", "attempts"] {
        assert_eq!(project.json(&["--workspace=earlier", command]), project.json(&[command]));
    }
}

/// A later version can add fields.
#[track_caller]
fn assert_holds(new: &serde_json::Value, old: &serde_json::Value) {
    match old.as_object() {
        Some(fields) => fields.iter().for_each(|(name, old)| assert_holds(&new[name], old)),
        None => assert_eq!(new, old),
    }
}

#[test]
fn task_that_leaks_its_answer_is_exported_only_if_it_is_asked_for() {
    let project = PYTEST.duplicate("leaking_label");
    let all = project.tasks();
    let leaking = TaskId(id(&all[0]).to_owned());
    let database = Workspace::open(&project.workspace()).unwrap().database;
    database
        .update_task(&leaking, |task| task.review.labels.extend([Label::SolutionLeak]))
        .unwrap();
    let exported =
        |filter: &[&str]| project.json(&[&["export", "--out", "-"], filter].concat()).len();
    assert_eq!(exported(&[]), all.len() - 1);
    assert_eq!(
        (exported(&["--label=solution_leak"]), exported(&["--task", leaking.as_str()])),
        (1, 1)
    );
    project.json(&["regrade"]);
    assert_eq!(project.tasks().len(), all.len() - 1);
}

#[test]
#[ignore = "scripts/slow runs it"]
fn what_was_decided_about_a_task_outlasts_an_import_and_a_change_of_recipe() {
    let project = PYTEST.duplicate("review_outlasts");
    let tasks = project.tasks();
    let [aside, labelled, withdrawn] = [0, 1, 2].map(|at| TaskId(id(&tasks[at]).to_owned()));
    project.json(&[
        "export",
        "--format",
        "git",
        "--out",
        "exported",
        "--task",
        &format!("{aside},{labelled},{withdrawn}"),
    ]);
    let database = Workspace::open(&project.workspace()).unwrap().database;
    database.record_finding(&aside, &Err("it is unfair".into())).unwrap();
    database.update_task(&labelled, |task| task.review.labels.extend([Label::Ambiguous])).unwrap();
    let withdrawn = database.task(&withdrawn).unwrap();
    database.withdraw(&withdrawn.environment, &[], &[withdrawn.id], true).unwrap();
    drop(database);

    project.write("../recipe.toml", python_recipe("[limits]\nmemory_mb = 900"));
    // A task that the audit has withdrawn comes back only when its candidate is decided again.
    let run = ["run", "repo", "--family=mutate", "--recipe", "recipe.toml"];
    for (command, out_of_use) in [(&["import", "exported"][..], 2), (&run, 1)] {
        project.json(command);
        let listed = project.json(&["list", "--all"]);
        assert_eq!(
            (&listed[0]["set_aside"], &listed[1]["labels"]),
            (&json!("it is unfair"), &json!(["B4"]))
        );
        assert_eq!(project.tasks().len(), tasks.len() - out_of_use);
    }
}

#[test]
fn read_only_workspace_is_listed_exported_and_graded_in_and_says_why_it_cannot_be_verified() {
    let project = PYTEST.duplicate("read_only");
    let before = files(&project.workspace().join("logs"));
    let swemill = |arguments: &[&str]| {
        let script = "mount --bind -o ro swemill.out swemill.out && exec \"$@\"";
        let mut command = Command::new("unshare");
        command.args([
            "--user",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            script,
            "sh",
            SWEMILL,
            "--json",
        ]);
        command.args(arguments).current_dir(&project.root);
        command
    };
    let task = project.tasks().remove(0);
    assert_eq!(lines(&succeed(&mut swemill(&["list"]))), PYTEST.json(&["list"]));
    assert_eq!(
        lines(&succeed(&mut swemill(&["export", "--out", "-"]))).len(),
        project.tasks().len()
    );
    succeed(&mut swemill(&["export", "--format", "git", "--out", "exported"]));
    assert_eq!(
        lines(&succeed(&mut swemill(&["grade", "--empty", "--task", id(&task)])))[0]["reward"],
        0
    );
    assert_eq!(
        lines(&succeed(&mut swemill(&["--workspace=merged", "merge", "swemill.out"])))[0]["added"],
        project.tasks().len()
    );
    let refused = swemill(&["verify"]).output().unwrap();
    assert!(
        refused.status.code() == Some(2)
            && String::from_utf8_lossy(&refused.stderr).contains("read-only")
    );
    assert_eq!(files(&project.workspace().join("logs")), before);
}
