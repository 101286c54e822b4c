//! The set-up agent, against a scripted model.

use std::fs;

use serde_json::json;

use crate::project::{Project, lines, text, texts};
use crate::server::{Server, completion, says};

const CHECKS: &str = "import sys
sys.path.insert(0, 'lib')
from signs import sign
def test_above():
    assert sign(1) == 1
def test_zero():
    assert sign(0) == 0
def test_below():
    assert sign(-1) == -1
def test_far():
    assert sign(90) == 1
for name, check in list(globals().items()):
    if name.startswith('test_'):
        try:
            check()
            print(f'good {name}')
        except AssertionError:
            print(f'WRONG {name}: another sign')
";

/// No rule knows its runner.
fn project(name: &str) -> Project {
    let project = Project::empty(name);
    project.write("lib/signs.py", "def sign(number):\n    if number > 0:\n        return 1\n    return -1 if number < 0 else 0\n");
    project.write("checks/all.py", CHECKS);
    project
}

fn recipe(install: &str, command: &str, failed: &str) -> String {
    format!(
        "```toml\nlanguage = 'python'\ntoolchain = ['python=3.12', 'uv=0.12']\ninstall = ['{install}']\n[test]\nrunner = 'lines'\ncommand = '{command}'\n\
         [test.lines]\npassed = '^good (?<id>.+)'\nfailed = '{failed}'\n[paths]\nsource = ['lib']\ntests = ['checks']\n```"
    )
}

#[test]
fn recipe_counts_only_after_a_clean_build_the_controls_and_other_runs_of_its_reader() {
    let (project, run, reader) =
        (project("model_setup"), "python checks/all.py", "^WRONG (?<id>\\w+): (?<message>.*)");
    let steps = [
        (
            "```bash\necho kept > /root/note; env | grep -c sk-\n```".to_owned(),
            "0\n```\nExit status 1",
        ),
        ("```bash\ncat /root/note\n```".to_owned(), "kept"),
        (recipe("cat /root/note", run, reader), "`cat /root/note` failed"),
        (recipe("true", "echo good all", reader), "still pass with every source file broken"),
        (recipe("echo >> checks/all.py", run, reader), "must leave the source and the tests"),
        (recipe("true", run, "^WRONG (?<id>.+)"), "the reader gives the unknown id"),
        (recipe("true", run, reader), ""),
    ];
    let flags = [
        "setup",
        "repo",
        "--model",
        "m",
        "--batch-out",
        "requests.jsonl",
        "--batch-in",
        "answers.jsonl",
    ];
    let mut expected = "lib/signs.py";
    project.write("../answers.jsonl", "");
    // Each step is a command of its own, which has to bring the sandbox back.
    for (answer, result) in &steps {
        let mut command = project.command(&flags);
        let output = command.env("OPENAI_API_KEY", "sk-secret").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains("is not finished"), "{output:?}");
        let request =
            lines(&fs::read_to_string(project.root.join("requests.jsonl")).unwrap()).remove(0);
        let told =
            text(&request["body"]["messages"].as_array().unwrap().last().unwrap()["content"]);
        assert!(told.contains(expected), "{told}");
        project.write("../answers.jsonl", json!({ "custom_id": request["custom_id"], "response": { "body": completion(answer, "stop") } }).to_string());
        expected = result;
    }
    assert_eq!(
        texts(&project.json(&flags)[0]["passing"]),
        ["test_above", "test_below", "test_far", "test_zero"]
    );
    let recipe = "swemill.out/recipes/local__repo.toml";
    assert_eq!(project.json(&["run", "repo", "--recipe", recipe, "--tasks", "1"])[0]["tasks"], 1);
}

#[test]
fn agent_is_stopped_by_its_steps_and_by_answers_with_no_action() {
    let project = project("model_setup_limits");
    let server = Server::start(|request, _| {
        says(if request.body["model"] == "busy" { "```bash\ntrue\n```" } else { "Happy to help!" })
    });
    for (model, reason, requests) in [("busy", "out_of_steps", 4), ("idle", "no_answer", 7)] {
        let message = project.refusal(
            &["setup", "repo", "--model", model, "--model-url", &server.url, "--max-steps", "4"],
            1,
        );
        assert!(message.contains(reason) && server.requests().len() == requests, "{message}");
    }
}
