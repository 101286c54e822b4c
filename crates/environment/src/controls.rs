//! The runs which show that a suite notices a real edit, and no other.

use anyhow::Result;
use swemill_syntax::{Language, Manifest};
use swemill_task::{Baseline, Conditions, Instability, Tree};

use crate::baseline::{failed, repeat, side_by_side};
use crate::failed::Failed;
use crate::{Executor, RunPlan, TestRun, Testbed};

/// A quick suite repeats the run with comments, which catches more of its flaky tests.
const CONTROL_RUNS: u32 = 6;
const CONTROL_SECONDS: f64 = 8.0;

/// The solved tree with a comment at the top of each source file. The comment is too long and ends in a
/// blank, so that tests of style are left out. A build that checks style would spoil the whole run.
pub fn with_comments(testbed: &Testbed<'_>) -> Result<Tree> {
    let words = match testbed.environment.recipe.build.is_empty() {
        true => "This line changes nothing. ".repeat(10),
        false => "This line changes nothing.".to_owned(),
    };
    edited(testbed, |manifest, text| {
        let comment = match &manifest.block_comment {
            Some([start, end]) => format!("{start} {words} {end}"),
            None => format!("{} {words}", manifest.comment),
        };
        // A byte-order mark, an interpreter and an encoding count only at the very top.
        let top = String::from_utf8_lossy(&text[..text.len().min(200)]);
        let is_fixed = top.starts_with('\u{feff}')
            || top.starts_with("#!/")
            || top.starts_with("<?")
            || top.contains("coding");
        if is_fixed { text.to_vec() } else { [comment.as_bytes(), b"\n", text].concat() }
    })
}

/// As many runs of `harmless` as there is time for, each with another seed.
pub fn quick_controls(testbed: &Testbed<'_>, harmless: &Tree) -> Result<Vec<TestRun>> {
    let control = |count: u32| {
        let hash_seed = if count == 0 { 0 } else { 2 + count };
        repeat(testbed, harmless, Conditions { hash_seed, ..Conditions::STANDARD })
    };
    let mut runs = Vec::<TestRun>::new();
    for count in (0..CONTROL_RUNS).step_by(2) {
        let is_apart = testbed.host.keeps_runs_apart();
        let (one, other) = side_by_side(is_apart, || control(count), || control(count + 1));
        runs.extend([one?, other?]);
        if runs.iter().map(|it| it.seconds).sum::<f64>() > CONTROL_SECONDS {
            break;
        }
    }
    Ok(runs)
}

/// Leaves out the tests that do not pass in a run with comments added. Most have to.
pub fn survive(baseline: &mut Baseline, controls: Vec<TestRun>) -> Result<(), Failed> {
    let stable = baseline.passing().count();
    for run in controls {
        let passing = baseline.passing().map(|(id, _)| id.clone());
        let lost = Vec::from_iter(passing.filter(|id| !run.report.passed(id)));
        lost.into_iter().for_each(|id| baseline.leave_out(id, Instability::FailsControl));
        baseline.seconds = baseline.seconds.max(run.seconds);
        if run.report.stopped.is_some() || 2 * baseline.passing().count() < stable {
            let what = "the tests do not survive an edit that only adds comments";
            return Err(failed(what.into(), run));
        }
    }
    Ok(())
}

/// Some test has to fail if every source file is broken.
pub fn notice_poison(testbed: &Testbed<'_>, baseline: &Baseline) -> Result<Result<(), Failed>> {
    let poisoned = edited(testbed, |manifest, text| {
        [text, b"\n", manifest.poison.as_bytes(), b"\n"].concat()
    })?;
    let seconds = testbed.environment.timeouts().repeat();
    let run = testbed.run(&poisoned, &RunPlan::warm(Conditions::STANDARD, seconds))?;
    if baseline.passing().all(|(id, _)| run.report.passed(id)) {
        let what = "the tests still pass with every source file broken: they load another copy of the project, \
                    or `paths.source` names the wrong files";
        return Ok(Err(failed(what.into(), run)));
    }
    Ok(Ok(()))
}

/// The solved tree with every source file edited.
fn edited(testbed: &Testbed<'_>, edit: impl Fn(&Manifest, &[u8]) -> Vec<u8>) -> Result<Tree> {
    let mut tree = testbed.solved.clone();
    for path in testbed.solved.paths().filter(|path| testbed.layout.is_source(path)) {
        if let Some(language) = Language::of_path_in(path, &testbed.environment.recipe.language)
            && let Some(text) = testbed.solved.read(path, &testbed.workspace.objects)?
        {
            tree.write(path, edit(&language.manifest, &text));
        }
    }
    Ok(tree)
}
