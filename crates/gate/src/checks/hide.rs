//! Takes the failing tests out of both trees, and proves by a run that the rest still works.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use swemill_environment::RunPlan;
use swemill_syntax::{Language, Target, Tidy, hide, lines};
use swemill_task::path::{folder_of, stem_of};
use swemill_task::{Gated, Label, Outcome, Rejection, Report, Site, TestId, Tree, Trees};

use crate::check::{Check, Phase};
use crate::context::Context;
use crate::draft::Draft;
use crate::fast::Fast;

pub struct HideTests;

impl Check for HideTests {
    fn phase(&self) -> Phase {
        Phase::Hiding
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        // A stored task, a pair and a removal have their tests hidden already.
        let is_hidden = draft.trees().start != draft.trees().tested;
        let Some(runs) = draft.runs.as_ref().filter(|runs| runs.with_fix.is_none() && !is_hidden)
        else {
            return Ok(());
        };
        let tested = draft.trees().tested.clone();
        let Hidden { start, solved, is_complete } =
            context.hide(&tested, &draft.tests.fail_to_pass, &runs.report, runs.fast)?;
        let mut shared = start.differences(&solved);
        shared.retain(|it| start.get(it) != tested.get(it));
        let is_lost = |site: &&Site| {
            shared.contains(&site.path)
                && site.example.is_none()
                && Language::of_path(&site.path).is_some_and(|it| !it.manifest.inline_tests)
        };
        if let Some(site) = draft.cases().map(|it| it.1).find(is_lost) {
            let finding = format!("{} holds both the bug and a test that it fails", site.path);
            return Err(Rejection::GoldFails.because(finding).into());
        }
        let is_shared = !shared.is_empty();
        let labels = [
            (Label::TestsVisible, !is_complete),
            (Label::TestsInSolutionFile, is_shared),
            (Label::InlineTests, is_shared && draft.detail.change().is_some()),
        ];
        draft
            .labels
            .extend(labels.into_iter().filter_map(|(label, applies)| applies.then_some(label)));
        draft.set_trees(Trees { start, solved, tested });
        Ok(())
    }
}

struct Hidden {
    start: Tree,
    solved: Tree,
    /// Whether every failing test is gone.
    is_complete: bool,
}

/// By file: each failing test's site in the solved tree, and its example's line in the edited one.
type Targets<'a> = BTreeMap<&'a str, BTreeMap<&'a Site, Option<usize>>>;

