//! Each bug of a task with several fails a hidden test by itself, so the task needs each one fixed.

use swemill_task::{Gated, Rejection};

use crate::check::Check;
use crate::context::Context;
use crate::draft::{Draft, Occasion};
use crate::screen::run_part;

pub struct PartsMatter;

impl Check for PartsMatter {
    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        // A new task's witnesses have just been seen to fail.
        let is_run = matches!(draft.occasion, Occasion::Verify | Occasion::Move);
        for part in draft.detail.parts() {
            let hidden = &part.witnesses & &draft.tests.fail_to_pass;
            if hidden.is_empty() || is_run && run_part(context, part, &hidden)?.is_err() {
                let finding =
                    format!("no hidden test fails for the bug in {} alone", part.origin.entity);
                return Err(Rejection::IdlePart.because(finding).into());
            }
        }
        Ok(())
    }
}
