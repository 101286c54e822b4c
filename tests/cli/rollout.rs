//! A model's attempts, other agents' trajectories, and what is exported of them.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::api::fixing;
use crate::project::{PYTEST, Project, id, lines, text, write};
use crate::server::{Server, reply, says};

fn rows(project: &Project, flags: &[&str]) -> Vec<Value> {
    project.json(&[&["export", "--out", "rows.jsonl"], flags].concat());
    lines(&fs::read_to_string(project.root.join("rows.jsonl")).unwrap())
}

fn roles(messages: &Value) -> String {
    messages.as_array().unwrap().iter().map(|it| &text(&it["role"])[..1]).collect()
}

#[test]
fn attempts_resume_set_the_difficulty_and_become_training_data() {
    let project = PYTEST.duplicate("rollout");
    let task = project.tasks().remove(0);
    let (fix, count, is_down) =
        (fixing(&task), AtomicUsize::new(0), Arc::new(AtomicBool::new(true)));
    let down = is_down.clone();
    // Every other attempt mends the bug, and all slip once. Their last answers come in a second command.
    let server = Server::start(move |request, _| match request.messages().len() {
        1 => match count.fetch_add(1, Ordering::SeqCst) {
            number if number % 2 == 0 => says(&format!("Try {number}.\n```bash\n{fix}\n```")),
            number => says(&format!("Try {number}.\n```bash\necho {number} | tee notes\n```")),
        },
        3 => says("I wonder."),
        _ if down.load(Ordering::SeqCst) => reply(400, "", "not now"),
        _ => says("Done.\n<submit/>"),
    });
    let words = [
        "rollout",
        "--model=m",
        "--model-url",
        &server.url,
        "-k4",
        "--no-tools",
        "--task",
        id(&task),
        "--summary=summary.json",
        "--out=atif",
    ];
    project.refusal(&words, 1);
    assert!(project.json(&["attempts"]).is_empty());
    is_down.store(false, Ordering::SeqCst);
    let (attempts, asked) = (project.json(&words), server.requests().len());
    assert_eq!(attempts.iter().filter(|it| it["reward"] == 1).count(), 2, "{attempts:?}");
    assert_eq!((attempts.len(), asked), (4, 16));
    assert_eq!((project.json(&words), server.requests().len()), (attempts, asked));
    assert!(
        server
            .requests()
            .iter()
            .all(|it| !it.body.to_string().contains(text(&task["FAIL_TO_PASS"][0])))
    );
    let summary = lines(&fs::read_to_string(project.root.join("summary.json")).unwrap()).remove(0);
    assert_eq!(summary["m"]["by_family"]["mutate"]["pass_at"]["1"], 0.5);
    assert_eq!(summary["m"]["by_language"]["python"]["pass_at"]["3"], 1.0);

    let band = rows(&project, &["--pass-rate=0.3..0.7"]);
    assert_eq!(
        (band.len(), &band[0]["difficulty"]["score"], &band[0]["difficulty"]["attempts"]),
        (1, &json!(0.5), &json!(4))
    );
    assert_eq!(project.tasks()[0]["difficulty"]["pass_rate"], 0.5);
    project.refusal(&["export", "--out=none", "--pass-rate=0.3..0.7", "--attempts-of=other"], 1);

    let plain = rows(&project, &["--format=sft"]);
    assert_eq!((plain.len(), &*roles(&plain[0]["messages"])), (2, "uauaua"));
    let tools = rows(&project, &["--format=sft", "--messages=tools", "--per-task=1"]);
    assert_eq!((tools.len(), &*roles(&tools[0]["messages"])), (1, "uata"));
    assert_eq!(
        tools[0]["messages"][1]["tool_calls"][0]["function"]["arguments"]["command"],
        fixing(&task)
    );
    assert!(
        !tools[0].to_string().contains("<submit")
            && tools[0]["tools"][0]["function"]["name"] == "bash"
    );
    let pairs = rows(&project, &["--format=dpo"]);
    assert!(pairs.len() == 2 && pairs[0]["chosen"] != pairs[1]["chosen"]);
    assert!(pairs.iter().all(|it| roles(&it["prompt"]) == "u"
        && it["chosen"].to_string().contains("git apply")
        && it["rejected"].to_string().contains("tee notes")));

    // What was exported is known again here, and gives the same in another workspace.
    project.json(&["rollout", "--import", "atif"]);
    assert_eq!(project.json(&["attempts"]).len(), 4);
    let other = PYTEST.duplicate("rollout_imported");
    other.json(&["rollout", "--import", project.root.join("atif").to_str().unwrap()]);
    assert_eq!(rows(&other, &["--format=sft"]), plain);
}

