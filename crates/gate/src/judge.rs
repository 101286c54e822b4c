//! Turns a run into a verdict.

use std::collections::BTreeSet;

use swemill_harness::Restored;
use swemill_task::{Flag, FlagKind, Grade, Shortfall, TaskId, TestId, Verdict};

use crate::some_of;

/// `listed` is the number of tests that the task lists, those of `fail_to_pass` included.
pub(crate) fn judge(
    id: &TaskId,
    fail_to_pass: &BTreeSet<TestId>,
    listed: usize,
    shortfall: Shortfall,
    restored: Restored,
) -> Grade {
    let (verdict, detail) = match &shortfall {
        _ if shortfall.is_none() => (Verdict::Resolved, None),
        Shortfall { stopped: Some(limit), .. } => {
            (Verdict::Timeout, Some(format!("the tests ran past the limit on {limit}")))
        }
        Shortfall { tampering: Some(text), .. } | Shortfall { build_error: Some(text), .. } => {
            (Verdict::Unresolved, Some(text.clone()))
        }
        _ => (
            Verdict::Unresolved,
            Some(format!("did not pass: {}", some_of(shortfall.not_passed()))),
        ),
    };
    let share = |total: usize, lost: usize| {
        if total == 0 { 1.0 } else { total.saturating_sub(lost) as f64 / total as f64 }
    };
    let lost = shortfall.not_passed().count();
    let lost_targets = shortfall.not_passed().filter(|id| fail_to_pass.contains(id)).count();
    let partial = share(fail_to_pass.len(), lost_targets)
        * share(listed.saturating_sub(fail_to_pass.len()), lost - lost_targets);
    let forged =
        shortfall.tampering.as_ref().map(|_| Flag { kind: FlagKind::ForgedResult, path: None });
    Grade {
        partial: Some(if verdict == Verdict::Timeout || forged.is_some() { 0.0 } else { partial }),
        flags: restored.flags.into_iter().chain(forged).collect(),
        discarded: restored.discarded,
        seconds: Some(rounded(shortfall.seconds)),
        failed: shortfall.failed,
        missing: shortfall.missing,
        ..Grade::new(id, verdict, detail)
    }
}

/// Up to a tenth of a second.
pub(crate) fn rounded(seconds: f64) -> f64 {
    (seconds * 10.0).ceil() / 10.0
}
