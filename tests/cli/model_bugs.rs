//! The model layer, and the families that a model makes, against a scripted server.

use std::fs;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::project::{Project, eventually, files, lines, succeed, text};
use crate::server::{Request, Server, completion, reply, says};

const KEY: &str = "sk-not-to-be-seen";

fn function(name: &str) -> String {
    format!(
        "def {name}(values, limit):\n    kept = []\n    for value in values:\n        if value <= limit:\n            kept.append(value)\n    return kept\n"
    )
}

pub fn bug(name: &str) -> String {
    function(name).replace("<=", "<")
}

impl Project {
    /// Each has a test that [`bug`] fails, and one that it passes.
    pub fn with_functions(folder: &str, names: &[&str]) -> Self {
        let project = Self::empty(folder);
        let tests = names.iter().map(|it| format!("\n\ndef test_{it}_edge():\n    assert picks.{it}([1, 2, 3], 2) == [1, 2]\n\n\ndef test_{it}_empty():\n    assert picks.{it}([], 2) == []\n"));
        project.write("pyproject.toml", "[project]\nname = 'picks'\nversion = '1'\n");
        project.write(
            "src/picks/__init__.py",
            Vec::from_iter(names.iter().map(|it| function(it))).join("\n\n"),
        );
        project.write("tests/test_picks.py", format!("import picks\n{}", String::from_iter(tests)));
        project
    }
}

/// The function that a request is about.
pub fn subject(request: &Request) -> &str {
    request.messages()[0].split('`').nth(1).unwrap()
}

fn run<'a>(family: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [&["run", "repo", "--family", family, "--model", "scripted", "--statements", "0"], more]
        .concat()
}

#[test]
fn each_kind_of_answer_ends_as_a_task_or_a_counted_reason_and_a_repeat_is_free() {
    let names = [
        "good",
        "chatty",
        "thinking",
        "throttled",
        "shaky",
        "cut",
        "down",
        "hung",
        "long",
        "garbled",
        "strayed",
        "telling",
        "same",
        "silent",
    ];
    let project = Project::with_functions("model_answers", &names);
    let throttled = std::sync::OnceLock::new();
    let server = Server::start(move |request, _| {
        let (name, error) =
            (subject(request), |message: &str| json!({ "error": { "message": message } }));
        match (name, request.repeats) {
            ("chatty", _) => says(&format!(
                "Sure! Here it is:\n\n```python\n{}```\n\nCall it as ```f()```. Anything else?",
                bug(name)
            )),
            ("thinking", _) => says(&format!(
                "<think>Perhaps\n```python\ndef thinking(:\n```\n</think>\n```\n{}```",
                bug(name)
            )),
            ("throttled", 0) => {
                throttled.get_or_init(Instant::now);
                reply(429, "retry-after: 2\r\n", error("slow down"))
            }
            ("throttled", _) if throttled.get().unwrap().elapsed() < Duration::from_secs(2) => {
                says("Too early.")
            }
            ("shaky", 0) | ("down", 0..4) => {
                reply(500, "retry-after-ms: 1\r\n", error(&format!("no luck with {KEY}")))
            }
            ("cut", _) => reply(200, "", completion(&bug(name), "length")),
            ("hung", 0..2) => {
                std::thread::sleep(Duration::from_secs(60));
                String::new()
            }
            ("long", _) => {
                reply(400, "", error(&format!("the maximum context length is 8, {KEY}")))
            }
            ("garbled", _) => says(&bug(name).replace("kept = []", "kept = [")),
            ("strayed", _) => says(&format!("import os\n\n{}", bug(name))),
            ("telling", _) => says(&bug(name).replace("limit:\n", "limit:  # was <=\n")),
            ("same", _) => says(&function(name)),
            ("silent", _) => says(""),
            _ => says(&bug(name)),
        }
    });
    let flags = run(
        "modify",
        &[
            "--model-url",
            &server.url,
            "--candidates",
            "14",
            "--model-timeout",
            "3",
            "--price",
            "2,10",
            "--json",
        ],
    );
    let output = project.command(&flags).env("OPENAI_API_KEY", KEY).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(
        output.status.success() && !err.contains(KEY) && err.contains("no luck with [key]"),
        "{err}"
    );
    let rejected = json!({ "model_failed": 2, "context_overflow": 1, "cut_off": 1, "no_answer": 1, "unparsable": 1, "outside_entity": 1, "comments_on_bug": 1, "unchanged": 1 });
    let outcome = &lines(&out)[0];
    assert_eq!((&outcome["tasks"], &outcome["rejected"]), (&json!(5), &rejected));
    assert_eq!(
        (&outcome["model_usage"]["input_tokens"], &outcome["model_usage"]["output_tokens"]),
        (&json!(1100), &json!(110))
    );
    assert!((outcome["model_usage"]["cost"].as_f64().unwrap() - 0.0033).abs() < 1e-9);
    assert!(server.requests().iter().all(
        |it| it.path == "/v1/chat/completions" && it.headers.contains(&format!("bearer {KEY}"))
    ));
    assert!(
        files(&project.workspace()).iter().all(|it| !String::from_utf8_lossy(&it.1).contains(KEY))
    );

    // Only the two that had no answer are asked again.
    let sent = server.requests().len();
    assert_eq!(lines(&succeed(&mut project.command(&flags)))[0]["tasks"], 7);
    assert_eq!(
        (
            project.json(&flags[..flags.len() - 1])[0]["model_usage"]["requests"].clone(),
            server.requests().len()
        ),
        (json!(0), sent + 2)
    );
    assert_eq!(project.json(&["usage"])[0]["requests"], 14);
    assert!(project.tasks().iter().all(|it| it["meta"]["origin"]["model"] == "scripted"));
    assert!(
        project
            .json(&["verify", text(&project.tasks()[0]["instance_id"])])
            .iter()
            .all(|it| it["sound"] == true)
    );
}

