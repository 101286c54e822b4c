//! Gives a task checks whose inputs no agent has seen, and decoys that expose a forged pass. Both are
//! copies of its failing tests, and runs on the two trees decide which copy is good for what.

mod groups;
mod recorded;
mod search;
mod subjects;
pub(crate) mod trials;

use swemill_grader::explain;
use swemill_task::{
    CHECKS_VERSION, Detail, Gated, HiddenChecks, Label, Purpose, Rejection, TaskId, some_of,
};

use self::groups::Found;
use self::search::Search;
use self::subjects::Subject;
use self::trials::Trials;
use crate::check::Check;
use crate::context::Context;
use crate::draft::{Draft, Occasion};

pub struct HeldOut;

impl Check for HeldOut {
    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        match (draft.occasion, draft.tests.checks.is_current()) {
            (Occasion::New | Occasion::Verify, false) => add(draft, context),
            (Occasion::Verify | Occasion::Move, true) => confirm(draft, context),
            _ => Ok(()),
        }
    }
}

fn add(draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
    let _span = tracing::info_span!("held_out").entered();
    let id = TaskId::default();
    let trials = Trials::new(&id, draft, context)?;
    let subjects = subjects::choose(draft, &trials)?;
    // Where a bug was injected, the solved tree is the program as it was, at any input. Where code is
    // to be written, it is one of many right answers, so other inputs are the last resort.
    let is_injected = !matches!(draft.detail, Detail::Change(_) | Detail::Hollow(_));
    let mut found = Found::default();
    for varies in if is_injected { &[true][..] } else { &[false, true] } {
        let search = Search::run(&trials, &subjects, *varies)?;
        found = groups::prove(&trials, &search, is_injected)?;
        if lacking(draft, &subjects, &found).is_none() {
            break;
        }
    }
    if let Some(detail) = lacking(draft, &subjects, &found) {
        let finding =
            format!("no check with an input that an agent cannot see was found for {detail}");
        return Err(Rejection::NoHeldOutCheck.because(finding).into());
    }
    let checks = HiddenChecks {
        version: CHECKS_VERSION,
        unshown_cases: found.unshown.len(),
        copied: found.copied.into_iter().filter(|it| !it.groups.is_empty()).collect(),
        ..HiddenChecks::default()
    };
    if checks.groups().all(|it| it.decoys.is_empty() || it.purpose == Purpose::Counterexample) {
        let finding = format!("no decoy was found for {}", some_of(&draft.tests.fail_to_pass));
        return Err(Rejection::NoDecoy.because(finding).into());
    }
    draft.tests.checks = checks;
    draft.spare_checks = Some(found.spare);
    draft.labels.remove(&Label::OldChecks);
    Ok(())
}

/// The tests for which nothing is held out. Each bug of a task with several needs a check of its own.
fn lacking(draft: &Draft<'_>, subjects: &[Subject], found: &Found) -> Option<String> {
    let has_one = |(index, _): &(usize, &Subject)| {
        found.unshown.contains(index)
            || found
                .copied
                .get(*index)
                .is_some_and(|it| it.groups.iter().any(|it| it.purpose.is_held_out()))
    };
    let guarded = Vec::from_iter(subjects.iter().enumerate().filter(has_one).map(|it| it.1));
    let parts = draft.detail.parts().iter().map(|it| &it.witnesses);
    let mut needs = parts.chain([&draft.tests.fail_to_pass]);
    needs.find(|tests| guarded.iter().all(|it| it.ids.is_disjoint(tests))).map(some_of)
}

/// The stored checks still pass with the gold patch, and fail without it.
fn confirm(draft: &Draft<'_>, context: &Context<'_>) -> Gated<()> {
    let (id, checks) = (TaskId::default(), &draft.tests.checks);
    let spec = context.grader.spec(&id, draft.trees(), &draft.tests)?.with_checks(checks)?;
    let gold = spec.restore(&draft.trees().solved)?;
    let shortfall = spec.run_to_an_end(&gold, &*context.machine)?.shortfall;
    if !shortfall.all_passed() {
        let finding =
            format!("gold does not resolve with the held-out checks: {}", explain(&shortfall));
        return Err(Rejection::GoldFails.because(finding).into());
    }
    let targets = checks.targets();
    if !targets.is_empty() {
        let empty = spec.run(&spec.restore(spec.start)?, Some(&targets), &*context.machine)?;
        if empty.shortfall.all_passed() {
            return Err(Rejection::NoHeldOutCheck
                .because("its held-out checks pass without the fix")
                .into());
        }
    }
    Ok(())
}
