//! Finds a call of a public function that a failing test makes, and whose result the bug changes.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;
use swemill_harness::quote;
use swemill_task::{Script, ScriptRunner, Tree};

use crate::project::{FailingTest, Project};

const MARK: &str = "swemill-recorded:";
const MODULE: &str = "swemill_record";
/// How many of the calls are offered.
const OFFERED: usize = 3;

#[derive(Deserialize)]
struct Call {
    modules: Vec<String>,
    expression: String,
    /// A literal, or else the name of the exception that it raises.
    value: Option<String>,
    error: Option<String>,
}

fn run(
    runner: &mut dyn ScriptRunner,
    tree: &Tree,
    job: &serde_json::Value,
    command: String,
) -> Result<Vec<Call>> {
    let code = include_str!("../../scripts/swemill_record.py")
        .replace("\"{}\"", &json!(job.to_string()).to_string());
    let output = runner.run(tree, &Script { path: format!("{MODULE}.py"), code, command })?.output;
    let line = output.lines().rev().find_map(|it| it.strip_prefix(MARK));
    Ok(line.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default())
}

/// Each as statements that end in a check, the outermost call first. `broken` has the tests.
pub fn calls(
    project: &Project<'_>,
    runner: &mut dyn ScriptRunner,
    broken: &Tree,
    test: &FailingTest,
) -> Result<Vec<String>> {
    let sources = Vec::from_iter(
        broken.paths().filter(|it| project.layout.is_source(it) && it.ends_with(".py")),
    );
    // Another right fix of a real change need not make the same calls inside the library.
    let job = json!({ "test": test.id, "sources": sources, "depth": if project.is_real { 0 } else { 3 } });
    let file = test.id.first_name();
    let command = format!(
        "export PYTHONPATH=.:$PYTHONPATH PYTEST_PLUGINS={MODULE}\n{} {}",
        project.recipe.test.command,
        quote(file)
    );
    let before = run(runner, broken, &job, command)?;
    if before.is_empty() {
        return Ok(Vec::new());
    }
    let calls = Vec::from_iter(before.iter().map(|it| json!([it.modules, it.expression])));
    let after = run(
        runner,
        &project.trees.solved,
        &json!({ "calls": calls }),
        format!("python {MODULE}.py"),
    )?;
    runner.reset();
    let statements = |(before, after): (&Call, &Call)| {
        let Call { modules, expression, value, error } = after;
        let check = match (value, error) {
            _ if (value, error) == (&before.value, &before.error) => return None,
            (Some(value), _) => format!("assert {expression} == {value}"),
            (_, Some(error)) => format!("with raises({error}):\n    {expression}"),
            _ => expression.clone(),
        };
        Some(String::from_iter(modules.iter().map(|it| format!("import {it}\n"))) + &check)
    };
    Ok(before.iter().zip(&after).filter_map(statements).take(OFFERED).collect())
}
