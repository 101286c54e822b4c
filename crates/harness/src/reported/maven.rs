//! Maven's Surefire, whose XML is JUnit's. It can be told which modules and classes to run.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_task::path::stem_of;

use super::failure::plain;
use super::jvm::{MODULES, note_order, skipped_classes};
use super::{Case, junit};
use crate::quote;
use crate::run::Run;

const REPORTS: &str = "**/target/surefire-reports/TEST-*.xml";
/// Surefire's own, which naming any class turns off.
const USUAL_NAMES: [&str; 4] = ["Test*", "*Test", "*Tests", "*TestCase"];

pub fn run(run: &mut Run<'_>) -> Result<Vec<Case>> {
    let test = &run.plan.recipe.test;
    let command = command(run);
    let reports = test.report.as_deref().unwrap_or(REPORTS);
    let (cases, step) = junit::collect_with_step(run, &command, reports, junit::read)?;
    let output = plain(&step.stdout);
    note_order(run, &step, &output);
    for (at, mark) in output.match_indices("[ERROR] Failed to execute goal ").take(MODULES) {
        let rest = &output[at + mark.len()..];
        let module =
            rest.lines().next().and_then(|it| it.split_once("on project ")?.1.split(':').next());
        let error =
            Vec::from_iter(rest.split("-> [Help").next().unwrap_or_default().lines().take(15))
                .join("\n");
        module.into_iter().for_each(|it| run.broke(it, error.as_bytes()));
    }
    Ok(cases)
}

pub(super) fn command(run: &Run<'_>) -> String {
    format!("{}{}", run.plan.recipe.test.command, options(run))
}

fn options(run: &Run<'_>) -> String {
    let selection = run.plan.selection;
    if selection.is_whole() {
        return String::new();
    }
    let files = selection.only.iter().flatten().filter_map(|it| it.split_once("src/"));
    let classes = files.clone().map(|it| stem_of(it.1));
    let mut names = Vec::from_iter(classes.flat_map(|it| [it.to_owned(), format!("{it}$*")]));
    if selection.only.is_none() {
        names.extend(USUAL_NAMES.map(str::to_owned));
    }
    names.extend(skipped_classes(selection).map(|it| format!("!{it}")));
    let mut options = format!(
        " -Dtest={} -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false",
        quote(&names.join(","))
    );
    let modules = BTreeSet::from_iter(files.map(|it| quote(&format!("./{}pom.xml", it.0))));
    if !modules.is_empty() {
        // Another commit can lack some.
        let modules = Vec::from_iter(modules).join(" ");
        options += &format!(" --also-make --projects \"$(ls {modules} 2>/dev/null | paste -sd,)\"");
    }
    options
}
