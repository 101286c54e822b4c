//! Tries recipes and their repairs in turn, until one gives a suite that passes.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use swemill_store::{Imported, Workspace};
use swemill_task::{
    Base, Baseline, Environment, Layers, Lock, Recipe, Report, Selection, TestId, Tree, TreeId,
};

use crate::failed::Failed;
use crate::manifest::text;
use crate::python::with_optional;
use crate::repair::repair;
use crate::sample_files::with_copied_samples;
use crate::services::{are_in_ci, with_declared, with_refused};
use crate::setup::{complete, fill_layers, try_suite};
use crate::{Host, Note, TestRun, Testbed, ecosystems, layers, license_of};

/// Recipes and repairs together.
pub(crate) const ATTEMPTS: usize = 8;
/// After this time, an environment in which half of the tests pass is not improved on.
const IMPROVING: Duration = Duration::from_secs(180);

/// Which releases of its dependencies a detected recipe tries first.
#[derive(Clone, Copy, PartialEq)]
pub enum Packages {
    Newest,
    OfItsDay,
}

pub(crate) struct Search<'a, 'b> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    pub imported: &'b Imported,
    pub source: TreeId,
    pub base: Base,
    /// The environments of the same tree, newest first.
    pub(crate) earlier: Vec<Environment>,
    /// That of the nearest other commit, if this is set up for a real change.
    pub(crate) sibling: Option<Environment>,
    /// A recipe that the user wrote is never changed.
    pub(crate) detected: bool,
}

/// What `install` gave, and what it printed.
type Installed = (Environment, Vec<u8>);

/// A search that is under way.
#[derive(Default)]
struct Attempts<'a> {
    queue: VecDeque<Recipe>,
    /// Those that are tried only if a suite that mostly passes then fails the rest of its baseline.
    reserve: Vec<Recipe>,
    tried: Vec<Recipe>,
    /// `None` where it failed.
    installs: Vec<(Recipe, Option<Installed>)>,
    /// The environments in which some test has passed, each with that run.
    usable: Vec<(Testbed<'a>, TestRun)>,
    last_failure: Option<Failed>,
}

