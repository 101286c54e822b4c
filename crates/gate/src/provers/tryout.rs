//! Finds out whether an environment serves the trees of another commit.

use anyhow::Result;
use swemill_harness::Restored;
use swemill_task::{Paths, Site, Suite, TaskId, TestId, Tests, Tree, Trees, some_of};

use crate::context::Context;
use crate::evidence::Built;
use crate::proposal::{Pair, Tryout};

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

/// Runs a pair once with its fix.
pub fn try_out(context: &Context<'_>, Pair { trees: pair, paths }: &Pair) -> Result<Tryout> {
    let own = &context.environment.baseline;
    let restored = restore(context, pair, paths, &pair.solved)?;
    let touched = pair.start.differences(&pair.tested);
    let selection = own.selection.with_files(touched.clone());
    let seconds = context.environment.timeouts().unfamiliar();
    let with_fix = Built::new(context, restored, paths, selection, seconds)?;
    let report = &with_fix.run.report;
    let is_new = |id: &TestId| {
        own.tests.get(id).is_none_or(|it| !it.outcome.is_failure())
            && !own.left_out.contains_key(id)
    };
    let failing = Vec::from_iter(
        report.tests.iter().filter(|(id, it)| it.outcome.is_failure() && is_new(id)),
    );
    // A runner that names no files leaves the test's name to go by.
    let added = context.words_in(&pair.tested, touched.iter().map(String::as_str))?;
    let is_touched = |site: &Site| {
        touched.contains(&site.path)
            || !pair.tested.contains(&site.path)
                && site.names.iter().any(|it| added.contains(it.as_bytes()))
    };
    let complaint = if let Some(limit) = report.stopped {
        Some(format!("the tests ran past the limit on {limit}"))
    } else if let Some((what, error)) = report.broken.iter().find(|it| !own.broken.contains(it.0)) {
        Some(format!("{what} does not load or build: {}", error.lines().last().unwrap_or_default()))
    } else if report.passes() == 0 {
        Some("no test passes".to_owned())
    } else {
        let is_telling =
            9 * failing.len() > report.passes() || failing.iter().any(|it| is_touched(&it.1.site));
        is_telling.then(|| format!("{} fails with the fix", some_of(failing.iter().map(|it| it.0))))
    };
    let passes = if report.stopped.is_some() { 0 } else { report.passes() };
    Ok(Tryout { complaint, passes, with_fix })
}
