//! The examples of statements, run as a reader would run them.

use serde_json::{Value, json};

use crate::project::{PYTEST, Project, id, python_recipe, text};

/// Takes the first example from a statement's text, and runs it in the agent's sandbox: it fails, and
/// passes once the gold patch is applied.
pub fn example_shows_the_bug(project: &Project, task: &Value) {
    let statement = text(&task["problem_statement"]);
    let blocks = Vec::from_iter(
        statement.split("```").skip(1).step_by(2).map(|it| it.split_once('\n').unwrap()),
    );
    let (script, code) = match blocks[..] {
        [("bash", command), ..] => (command.to_owned(), ""),
        [(_, code), ("console", output), ..] => {
            let path = code.lines().next().unwrap().split_once(' ').unwrap().1;
            let command = output.lines().next().unwrap().strip_prefix("$ ").unwrap();
            (format!("mkdir -p $(dirname {path}); printf %s \"$1\" >{path}\n{command}"), code)
        }
        _ => panic!("{statement}"),
    };
    let passes = |before: &str| {
        let script = format!("{before}\n{script}");
        let words =
            ["shell", id(task), "--", "bash", "-c", &script, "-", code, text(&task["patch"])];
        project.output(&words).status.success()
    };
    assert_eq!((passes(""), passes("printf %s \"$2\" | git apply")), (false, true), "{statement}");
}

const SOURCE: &str = "def add(first_amount, second_amount):\n    return first_amount + second_amount\n\n\n\
                      def is_below(some_amount, the_limit):\n    return some_amount < the_limit\n\n\n\
                      def scale(some_amount, the_factor):\n    return some_amount * the_factor\n";
const TESTS: &str = r#"import pytest

import sums


@pytest.fixture
def prices(monkeypatch):
    monkeypatch.setenv("SHOP", "open")
    return [20, 3]


def test_add(prices):
    assert sums.add(*prices) == 23
    assert sums.add(40, 1) == 41


def test_is_below():
    for amount, limit, wanted in [(1, 5, 1), (6, 5, 0), (2, 9, 1), (7, 7, 0), (9, 2, 0), (8, 8, 0)]:
        if int(sums.is_below(amount, limit)) != wanted:
            raise ValueError


def test_scale(pytestconfig):
    assert sums.scale(len(pytestconfig.rootpath.name), 3) == 21
    assert sums.scale(len(pytestconfig.rootpath.name), 5) == 35


@pytest.mark.parametrize("name", ["add", "is_below", "scale"])
def test_stays(name):
    assert hasattr(sums, name)
"#;

#[test]
#[ignore = "scripts/slow runs it"]
fn example_is_a_short_script_and_its_detail_can_be_chosen() {
    let project = Project::empty("examples");
    project.write("src/sums.py", SOURCE);
    project.write("tests/test_sums.py", TESTS);
    project.write("pyproject.toml", "[project]\nname = 'sums'\nversion = '1'\n");
    project.write("../recipe.toml", python_recipe(""));
    let run = ["run", "repo", "--family=mutate", "--recipe", "recipe.toml"];
    project.json(&run);
    let example = |entity: &str, strategy: &str| {
        let task = project.task(entity, strategy);
        example_shows_the_bug(&project, &task);
        let Value::Object(own) = &task["meta"]["examples"][0] else { panic!("{task:#}") };
        assert!(
            text(&task["problem_statement"]).lines().next().unwrap().contains(entity),
            "{task:#}"
        );
        (text(&own["kind"]).to_owned(), text(&own["script"]).to_owned())
    };
    // The variable that the fixture sets is cut, since the bug shows without it.
    let (kind, script) = example("add", "change_operator");
    assert!(kind == "script" && script.contains("[20, 3]") && !script.contains("SHOP"), "{script}");
    // Nothing says which row fails, so runs find it.
    let (_, script) = example("is_below", "off_by_one");
    assert!(script.contains("is_below(7, 7)") && !script.contains("for "), "{script}");
    // Only pytest can make that fixture.
    let (kind, script) = example("scale", "change_operator");
    assert!(kind == "recorded_call" && script.contains("sums.scale(7, 3)"), "{script}");

    let with = |detail: &str| {
        project.json(&[&run[..], &["--statement-detail", detail]].concat());
        let task = project.task("scale", "change_operator");
        assert_eq!(task["meta"]["statement_detail"], detail);
        text(&task["problem_statement"]).to_owned()
    };
    let first = text(&project.task("scale", "change_operator")["problem_statement"]).to_owned();
    let symptom = with("symptom");
    assert!(
        symptom.contains("`sums.scale(7, 3)`")
            && symptom.contains("`21`")
            && !symptom.contains("```"),
        "{symptom}"
    );
    assert!(with("traceback").contains("Traceback") && !first.contains("Traceback"));
    assert_eq!(with("example"), first);
}

#[test]
fn edited_statement_is_checked_and_then_outlasts_verify() {
    let project = PYTEST.duplicate("edited");
    let task = project.tasks().remove(0);
    let edit = ["task", "edit", id(&task), "--statement", "mine.md"];
    let fixed = text(&task["patch"])
        .lines()
        .filter_map(|it| it.strip_prefix("+ "))
        .max_by_key(|it| it.len());
    for (statement, complaint) in [
        (format!("It should say {}", fixed.unwrap()), "quotes a changed line"),
        (
            "See:\n\n```python\n# a.py\nassert False\n```\n\n```console\n$ python a.py\n```\n"
                .to_owned(),
            "a.py does not pass with the fix",
        ),
        ("See:\n\n```python\n# b.py\nassert True\n```\n".to_owned(), "b.py does not fail"),
        (" \n".to_owned(), "empty"),
    ] {
        project.write("../mine.md", statement);
        assert!(project.refusal(&edit, 2).contains(complaint), "{complaint}");
        assert_eq!(project.tasks()[0], task);
    }
    let mine = format!("{}\nIt matters to us.\n", text(&task["problem_statement"]));
    project.write("../mine.md", format!("\u{feff}{}\r\n\r\n", mine.replace('\n', "\r\n")));
    project.json(&edit);
    assert_eq!(project.json(&["verify", id(&task)])[0]["sound"], true);
    let edited = &project.tasks()[0];
    assert_eq!(
        json!([edited["problem_statement"], edited["meta"]["statement_source"]]),
        json!([mine, "user"])
    );
}