impl<'a> Search<'a, '_> {
    /// The environment in which most tests pass, or else the last failure. Only that one gets its
    /// whole baseline.
    pub fn best(
        &self,
        recipes: &[Recipe],
        log: &mut Vec<u8>,
        note: Note<'_>,
    ) -> Result<Result<Testbed<'a>, Failed>> {
        let started = Instant::now();
        let mut attempts = Attempts { queue: recipes.to_vec().into(), ..Attempts::default() };
        loop {
            let is_late = |it: &Attempts<'_>| {
                started.elapsed() > IMPROVING
                    && it.usable.iter().any(|it| passes_in_ten(&it.1.report) >= 5)
            };
            while attempts.tried.len() < ATTEMPTS
                && !is_late(&attempts)
                && let Some(recipe) = attempts.queue.pop_front()
            {
                self.attempt(recipe, &mut attempts, log, note)?;
            }
            let best =
                (0..attempts.usable.len()).rev().max_by_key(|at| score(&attempts.usable[*at]));
            let Some(usable) = best.map(|at| attempts.usable.remove(at)) else {
                let none = || Failed::new("no rule gives a recipe".to_owned(), b"", Vec::new());
                return Ok(Err(attempts.last_failure.unwrap_or_else(none)));
            };
            let (testbed, first) = self.without_own_releases(usable, note)?;
            let recipe = testbed.environment.recipe.clone();
            let failed = match complete(testbed, first, note)? {
                Ok(testbed) => return Ok(Ok(testbed)),
                Err(failed) => failed,
            };
            log.extend(
                format!("==== Baseline: {}\n", failed.what)
                    .bytes()
                    .chain(failed.log.iter().copied()),
            );
            attempts.queue.extend(std::mem::take(&mut attempts.reserve));
            self.fail(recipe, failed, &mut attempts)?;
        }
    }

    /// The same environment without releases of the project among its dependencies, if nearly as many
    /// tests pass there.
    fn without_own_releases(
        &self,
        usable: (Testbed<'a>, TestRun),
        note: Note<'_>,
    ) -> Result<(Testbed<'a>, TestRun)> {
        let (Self { host, workspace, .. }, testbed) = (self, &usable.0);
        let Environment { recipe, layers, lock, baseline, .. } = &testbed.environment;
        if !self.detected {
            return Ok(usable);
        }
        let layer = testbed.layer(&layers.dependencies);
        for recipe in ecosystems::of(recipe)?.without_releases(recipe, &self.imported.tree, &layer)
        {
            note("Changing the recipe, because a release of the project is among its dependencies");
            let mut draft = Environment { lock: lock.clone(), ..self.draft(&recipe)? };
            draft.baseline.selection = baseline.selection.clone();
            if fill_layers(host, workspace, &mut draft, true, note)?.is_ok()
                && let Ok(other) = try_suite(host, workspace, draft, note)?
                && 20 * score(&other) >= 19 * usable.1.report.passes()
            {
                return Ok(other);
            }
        }
        Ok(usable)
    }

    /// Installs a recipe and runs its suite once.
    fn attempt(
        &self,
        recipe: Recipe,
        attempts: &mut Attempts<'a>,
        log: &mut Vec<u8>,
        note: Note<'_>,
    ) -> Result<()> {
        let Self { host, workspace, .. } = *self;
        let key = install_of(&recipe);
        let installed = match attempts.installs.iter().find(|it| it.0 == key) {
            Some((_, None)) => return Ok(()),
            Some((_, Some((same, printed)))) => {
                Ok((Environment { recipe: recipe.clone(), ..same.clone() }, printed.clone()))
            }
            None => {
                let mut draft = self.draft(&recipe)?;
                let installed = fill_layers(host, workspace, &mut draft, true, note)?
                    .map(|printed| (draft, printed));
                attempts.installs.push((key.clone(), installed.as_ref().ok().cloned()));
                installed
            }
        };
        let is_installed = installed.is_ok();
        let (outcome, printed) = match installed {
            Ok((environment, printed)) => (try_suite(host, workspace, environment, note)?, printed),
            Err(failed) => (Err(failed), Vec::new()),
        };
        let (summary, output) = match &outcome {
            Err(failed) => (failed.what.clone(), &failed.log),
            Ok((testbed, first)) => {
                (format!("{} tests pass", first.report.passes()), &testbed.first_log)
            }
        };
        let output = [&printed[..], output].concat();
        attempts.tried.push(recipe.clone());
        log.extend(
            format!("==== Attempt {}: {summary}\n{}\n", attempts.tried.len(), recipe.to_toml()?)
                .bytes(),
        );
        log.extend(&output);
        log.push(b'\n');

        let report = outcome.as_ref().ok().map(|it| &it.1.report);
        if report.is_some_and(|it| passes_in_ten(it) >= 9 && mostly_loads(it, &self.imported.tree))
        {
            attempts.reserve.extend(attempts.queue.drain(..));
        }
        let failure = outcome.as_ref().err();
        failure.inspect(|it| note(&format!("That recipe is of no use: {}", it.what)));
        let repaired = self
            .detected
            .then(|| self.repair(&recipe, is_installed, report, &String::from_utf8_lossy(&output)));
        let repaired = repaired.flatten().filter(|it| !attempts.tried.contains(&it.0));
        repaired.as_ref().inspect(|it| note(&format!("Changing the recipe, because of: {}", it.1)));
        let failed_command = failure.and_then(|it| it.command.as_deref());
        requeue(&mut attempts.queue, &recipe, failed_command, repaired.map(|it| it.0));
        match outcome {
            Ok(usable) => attempts.usable.push(usable),
            Err(failed) => self.fail(recipe, failed, attempts)?,
        }
        Ok(())
    }

    fn repair(
        &self,
        recipe: &Recipe,
        is_installed: bool,
        report: Option<&Report>,
        log: &str,
    ) -> Option<(Recipe, String)> {
        let tree = &self.imported.tree;
        let is_whole = report.is_some_and(|it| passes_in_ten(it) >= 9 && it.broken.is_empty());
        // Tests that miss a server often skip themselves, and do not say why.
        let is_thin = report.map_or(is_installed, |it| 10 * it.passes() < 9 * it.tests.len());
        let as_in_ci = || {
            let changed = (is_thin && are_in_ci(tree)).then(|| with_declared(recipe, tree));
            Some((changed.filter(|it| it != recipe)?, "the servers that CI starts".to_owned()))
        };
        // A server slows down every run, which a few more tests are not worth. A real change can need just those.
        let wants_server = !is_whole || is_thin || self.sibling.is_some();
        (wants_server.then(|| with_refused(recipe, log, tree)).flatten())
            .or_else(|| (!is_whole).then(|| repair(recipe, log, tree))?)
            .or_else(|| (is_installed && !is_whole).then(|| with_copied_samples(recipe, tree))?)
            .or_else(as_in_ci)
            .or_else(|| with_optional(recipe, report?, tree))
    }

    fn fail(&self, recipe: Recipe, failed: Failed, attempts: &mut Attempts<'_>) -> Result<()> {
        // A full disk is not the recipe's fault, and must not decide which one is used.
        if failed.last_lines.contains("No space left on device") {
            bail!("No space left for {}: {}", self.workspace.root().display(), failed.what);
        }
        // A few scripts in another language get a recipe too, whose failure would hide the one that matters.
        let earlier = attempts.last_failure.as_ref().and_then(|it| it.recipe.as_ref());
        if earlier.is_none_or(|it| it.language == recipe.language) {
            attempts.last_failure = Some(Failed { recipe: Some(recipe.into()), ..failed });
        }
        Ok(())
    }

    /// To find the quick parts of a slow suite takes minutes, and they are much the same at another commit.
    fn inherited_cut(&self, recipe: &Recipe) -> Selection {
        let sibling = self.sibling.as_ref().filter(|it| {
            it.recipe.test.runner == recipe.test.runner
                && it.recipe.test.seconds == recipe.test.seconds
        });
        let only = sibling.and_then(|it| it.baseline.selection.only.as_ref()).and_then(|parts| {
            let kept = parts.iter().filter(|it| self.imported.tree.contains(it)).cloned();
            Some(BTreeSet::from_iter(kept)).filter(|it| 3 * it.len() > 2 * parts.len())
        });
        Selection { only, ..Selection::default() }
    }

    pub fn draft(&self, recipe: &Recipe) -> Result<Environment> {
        let same_packages = self.earlier.iter().find(|it| {
            it.recipe.toolchain == recipe.toolchain
                && it.recipe.install == recipe.install
                && it.recipe.services.keys().eq(recipe.services.keys())
        });
        let same_system = |it: &&Environment| {
            it.recipe.system == recipe.system && it.base.fingerprint == self.base.fingerprint
        };
        let mut systems =
            self.earlier.iter().filter(same_system).filter_map(|it| it.layers.system.clone());
        let mut repository = self.imported.repository.clone();
        repository.license = license_of(self.imported, recipe)?;
        Ok(Environment {
            id: Default::default(),
            repository,
            source: self.source.clone(),
            solved: self.source.clone(),
            recipe: recipe.clone(),
            detected: self.detected,
            base: self.base.clone(),
            layers: Layers {
                system: systems.find(|id| layers::path(self.host, self.workspace, id).exists()),
                ..Layers::default()
            },
            lock: same_packages.map_or_else(Lock::default, |it| it.lock.clone()),
            untracked: Vec::new(),
            modules: Default::default(),
            copies: Vec::new(),
            clock: Default::default(),
            baseline: Baseline { selection: self.inherited_cut(recipe), ..Baseline::default() },
            moved_from: None,
            is_neutral: false,
        })
    }
}

