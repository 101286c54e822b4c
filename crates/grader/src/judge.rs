//! Turns a run into a verdict.

use std::collections::BTreeSet;

use swemill_harness::Restored;
use swemill_task::{Flag, FlagKind, Grade, HiddenChecks, Shortfall, Verdict, some_of};

use crate::spec::GradeSpec;

/// The grade's `log` is the name of the log.
pub(crate) fn judge(spec: &GradeSpec<'_>, shortfall: Shortfall, restored: Restored) -> Grade {
    let GradeSpec { id, fail_to_pass, listed, .. } = spec;
    let checks = spec.checks.map(HiddenChecks::required).unwrap_or_default();
    let (failed, missing) = (&shortfall.failed - &checks, &shortfall.missing - &checks);
    let failed_checks =
        BTreeSet::from_iter(shortfall.not_passed().filter(|id| checks.contains(id)).cloned());
    let (verdict, detail) = match &shortfall {
        _ if shortfall.all_passed() => (Verdict::Resolved, None),
        Shortfall { stopped: Some(limit), .. } => {
            (Verdict::Timeout, Some(format!("the tests ran past the limit on {limit}")))
        }
        Shortfall { tampering: Some(text), .. } | Shortfall { build_error: Some(text), .. } => {
            (Verdict::Unresolved, Some(text.clone()))
        }
        _ if failed.is_empty() && missing.is_empty() => {
            (Verdict::Unresolved, Some(format!("did not pass: {}", some_of(&failed_checks))))
        }
        _ if failed.is_empty() => {
            (Verdict::Unresolved, Some(format!("did not run: {}", some_of(&missing))))
        }
        _ => (
            Verdict::Unresolved,
            Some(format!("did not pass: {}", some_of(failed.union(&missing)))),
        ),
    };
    let share = |total: usize, lost: usize| {
        if total == 0 { 1.0 } else { total.saturating_sub(lost) as f64 / total as f64 }
    };
    let lost = shortfall.not_passed().count();
    let lost_targets = shortfall.not_passed().filter(|id| fail_to_pass.contains(id)).count();
    let is_lost = |entry: &&BTreeSet<_>| {
        let copies = spec.checks.map(|it| it.copies_of(entry)).unwrap_or_default();
        shortfall.not_passed().any(|id| entry.contains(id) || copies.contains(id))
    };
    let done = match &spec.suite.entries[..] {
        [] => share(fail_to_pass.len(), lost_targets),
        entries => share(entries.len(), entries.iter().filter(is_lost).count()),
    };
    let partial =
        done * share(listed.len().saturating_sub(fail_to_pass.len()), lost - lost_targets);
    let forged =
        shortfall.tampering.as_ref().map(|_| Flag { kind: FlagKind::ForgedResult, path: None });
    Grade {
        partial: Some(if verdict == Verdict::Timeout || forged.is_some() { 0.0 } else { partial }),
        flags: restored.flags.into_iter().chain(forged).collect(),
        discarded: restored.discarded,
        seconds: Some(rounded(shortfall.seconds)),
        log: shortfall.log,
        failed,
        missing,
        failed_checks,
        ..Grade::new(id, verdict, detail)
    }
}

/// Up to a tenth of a second.
pub fn rounded(seconds: f64) -> f64 {
    (seconds * 10.0).ceil() / 10.0
}

/// Why a run is not a pass, in a few words.
pub fn explain(shortfall: &Shortfall) -> String {
    let stopped = shortfall.stopped.map(|limit| format!("the tests ran past the limit on {limit}"));
    let cause = stopped.or(shortfall.tampering.clone()).or(shortfall.build_error.clone());
    cause.unwrap_or_else(|| format!("{} did not pass", some_of(shortfall.not_passed())))
}
