//! The grader resolves the gold patch.

use std::borrow::Cow;

use swemill_grader::{GoldFails, GradeSpec, explain, rounded};
use swemill_task::{Conditions, Gated, Rejection, Shortfall, TaskId, locked};

use crate::check::Check;
use crate::context::Context;
use crate::draft::{Draft, Occasion};

pub struct GoldResolves;

impl Check for GoldResolves {
    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        let id = TaskId::default();
        let spec = context.grader.spec(&id, draft.trees(), &draft.tests)?;
        let seconds = match draft.occasion {
            Occasion::Import => return Ok(()),
            Occasion::New => by_grading(&spec, draft, context)?,
            Occasion::Verify | Occasion::Move => {
                let mut seconds = Vec::new();
                for conditions in Conditions::ALL {
                    seconds.push(by_run(
                        &GradeSpec { conditions, ..spec.clone() },
                        draft,
                        context,
                    )?);
                }
                rounded(seconds[0])
            }
        };
        draft.grading_seconds = seconds;
        Ok(())
    }
}

/// Most tasks of an environment have the same gold tree, so the grader has it in its cache.
fn by_grading(spec: &GradeSpec<'_>, draft: &Draft<'_>, context: &Context<'_>) -> Gated<f64> {
    // If the grader makes the same tree of a pair's fix, the pair's first run was the grader's run.
    if let Some(built) = draft.runs.as_ref().and_then(|runs| runs.with_fix.as_ref()) {
        let shortfall = Shortfall::of(&spec.listed, &built.run.report, &spec.suite.baseline);
        let shortfall = Shortfall { seconds: built.run.seconds, ..shortfall };
        context.grader.remember_pass(&spec.key(&built.restored), &shortfall)?;
    }
    // A task that leaves tests out of its lists has no run of its own if the whole suite has passed.
    let is_part =
        spec.listed.len() < context.listed.len() && spec.listed.is_subset(&context.listed);
    if is_part && spec.restore(&draft.trees().solved)?.tree == context.solved {
        let whole = GradeSpec { listed: Cow::Borrowed(&context.listed), ..spec.clone() };
        match context.grader.grade_tree(&whole, &draft.trees().solved, true) {
            Ok(grade) => return Ok(grade.seconds.unwrap_or_default()),
            Err(error) if error.is::<GoldFails>() => {}
            Err(error) => return Err(error.into()),
        }
    }
    match context.grader.grade_tree(spec, &draft.trees().solved, true) {
        Ok(grade) => Ok(grade.seconds.unwrap_or_default()),
        Err(error) => {
            let GoldFails(shortfall) = error.downcast()?;
            Err(Rejection::GoldFails.because(explain(&shortfall)).into())
        }
    }
}

/// Tasks whose graded trees are the same share a pass that this process has seen. They do not share
/// a failure, since one unlucky run must not count against a whole environment.
fn by_run(spec: &GradeSpec<'_>, draft: &Draft<'_>, context: &Context<'_>) -> Gated<f64> {
    let gold = spec.restore(&draft.trees().solved)?;
    let slot = locked(&context.gold_passes).entry(spec.key(&gold)).or_default().clone();
    let mut passed = locked(&slot);
    if let Some(seconds) = *passed {
        return Ok(seconds);
    }
    let shortfall = spec.run_to_an_end(&gold, &*context.machine)?.shortfall;
    if !shortfall.all_passed() {
        let which = spec.conditions.difference();
        let finding = format!("gold does not resolve{which}: {}", explain(&shortfall));
        return Err(Rejection::GoldFails.because(finding).into());
    }
    Ok(*passed.insert(shortfall.seconds))
}