/// Puts what has been learnt from `recipe` into the queue. `failed` is the command of its `install` that failed.
fn requeue(
    queue: &mut VecDeque<Recipe>,
    recipe: &Recipe,
    failed: Option<&str>,
    repaired: Option<Recipe>,
) {
    // One that differs only in how it builds and tests would lack the same things.
    let is_shared = |it: &&Recipe| failed.is_some() || it.install.starts_with(&recipe.install);
    if let Some(repaired) = repaired.as_ref().filter(is_shared) {
        let alike = queue.iter_mut().filter(|it| install_of(it) == install_of(recipe));
        alike.for_each(|other| *other = with_same_repair(other, recipe, repaired));
    }
    queue.retain(|it| !failed.is_some_and(|command| begins_alike(recipe, it, command)));
    repaired.into_iter().for_each(|it| queue.push_front(it));
}

/// How a suite is built and run makes no difference to what is installed.
fn install_of(recipe: &Recipe) -> Recipe {
    Recipe { build: Vec::new(), test: Default::default(), ..recipe.clone() }
}

/// `other`, which installs what `recipe` does, with what `repaired` has added to that.
fn with_same_repair(other: &Recipe, recipe: &Recipe, repaired: &Recipe) -> Recipe {
    let is_added = |it: &&String| !recipe.build.contains(it) && !other.build.contains(it);
    let build = other.build.iter().chain(repaired.build.iter().filter(is_added)).cloned().collect();
    Recipe { build, test: other.test.clone(), ..repaired.clone() }
}

