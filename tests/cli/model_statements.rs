//! The issue writer and the judges, against a scripted server.

use serde_json::json;

use crate::model_bugs::{bug, subject};
use crate::project::{Project, id, text, texts};
use crate::server::{Server, says};

fn issue(check: &str, words: &str) -> String {
    format!(
        "Here you go.\n<path>repro.py</path>\n<command>python repro.py</command>\n<script>\n```python\nimport picks\nprint('got', picks.mended([5], 5))\n{check}\n```\n</script>\n\
         <issue>\n# A value at the limit is lost\n\nI expected to get five back, since it is not above the limit. {words}\n\n[SCRIPT]\n\n```\n[OUTPUT]\n```\n</issue>"
    )
}

#[test]
fn statement_counts_only_with_a_script_that_tells_the_trees_apart_and_judges_label_it() {
    let project = Project::with_functions("model_statements", &["mended", "hopeless"]);
    project.write("../issues.csv", "Title;Body\r\nOdd;\"Dear all,\r\nit broke.\"\r\n");
    let server = Server::start(|request, _| {
        let (messages, good) = (request.messages(), "assert picks.mended([5], 5)");
        says(&match (text(&request.body["model"]), messages[0].contains("picks.mended("), messages.len()) {
            ("breaker", ..) => bug(subject(request)),
            ("writer", true, 1) => issue(good, "It should say `if value <= limit:`."),
            ("writer", true, 3) => issue("", ""),
            ("writer", true, _) => issue(good, ""),
            ("writer", false, _) => issue("assert False", ""),
            ("kind", ..) => r#"Fine. ```json {"score": 0, "labels": [], "category": "Edge case", "difficulty": "easy"}```"#.to_owned(),
            ("strict", ..) if messages[0].contains("at the limit is lost") => r#"{"score": 2, "labels": ["b4", "B1"], "category": "edge_case", "difficulty": "easy"}"#.to_owned(),
            _ => "It looks clear to me.".to_owned(),
        })
    });
    let flags = [
        "run",
        "repo",
        "--family",
        "modify",
        "--candidates",
        "2",
        "--model",
        "breaker",
        "--stage-model",
        "issue=writer",
        "--model-url",
        &server.url,
        "--statements",
        "2",
        "--example-issues",
        "issues.csv",
    ];
    assert_eq!(
        project.json(&flags)[0]["statements"],
        json!({ "written": 2, "rejected": { "bad_script": 2 } })
    );
    let requests = server.requests();
    let asked = || {
        requests.iter().filter(|it| it.body["model"] == "writer").map(|it| it.messages().concat())
    };
    assert!(
        asked()
            .all(|it| it.contains("# Odd\n\nDear all,\nit broke.")
                && !it.contains("if value < limit"))
    );
    assert!(
        asked().any(|it| it.contains("passes although"))
            && asked().any(|it| it.contains("still fails after the fix"))
    );
    project.json(&flags);
    assert_eq!(server.requests().len(), requests.len());

    let task = |entity: &str| {
        project.tasks().into_iter().find(|it| it["meta"]["origin"]["entity"] == entity).unwrap()
    };
    let (mended, hopeless) = (task("mended"), task("hopeless"));
    assert_eq!(
        (&mended["meta"]["statement_source"], &hopeless["meta"]["statement_source"]),
        (&json!("model"), &json!("template"))
    );
    let statements = texts(&mended["problem_statements"]);
    assert!(
        statements.len() == 2
            && statements[0] == mended["problem_statement"]
            && statements[0].contains("```console\n$ python repro.py\ngot []"),
        "{statements:?}"
    );
    assert_ne!(mended["meta"]["written"][0]["voice"], mended["meta"]["written"][1]["voice"]);
    assert_eq!(project.json(&["verify", id(&mended)])[0]["sound"], true);

    let judge =
        |more: &[&str]| project.json(&[&["judge", "--model-url", &server.url], more].concat());
    judge(&["--model", "kind,strict"]);
    assert_eq!(
        (texts(&task("mended")["labels"]), texts(&task("hopeless")["labels"])),
        (vec!["unclear", "B1", "B4"], vec!["unclear"])
    );
    assert_eq!(task("hopeless")["meta"]["judgement"]["scores"], json!([0, null]));
    assert!(
        judge(&["--model", "kind,kind,strict", "--combine", "majority"])
            .iter()
            .all(|it| it["labels"] == json!(["clear", "A"]) && it["category"] == "edge_case")
    );
    assert_eq!(
        project.json(&["export", "--format", "parquet", "--out", "data", "--label", "A"])[0]["tasks"],
        2
    );

    project.write(
        "../labels.csv",
        format!(
            "My labels\nInstance ID\tUnderspecified\n{}\t3\n{}\t0.0\nother\t1\n",
            id(&mended),
            id(&hopeless)
        ),
    );
    for rows in [&[][..], &["--rows", "data/data/test.parquet"]] {
        let scores =
            judge(&[&["--model", "kind,strict", "--calibrate", "labels.csv"], rows].concat());
        let of = |by: &str| {
            scores
                .iter()
                .find(|it| it["by"] == by)
                .map(|it| json!([it["precision"], it["recall"], it["rows"]]))
                .unwrap()
        };
        assert_eq!(
            [of("rules"), of("kind"), of("strict"), of("consensus")],
            [
                json!([null, 0.0, 2]),
                json!([null, 0.0, 2]),
                json!([0.5, 1.0, 2]),
                json!([0.5, 1.0, 2])
            ]
        );
    }
}