impl Context<'_> {
    /// The solved tree without some tests and what only they use. Nothing is run to prove it.
    pub fn without_tests(&self, tests: &BTreeSet<TestId>) -> Result<Tree> {
        let mut targets = Targets::new();
        for site in tests.iter().filter_map(|id| self.sites.get(id)) {
            targets.entry(&site.path).or_default().insert(site, site.example);
        }
        let (mut twin, mut tree, mut gone) =
            (self.solved.clone(), self.solved.clone(), BTreeSet::new());
        for (file, sites) in &targets {
            gone.extend(self.hide_in_file(file, sites, Tidy::Everything, &mut twin, &mut tree)?);
        }
        self.orphaned_data(&gone, &tree)?.iter().for_each(|path| tree.remove(path));
        self.hide_snapshots(&gone, &mut tree)?;
        Ok(tree)
    }

    /// `tested` is the solved tree with an edit, and `report` is its run.
    fn hide(
        &self,
        tested: &Tree,
        failing: &BTreeSet<TestId>,
        report: &Report,
        fast: Option<&Fast<'_>>,
    ) -> Result<Hidden> {
        let mut targets = Targets::new();
        for (id, site) in failing.iter().filter_map(|id| self.sites.get_key_value(id)) {
            targets
                .entry(&site.path)
                .or_default()
                .insert(site, report.tests.get(id).and_then(|it| it.site.example));
        }
        let levels = [
            (Tidy::Everything, true),
            (Tidy::Everything, false),
            (Tidy::Imports, true),
            (Tidy::Imports, false),
            (Tidy::Nothing, false),
        ];
        let mut tried = vec![tested.clone()];
        for (tidy, takes_data) in levels {
            let (mut start, mut solved, mut gone) =
                (tested.clone(), self.solved.clone(), BTreeSet::new());
            for (file, sites) in &targets {
                gone.extend(self.hide_in_file(file, sites, tidy, &mut start, &mut solved)?);
            }
            let data =
                if takes_data { self.orphaned_data(&gone, &solved)? } else { BTreeSet::new() };
            data.iter().for_each(|path| solved.remove(path));
            let snapshots = self.hide_snapshots(&gone, &mut solved)?;
            data.union(&snapshots).for_each(|path| start.take_from(&solved, path));
            debug_assert!(start.differences(&solved) == tested.differences(&self.solved));
            let survives = || {
                let tests = self.sites.iter().filter(|(_, site)| gone.contains(site));
                let tests = tests.map(|(id, _)| id.clone()).collect();
                let fast = fast.filter(|_| data.is_empty() && snapshots.is_empty());
                let known = fast.map(|it| it.survives(&solved, &tests)).transpose()?.flatten();
                known.map_or_else(
                    || self.suite_survives(&start, tested, failing, &gone, !data.is_empty()),
                    Ok,
                )
            };
            if !tried.contains(&start) && survives()? {
                let is_complete = gone.len() == targets.values().map(BTreeMap::len).sum::<usize>();
                return Ok(Hidden { start, solved, is_complete });
            }
            tried.push(start);
        }
        Ok(Hidden { start: tested.clone(), solved: self.solved.clone(), is_complete: false })
    }

    /// Returns the sites that it removed.
    fn hide_in_file<'s>(
        &self,
        file: &str,
        sites: &BTreeMap<&'s Site, Option<usize>>,
        tidy: Tidy,
        start: &mut Tree,
        solved: &mut Tree,
    ) -> Result<Vec<&'s Site>> {
        let objects = &self.workspace.objects;
        let (Some(edited), Some(original)) =
            (start.read(file, objects)?, solved.read(file, objects)?)
        else {
            return Ok(Vec::new());
        };
        let (words, is_test_file) = (self.words()?, self.layout.is_test(file));
        if tidy == Tidy::Everything && is_test_file && self.holds_only(file, sites)? {
            start.remove(file);
            solved.remove(file);
            return Ok(sites.keys().copied().collect());
        }
        let Some(language) = Language::of_path(file) else { return Ok(Vec::new()) };
        let used_elsewhere = |name: &[u8]| {
            words.count(name) > lines::words(&original).filter(|word| *word == name).count()
        };
        let without = |text: &[u8], is_edited: bool| {
            let targets = sites.iter().map(|(site, line)| Target {
                names: &site.names,
                example: if is_edited { *line } else { site.example },
            });
            hide(language, text, &targets.collect::<Vec<_>>(), tidy, is_test_file, &used_elsewhere)
        };
        let from_solved = without(&original, false);
        let from_start =
            if edited == original { from_solved.text.clone() } else { without(&edited, true).text };
        // The two files must differ by the edit alone, or the gold patch would hold more than the fix.
        if from_start.len() + original.len() != from_solved.text.len() + edited.len() {
            return Ok(Vec::new());
        }
        start.write(file, from_start);
        solved.write(file, from_solved.text);
        Ok(sites
            .keys()
            .zip(from_solved.found)
            .filter_map(|(site, found)| found.then_some(*site))
            .collect())
    }

    /// Whether a file has no test but those at `sites`, and no other file names it.
    fn holds_only(&self, file: &str, sites: &BTreeMap<&Site, Option<usize>>) -> Result<bool> {
        let is_sole = |(id, site): (&TestId, &Site)| {
            sites.contains_key(site) || site.path != file && !id.as_str().starts_with(file)
        };
        Ok(self.sites.iter().all(is_sole)
            && self.sites.values().any(|site| site.path != file)
            && !self.environment.baseline.left_out.keys().any(|id| id.as_str().starts_with(file))
            && !self.is_named_elsewhere(file)?)
    }

    fn is_named_elsewhere(&self, file: &str) -> Result<bool> {
        let read = |path| self.solved.read(path, &self.workspace.objects);
        let (stem, text) = (stem_of(file), read(file)?.unwrap_or_default());
        if ["mod", "main", "__init__"].contains(&stem) {
            return Ok(true);
        }
        let own = lines::words(&text).filter(|word| *word == stem.as_bytes()).count();
        let has_stem = self.words()?.count(stem.as_bytes()) > own;
        // `Grid.test.js` shares its stem with the source that it tests, and is named as `Grid.test`.
        let name = file[folder_of(file).len()..].rsplit_once('.').map_or(stem, |it| it.0);
        if !has_stem || name == stem {
            return Ok(has_stem);
        }
        let is_settings = |path: &str| {
            let name = &path[folder_of(path).len()..];
            name.starts_with('.') || name == "package.json" || name.contains(".conf")
        };
        let may_name =
            |path: &&str| *path != file && (self.layout.is_test(path) || is_settings(path));
        for path in self.solved.paths().filter(may_name) {
            if String::from_utf8_lossy(&read(path)?.unwrap_or_default()).contains(name) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether `start` builds and loads, and its edited files' other tests behave as before. Any test can
    /// need a file of data.
    fn suite_survives(
        &self,
        start: &Tree,
        tested: &Tree,
        failing: &BTreeSet<TestId>,
        gone: &BTreeSet<&Site>,
        lacks_data: bool,
    ) -> Result<bool> {
        let (baseline, edited) = (&self.environment.baseline, start.differences(tested));
        let affected: BTreeMap<&TestId, &Site> = self
            .sites
            .iter()
            .filter(|(_, site)| lacks_data || edited.contains(&site.path))
            .collect();
        // Examples are numbered anew when one goes, so tests are counted by the item that owns them.
        let owner = |site: &Site| (site.path.clone(), site.names.clone());
        let mut expected: HashMap<_, (usize, usize)> = HashMap::new();
        for (id, site) in &affected {
            let (test, stays) = (&baseline.tests[*id], !gone.contains(site));
            let (passes, failures) = expected.entry(owner(&test.site)).or_default();
            *passes +=
                usize::from(stays && test.outcome == Outcome::Passed && !failing.contains(id));
            *failures += usize::from(stays && (test.outcome.is_failure() || failing.contains(id)));
        }
        let only: BTreeSet<TestId> = affected.into_keys().cloned().collect();
        // A test can depend on those before it, so the whole suite has the last word.
        for only in [Some(&only), None] {
            let report = self.run(start, RunPlan { only, ..self.warm_plan() })?.report;
            let is_emptied =
                report.tests.is_empty() && expected.values().all(|counts| *counts == (0, 0));
            let broken = report
                .broken
                .keys()
                .filter(|what| !is_emptied || **what != self.environment.recipe.test.command);
            if report.stopped.is_some()
                || broken.into_iter().any(|what| !baseline.broken.contains(what))
            {
                break;
            }
            let mut seen: HashMap<_, (usize, usize)> = HashMap::new();
            for (_, test) in
                report.tests.iter().filter(|(id, _)| !baseline.left_out.contains_key(id))
            {
                let (passes, failures) = seen.entry(owner(&test.site)).or_default();
                *passes += usize::from(test.outcome == Outcome::Passed);
                *failures += usize::from(test.outcome.is_failure());
            }
            let is_met = |(owner, (passes, failures)): (&_, &(usize, usize))| {
                let seen = seen.get(owner).copied().unwrap_or_default();
                seen.0 >= *passes && seen.1 <= *failures
            };
            if expected.iter().all(is_met) {
                return Ok(true);
            }
            let is_other =
                |id: &TestId| self.listed.contains(id) && only.is_some_and(|it| !it.contains(id));
            if report.tests.keys().any(is_other) {
                // The runner has run the whole suite already.
                break;
            }
        }
        Ok(false)
    }
}
