//! From a repository to its environment: reuse one that fits, or try recipes and their repairs in turn.

use std::collections::VecDeque;
use std::fs;

use anyhow::{Result, bail};
use swemill_store::{Imported, Workspace};
use swemill_task::{Base, BaseImage, Baseline, Environment, Layers, Lock, Recipe, TreeId};

use crate::detect::ranked;
use crate::failed::Failed;
use crate::repair::{dated, repair};
use crate::setup::{base_of, build};
use crate::{Agent, Host, Note, Testbed, detect, layers, license_of, reopen};

/// Recipes and repairs together.
const ATTEMPTS: usize = 8;

/// Which releases of its dependencies a detected recipe tries first.
#[derive(Clone, Copy, PartialEq)]
pub enum Packages {
    Newest,
    OfItsDay,
}

/// What the user has said about a set-up.
pub struct SetupOptions<'a> {
    pub recipe: Option<Recipe>,
    pub image: Option<BaseImage>,
    pub packages: Packages,
    /// It takes over where detected recipes fail.
    pub agent: Option<Agent<'a>>,
}

/// No recipe gave an environment. Any other error of [`set_up`] says nothing about the repository.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoEnvironment(pub String);

/// With no `recipe`, one is detected and written into the workspace for the user to edit.
pub fn set_up<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    imported: &Imported,
    SetupOptions { recipe, image, packages, agent }: SetupOptions<'_>,
    note: Note<'_>,
) -> Result<Testbed<'a>> {
    let (detected, base) = (recipe.is_none(), base_of(host, image));
    let agent = agent.filter(|_| detected);
    let find = if agent.is_some() { ranked } else { detect };
    let mut recipes = recipe.map_or_else(|| find(&imported.tree), |recipe| Ok(vec![recipe]))?;
    recipes.iter_mut().for_each(|it| it.folder.clone_from(&imported.folder));
    let dated =
        recipes.iter().filter(|_| detected).filter_map(|it| dated(it, imported.repository.time));
    match (packages, Vec::from_iter(dated)) {
        (Packages::Newest, dated) => dated.into_iter().take(1).for_each(|it| recipes.insert(1, it)),
        (Packages::OfItsDay, dated) => drop(recipes.splice(0..0, dated)),
    }
    let (source, name) = (workspace.objects.save(&imported.tree)?, &imported.repository.name);
    let mut earlier = workspace.database.environments()?;
    earlier.retain(|it| it.source == source && it.repository.name == *name);
    earlier.reverse();
    let offer = |recipe: &Recipe| {
        // The file is for the repository as it is now, if that has been set up.
        let is_offered = packages == Packages::Newest || !workspace.recipe_file(name).exists();
        if detected && is_offered {
            offer_recipe(workspace, name, recipe, &recipes, note)
        } else {
            Ok(())
        }
    };

    let fits = |it: &&Environment| {
        (recipes.contains(&it.recipe) || detected && it.detected)
            && it.base.fingerprint == base.fingerprint
    };
    if let Some(environment) = earlier.iter().find(fits)
        && let Some(testbed) = reopen(host, workspace, environment, note)?
    {
        offer(&environment.recipe)?;
        return Ok(testbed);
    }

    let search = Search { host, workspace, imported, source, base, earlier, detected };
    let mut log = Vec::new();
    let found = match agent {
        Some(agent) => agent.search(&search, &recipes, &mut log, note)?,
        None => search.best(&recipes, &mut log, note)?,
    };
    let log = workspace.write_log(&format!("setup-{}", name.replace('/', "__")), &log)?;
    found
        .as_ref()
        .map(|it| &it.environment.recipe)
        .ok()
        .or(recipes.first())
        .map(offer)
        .transpose()?;
    let Failed { what, last_lines, .. } = match found {
        Ok(testbed) => {
            return workspace.database.add_environment(&testbed.environment).map(|()| testbed);
        }
        Err(failed) => failed,
    };
    let advice = match detected {
        true if recipes.is_empty() => "Write a recipe and pass it with --recipe".to_owned(),
        true => format!("Edit {} and pass it with --recipe", workspace.recipe_file(name).display()),
        false => "Edit the recipe and repeat the command".to_owned(),
    };
    bail!(NoEnvironment(format!(
        "cannot set up {name}: {what}.\n\n    {}\n\nThe whole log is {}\n{advice}. `toolchain` takes any conda-forge package, \
 `install` any command, and `test.command` any option of the runner.",
        last_lines.replace('\n', "\n    "),
        log.display()
    )))
}

pub(crate) struct Search<'a, 'b> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    pub imported: &'b Imported,
    pub source: TreeId,
    pub base: Base,
    /// The environments of the same tree, newest first.
    earlier: Vec<Environment>,
    /// A recipe that the user wrote is never changed.
    detected: bool,
}

impl<'a> Search<'a, '_> {
    /// The environment in which most tests pass, or else the first failure.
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
            tried.push(recipe);
            if let Some((repaired, cause)) = repaired.flatten().filter(|it| !tried.contains(&it.0))
            {
                note(&format!("Changing the recipe, because of: {cause}"));
                queue.push_front(repaired);
            }
            let score = |it: &Result<Testbed<'_>, Failed>| it.as_ref().map_or(0, passing);
            if best.as_ref().is_none_or(|best| score(&outcome) > score(best)) {
                best = Some(outcome);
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

/// Writes the detected recipe, but never over one that the user has edited.
fn offer_recipe(
    workspace: &Workspace,
    name: &str,
    recipe: &Recipe,
    detected: &[Recipe],
    note: Note<'_>,
) -> Result<()> {
    let path = workspace.recipe_file(name);
    let earlier = workspace.database.environments()?;
    let mut ours =
        detected.iter().chain(earlier.iter().filter(|it| it.detected).map(|it| &it.recipe));
    match fs::read(&path) {
        Ok(text) if !ours.any(|it| it.to_toml().is_ok_and(|ours| ours.as_bytes() == text)) => {
            note(&format!(
                "{} has your edits, which count only if you pass it with --recipe",
                path.display()
            ));
            Ok(())
        }
        _ => workspace.write(&path, recipe.to_toml()?.as_bytes()),
    }
}
