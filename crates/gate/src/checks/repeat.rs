//! Without the fix, exactly the tests of `FAIL_TO_PASS` fail, on a cold build and under each condition.

use swemill_grader::{GradeSpec, explain};
use swemill_task::{Gated, Rejection, Shortfall, TaskId, Timeouts, some_of};

use crate::check::{Check, Phase};
use crate::context::Context;
use crate::draft::{Draft, Occasion};

/// Many combinations of bugs lack a held-out check, which short runs can show. Their run of the whole
/// suite is left to `Late`.
#[derive(PartialEq)]
pub enum FailuresRepeat {
    Early,
    Late,
}

impl Check for FailuresRepeat {
    fn phase(&self) -> Phase {
        match self {
            Self::Early => Phase::Hiding,
            Self::Late => Phase::Soundness,
        }
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        if draft.tests.fail_to_pass.is_empty() {
            return Err(Rejection::NoTestFails.because("`FAIL_TO_PASS` is empty").into());
        }
        let is_fast = draft.runs.as_ref().is_some_and(|it| it.fast.is_some());
        if *self == Self::Early && is_fast && !draft.detail.parts().is_empty() {
            return Ok(());
        }
        let id = TaskId::default();
        for (turn, conditions) in std::mem::take(&mut draft.unproved).into_iter().enumerate() {
            let spec =
                GradeSpec { conditions, ..context.grader.spec(&id, draft.trees(), &draft.tests)? };
            let unchanged = spec.restore(spec.start)?;
            let run = || spec.run_to_an_end(&unchanged, &*context.machine).map(|it| it.shortfall);
            let expected = &*spec.fail_to_pass - &spec.suite.not_loaded;
            // A test can depend on those before it, so the whole suite has the last word.
            if turn > 0 && Timeouts::is_slow_suite(spec.suite.baseline.seconds) {
                let alone = spec.run(&unchanged, Some(&spec.fail_to_pass), &*context.machine)?;
                let Shortfall { stopped, failed, missing, .. } = alone.shortfall;
                if stopped.is_none() && failed == expected && missing == spec.suite.not_loaded {
                    continue;
                }
            }
            let mut empty = run()?;
            // Grading forgives a test of `PASS_TO_PASS` that passes in a repeat, so a stored task stays.
            for _ in (0..Timeouts::REPEATS).filter(|_| draft.occasion != Occasion::New) {
                if empty.failed.len() > expected.len() && empty.failed.is_superset(&expected) {
                    let again = run()?;
                    empty = Shortfall { failed: &empty.failed & &again.failed, ..again };
                }
            }
            let which = conditions.difference();
            let finding = if empty.stopped.is_some() || empty.missing != spec.suite.not_loaded {
                format!(
                    "the empty patch does not fail the listed tests{which}: {}",
                    explain(&empty)
                )
            } else if empty.failed != expected {
                let tests = some_of(empty.failed.symmetric_difference(&expected));
                format!("the empty patch does not fail exactly FAIL_TO_PASS{which}: see {tests}")
            } else {
                continue;
            };
            return Err(Rejection::Flaky.because(finding).into());
        }
        Ok(())
    }
}
