//! Acting on a review, and the file of a run's settings.

use std::fs;

use serde_json::{Value, json};

use crate::api::Api;
use crate::project::{PYTEST, Project, eventually, id, text, texts, write};

fn ids(rows: &[Value]) -> Vec<&str> {
    rows.iter().map(id).collect()
}

#[test]
fn decisions_outlast_verify_and_merge_and_show_in_exports_and_the_server() {
    let (project, earlier) = (PYTEST.duplicate("curation"), PYTEST.duplicate("curation_earlier"));
    let tasks = project.tasks();
    let [first, second, ..] = ids(&tasks)[..] else { panic!() };
    let (end, start) = (&first[first.len() - 7..], &second[..second.len() - 6]);
    assert!(project.refusal(&["show", &first[..3]], 2).contains("several tasks"));
    project.refusal(&["task", "drop", "--reason", "everything"], 2);
    project.json(&["task", "drop", end, "--reason", "too <b>easy</b>"]);
    project.refusal(&["task", "label", start, first], 2);
    project.json(&["task", "label", start, "Nice"]);
    project.json(&["verify", first]);
    assert_eq!(ids(&project.tasks()), ids(&tasks)[1..]);
    assert_eq!(project.json(&["list", "--all"])[0]["dropped"], "too <b>easy</b>");
    let listed = project.json(&["list", "--label", "nice"]);
    assert_eq!((ids(&listed), listed[0]["lines"].as_u64() > Some(0)), (vec![second], true));
    assert!(text(&tasks[1]["problem_statement"]).contains(text(&listed[0]["title"])));
    assert!(project.refusal(&["list", "--without-label", "nise"], 2).contains("nice"));

    project.json(&["export", "--format=parquet", "--out=set", "--label=nice"]);
    let card = fs::read_to_string(project.root.join("set/README.md")).unwrap();
    for part in ["`--label nice`", "| too b easy /b | 1 |", "| `mutate` | 1 |"] {
        assert!(card.contains(part), "{card}");
    }

    let imported = PYTEST.duplicate("curation_imported");
    let split = ["--split=a=1,b=1", "--split-by=function", "--task"];
    let of = |entity: &str| {
        tasks[1..].iter().find(|it| it["meta"]["origin"]["entity"] != entity).unwrap()
    };
    let pair = format!("{second},{}", id(of(text(&tasks[1]["meta"]["origin"]["entity"]))));
    project.json(&[&["export", "--format=parquet", "--out=pair"], &split[..], &[&pair]].concat());
    imported.json(&["import", project.root.join("pair").to_str().unwrap()]);
    assert_eq!(ids(&imported.tasks()), ids(&tasks)[1..]);
    // One task alone could not be divided afresh.
    let alone = |it: &Project| {
        it.json(&[&["export", "--out=-"], &split[..], &[second]].concat())[0]["split"].clone()
    };
    assert_eq!(alone(&imported), alone(&project));

    let folder = |it: &Project| it.workspace().to_str().unwrap().to_owned();
    earlier.json(&["merge", &folder(&project)]);
    assert_eq!(earlier.tasks(), project.tasks());
    project.json(&["task", "restore", "--reason", "too <b>easy</b>"]);
    project.json(&["merge", &folder(&earlier)]);
    assert_eq!(ids(&project.tasks()), ids(&tasks));

    let api = Api::start(&project, &[]);
    let page = api.get("/v1/tasks?label=nice").body;
    assert!(page["total"] == 1 && texts(&page["tasks"][0]["labels"]).contains(&"nice"));
    let mark = json!({ "instance_id": end, "action": "drop", "text": "dull" });
    let foreign = [("content-type", "application/json"), ("origin", "http://other.invalid")];
    assert_eq!(api.send("POST", "/report/marks", &foreign, &mark).status, 403);
    assert_eq!(api.post("/report/marks", mark).status, 204);
    assert_eq!(api.get(&format!("/v1/tasks/{first}")).status, 404);
    eventually("tasks.jsonl to lose it", || project.tasks().len() < tasks.len());
}