#[test]
fn tool_calls_are_run_and_exported_and_a_server_that_refuses_tools_gets_words() {
    let project = PYTEST.duplicate("rollout_tools");
    let task = project.tasks().remove(0);
    let fix = fixing(&task);
    let server = Server::start(move |request, _| {
        let call = |id: &str, command: &str| json!({ "id": id, "type": "function", "function": { "name": "bash", "arguments": json!({ "command": command }).to_string() } });
        let has_tools = request.body.get("tools").is_some();
        match (text(&request.body["model"]), has_tools, request.messages().len()) {
            // vLLM's answer where it was started without a parser for calls.
            ("plain", true, _) => reply(
                400,
                "",
                json!({ "error": { "message": "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set" } }),
            ),
            ("plain", _, 1) => says(&format!("```bash\n{fix}\n```")),
            ("plain", ..) => says("Done.\n<submit/>"),
            (_, true, 1) => reply(
                200,
                "",
                json!({ "choices": [{ "finish_reason": "tool_calls", "message": { "content": null, "tool_calls": [call("a", "echo $((6 * 7))"), call("b", &fix)] } }] }),
            ),
            _ => says("Done."),
        }
    });
    for model in ["calling", "plain"] {
        let words = ["rollout", "--model", model, "--model-url", &server.url, "--task", id(&task)];
        assert_eq!(project.json(&words)[0]["reward"], 1, "{model}");
    }
    let told = &server.requests()[1].body["messages"];
    assert_eq!((&*roles(told), text(&told[3]["tool_call_id"])), ("uatt", "b"));
    assert!(text(&told[2]["content"]).contains("42"), "{told}");
    let sft = rows(&project, &["--format=sft", "--messages=tools", "--attempts-of=calling"]);
    let calls = &sft[0]["messages"][1]["tool_calls"];
    assert_eq!(roles(&sft[0]["messages"]), "uatta");
    assert_eq!(calls[1]["function"]["arguments"]["command"], fixing(&task));
}

#[test]
fn attempt_that_runs_out_of_steps_in_a_batch_is_graded_on_its_work() {
    let project = PYTEST.duplicate("rollout_steps");
    let task = project.tasks().remove(0);
    let words =
        ["rollout", "--model=m", "--max-steps=2", "--task", id(&task), "--batch-out=asked.jsonl"];
    let mut attempts = project.json(&words);
    for command in [fixing(&task), "true".to_owned()] {
        assert!(attempts.is_empty());
        let request =
            lines(&fs::read_to_string(project.root.join("asked.jsonl")).unwrap()).remove(0);
        let body = crate::server::completion(&format!("```sh\n{command}\n```"), "stop");
        project.write(
            "../answers.jsonl",
            json!({ "custom_id": request["custom_id"], "response": { "body": body } }).to_string(),
        );
        attempts = project.json(&[&words[..], &["--batch-in=answers.jsonl"]].concat());
    }
    assert_eq!(
        (text(&attempts[0]["ending"]), text(&attempts[0]["verdict"])),
        ("out_of_steps", "resolved")
    );
}

#[test]
fn other_agents_trajectories_are_graded_and_one_that_shows_nothing_is_no_zero() {
    let project = PYTEST.duplicate("rollout_import");
    let task = project.tasks().remove(0);
    let call = json!([{ "id": "c", "type": "function", "function": { "name": "bash", "arguments": "{\"command\": \"ls\"}" } }]);
    let messages = json!([
        { "role": "system", "content": "Work." }, { "role": "user", "content": [{ "type": "text", "text": "Mend it." }] },
        { "role": "assistant", "content": null, "tool_calls": call }, { "role": "tool", "tool_call_id": "c", "content": "src" },
        { "role": "assistant", "content": "Done." }, { "role": "exit", "content": "" },
    ]);
    let atif = |tool: &str| {
        json!({ "agent": { "name": "other", "version": "1", "model_name": "atif" }, "steps": [
            { "step_id": 1, "source": "user", "message": "Mend it." },
            { "step_id": 2, "source": "agent", "message": "", "tool_calls": [{ "tool_call_id": "c", "function_name": tool, "arguments": { "command": fixing(&task) } }] },
        ]})
    };
    let mini = |status: &str, patch: &Value| json!({ "instance_id": id(&task), "messages": messages, "info": { "exit_status": status, "submission": patch, "config": { "model": { "model_name": "mini" } } } });
    let from_terminal = format!("\n{}", text(&task["patch"]).replace('\n', "\r\n"));
    let named = format!("runs/{}.traj", id(&task));
    for (path, file) in [
        ("runs/a.traj.json", mini("Submitted", &task["patch"])),
        ("runs/b.traj.json", mini("LimitsExceeded", &json!(""))),
        ("runs/preds.json", json!({})),
        (
            &named,
            json!({ "history": messages, "info": { "exit_status": "submitted", "submission": from_terminal } }),
        ),
        ("runs/trial/agent/trajectory.json", atif("Bash")),
        ("runs/trial/result.json", json!({ "task_name": id(&task) })),
        // Harbor 0.26 keeps mini-swe-agent's own file beside the one that it converts that to.
        ("runs/twice/agent/mini-swe-agent.trajectory.json", mini("Submitted", &task["patch"])),
        ("runs/twice/agent/trajectory.json", atif("bash")),
        ("runs/twice/result.json", json!({ "task_name": id(&task) })),
        ("unclear/a.traj.json", mini("APIConnectionError", &json!(""))),
        ("unclear/b.json", atif("Edit")),
    ] {
        write(&project.root.join(path), format!("\u{feff}{file:#}"));
    }
    let attempts = project.json(&["rollout", "--import", "runs"]);
    let seen = Vec::from_iter(
        attempts
            .iter()
            .map(|it| format!("{} {}", text(&it["model_name_or_path"]), text(&it["verdict"]))),
    );
    assert_eq!(
        seen,
        [
            "mini resolved",
            "mini no_prediction",
            "unnamed resolved",
            "atif resolved",
            "mini resolved"
        ]
    );
    let output = project.output(&["rollout", "--import", "unclear", "--task", id(&task)]);
    let told = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.code() == Some(1)
            && told.contains("APIConnectionError")
            && told.contains("`Edit`"),
        "{told}"
    );
    assert_eq!(project.json(&["attempts"]).len(), 4);
    let row = rows(&project, &["--format=sft", "--attempts-of=mini"]).remove(0);
    assert_eq!(
        (&*roles(&row["messages"]), text(&row["messages"][2]["content"])),
        ("suaua", "```bash\nls\n```")
    );
}
