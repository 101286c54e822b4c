//! Gives a task checks whose inputs no agent has seen, and decoys that expose a forged pass. Both are
//! copies of its failing tests, and runs on the two trees decide which copy is good for what.

mod data;
mod diffs;
mod groups;
mod inputs;
mod programs;
pub(crate) mod proposed;
mod recorded;
mod search;
mod subjects;
pub(crate) mod trials;

use std::collections::{BTreeMap, BTreeSet};

use swemill_grader::{TOLERATED, explain};
use swemill_task::{
    CHECKS_VERSION, Gated, HiddenChecks, Label, Purpose, Rejected, Rejection, Site, Stop, TaskId,
    TestId, some_of,
};

use self::groups::Found;
use self::proposed::ProposedInputs;
use self::search::Search;
use self::subjects::Subject;
pub(crate) use self::subjects::lack_inputs;
use self::trials::Trials;
use crate::check::{Check, Phase};
use crate::checks::example::restate;
use crate::context::Context;
use crate::draft::{Draft, Occasion};

/// Spares all further runs where reading the failing tests shows that none can give a check.
pub struct HasInputs;

impl Check for HasInputs {
    fn phase(&self) -> Phase {
        Phase::Hiding
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        if draft.runs.as_ref().is_none_or(|it| it.with_fix.is_some()) {
            return Ok(());
        }
        let failing = &draft.tests.fail_to_pass;
        if !lack_inputs(context, failing)? {
            return Ok(());
        }
        Err(Rejection::NoHeldOutCheck.because(unguarded(failing)).into())
    }
}

pub struct HeldOut;

impl Check for HeldOut {
    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        match (draft.occasion, draft.tests.checks.is_current()) {
            (Occasion::New | Occasion::Verify, false) => add_or_hide_example(draft, context),
            (Occasion::Verify | Occasion::Move, true) => confirm(draft, context),
            _ => Ok(()),
        }
    }
}

/// Where people's words say enough, the example gives way to the checks.
fn add_or_hide_example(draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
    match add(draft, context, &ProposedInputs::new()) {
        Err(Stop::Rejected(_)) if draft.problem.words_suffice && !draft.problem.hides_examples => {
            draft.problem.hides_examples = true;
            restate(draft, context)?;
            add(draft, context, &ProposedInputs::new())
        }
        outcome => outcome,
    }
}

fn add(draft: &mut Draft<'_>, context: &Context<'_>, proposed: &ProposedInputs) -> Gated<()> {
    let _span = tracing::info_span!("held_out").entered();
    let id = TaskId::default();
    let trials = Trials::new(&id, draft, context)?;
    let is_injected = subjects::is_injected(draft);
    // Other inputs are the last resort where the solved tree is one of many right answers, unless the
    // statement shows whole tests, to which code could be fitted.
    let order: &[bool] = if is_injected || draft.is_request() { &[true] } else { &[false, true] };
    let mut rejection = Rejection::NoHeldOutCheck.because(unguarded(&draft.tests.fail_to_pass));
    for &form in subjects::forms(draft, &trials)? {
        let subjects = subjects::choose(draft, &trials, form)?;
        for varies in order.iter().copied().filter(|_| !subjects.is_empty()) {
            let search = Search::run(&trials, &subjects, varies.then_some(proposed))?;
            let is_enough = |found: &Found| check_enough(draft, &subjects, found);
            let found = match Stop::split(groups::prove(&trials, &search, is_injected, &is_enough))?
            {
                Ok(found) => found,
                Err(rejected) => {
                    rejection = rejected;
                    continue;
                }
            };
            let unshown_inputs = search.slices.iter().filter_map(|it| it.unshown_input());
            draft.tests.checks = HiddenChecks {
                version: CHECKS_VERSION,
                unshown_cases: found.unshown.len(),
                unshown_inputs: unshown_inputs.map(str::to_owned).collect(),
                copied: found.copied.into_iter().filter(|it| !it.groups.is_empty()).collect(),
                ..HiddenChecks::default()
            };
            draft.spare_checks = Some(found.spare);
            draft.labels.remove(&Label::OldChecks);
            return Ok(());
        }
    }
    Err(rejection.into())
}

/// Where the tests of `FAIL_TO_PASS` are written.
pub(crate) fn sites(
    draft: &Draft<'_>,
    context: &Context<'_>,
) -> anyhow::Result<BTreeMap<Site, BTreeSet<TestId>>> {
    subjects::failing_sites(draft, &Trials::new(&TaskId::default(), draft, context)?)
}

fn unguarded(tests: &BTreeSet<TestId>) -> String {
    format!("no check with an input that an agent cannot see was found for {}", some_of(tests))
}

/// A task needs a decoy, and a held-out check for each of its bugs.
fn check_enough(draft: &Draft<'_>, subjects: &[Subject], found: &Found) -> Result<(), Rejected> {
    let groups = |index: usize| found.copied.get(index).into_iter().flat_map(|it| &it.groups);
    let has_one = |index: &usize| {
        found.unshown.contains(index) || groups(*index).any(|it| it.purpose.is_held_out())
    };
    let guarded = Vec::from_iter((0..subjects.len()).filter(has_one).map(|it| &subjects[it]));
    let lacks_one = |tests: &BTreeSet<TestId>| guarded.iter().all(|it| it.ids.is_disjoint(tests));
    let parts = draft.detail.parts().iter().map(|it| &it.witnesses);
    if let Some((at, tests)) = parts.enumerate().find(|it| lacks_one(it.1)) {
        return Err(Rejection::NoHeldOutCheck.because(unguarded(tests)).of_part(at));
    } else if lacks_one(&draft.tests.fail_to_pass) {
        return Err(Rejection::NoHeldOutCheck.because(unguarded(&draft.tests.fail_to_pass)));
    }
    if (0..subjects.len())
        .flat_map(groups)
        .all(|it| it.decoys.is_empty() || it.purpose == Purpose::Counterexample)
    {
        return Err(Rejection::NoDecoy
            .because(format!("no decoy was found for {}", some_of(&draft.tests.fail_to_pass))));
    }
    // Real changes are too scarce for this demand, and slow tests have too few copies.
    let counterexamples =
        (0..subjects.len()).flat_map(groups).filter(|it| it.purpose == Purpose::Counterexample);
    if found.secrets == 0
        && counterexamples.count() <= TOLERATED
        && subjects::is_injected(draft)
        && !subjects.iter().all(|it| it.is_slow)
    {
        let tests = some_of(&draft.tests.fail_to_pass);
        return Err(Rejection::NoDecoy
            .because(format!("a patch that reads {tests} could tell each decoy from its check")));
    }
    Ok(())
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