#[test]
fn file_of_marks_is_stored_whole_or_not_at_all() {
    let project = PYTEST.duplicate("marks");
    let tasks = project.tasks();
    let rows = format!(
        "Review\r\nInstance ID;Action;Reason\r\n{};Drop;dull\r\n\r\n{};keep;\r\n",
        id(&tasks[0]),
        id(&tasks[1])
    );
    write(&project.root.join("marks.csv"), format!("\u{feff}{rows}{};drop;\r\n", id(&tasks[2])));
    assert!(project.refusal(&["task", "apply", "marks.csv"], 2).contains("row 3"));
    assert_eq!(project.json(&["list"]).len(), tasks.len());
    write(&project.root.join("marks.csv"), rows);
    let states = project.json(&["task", "apply", "marks.csv"]);
    assert!(states[0]["dropped"] == "dull" && texts(&states[1]["labels"]).contains(&"kept"));
}

#[test]
fn why_accounts_for_every_candidate_of_a_file() {
    let status = PYTEST.json(&["status"]).remove(0);
    assert_eq!(status["families"]["mutate"]["candidates"], status["candidates"]);
    let origin = &PYTEST.tasks()[0]["meta"]["origin"];
    let all = PYTEST.json(&["why", text(&origin["path"])]);
    assert!(all.iter().all(|it| it["instance_id"].is_null() != it["rejection"].is_null()));
    let rejected = all.iter().find(|it| it["instance_id"].is_null()).unwrap();
    assert_eq!(
        PYTEST.json(&["why", &text(&rejected["candidate"])[..10]]),
        std::slice::from_ref(rejected)
    );
    assert!(text(&PYTEST.json(&["why", "pyproject.toml"])[0]["meaning"]).contains("paths.source"));
    PYTEST.refusal(&["why", "nowhere.py"], 2);
}

#[test]
fn recorded_config_repeats_the_run_and_an_unknown_key_is_named_with_the_nearest() {
    let project = PYTEST.duplicate("config");
    let with = |settings: &str| write(&project.root.join("settings/run.toml"), settings);
    for (settings, told) in [
        ("repo = '../repo'\nfamilies = ['mutate']", "`family`"),
        ("[[repos]]\nrepo = '../repo'\nrevision = 'a'", "`rev`"),
        ("repo = '../repo'\ntasks = 'many'", "--tasks"),
        ("tasks = 3", "no repository"),
        ("repo = 'https://a:secret@host", "line 1"),
    ] {
        with(settings);
        let refusal = project.refusal(&["run", "--config", "settings/run.toml"], 2);
        assert!(refusal.contains(told) && !refusal.contains("secret"), "{refusal}");
    }
    let (tasks, path) = (project.tasks(), project.workspace().join("config.toml"));
    let recorded = fs::read_to_string(&path).unwrap();
    with(&format!("\u{feff}{}", recorded.replace('\n', "\r\n").replace("seed =", "Seed =")));
    project.json(&["run", "--config", "settings/run.toml"]);
    assert_eq!((project.tasks(), fs::read_to_string(&path).unwrap()), (tasks, recorded));
}

#[test]
fn dry_run_estimates_and_makes_no_workspace() {
    let project = Project::fixture("pytest_project", "dry_run");
    let row = project.json(&["run", "repo", "--family=mutate", "--tasks=3", "--dry-run"]).remove(0);
    assert!(row["sample"]["mutate"]["tasks"].as_u64() > Some(0), "{row}");
    assert!(row["seconds"].as_f64() > Some(0.0) && row["bytes"].as_u64() > Some(0), "{row}");
    assert!(!project.workspace().exists());
}

#[test]
fn tasks_of_another_difficulty_fill_no_quota_and_are_not_made() {
    let project = PYTEST.duplicate("difficulty");
    let words = ["run", "repo", "--family=mutate", "--candidates=8", "--difficulty=hard"];
    let made = project.json(&words).remove(0);
    assert_eq!(made["tasks"], 0);
    assert!(made["rejected"]["other_difficulty"].as_u64() > Some(0), "{made}");

    let fresh = Project::fixture("pytest_project", "difficulty_fresh");
    fresh.refusal(&words, 1);
    let all = fresh.json(&["why", "src/tally/__init__.py"]);
    let rejected = all.iter().find(|it| it["rejection"] == "other_difficulty").unwrap();
    assert!(std::fs::read_to_string(text(&rejected["log"])).unwrap().contains("test_"));
    assert_eq!(
        fresh.json(&["run", "repo", "--family=mutate", "--tasks=1", "--difficulty=easy"])[0]["tasks"],
        1
    );
    assert_eq!(fresh.tasks()[0]["difficulty"]["level"], "easy");
}
