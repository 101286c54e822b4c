//! The reward server: tasks, grades, episodes, and who is let in.

use std::fs;

use serde_json::{Value, json};

use crate::api::{Api, fixing};
use crate::project::{PYTEST, eventually, id, processes, text, texts};

#[test]
fn tasks_are_paged_filtered_and_sampled_and_hold_no_answer() {
    let (api, tasks) = (Api::start(&PYTEST, &[]), PYTEST.tasks());
    let (mut listed, mut after) = (Vec::new(), Some(String::new()));
    while let Some(last) = after {
        let page = api.get(&format!("/v1/tasks?limit=2&family=mutate&after={last}"));
        assert!(
            !page.text.contains("diff --git")
                && !page.text.contains(text(&tasks[0]["FAIL_TO_PASS"][0]))
        );
        listed.extend(page.body["tasks"].as_array().unwrap().iter().map(|it| id(it).to_owned()));
        after = page.body["next"].as_str().map(str::to_owned);
    }
    assert_eq!(listed, Vec::from_iter(tasks.iter().map(id)));
    assert_eq!(api.get("/v1/tasks?family=build").body["total"], 0);
    assert_eq!(api.get("/v1/tasks?pass_rate=0..1").body["total"], 0);
    let drawn = |seed| api.get(&format!("/v1/tasks/sample?limit=2&seed={seed}")).text;
    assert!(drawn(1) == drawn(1) && (2..20).any(|seed| drawn(seed) != drawn(1)));
    assert_eq!(
        api.get(&format!("/v1/tasks/{}", listed[0])).body["problem_statement"],
        tasks[0]["problem_statement"]
    );
    for (path, status) in [
        ("/v1/tasks?family=x", 400),
        ("/v1/tasks?famly=mutate", 400),
        ("/v1/tasks?limit=0", 400),
        ("/v1/tasks/x", 404),
        ("/report/../swemill.sqlite", 404),
    ] {
        let answer = api.get(path);
        assert!(
            answer.status == status && answer.body["error"].is_string(),
            "{path}: {}",
            answer.text
        );
    }
    assert!(api.get("/openapi.json").body["paths"]["/v1/episodes/{id}/submit"]["post"].is_object());
    assert!(api.get(&format!("/report/data/tasks/{}.js", listed[0])).text.contains("diff --git"));
}

#[test]
fn patch_gets_the_verdict_of_the_command_line_and_a_lost_layer_is_no_zero() {
    let project = PYTEST.duplicate("serve_grade");
    let (api, task) = (Api::start(&project, &[]), project.tasks().remove(0));
    let grade = |patch: &Value| {
        api.post("/v1/grade", json!({ "instance_id": id(&task), "model_patch": patch }))
    };
    let other = "--- /dev/null\n+++ b/notes\n@@ -0,0 +1 @@\n+a\n";
    for (patch, verdict, reward) in [
        (&task["patch"], "resolved", 1),
        (&json!(other), "unresolved", 0),
        (&json!("words"), "patch_failed", 0),
        (&Value::Null, "no_prediction", 0),
    ] {
        let body = grade(patch).body;
        assert_eq!((text(&body["verdict"]), &body["reward"]), (verdict, &json!(reward)));
    }
    assert_eq!(grade(&json!(other)).body["failed"], task["FAIL_TO_PASS"]);
    assert_eq!(
        api.post("/v1/grade", json!({ "instance_id": id(&task), "patch": task["patch"] })).status,
        400
    );
    assert!(api.get("/metrics").text.contains("swemill_grades_total{verdict=\"unresolved\"} 2\n"));
    fs::remove_dir_all(project.workspace().join("layers")).unwrap();
    let body = grade(&task["patch"]).body;
    assert!(body["verdict"] == "error" && body["reward"].is_null(), "{body}");
}

#[test]
fn episode_keeps_files_past_every_limit_and_its_result_outlasts_a_restart() {
    let project = PYTEST.duplicate("serve_episode");
    let (api, task) = (Api::start(&project, &[]), project.tasks().remove(0));
    let episode = api.episode(&task);
    assert_eq!(
        api.run(&episode, "git status --short; git log --format=%H")["output"],
        format!("{}\n", text(&task["base_commit"]))
    );
    assert_eq!(api.run(&episode, &fixing(&task))["exit_code"], 0);
    let ran = api.run(&episode, "echo out; echo err >&2; (sleep 987654 &); exit 3");
    assert_eq!((text(&ran["output"]), &ran["exit_code"]), ("out\nerr\n", &json!(3)));
    let hang =
        json!({ "command": "trap '' TERM; echo before; sleep 987654", "timeout_seconds": 1 });
    let ran = api.post(&format!("{episode}/commands"), hang).body;
    assert!(
        ran["stopped"] == "time" && ran["output"] == "before\n" && ran["exit_code"].is_null(),
        "{ran}"
    );
    for (command, limit) in [
        ("yes", "output"),
        ("python -c 'import time; a = b\"x\" * 600_000_000; time.sleep(60)'", "memory"),
        ("for _ in $(seq 200); do sleep 987654 & done; wait", "processes"),
    ] {
        assert_eq!(api.run(&episode, command)["stopped"], limit);
    }
    api.run(&episode, "cat /dev/zero >big; kill -KILL -1");
    assert_eq!(api.run(&episode, "rm big && echo next")["output"], "next\n");
    assert!(processes("sleep 987654").is_empty());
    // Neither a commit nor the repository's own settings hide work, or bring the host's files in.
    let secret = project.root.join("secret");
    fs::write(&secret, "the host's own").unwrap();
    let work = format!(
        "python -m pytest; echo new >notes.txt; printf '\\0\\1' >data; ln -s {} link; echo '*' >.git/info/exclude; \
         git -c user.name=a -c user.email=a@localhost commit -qam x; git config core.fsmonitor 'touch {}'; mkfifo pipe; head -c 20M /dev/zero >large",
        secret.display(),
        project.root.join("ran").display()
    );
    api.run(&episode, &work);
    let patch = api.get(&format!("{episode}/diff")).body["patch"].take();
    let files = Vec::from_iter(
        text(&patch).lines().filter_map(|it| it.strip_prefix("diff --git a/")?.split(' ').next()),
    );
    assert_eq!(files, ["data", "link", "notes.txt", "src/tally/__init__.py"]);
    assert!(!text(&patch).contains("host's own") && !project.root.join("ran").exists());
    let result = api.post(&format!("{episode}/submit"), Value::Null).body;
    assert!(result["verdict"] == "resolved" && result["reward"] == 1, "{result}");
    assert_eq!(api.post(&format!("{episode}/commands"), json!({ "command": "true" })).status, 404);
    drop(api);
    let api = Api::start(&project, &[]);
    assert_eq!(api.post(&format!("{episode}/submit"), Value::Null).body, result);
    assert_eq!(
        api.get("/v1/tasks?pass_rate=1").body["tasks"][0]["instance_id"],
        task["instance_id"]
    );
}

