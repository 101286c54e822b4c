//! Gradle, with an init script of our own that selects classes and reports each test.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_task::path::stem_of;

use super::Case;
use super::failure::plain;
use super::jvm::{MODULES, method_name, note_order, reported_cases, skipped_classes};
use crate::run::Run;

/// A cached configuration would have none of the script's listeners.
const OPTIONS: &str = "--init-script /swemill/swemill.gradle --console=plain \
                       -Dorg.gradle.configuration-cache=false -Dorg.gradle.unsafe.configuration-cache=false";

static FAILED_TASK: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?m)^Execution failed for task '([^']+)'").ok());

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let command = command(run)?;
    let step = run.test(&command)?;
    note_order(run, &step, &plain(&step.stdout));
    let errors = plain(&step.stderr);
    for task in FAILED_TASK.iter().flat_map(|it| it.captures_iter(&errors)).take(MODULES) {
        run.broke(&task[1], errors.split("* Try:").next().unwrap_or_default().as_bytes());
    }
    Ok(reported_cases(run, &step, |it| method_name(it, false)))
}

pub(super) fn command(run: &mut Run<'_>) -> Result<String> {
    let selection = run.plan.selection;
    let only = selection.only.as_ref().map(|it| Vec::from_iter(it.iter().map(|it| stem_of(it))));
    let chosen =
        serde_json::json!({ "only": only, "skip": Vec::from_iter(skipped_classes(selection)) });
    run.shell.provide("selection.json", chosen.to_string().as_bytes())?;
    run.shell.provide("swemill.gradle", include_bytes!("../../scripts/jvm/swemill.gradle"))?;
    Ok(format!("{} {OPTIONS}", run.plan.recipe.test.command))
}
