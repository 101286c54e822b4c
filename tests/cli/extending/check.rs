//! A check in one file: it has no task rest on a test of `clamp`'s ceiling.

use swemill_gate::{Check, Context, Draft};
use swemill_task::{Gated, Rejection};

pub struct NoCeiling;

impl Check for NoCeiling {
    fn check(&self, draft: &mut Draft<'_>, _: &Context<'_>) -> Gated<()> {
        match draft.tests.fail_to_pass.iter().any(|id| id.as_str().contains("ceiling")) {
            true => Err(Rejection::TooNear.because("it is about the ceiling").into()),
            false => Ok(()),
        }
    }
}