#[test]
#[ignore = "scripts/slow runs it"]
fn budget_is_never_passed_a_killed_run_pays_for_nothing_twice_and_a_refused_key_stops_it() {
    let project = Project::with_functions("model_budget", &["a", "b", "c", "d", "e"]);
    let count = std::sync::atomic::AtomicUsize::new(0);
    let server = Server::start(move |request, _| {
        if request.headers.contains("bearer wrong") {
            return reply(401, "", json!({ "error": "bad key" }));
        } else if count.fetch_add(1, std::sync::atomic::Ordering::SeqCst) == 3 {
            std::thread::sleep(Duration::from_secs(60));
        }
        let mut body = completion(&bug(subject(request)), "stop");
        body["usage"]["completion_tokens"] = request.body["max_tokens"].clone();
        reply(200, "", body)
    });
    let flags = |more: &[&'static str]| {
        run(
            "modify",
            &[&["--model-url", &server.url, "--candidates", "5", "--max-tokens", "1000"], more]
                .concat(),
        )
    };
    assert!(project.refusal(&flags(&["--budget", "1"]), 2).contains("--price"));
    let outcome = &project.json(&flags(&["--budget", "2.5", "--price", "0,1000"]))[0];
    assert_eq!(
        (&outcome["tasks"], &outcome["rejected"], server.requests().len()),
        (&json!(2), &json!({ "over_budget": 3 }), 2)
    );

    let mut child = project.command(&flags(&["--model-jobs", "1"])).spawn().unwrap();
    eventually("the fourth request", || server.requests().len() == 4);
    child.kill().unwrap();
    child.wait().unwrap();
    let refused = project
        .command(&flags(&["--model-jobs", "1"]))
        .env("OPENAI_API_KEY", "wrong")
        .output()
        .unwrap();
    assert!(
        refused.status.code() == Some(1)
            && String::from_utf8_lossy(&refused.stderr).contains("Check OPENAI_API_KEY")
    );
    assert_eq!(
        (project.json(&flags(&[]))[0]["tasks"].clone(), server.requests().len()),
        (json!(5), 7)
    );
}

