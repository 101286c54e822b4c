//! One run of a suite, for any runner: build, run each part, and go on after a crash.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_syntax::{Language, unmoved_id};
use swemill_task::{Layout, Recipe, Report, TestId, Tree};

use crate::runners::runner;
use crate::{Run, Shell, TestPlan};

/// The files of `tree` that can hold tests.
pub fn guarded<'a>(tree: &'a Tree, recipe: &Recipe, layout: &Layout) -> Vec<&'a str> {
    let holds_tests = |path: &&str| {
        let language = Language::of_path_in(path, &recipe.language);
        language.is_some_and(|it| it.manifest.inline_tests || layout.is_test(path))
    };
    tree.paths().filter(holds_tests).collect()
}

/// Returns the report and a log for people. No outcome comes from the log.
pub fn run_tests(shell: &mut dyn Shell, plan: &TestPlan<'_>) -> Result<(Report, Vec<u8>)> {
    let runner = runner(&plan.recipe.test.runner)?;
    let mut run = Run::new(shell, plan);
    if !run.build()? {
        return Ok((run.report, run.log));
    }
    // Compiling can run the patch's code too, as a macro.
    run.shell.provide("started", b"")?;
    let parts = runner.prepare(&mut run)?;
    run.is_slowed = plan.is_under_load;
    for part in parts {
        run.with_restarts(|run, skip| runner.attempt(run, &part, skip))?;
    }
    let moved =
        run.report.tests.keys().filter_map(|id| Some((id.clone(), unmoved_id(id.as_str())?)));
    for (id, own) in Vec::from_iter(moved) {
        if let Some(result) = run.report.tests.remove(&id) {
            run.report.record(TestId(own), result);
        }
    }
    if !plan.guarded.is_empty() {
        run.report.altered = altered(&mut run)?;
    }
    Ok((run.report, run.log))
}

/// Code under test could rewrite a test before it is loaded. It cannot set back the time of that change.
fn altered(run: &mut Run<'_>) -> Result<BTreeSet<String>> {
    run.shell.provide(
        "guarded",
        run.plan.guarded.iter().map(|path| format!("./{path}\0")).collect::<String>().as_bytes(),
    )?;
    let step = run.step(include_str!("../scripts/unaltered.sh"))?;
    let unaltered: BTreeSet<&[u8]> =
        step.stdout.split(|&byte| byte == 0).filter_map(|it| it.strip_prefix(b"./")).collect();
    let altered = run
        .plan
        .guarded
        .iter()
        .filter(|path| step.stopped.is_none() && !unaltered.contains(path.as_bytes()));
    Ok(altered.map(|path| path.to_string()).collect())
}
