//! Measures how strong a task's tests are: the share of mutants of the gold patch's lines that they reject.
//! Where a spare check rejects one more, the task gets that check.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_grader::{Member, Placement};
use swemill_syntax::mutate::mutants_near;
use swemill_syntax::{Language, encloses, hunks};
use swemill_task::{
    Blobs, Conditions, CopiedTest, Gated, Layout, Mutant, Purpose, Route, Shortfall, TaskId, Tree,
    check_interrupt,
};

use super::held_out::trials::Trials;
use crate::check::{Check, Phase};
use crate::context::Context;
use crate::draft::Draft;

/// How many are tried. One costs a run, or a fork or a switch on the fast path.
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
        // The fast path knows the files as they were before their tests were hidden.
        let (broken, solved) = match draft.runs.as_ref().is_some_and(|it| it.with_fix.is_none()) {
            true => (&draft.trees().tested, &context.solved),
            false => (&draft.trees().start, &draft.trees().solved),
        };
        for mutant in near_misses(broken, solved, &trials.spec.layout, trials.spec.blobs)? {
            let tree = mutant.applied_to(solved, trials.spec.blobs)?;
            let mut miss =
                NearMiss { draft, trials: &trials, mutant: &mutant, tree, screened: None };
            let is_rejected = miss.is_rejected(&mut checks.copied, &mut spare)?;
            checks.near_misses.tried += usize::from(is_rejected.is_some());
            checks.near_misses.rejected += usize::from(is_rejected == Some(true));
        }
        draft.tests.checks = checks;
        Ok(())
    }
}

/// Mutants of `solved`, in the lines where it differs from `broken`.
pub(crate) fn near_misses(
    broken: &Tree,
    solved: &Tree,
    layout: &Layout,
    blobs: &dyn Blobs,
) -> Result<Vec<Mutant>> {
    let mut all = Vec::new();
    for path in broken.differences(solved).iter().filter(|it| layout.is_source(it)) {
        let (Some(language), Some(new)) = (Language::of_path(path), solved.read(path, blobs)?)
        else {
            continue;
        };
        let old = broken.read(path, blobs)?.unwrap_or_default();
        let changed = Vec::from_iter(hunks(&old, &new).into_iter().map(|it| it.new));
        let is_near = |it: &Mutant| {
            let is_the_bug =
                || [&new[..it.range.start], &it.replacement, &new[it.range.end..]].concat() == *old;
            changed.iter().any(|span| encloses(span, &it.range)) && !is_the_bug()
        };
        let mutants = mutants_near(path, language, &new, &changed).into_iter();
        all.extend(mutants.filter(|it| it.weight >= 0.5).map(|it| it.mutant).filter(is_near));
    }
    check_interrupt()?;
    all.sort_by(|a, b| a.id.cmp(&b.id));
    all.truncate(MOST);
    Ok(all)
}

struct NearMiss<'a> {
    draft: &'a Draft<'a>,
    trials: &'a Trials<'a>,
    mutant: &'a Mutant,
    tree: Tree,
    /// Whether some listed test fails, if the fast path has told.
    screened: Option<bool>,
}

impl NearMiss<'_> {
    /// Whether the task rejects it, once it has the spare check that does so if nothing else does.
    /// `None` for one that does not build, which is no near miss.
    fn is_rejected(
        &mut self,
        own: &mut Vec<CopiedTest>,
        spare: &mut [CopiedTest],
    ) -> Result<Option<bool>> {
        self.screen(&[Route::Forked, Route::Switched])?;
        if self.screened == Some(true) {
            return Ok(Some(true));
        }
        let Self { trials, .. } = *self;
        let spec = &trials.spec;
        let restored = spec.restore(&self.tree)?;
        let mut tests = [&own[..], spare].concat();
        for group in tests.iter_mut().flat_map(|it| &mut it.groups) {
            group.decoys.clear();
            // A grade does not require it.
            group.check.take_if(|_| group.purpose == Purpose::Counterexample);
            group.purpose = Purpose::Case;
        }
        let placement = Placement::in_order(&tests);
        let listed = match self.screened {
            Some(_) => BTreeSet::new(),
            None if self.draft.fast().is_some() => (*spec.fail_to_pass).clone(),
            None => self.draft.likely_to_fail(),
        };
        let tree = spec.place(&restored, &placement)?;
        let mut report =
            trials.run(&tree, Conditions::STANDARD, Some(&placement.widen(&listed)))?.report;
        let results = placement.take(&mut report);
        let shortfall = Shortfall::of(&listed, &report, &spec.suite.baseline);
        let failed = results.iter().find(|it| it.1.failures > 0).map(|it| *it.0);
        if shortfall.build_error.is_some() {
            return Ok(None);
        } else if !shortfall.all_passed() || failed.is_some_and(|it| it.test < own.len()) {
            return Ok(Some(true));
        }
        self.screen(Route::ALL)?;
        if self.screened.is_none() && spec.listed.iter().any(|id| report.outcome(id).is_none()) {
            report = trials.run(&restored.tree, Conditions::STANDARD, None)?.report;
        }
        let fails = || !Shortfall::of(&spec.listed, &report, &spec.suite.baseline).all_passed();
        if self.screened.unwrap_or_else(fails) {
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

    /// Runs the tests that reach it, if the fast path takes it by one of these routes.
    fn screen(&mut self, routes: &[Route]) -> Result<()> {
        let Some(fast) = self.draft.fast() else { return Ok(()) };
        let edit = self.draft.runs.as_ref().and_then(|it| it.edit);
        if self.screened.is_none() && routes.contains(&fast.route(self.mutant)) {
            let listed = &self.trials.context.listed;
            self.screened = fast.is_caught(edit, self.mutant, &self.tree, listed)?;
        }
        Ok(())
    }
}
