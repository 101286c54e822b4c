//! `--confirm audit` gives the labels of cold runs, and says so where it did not.

use serde_json::{Value, json};
use swemill_task::Confirmation;

use crate::project::{Project, python_recipe, text, texts};

/// Each task's id, labels and failing tests.
fn labels(project: &Project) -> Vec<Value> {
    let label = |it: &Value| json!([it["instance_id"], it["labels"], it["FAIL_TO_PASS"]]);
    project.tasks().iter().map(label).collect()
}

fn python(name: &str) -> Project {
    let project = Project::fixture("warm_traps", name);
    project.write("../recipe.toml", python_recipe(""));
    project
}

/// Runs both paths on one set-up, and returns what the fast one printed.
fn same_on_both_paths(project: &Project, name: &str) -> Value {
    project.json(&["setup", "repo", "--recipe", "recipe.toml"]);
    let cold = project.duplicate(name);
    let outcome = project.run_provers(Confirmation::Audit);
    cold.run_provers(Confirmation::Full);
    assert_eq!(labels(project), labels(&cold), "{outcome}");
    assert!(cold.tasks().iter().all(|task| task["confirmed"] == "full"));
    outcome
}

/// Holds the tasks of `run` against one cold run of each candidate.
fn same_as_one_cold_run(project: &Project) -> Value {
    project.json(&["setup", "repo"]);
    let outcome = project.run_provers(Confirmation::Audit);
    let sorted = |rows: Vec<Value>, field: &str| {
        let mut lists = Vec::from_iter(rows.iter().map(|it| it[field].to_string()));
        lists.retain(|list| list != "null");
        lists.sort();
        lists
    };
    let cold = sorted(project.json(&["label", "repo"]), "failing");
    assert_eq!(sorted(project.tasks(), "FAIL_TO_PASS"), cold, "{outcome}");
    assert_eq!(outcome["audit"]["mismatches"], json!([]));
    // A busy machine can hold up a run, which then falls back.
    assert!(outcome["audit"]["fell_back"].as_u64() < outcome["audit"]["fast"].as_u64());
    outcome
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn constants_caches_fixtures_subprocesses_and_order_get_the_labels_of_cold_runs() {
    let project = python("traps");
    let outcome = same_on_both_paths(&project, "traps_cold");
    let audit = &outcome["audit"];
    assert_eq!((&audit["mismatches"], &audit["fell_back"]), (&json!([]), &json!(0)));
    assert!(audit["audited"].as_u64() >= Some(10) && outcome["rejected"]["timeout"].is_u64());
    let tasks = project.tasks();
    for (entity, failing) in [("percent", 1), ("fee", 2), ("stock", 2), ("receipt", 1), ("sell", 1)]
    {
        let is_it = |task: &&Value| {
            task["meta"]["origin"]["entity"] == entity && task["confirmed"] == "audit"
        };
        let counts =
            Vec::from_iter(tasks.iter().filter(is_it).map(|it| texts(&it["FAIL_TO_PASS"]).len()));
        assert!(counts.contains(&failing), "{entity}: {counts:?}");
    }
}

#[test]
fn leaked_state_is_found_by_the_audit_repaired_and_shown() {
    let project = python("leaked");
    for file in
        ["src/shop/rates.py", "tests/conftest.py", "tests/test_rates.py", "tests/test_till.py"]
    {
        project.write(file, "");
    }
    // The second test passes alone and reaches no source, so only a whole run sees it fail.
    let tests = "import time\nfrom shop import till\n\n\ndef test_sale():\n    time.sleep(0.03)\n    till.sell(5)\n\n\n\
                 def test_sales_are_right():\n    assert set(till.SALES) <= {4}\n";
    project.write("tests/test_order.py", tests);
    let outcome = same_on_both_paths(&project, "leaked_cold");
    let [mismatch] = &outcome["audit"]["mismatches"].as_array().unwrap()[..] else {
        panic!("{outcome}")
    };
    assert!(
        mismatch["kind"] == "forked" && text(&mismatch["detail"]).contains("test_sales_are_right")
    );
    assert!(outcome["rejected"]["not_reached"].as_u64() >= Some(5) && project.tasks().len() > 1);
    let status = String::from_utf8(project.output(&["status"]).stdout).unwrap();
    assert!(status.contains("Mismatch at src/shop/till.py:5"), "{status}");
}

#[test]
fn switched_rust_gets_the_labels_of_cold_runs_with_constants_and_examples() {
    let project = Project::fixture("warm_crate", "switched_rust");
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(5));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn switched_go_gets_the_labels_of_cold_runs_across_packages_and_initialisers() {
    let project = Project::fixture("warm_module", "switched_go");
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(3));
}

#[test]
#[ignore = "scripts/languages runs it"]
fn selected_java_gets_the_labels_of_maven() {
    let project = Project::fixture("languages/java", "selected_java");
    let unused = "class Unused {\n    static int twice(int amount) {\n        return amount * 2;\n    }\n}\n";
    project.write("src/main/java/Unused.java", unused);
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(1));
}

#[test]
fn selected_javascript_follows_a_dynamic_require() {
    let project = Project::fixture("languages/javascript", "selected_javascript");
    project.write("index.js", "exports.add = (a, b) => a + b;\nexports.unused = (a) => a * 2;\nexports.load = (name) => require(`./${name}`);\n");
    project.write("tax.js", "exports.tax = function (amount) {\n  return amount / 5;\n};\n");
    let test = |call: &str, result: u32| {
        format!(
            "const assert = require('node:assert');\nconst {{ test }} = require('node:test');\nconst shop = require('..');\n\ntest('gives {result}', () => {{\n  assert.equal(shop.{call}, {result});\n}});\n\ntest('stays', () => {{}});\n"
        )
    };
    project.write("test/sums.js", test("add(2, 3)", 5));
    project.write("test/tax.js", test("load('tax').tax(20)", 4));
    let outcome = same_as_one_cold_run(&project);
    assert!(outcome["rejected"]["not_reached"].is_u64() && outcome["tasks"].as_u64() >= Some(4));
}
