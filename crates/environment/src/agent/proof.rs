//! What a model's recipe has to show beyond the baseline and its controls.

use anyhow::Result;
use swemill_harness::tail;
use swemill_model::answer::shortened;
use swemill_task::{Blobs, Conditions, Mutant, Recipe, Shortfall, TestId, Tree};

use super::telling::SHOWN;
use crate::recipe_search::mostly_passes;
use crate::{Executor, RunPlan, TestRun, Testbed};

/// Edits that are likely to make a few tests fail.
pub type Bugs<'a> = &'a dyn Fn(&Tree, &dyn Blobs, &Recipe) -> Result<Vec<Mutant>>;

/// The most bugs that a reader is run on, and how many of them it is enough to see it report.
const BUGS: (usize, usize) = (20, 3);
/// A line with this follows the output of a test command that fails.
const FAILED: &str = "swemill: the command failed";

pub fn shortfall(testbed: &Testbed<'_>) -> String {
    let baseline = &testbed.environment.baseline;
    let failing = Vec::from_iter(
        baseline.tests.iter().filter(|it| it.1.outcome.is_failure()).map(|it| it.0.as_str()),
    );
    let named = Vec::from_iter(
        baseline.broken.iter().map(String::as_str).take(10).chain(failing.iter().copied().take(10)),
    );
    format!(
        "{} tests pass, {} fail, and {} files or targets do not load. Among those:\n{}\n\nThe output ends:\n{}",
        baseline.passing().count(),
        failing.len(),
        baseline.broken.len(),
        named.join("\n"),
        shortened(&tail(&testbed.first_log, 60), SHOWN),
    )
}

/// Why the environment does not count, if it does not.
pub fn objection(testbed: &mut Testbed<'_>, bugs: Bugs<'_>) -> Result<Option<String>> {
    let source = testbed.workspace.objects.load(&testbed.environment.source)?;
    let is_meddled = |path: &String| {
        testbed.layout.is_test(path)
            || source.contains(path) && swemill_syntax::Language::of_path(path).is_some()
    };
    if let Some(path) = source.differences(&testbed.solved).into_iter().find(is_meddled) {
        return Ok(Some(format!(
            "`install` writes {path}, and must leave the source and the tests as they are."
        )));
    } else if !mostly_passes(&testbed.environment.baseline) {
        return Ok(Some(shortfall(testbed)));
    } else if testbed.environment.recipe.test.lines.is_none() {
        return Ok(None);
    }
    let command = testbed.environment.recipe.test.command.clone();
    testbed.environment.recipe.test.command =
        format!("(\n{command}\n) || printf '\\n%s\\n' '{FAILED}'");
    let objection = check_reader(testbed, bugs);
    testbed.environment.recipe.test.command = command;
    objection
}

/// A reader is written from a run in which tests pass. These are runs in which some do not.
fn check_reader(testbed: &Testbed<'_>, bugs: Bugs<'_>) -> Result<Option<String>> {
    let (baseline, objects) = (&testbed.environment.baseline, &testbed.workspace.objects);
    let listed = baseline.passing().map(|it| it.0.clone()).collect();
    let run_plan = &RunPlan::warm(Conditions::STANDARD, testbed.environment.timeouts().candidate());
    let has_failed = |run: &TestRun| String::from_utf8_lossy(&run.log).contains(FAILED);
    let status_tells = !has_failed(&testbed.run(&testbed.solved, run_plan)?);
    let (mut reported, mut unexplained) = (0, String::new());
    for bug in bugs(&testbed.solved, objects, &testbed.environment.recipe)?.into_iter().take(BUGS.0)
    {
        let tree = bug.applied_to(&testbed.solved, objects)?;
        let run = testbed.run(&tree, run_plan)?;
        let found = Shortfall::of(&listed, &run.report, baseline);
        let output = || {
            format!(
                "\n\nThat run printed:\n{}",
                shortened(&String::from_utf8_lossy(&run.log).replace(FAILED, ""), SHOWN)
            )
        };
        let is_new = |id: &&TestId| {
            run.report.outcome(id).is_some_and(|it| it.is_failure())
                && !baseline.tests.contains_key(*id)
                && !baseline.left_out.contains_key(*id)
        };
        if found.stopped.is_some() || found.build_error.is_some() {
            continue;
        } else if let Some((new, old)) = run
            .report
            .tests
            .keys()
            .find(is_new)
            .zip(found.missing.first())
            .filter(|_| found.failed.is_empty())
        {
            return Ok(Some(format!(
                "With a bug in the source, the reader gives the unknown id `{new}`, and lacks `{old}`.{}",
                output()
            )));
        } else if found.all_passed()
            && status_tells
            && has_failed(&run)
            && run.report.tests.keys().all(|id| !is_new(&id))
        {
            return Ok(Some(format!(
                "With a bug in the source, the command fails, and the reader says that every test passes.{}",
                output()
            )));
        } else if found.failed.is_empty()
            && !found.missing.is_empty()
            && found.missing.len() < listed.len().max(2)
        {
            unexplained = output();
        }
        reported += usize::from(!found.failed.is_empty());
        if reported == BUGS.1 {
            break;
        }
    }
    Ok((reported == 0).then(|| {
        format!("With bugs in the source, the reader never reported a test as failed.{unexplained}")
    }))
}