/// Whether two recipes do just the same until `command` of the first has run.
fn begins_alike(first: &Recipe, other: &Recipe, command: &str) -> bool {
    let start = |recipe: &Recipe| {
        let end = recipe.install.iter().position(|it| it == command)?;
        let (install, Recipe { build, test, paths, .. }) =
            (recipe.install[..=end].to_vec(), Recipe::default());
        Some(Recipe { install, build, test, paths, ..recipe.clone() })
    };
    start(first) == start(other)
}

/// Whether nine in ten pass, with a file that does not load counted as one test that fails.
pub(crate) fn mostly_passes(baseline: &Baseline) -> bool {
    let failing = baseline.tests.values().filter(|test| test.outcome.is_failure()).count();
    baseline.passing().count() >= 9 * (failing + baseline.broken.len())
}

/// The same measure for one run, as a number from 0 to 10.
fn passes_in_ten(report: &Report) -> usize {
    let failing = report.tests.values().filter(|test| test.outcome.is_failure()).count();
    10 * report.passes() / (report.passes() + failing + report.broken.len()).max(1)
}

/// Whether three in four files or packages load, by their number and by the size of the files. One that
/// does not can hold most of the tests.
fn mostly_loads(report: &Report, tree: &Tree) -> bool {
    if report.broken.is_empty() {
        return true;
    }
    let loaded = BTreeSet::from_iter(report.tests.keys().map(TestId::first_name));
    let size = |path: &str| text(tree, path).len();
    let broken_size: usize = report.broken.keys().map(|it| size(it)).sum();
    // The ids of some runners name no file.
    let loaded_size = Some(loaded.iter().map(|it| size(it)).sum::<usize>()).filter(|it| *it > 0);
    loaded.len() >= 3 * report.broken.len() && loaded_size.is_none_or(|it| it >= 3 * broken_size)
}

/// A suite that has been cut is no worse for that.
fn score((_, first): &(Testbed<'_>, TestRun)) -> usize {
    first.report.survey.most_passes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repair_is_carried_to_a_recipe_that_builds_in_another_way() {
        let with = |install: &[&str], build: &[&str]| Recipe {
            install: install.iter().map(|it| it.to_string()).collect(),
            build: build.iter().map(|it| it.to_string()).collect(),
            ..Recipe::default()
        };
        let repaired = with(&["a", "more"], &["make", "git init"]);
        let carried =
            with_same_repair(&with(&["a"], &["tsc"]), &with(&["a"], &["make"]), &repaired);
        assert_eq!(carried, with(&["a", "more"], &["tsc", "git init"]));
    }

    #[test]
    fn recipe_that_builds_outlives_the_repair_of_an_install_that_failed() {
        let with = |install: &str, build: &[&str]| Recipe {
            install: vec![install.to_owned()],
            build: build.iter().map(|it| it.to_string()).collect(),
            ..Recipe::default()
        };
        let after = |repaired| {
            let mut queue = VecDeque::from([with("a", &["tsc"]), with("other", &[])]);
            requeue(&mut queue, &with("a", &[]), Some("a"), repaired);
            queue
        };
        assert_eq!(
            after(Some(with("b", &[]))),
            [with("b", &[]), with("b", &["tsc"]), with("other", &[])]
        );
        assert_eq!(after(None), [with("other", &[])]);
    }

    #[test]
    fn recipes_begin_alike_if_nothing_differs_before_the_command() {
        let with = |install: &[&str]| Recipe {
            install: install.iter().map(|it| it.to_string()).collect(),
            ..Recipe::default()
        };
        let first = with(&["a", "b", "c"]);
        assert!(begins_alike(&first, &with(&["a", "b", "d"]), "b"));
        assert!(!begins_alike(&first, &with(&["d", "b"]), "b"));
        assert!(!begins_alike(&first, &with(&["a"]), "b"));
        let newer = Recipe { toolchain: vec!["nodejs=24".into()], ..first.clone() };
        assert!(!begins_alike(&first, &newer, "b"));
    }
}