#[test]
fn episode_tells_nothing_of_the_fix_or_the_hidden_tests() {
    let project = PYTEST.duplicate("serve_hidden");
    let (api, task) = (Api::start(&project, &[]), project.tasks().remove(0));
    let episode = api.episode(&task);
    let seen = api.run(&episode, "echo >notes; grep -rs . /testbed /swemill/*.sh; git cat-file --batch-all-objects --batch | tr -cd '[:print:]'").to_string()
        + &api.get(&format!("{episode}/diff")).text;
    let result = api.post(&format!("{episode}/submit"), Value::Null);
    assert_eq!(result.body["verdict"], "unresolved");
    for test in texts(&task["FAIL_TO_PASS"]) {
        let name = test.rsplit("::").next().unwrap();
        assert!(
            seen.contains("def test_") && !seen.contains(name) && !result.text.contains(name),
            "{name}"
        );
    }
}

#[test]
fn full_queue_says_when_to_retry_and_idle_or_closed_episodes_leave_nothing() {
    let project = PYTEST.duplicate("serve_bounds");
    let task = project.tasks().remove(0);
    let api = Api::start(&project, &["--episodes=1", "--idle-seconds=5", "--jobs=1", "--queue=0"]);
    let (episode, start) = (api.episode(&task), json!({ "instance_id": id(&task) }));
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            api.post(&format!("{episode}/commands"), json!({ "command": "sleep 876543" }))
        });
        eventually("the command runs", || !processes("sleep 876543").is_empty());
        let refused = api.post("/v1/episodes", start.clone());
        assert!(refused.status == 429 && refused.headers.contains_key("retry-after"));
        assert_eq!(api.send("DELETE", &episode, &[], &Value::Null).status, 204);
        assert_eq!(waiting.join().unwrap().status, 404);
    });
    eventually("it ends", || {
        processes("sleep 876543").is_empty() && api.get("/metrics").text.contains("episodes_open 0")
    });
    let episode = api.episode(&task);
    eventually("it expires", || api.get("/metrics").text.contains("end=\"expired\"} 1"));
    assert_eq!(api.get(&format!("{episode}/diff")).status, 404);
    assert!(
        processes(project.workspace().to_str().unwrap()).iter().all(|it| !it.contains("bwrap"))
    );
    let slow = "--- a/src/tally/__init__.py\n+++ b/src/tally/__init__.py\n@@ -1,2 +1,3 @@\n \"\"\"Counts.\"\"\"\n+import time; time.sleep(5)\n \n";
    let grade = || api.post("/v1/grade", json!({ "instance_id": id(&task), "model_patch": slow }));
    std::thread::scope(|scope| {
        let first = scope.spawn(grade);
        eventually("it is graded", || api.get("/metrics").text.contains("grades_running 1"));
        assert!(grade().body["retry_after"].as_u64() >= Some(1));
        assert_eq!(first.join().unwrap().body["verdict"], "unresolved");
    });
}

#[test]
fn other_origins_are_refused_and_other_addresses_need_the_token() {
    let api = Api::start(&PYTEST, &[]);
    let status = |api: &Api, path, headers: &[(&str, &str)]| {
        api.send("GET", path, headers, &Value::Null).status
    };
    for header in [
        ("origin", "https://example.org"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("host", "example.org"),
        ("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(status(&api, "/report/data/overview.js", &[header]), 403, "{header:?}");
    }
    assert_eq!(status(&api, "/v1/tasks", &[("origin", &api.url)]), 200);
    assert!(PYTEST.refusal(&["serve", "--listen", "0.0.0.0:0"], 2).contains("needs a token"));
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "\u{feff}a-long-secret\r\n").unwrap();
    let api = Api::start(&PYTEST, &["--token-file", file.path().to_str().unwrap()]);
    for (value, expected) in [
        ("", 401),
        ("Bearer a-long-secre", 401),
        ("Bearer a-long-secret", 200),
        ("Basic OmEtbG9uZy1zZWNyZXQ=", 200),
    ] {
        for path in ["/v1/tasks", "/metrics", "/report/"] {
            assert_eq!(status(&api, path, &[("authorization", value)]), expected, "{path} {value}");
        }
    }
    assert_eq!(status(&api, "/health", &[]), 200);
}
