//! A run in shards, and their workspaces joined.

use serde_json::json;

use crate::project::{PYTEST, Project, id, text};

#[test]
#[ignore = "scripts/slow runs it"]
fn merged_shards_are_the_whole_run_and_merging_again_changes_nothing() {
    let project = Project::fixture("pytest_project", "shards");
    crate::project::copy(&PYTEST.root.join("recipe.toml"), &project.root.join("recipe.toml"));
    let mut candidates = 0;
    for (workspace, shard) in [("a", "0/2"), ("b", "1/2")] {
        // A shard with no task ends with status 1.
        let words = [
            "--json",
            "--workspace",
            workspace,
            "run",
            "repo",
            "--family=mutate",
            "--recipe=recipe.toml",
            "--shard",
            shard,
        ];
        let outcome =
            crate::project::lines(&String::from_utf8_lossy(&project.output(&words).stdout))
                .remove(0);
        assert!(outcome["candidates"] != 0);
        candidates += outcome["candidates"].as_u64().unwrap();
    }
    assert_eq!(json!(candidates), PYTEST.json(&["status"])[0]["candidates"]);
    assert!(
        project.refusal(&["merge", "a", "c"], 2).contains("no workspace")
            && !project.workspace().exists()
    );
    let essence = |project: &Project| {
        Vec::from_iter(
            project
                .tasks()
                .iter()
                .map(|it| json!([it["instance_id"], it["FAIL_TO_PASS"], it["labels"]])),
        )
    };
    for added in [PYTEST.tasks().len(), 0] {
        assert_eq!(
            project.json(&["merge", "a", "b", "swemill.out"][..if added == 0 { 4 } else { 3 }])[0]
                ["added"],
            added
        );
        assert_eq!(essence(&project), essence(&PYTEST));
    }
    ["a", "b"].iter().for_each(|it| swemill_store::remove_tree(&project.root.join(it)).unwrap());
    let status = project.json(&["status"]);
    assert_eq!(status.iter().map(|it| it["candidates"].as_u64().unwrap()).sum::<u64>(), candidates);
    assert!(project.json(&["grade", "--gold"]).iter().all(|it| it["verdict"] == "resolved"));
    assert!(project.workspace().join(format!("logs/{}.log", id(&project.tasks()[0]))).exists());
    assert!(project.refusal(&["run", "repo", "--shard", "2/2"], 2).contains("counts from 0"));
    assert_eq!(text(&project.tasks()[0]["meta"]["isolation"]), "bubblewrap");
}

#[test]
fn attempts_come_along_and_a_task_that_either_has_set_aside_stays_so() {
    let (own, other) = (PYTEST.duplicate("merge_own"), PYTEST.duplicate("merge_other"));
    let tasks = own.tasks();
    let file = json!({ "instance_id": id(&tasks[0]), "messages": [], "info": { "submission": tasks[0]["patch"] } });
    other.write("../a.traj.json", file.to_string());
    other.json(&["rollout", "--import", "a.traj.json"]);
    let unsound = swemill_task::TaskId(id(&tasks[1]).to_owned());
    swemill_store::Workspace::open(&other.workspace())
        .unwrap()
        .database
        .record_finding(&unsound, &Err("why".into()))
        .unwrap();
    own.json(&["merge", other.workspace().to_str().unwrap()]);
    assert_eq!(
        (own.tasks().len(), &own.tasks()[0]["difficulty"]["attempts"]),
        (tasks.len() - 1, &json!(1))
    );
    assert_eq!(own.json(&["show", unsound.as_str()])[0]["set_aside"], "why");
}

#[test]
fn flags_for_a_cluster_need_its_engine_and_that_needs_a_store() {
    assert!(PYTEST.refusal(&["verify", "--store=s3://a"], 2).contains("--engine kubernetes"));
    assert!(PYTEST.refusal(&["--engine=kubernetes", "run", "repo"], 2).contains("--store"));
    assert!(PYTEST.refusal(&["--engine=kubernetes", "serve"], 2).contains("another engine"));
}