#[test]
fn rewrite_is_blind_and_goes_through_batch_files_with_the_users_prompt() {
    let project = Project::with_functions("model_batch", &["only"]);
    project.json(&["prompts", "mine"]);
    let prompt = project.root.join("mine/rewrite.md.j2");
    fs::write(&prompt, format!("\u{feff}{}Be brief.\r\n", fs::read_to_string(&prompt).unwrap()))
        .unwrap();
    let flags = |more: &[&'static str]| {
        run("rewrite", &[&["--prompts", "mine", "--batch-out", "requests.jsonl"], more].concat())
    };
    assert!(project.refusal(&flags(&[]), 1).contains("1 request in requests.jsonl"));
    let requests = || lines(&fs::read_to_string(project.root.join("requests.jsonl")).unwrap());
    let request = requests().remove(0);
    let asked = text(&request["body"]["messages"][0]["content"]);
    assert!(
        asked.ends_with("Be brief.")
            && asked.contains("def only(values, limit)")
            && !asked.contains("kept"),
        "{asked}"
    );
    assert!(
        project.refusal(&flags(&["--batch-in", "requests.jsonl"]), 2).contains("file of requests")
    );

    project.write("../requests.jsonl", "");
    let body = completion(
        "```python\ndef only(values, limit):\n    # The small ones.\n    return [it for it in values if it < limit]\n```",
        "stop",
    );
    let failed = json!({ "custom_id": request["custom_id"], "response": null, "error": { "code": "batch_expired" } });
    let answer = json!({ "custom_id": request["custom_id"], "response": { "status_code": 200, "body": body }, "error": Value::Null });
    project.write("../answers.jsonl", format!("{failed}\r\n\r\n{answer}\r\n"));
    assert_eq!(project.json(&flags(&["--batch-in", "answers.jsonl"]))[0]["tasks"], 1);
    assert!(requests().is_empty() && project.tasks()[0]["family"] == "rewrite");

    fs::write(&prompt, "{{ nothing }}").unwrap();
    assert!(project.refusal(&flags(&[]), 2).contains("rewrite.md.j2"));
    assert!(project.refusal(&["run", "repo", "--family", "rewrite"], 2).contains("--model"));
}

#[test]
fn fix_that_no_longer_reverts_is_undone_by_a_model_in_anthropics_protocol() {
    let (project, _) = Project::with_a_fix(
        "model_mirror",
        "Give the mean of no values as zero, and not an error (#7)",
    );
    let (path, now) = (
        "src/sums/__init__.py",
        "    return float(total(values)) / len(values) if values else 0.0",
    );
    let source = fs::read_to_string(project.root.join("repo").join(path)).unwrap();
    project.commit(
        "Use floats",
        &[(path, &source.replace("return total(values) /", "return float(total(values)) /"))],
    );
    assert!(
        project
            .refusal(&["run", "repo", "--family", "mirror"], 1)
            .contains("no change became a task")
    );

    let edit = format!(
        "<edit><path>{path}</path>\n<old>\n{now}\n</old>\n<new>\n    return float(total(values)) / len(values)\n</new></edit>"
    );
    let content = json!([{ "type": "thinking", "thinking": "<edit></edit>" }, { "type": "text", "text": edit }]);
    let server = Server::start(move |_, _| {
        reply(
            200,
            "",
            json!({ "content": content, "stop_reason": "end_turn", "usage": { "input_tokens": 7, "output_tokens": 3 } }),
        )
    });
    let mut command = project.command(&[
        "--json",
        "run",
        "repo",
        "--family",
        "mirror",
        "--stage-model",
        "mirror=claude-scripted",
    ]);
    let outcome = &lines(&succeed(
        command.env("ANTHROPIC_BASE_URL", &server.url).env("ANTHROPIC_API_KEY", KEY),
    ))[0];
    assert_eq!(
        (&outcome["tasks"], &outcome["model_usage"]["input_tokens"]),
        (&json!(1), &json!(7))
    );
    let request = server.requests().remove(0);
    assert!(
        request.path == "/v1/messages"
            && request.headers.contains(&format!("x-api-key: {KEY}"))
            && request.messages()[0].contains(now)
    );
}
