//! Measures how strong a task's tests are: the share of mutants of the gold patch's lines that they reject.
//! Where a spare check rejects one more, the task gets that check.

use anyhow::Result;
use swemill_grader::{Member, Placement};
use swemill_syntax::mutate::mutants_of;
use swemill_syntax::{Language, encloses, hunks};
use swemill_task::{Conditions, CopiedTest, Gated, Mutant, Purpose, Route, Shortfall, TaskId};

use super::held_out::trials::Trials;
use crate::check::{Check, Phase};
use crate::context::Context;
use crate::draft::Draft;

/// How many are tried. One costs a run, or a fork on the fast path.
const MOST: usize = 3;

pub struct TestStrength;

impl Check for TestStrength {
    fn phase(&self) -> Phase {
        Phase::Measurement
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        // Only checks that have just been found come with spare ones.
        let Some(mut spare) = draft.spare_checks.take() else { return Ok(()) };
        // `build` measures its tasks itself, by a larger sample.
        if let Some(hollow) = draft.detail.hollow() {
            let near_misses = &mut draft.tests.checks.near_misses;
            (near_misses.tried, near_misses.rejected) = (hollow.mutants, hollow.caught);
            return Ok(());
        }
        let _span = tracing::info_span!("near_misses").entered();
        let mut checks = draft.tests.checks.clone();
        let id = TaskId::default();
        let trials = Trials::new(&id, draft, context)?;
        for mutant in near_misses(draft, &trials)? {
            let is_rejected = match fails_in_a_fork(draft, context, &mutant)? {
                true => Some(true),
                false => by_runs(draft, &trials, &mutant, &mut checks.copied, &mut spare)?,
            };
            checks.near_misses.tried += usize::from(is_rejected.is_some());
            checks.near_misses.rejected += usize::from(is_rejected == Some(true));
        }
        draft.tests.checks = checks;
        Ok(())
    }
}

fn near_misses(draft: &Draft<'_>, trials: &Trials<'_>) -> Result<Vec<Mutant>> {
    let (trees, blobs) = (draft.trees(), trials.spec.blobs);
    let mut all = Vec::new();
    for path in
        trees.start.differences(&trees.solved).iter().filter(|it| trials.spec.layout.is_source(it))
    {
        let (Some(language), Some(new)) =
            (Language::of_path(path), trees.solved.read(path, blobs)?)
        else {
            continue;
        };
        let old = trees.start.read(path, blobs)?.unwrap_or_default();
        let changed = hunks(&old, &new);
        let is_near = |it: &Mutant| {
            let is_the_bug =
                || [&new[..it.range.start], &it.replacement, &new[it.range.end..]].concat() == *old;
            changed.iter().any(|hunk| encloses(&hunk.new, &it.range)) && !is_the_bug()
        };
        let mutants = mutants_of(path, language, &new).into_iter().filter(|it| it.weight >= 0.5);
        all.extend(mutants.map(|it| it.mutant).filter(is_near));
    }
    all.sort_by(|a, b| a.id.cmp(&b.id));
    all.truncate(MOST);
    Ok(all)
}

/// Whether the fast path has seen listed tests fail. Only forks cost less than a run.
fn fails_in_a_fork(draft: &Draft<'_>, context: &Context<'_>, mutant: &Mutant) -> Result<bool> {
    let Some(fast) = draft.runs.as_ref().and_then(|it| it.fast) else { return Ok(false) };
    // The fast path knows the file as it was before its tests were hidden.
    let (blobs, path) = (&context.workspace.objects, &mutant.origin.path);
    let whole = context.solved.read(path, blobs)?.unwrap_or_default();
    let hidden = hunks(&whole, &draft.trees().solved.read(path, blobs)?.unwrap_or_default());
    let moved = |at: usize| {
        hidden.iter().rfind(|it| it.new.end <= at).map_or(at, |it| at + it.old.end - it.new.end)
    };
    let mutant = Mutant {
        range: moved(mutant.range.start)..moved(mutant.range.start) + mutant.range.len(),
        ..mutant.clone()
    };
    if fast.route(&mutant) != Route::Forked {
        return Ok(false);
    }
    let result = fast.run_once(&mutant, &mutant.applied_to(&context.solved, blobs)?)?;
    Ok(matches!(result, Some(Ok(_))))
}

/// Whether the task rejects a mutant, once it has the spare check that does so if nothing else does.
/// `None` for one that does not build, which is no near miss.
fn by_runs(
    draft: &Draft<'_>,
    trials: &Trials<'_>,
    mutant: &Mutant,
    own: &mut Vec<CopiedTest>,
    spare: &mut [CopiedTest],
) -> Result<Option<bool>> {
    let spec = &trials.spec;
    let restored = spec.restore(&mutant.applied_to(&draft.trees().solved, spec.blobs)?)?;
    let mut tests = [&own[..], spare].concat();
    for group in tests.iter_mut().flat_map(|it| &mut it.groups) {
        group.decoys.clear();
        // A grade does not require it.
        group.check.take_if(|_| group.purpose == Purpose::Counterexample);
        group.purpose = Purpose::Case;
    }
    let placement = Placement::in_order(&tests);
    let only = placement.widen(&spec.fail_to_pass);
    let mut report =
        trials.run(&spec.place(&restored, &placement)?, Conditions::STANDARD, Some(&only))?.report;
    let results = placement.take(&mut report);
    let shortfall = Shortfall::of(&spec.fail_to_pass, &report, &spec.suite.baseline);
    let failed = results.iter().find(|it| it.1.failures > 0).map(|it| *it.0);
    if shortfall.build_error.is_some() {
        return Ok(None);
    } else if !shortfall.all_passed() || failed.is_some_and(|it| it.test < own.len()) {
        return Ok(Some(true));
    }
    if spec.listed.iter().any(|id| report.outcome(id).is_none()) {
        report = trials.run(&restored.tree, Conditions::STANDARD, None)?.report;
    }
    if !Shortfall::of(&spec.listed, &report, &spec.suite.baseline).all_passed() {
        return Ok(Some(true));
    }
    let Some(Member { test, group, .. }) = failed else { return Ok(Some(false)) };
    let found = &mut spare[test - own.len()];
    let group = found.groups.remove(group);
    match own.iter_mut().find(|it| it.site == found.site) {
        Some(test) => test.groups.push(group),
        None => own.push(CopiedTest { groups: vec![group], ..found.clone() }),
    }
    Ok(Some(true))
}
