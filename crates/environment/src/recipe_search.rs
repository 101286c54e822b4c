//! Tries recipes and their repairs in turn, until one gives a suite that passes.

use std::collections::VecDeque;

use anyhow::{Result, bail};
use swemill_store::{Imported, Workspace};
use swemill_task::{Base, Baseline, Environment, Layers, Lock, Recipe, TreeId};

use crate::failed::Failed;
use crate::repair::repair;
use crate::setup::build;
use crate::{Host, Note, Testbed, layers, license_of};

/// Recipes and repairs together.
pub(crate) const ATTEMPTS: usize = 8;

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
    /// A recipe that the user wrote is never changed.
    pub(crate) detected: bool,
}

impl<'a> Search<'a, '_> {
    /// The environment in which most tests pass, or else the last failure.
    pub fn best(
        &self,
        recipes: &[Recipe],
        log: &mut Vec<u8>,
        note: Note<'_>,
    ) -> Result<Result<Testbed<'a>, Failed>> {
        let mut queue = VecDeque::from(recipes.to_vec());
        let passing = |testbed: &Testbed<'_>| testbed.environment.baseline.passing().count();
        let (mut best, mut tried): (Option<Result<Testbed<'a>, Failed>>, _) = (None, Vec::new());
        while let Some(recipe) = queue.pop_front().filter(|_| tried.len() < ATTEMPTS) {
            let outcome = build(self.host, self.workspace, self.draft(&recipe)?, true, note)?;
            let (summary, output) = match &outcome {
                // A full disk is not the recipe's fault, and must not decide which one is used.
                Err(failed) if failed.last_lines.contains("No space left on device") => {
                    bail!("No space left for {}: {}", self.workspace.root().display(), failed.what)
                }
                Err(failed) => (failed.what.clone(), &failed.log),
                Ok(testbed) => (format!("{} tests pass", passing(testbed)), &testbed.first_log),
            };
            log.extend(
                format!("==== Attempt {}: {summary}\n{}\n", tried.len() + 1, recipe.to_toml()?)
                    .bytes()
                    .chain(output.iter().copied()),
            );
            let baseline = outcome.as_ref().ok().map(|testbed| &testbed.environment.baseline);
            if baseline.is_some_and(mostly_passes) {
                queue.clear();
            }
            let is_whole = baseline.is_some_and(|it| mostly_passes(it) && it.broken.is_empty());
            let repaired = (self.detected && !is_whole)
                .then(|| repair(&recipe, &String::from_utf8_lossy(output), &self.imported.tree));
            tried.push(recipe.clone());
            if let Some((repaired, cause)) = repaired.flatten().filter(|it| !tried.contains(&it.0))
            {
                note(&format!("Changing the recipe, because of: {cause}"));
                queue.push_front(repaired);
            }
            let score = |it: &Result<Testbed<'_>, Failed>| it.as_ref().map_or(0, passing);
            if best.as_ref().is_none_or(|best| best.is_err() || score(&outcome) > score(best)) {
                best = Some(outcome.map_err(|it| Failed { recipe: Some(recipe.into()), ..it }));
            }
        }
        Ok(best.unwrap_or_else(|| {
            Err(Failed::new("no rule gives a recipe".to_owned(), b"", Vec::new()))
        }))
    }

    pub fn draft(&self, recipe: &Recipe) -> Result<Environment> {
        let same_packages = self.earlier.iter().find(|it| {
            it.recipe.toolchain == recipe.toolchain && it.recipe.install == recipe.install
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
            baseline: Default::default(),
            moved_from: None,
            is_neutral: false,
        })
    }
}

/// Whether nine in ten pass, with a file that does not load counted as one test that fails.
pub(crate) fn mostly_passes(baseline: &Baseline) -> bool {
    let failing = baseline.tests.values().filter(|test| test.outcome.is_failure()).count();
    baseline.passing().count() >= 9 * (failing + baseline.broken.len())
}
