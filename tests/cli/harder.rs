//! The families `combine`, `ripple` and `build`, and the mix.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Project, STAYING, git, id, text, texts, write};
use crate::server::{Server, says};

impl Project {
    fn of_family(&self, family: &str) -> Vec<Value> {
        self.tasks().into_iter().filter(|it| it["family"] == family).collect()
    }

    /// The grade of what `edit` makes of a task's checkout.
    fn grade_edit(&self, task: &Value, folder: &str, edit: impl Fn(&std::path::Path)) -> Value {
        self.json(&["checkout", id(task), folder]);
        edit(&self.root.join(folder));
        let prediction = json!({ "instance_id": id(task), "model_patch": git(&self.root.join(folder), &["diff"]) });
        self.write("../prediction.json", prediction.to_string());
        self.json(&["grade", "prediction.json", "--task", id(task)]).remove(0)
    }
}

#[test]
fn mix_has_every_family_and_each_keeps_its_promise() {
    let project = Project::fixture("shop", "harder");
    let outcome = project.json(&["run", "repo", "--tasks", "8"]).remove(0);
    assert_eq!(
        ["build", "ripple", "combine", "mutate"]
            .map(|it| outcome["families"][it]["tasks"].as_u64().unwrap()),
        [1, 2, 2, 3],
        "{outcome}"
    );
    assert_eq!(project.json(&["run", "repo", "--tasks", "8"])[0]["families"], outcome["families"]);
    assert!(project.json(&["verify"]).iter().all(|it| it["sound"] == true));

    for task in project.of_family("ripple") {
        assert_eq!(
            (&task["meta"]["origin"]["path"], &task["meta"]["distance"], &task["horizon"]),
            (&json!("src/shop/rates.py"), &json!(1), &json!("medium"))
        );
        assert!(
            ["rates", "postage_for", "VAT_PERCENT"]
                .iter()
                .all(|it| !text(&task["problem_statement"]).contains(it))
        );
    }

    let combined = project.of_family("combine").remove(0);
    let parts = combined["meta"]["parts"].as_array().unwrap();
    assert!(
        parts.len() >= 2
            && text(&combined["problem_statement"]).matches("\n## ").count() == parts.len()
    );
    for (index, part) in parts.iter().enumerate() {
        // Every function but this part's is as the repository has it.
        let grade = project.grade_edit(&combined, &format!("all_but_{index}"), |folder| {
            for path in ["src/shop/basket.py", "src/shop/rates.py"] {
                let [broken, fixed] = [folder, &project.root.join("repo")]
                    .map(|it| fs::read_to_string(it.join(path)).unwrap());
                let is_left = |it: &str| it.starts_with(&format!("def {}(", text(&part["entity"])));
                let functions = broken
                    .split("\n\n\n")
                    .zip(fixed.split("\n\n\n"))
                    .map(|(broken, fixed)| if is_left(broken) { broken } else { fixed });
                write(&folder.join(path), Vec::from_iter(functions).join("\n\n\n"));
            }
        });
        assert_eq!(grade["verdict"], "unresolved");
    }

    let whole =
        project.of_family("build").into_iter().find(|it| it["strategy"] == "repository").unwrap();
    let (statement, hollow) = (text(&whole["problem_statement"]), &whole["meta"]["hollow"]);
    for wanted in ["`gross`", "euros exactly"] {
        assert!(statement.contains(wanted), "{statement}");
    }
    assert!(
        !statement.contains("_cheapest")
            && !statement.contains("With tax, rounded down.")
            && !statement.contains("divmod")
            && !statement.contains("test_"),
        "{statement}"
    );
    assert!(
        hollow["functions"] == 5
            && hollow["helpers"] == 1
            && hollow["test_strength"].as_f64().unwrap() > 0.5,
        "{hollow}"
    );
    assert_eq!(texts(&whole["PASS_TO_PASS"]), ["tests/test_basket.py::test_euro_is_known"]);
    let grade = project.grade_edit(&whole, "skeleton", |folder| {
        let source = fs::read_to_string(folder.join("src/shop/basket.py")).unwrap();
        assert!(
            !source.contains("_cheapest")
                && source.contains("name.upper()")
                && source.contains("from shop import rates")
        );
        write(
            &folder.join("src/shop/basket.py"),
            source.replacen("raise NotImplementedError", "return sum(prices)", 1),
        );
    });
    assert_eq!(grade["reward"], 0);
    // One of seven hidden tests passes, and none of four held-out checks.
    assert_eq!((texts(&grade["failed"]).len(), texts(&grade["failed_checks"]).len()), (6, 4));
    assert!((grade["partial"].as_f64().unwrap() - 1.0 / 11.0).abs() < 1e-9, "{grade}");
}

