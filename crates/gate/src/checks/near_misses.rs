//! Measures how strong a task's tests are: the share of mutants of the gold patch's lines that they reject.
//! Where a spare check rejects one more, the task gets that check.

use anyhow::Result;
use swemill_grader::Member;
use swemill_syntax::mutate::mutants_of;
use swemill_syntax::{Language, encloses, hunks};
use swemill_task::{
    Conditions, CopiedTest, Detail, Gated, Mutant, NearMisses, Rejection, Shortfall, TaskId, Tree,
};

use super::held_out::trials::Trials;
use crate::check::{Check, Phase};
use crate::context::Context;
use crate::draft::Draft;

/// Each costs up to two runs.
const MOST: usize = 4;

pub struct TestStrength;

impl Check for TestStrength {
    fn phase(&self) -> Phase {
        Phase::Measurement
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        // Only checks that have just been found come with spare ones.
        let Some(mut spare) = draft.spare_checks.take() else { return Ok(()) };
        let _span = tracing::info_span!("near_misses").entered();
        let mut checks = draft.tests.checks.clone();
        // `build` measures its tasks by a larger sample.
        if let Detail::Hollow(hollow) = &draft.detail {
            draft.tests.checks.near_misses =
                NearMisses { tried: hollow.mutants, rejected: hollow.caught };
            return Ok(());
        }
        let id = TaskId::default();
        let trials = Trials::new(&id, draft, context)?;
        for mutant in near_misses(draft, &trials)? {
            let tree = mutant.applied_to(&draft.trees().solved, trials.spec.blobs)?;
            let Some(is_rejected) = fails_listed_tests(draft, &trials, &mutant, &tree)? else {
                continue;
            };
            let is_rejected =
                is_rejected || fails_a_check(&trials, &tree, &mut checks.copied, &mut spare)?;
            checks.near_misses.tried += 1;
            checks.near_misses.rejected += usize::from(is_rejected);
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

/// `None` for a mutant that does not build, which is no near miss.
fn fails_listed_tests(
    draft: &Draft<'_>,
    trials: &Trials<'_>,
    mutant: &Mutant,
    tree: &Tree,
) -> Result<Option<bool>> {
    let Trials { context, spec, .. } = trials;
    // Hiding tests can have moved the mutant's lines.
    let start = |tree: &Tree| -> Result<_> {
        let text = tree.read(&mutant.origin.path, spec.blobs)?.unwrap_or_default();
        Ok(text.get(..mutant.range.end).map(<[u8]>::to_vec))
    };
    if let Some(fast) = draft.runs.as_ref().and_then(|it| it.fast)
        && start(&context.solved)? == start(&draft.trees().solved)?
        && let Some(result) =
            fast.run_once(mutant, &mutant.applied_to(&context.solved, spec.blobs)?)?
    {
        return Ok(match result.map_err(|it| it.reason) {
            Err(Rejection::BuildFailed | Rejection::NewWarning) => None,
            Err(Rejection::NotReached | Rejection::NoTestFails) => Some(false),
            _ => Some(true),
        });
    }
    let report = trials.run(&spec.restore(tree)?.tree, Conditions::STANDARD, None)?.report;
    let shortfall = Shortfall::of(&spec.listed, &report, &spec.suite.baseline);
    Ok(shortfall.build_error.is_none().then(|| !shortfall.all_passed()))
}

/// Moves the spare check that it fails, if it fails no other, among the task's own.
fn fails_a_check(
    trials: &Trials<'_>,
    tree: &Tree,
    own: &mut Vec<CopiedTest>,
    spare: &mut [CopiedTest],
) -> Result<bool> {
    let mut tests = [&own[..], spare].concat();
    for group in tests.iter_mut().flat_map(|it| &mut it.groups) {
        group.decoys.clear();
        group.purpose = swemill_task::Purpose::Case;
    }
    let results = trials.probe(&trials.spec.restore(tree)?, &tests)?;
    let Some((&Member { test, group, .. }, _)) = results.iter().find(|it| it.1.failures > 0) else {
        return Ok(false);
    };
    if let Some(found) = test.checked_sub(own.len()).map(|it| &mut spare[it]) {
        let group = found.groups.remove(group);
        match own.iter_mut().find(|it| it.site == found.site) {
            Some(test) => test.groups.push(group),
            None => own.push(CopiedTest { groups: vec![group], ..found.clone() }),
        }
    }
    Ok(true)
}
