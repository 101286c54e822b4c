//! Finds out whether an environment serves the trees of another commit.

use anyhow::Result;
use swemill_environment::{Note, RunPlan, skip_unwanted};
use swemill_harness::Restored;
use swemill_task::{
    Conditions, Instability, Paths, Selection, Site, Suite, TaskId, TestId, Tests, Timeouts, Tree,
    Trees, some_of,
};

use crate::context::Context;
use crate::evidence::Built;
use crate::proposal::{Pair, Tryout};

const MORE_RUNS: usize = 2;

/// What the grader would make of `patched`, before the pair's own suite is known.
pub(super) fn restore(
    context: &Context<'_>,
    trees: &Trees,
    paths: &Paths,
    patched: &Tree,
) -> Result<Restored> {
    let suite = Suite { paths: paths.clone(), ..context.grader.default_suite.clone() };
    let tests = Tests { suite: Some(suite), ..Tests::default() };
    context.grader.spec(&TaskId::default(), trees, &tests)?.restore(patched)
}

/// A run that leaves out the tests which have been seen to hang, to wait for a network, or to lint.
fn without_unwanted(
    context: &Context<'_>,
    restored: Restored,
    paths: &Paths,
    selection: Selection,
    note: Note<'_>,
) -> Result<Built> {
    let environment = &context.environment;
    let plan = RunPlan {
        patience: Some(Timeouts::patience_with_changes(environment.recipe.test.seconds)),
        ..RunPlan::cold(Conditions::STANDARD, environment.timeouts().unfamiliar())
    };
    let mut built = Built::new(context, restored, paths, selection, plan)?;
    for _ in 0..MORE_RUNS {
        let mut selection = built.selection.clone();
        skip_unwanted(&mut selection, &built.run.report, note);
        if selection == built.selection {
            break;
        }
        built = Built::new(context, built.restored, paths, selection, plan)?;
    }
    Ok(built)
}

/// Runs a pair once with its fix.
pub fn try_out(
    context: &Context<'_>,
    Pair { trees: pair, paths }: &Pair,
    note: Note<'_>,
) -> Result<Tryout> {
    let own = &context.environment.baseline;
    let restored = restore(context, pair, paths, &pair.solved)?;
    let touched = pair.start.differences(&pair.tested);
    // A runner that names no files leaves the test's name to go by.
    let added = context.words_in(&pair.tested, touched.iter().map(String::as_str))?;
    let mut selection = own.selection.with_files(touched.clone());
    selection.skip.retain(|id, why| {
        let name = id.as_str().rsplit("::").next().unwrap_or_default();
        let is_touched =
            touched.iter().any(|it| it == id.first_name()) || added.contains(name.as_bytes());
        *why != Instability::Slow || !is_touched
    });
    let with_fix = without_unwanted(context, restored, paths, selection, note)?;
    let report = &with_fix.run.report;
    let is_new = |id: &TestId| {
        own.tests.get(id).is_none_or(|it| !it.outcome.is_failure())
            && !own.left_out.contains_key(id)
    };
    let failing = Vec::from_iter(
        report.tests.iter().filter(|(id, it)| it.outcome.is_failure() && is_new(id)),
    );
    let is_touched = |site: &Site| {
        touched.contains(&site.path)
            || !pair.tested.contains(&site.path)
                && site.names.iter().any(|it| added.contains(it.as_bytes()))
    };
    let complaint = if let Some(limit) = report.stopped {
        Some(format!("the tests ran past the limit on {limit}"))
    } else if report.survey.is_stuck || !report.survey.hung.is_empty() {
        Some("the tests keep hanging".to_owned())
    } else if let Some((what, error)) = report.broken.iter().find(|it| !own.broken.contains(it.0)) {
        Some(format!("{what} does not load or build: {}", error.lines().last().unwrap_or_default()))
    } else if report.passes() == 0 {
        Some("no test passes".to_owned())
    } else {
        let is_telling =
            9 * failing.len() > report.passes() || failing.iter().any(|it| is_touched(&it.1.site));
        is_telling.then(|| format!("{} fails with the fix", some_of(failing.iter().map(|it| it.0))))
    };
    let has_ended =
        report.stopped.is_none() && !report.survey.is_stuck && report.survey.hung.is_empty();
    let passes = if has_ended { report.passes() } else { 0 };
    Ok(Tryout { complaint, passes, with_fix })
}
