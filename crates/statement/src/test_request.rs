//! The statements of `write_tests` tasks.

use anyhow::Result;
use serde_json::json;
use swemill_syntax::Language;
use swemill_task::{Example, Recipe, Relation};

use crate::markdown::render;

const TEMPLATE: &str = include_str!("../templates/test_request.md.j2");

/// Whether the words on an example are enough to write a test by.
pub fn can_be_told(example: &Example) -> bool {
    let claim = &example.claim;
    let is_plain = ![Relation::Holds, Relation::Runs].contains(&claim.relation);
    let has_inputs = claim.stands_alone || !claim.inputs.is_empty();
    (claim.stands_alone || !claim.subject.is_empty())
        && (is_plain && has_inputs || !claim.error.is_empty())
}

/// `report` is a bug report that gives only the symptom.
pub fn for_bug(report: &str, recipe: &Recipe) -> Result<String> {
    let (title, symptom) = report.trim().split_once('\n').unwrap_or_default();
    let values =
        json!({ "title": title.trim_start_matches(['#', ' ']), "symptom": symptom.trim() });
    text(values, recipe)
}

/// The bugs lie in `functions`, which the file `path` has.
pub fn for_module(path: &str, functions: &[&str], recipe: &Recipe) -> Result<String> {
    let functions = Vec::from_iter(functions.iter().map(|it| format!("`{it}`")));
    text(json!({ "path": path, "functions": functions }), recipe)
}

fn text(mut values: serde_json::Value, recipe: &Recipe) -> Result<String> {
    values["places"] =
        json!(Vec::from_iter(recipe.paths.tests.iter().take(6).map(|it| format!("`{it}`"))));
    let language = Language::all().iter().find(|it| it.name == recipe.language);
    values["has_inline_tests"] = json!(language.is_some_and(|it| it.manifest.inline_tests));
    render(TEMPLATE, &values)
}
