//! Every stage against a real model server, whose model is too small to be of use.

use serde_json::{Value, json};

use crate::project::{Project, lines};

#[test]
#[ignore = "scripts/models starts the server"]
fn useless_answers_of_a_real_server_end_as_counted_rejections() {
    let url = std::env::var("MODEL_URL").unwrap();
    let run = |project: &Project, words: &[&str]| {
        let output = project.output(
            &[
                words,
                &[
                    "--json",
                    "--model",
                    "small",
                    "--model-url",
                    &url,
                    "--max-tokens",
                    "96",
                    "--model-jobs",
                    "1",
                ],
            ]
            .concat(),
        );
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        println!("{words:?}\n{out}{err}");
        assert!(
            !err.contains("model_failed") && !err.contains("panicked") && err.contains("tokens in")
        );
        (lines(&out), err)
    };
    let sum = |counts: &Value| {
        counts.as_object().unwrap().values().map(|it| it.as_u64().unwrap()).sum::<u64>()
    };
    let stages = |project: &Project| {
        Vec::from_iter(
            project
                .json(&["usage"])
                .into_iter()
                .filter(|it| it["output_tokens"] != 0)
                .map(|it| it["stage"].clone()),
        )
    };

    let project = Project::with_functions("server_functions", &["a", "b"]);
    for family in ["modify", "rewrite"] {
        let outcome = run(
            &project,
            &["run", "repo", "--family", family, "--candidates", "2", "--statements", "0"],
        )
        .0
        .remove(0);
        assert_eq!(sum(&outcome["rejected"]) + outcome["tasks"].as_u64().unwrap(), 2);
    }
    let outcome = run(&project, &["run", "repo", "--family", "mutate", "--tasks", "1"]).0.remove(0);
    assert_eq!(sum(&outcome["statements"]["rejected"]), 1);
    assert!(
        run(&project, &["judge"])
            .0
            .iter()
            .all(|it| it["clear"] == it["votes"][0]["score"].as_u64().is_some_and(|it| it <= 1))
    );
    assert_eq!(json!(stages(&project)), json!(["modify", "rewrite", "issue", "judge"]));

    let (project, _) = Project::with_a_fix("server_mirror", "Fix (#7)");
    let source = std::fs::read_to_string(project.root.join("repo/src/sums/__init__.py")).unwrap();
    project.commit("Change it", &[("src/sums/__init__.py", &source.replace("0.0", "0"))]);
    run(&project, &["run", "repo", "--family", "mirror"]);
    assert_eq!(stages(&project), ["mirror"]);

    let project = Project::fixture("shop", "server_harder");
    run(
        &project,
        &["run", "repo", "--family", "ripple,build", "--tasks", "2", "--stage-model", "issue=none"],
    );
    assert_eq!(stages(&project), ["ripple", "build"]);

    let project = Project::empty("server_setup");
    project.write("notes.lua", "return 1\n");
    assert!(run(&project, &["setup", "repo", "--max-steps", "2"]).1.contains("found no recipe"));

    project.write("../labels.jsonl", json!({ "instance_id": "a", "underspecified": 3, "problem_statement": "1 ".repeat(10_000), "patch": "" }).to_string());
    run(&project, &["judge", "--calibrate", "labels.jsonl"]);
    assert_eq!(
        project.json(&["usage"])[1],
        json!({ "stage": "judge", "model": "small", "requests": 1, "input_tokens": 0, "cached_tokens": 0, "output_tokens": 0, "cost": null })
    );
}