#[test]
fn combination_is_made_anew_without_a_bug_that_gets_no_check() {
    let project = Project::empty("revised");
    let source = "def total(price, count):\n    return price * count + 2\n\n\n\
                  def change(paid, price):\n    return paid - price - 1\n\n\n\
                  def rebate(code):\n    return {41: 7 + 1}.get(code)\n";
    // No other input shows a bug of `rebate`.
    let tests = "import till\n\n\ndef test_total():\n    assert till.total(5, 3) == 17\n    \
                 assert till.total(9, 4) == 38\n    assert till.total(12, 7) == 86\n\n\n\
                 def test_change():\n    assert till.change(20, 3) == 16\n    \
                 assert till.change(50, 14) == 35\n    assert till.change(72, 25) == 46\n\n\n\
                 def test_rebate():\n    assert till.rebate(41) == 8\n";
    project.write("till.py", source);
    project.write("test_till.py", [tests, STAYING].concat());
    let output =
        project.output(&["--verbose", "run", "repo", "--family=combine", "--tasks=1", "--jobs=1"]);
    let log = String::from_utf8_lossy(&output.stderr);
    assert_eq!(log.matches(" proposed ").count(), 2, "{log}");
    let failing = ["test_till.py::test_change", "test_till.py::test_total"];
    assert_eq!(texts(&project.tasks()[0]["FAIL_TO_PASS"]), failing);
}

#[test]
fn model_designs_a_ripple_after_reading_and_writes_requirements_that_cover_the_names() {
    let project = Project::fixture("shop", "harder_model");
    let server = Server::start(|request, _| {
        let (messages, edit) = (request.messages(), |old: &str, new: &str| {
            format!("<edit><path>src/shop/rates.py</path><old>{old}</old><new>{new}</new></edit>")
        });
        let (last, names) =
            (messages[messages.len() - 1], "CURRENCIES delivery gross label offer, euros exactly");
        says(&match (
            messages[0].contains("rely on `postage_for`"),
            messages[0].contains("<overview>"),
            messages.len(),
        ) {
            (true, _, 1) => "<read>delivery</read>".to_owned(),
            (true, _, 3) if last.contains("Nothing for no items") => {
                edit("    return steps * 150", "    return steps * 150 / (grams - 1100)")
            }
            (true, _, 5) if last.contains("stack trace") => {
                edit("    return steps * 150", "    return steps * 1.5")
            }
            (_, true, 1) => format!(
                "<overview>Prices.</overview><contracts>{names}\nUse `amount -= _cheapest(prices)`.</contracts>"
            ),
            (_, true, 3) if last.contains("a line of the solution") => {
                "<overview>Prices.</overview><contracts>offer</contracts>".to_owned()
            }
            (_, true, 5) => {
                format!("<overview>Prices.</overview><contracts>offer. {last}</contracts>")
            }
            _ => "No.".to_owned(),
        })
    });
    project.json(&[
        "run",
        "repo",
        "--family",
        "ripple,build",
        "--tasks",
        "2",
        "--model",
        "m",
        "--stage-model",
        "issue=none",
        "--model-url",
        &server.url,
    ]);
    let (ripple, build) =
        (project.of_family("ripple").remove(0), project.of_family("build").remove(0));
    assert!(
        ripple["strategy"] == "designed" && text(&ripple["patch"]).contains("steps * 1.5"),
        "{ripple}"
    );
    assert!(
        build["meta"]["statement_source"] == "model"
            && text(&build["problem_statement"]).contains("gross"),
        "{build}"
    );
}

#[test]
#[ignore = "scripts/languages runs it"]
fn skeletons_compile_in_go_and_rust() {
    for (fixture, stub) in
        [("warm_module", "panic(\"not implemented\")"), ("warm_crate", "todo!()")]
    {
        let project = Project::fixture(fixture, &format!("harder_{fixture}"));
        project.json(&[
            "run",
            "repo",
            "--family",
            "build",
            "--tasks",
            "1",
            "--strength-mutants",
            "3",
        ]);
        let task = project.tasks().remove(0);
        assert!(task["strategy"] == "repository" && text(&task["patch"]).contains(stub), "{task}");
        assert_eq!(project.json(&["grade", "--empty"])[0]["verdict"], "unresolved");
    }
}
