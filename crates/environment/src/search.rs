//! From a repository to its environment: reuse one that fits, or search for a recipe.

use std::fs;

use anyhow::{Result, bail};
use swemill_store::{Imported, Workspace};
use swemill_task::{BaseImage, Environment, Recipe};

use crate::detect::ranked;
use crate::failed::Failed;
use crate::recipe_search::{Packages, Search};
use crate::repair::dated;
use crate::setup::base_of;
use crate::{Agent, Host, Note, Testbed, detect, reopen};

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
    let mut seen = Vec::new();
    recipes.retain(|it| {
        !seen.contains(it) && {
            seen.push(it.clone());
            true
        }
    });
    let (source, name) = (workspace.objects.save(&imported.tree)?, &imported.repository.name);
    let mut earlier = workspace.database.environments()?;
    earlier.retain(|it| it.repository.name == *name);
    let siblings = earlier.iter().filter(|_| packages == Packages::OfItsDay);
    let sibling =
        siblings.min_by_key(|it| it.repository.time.abs_diff(imported.repository.time)).cloned();
    earlier.retain(|it| it.source == source);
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

    let search = Search { host, workspace, imported, source, base, earlier, sibling, detected };
    let mut log = Vec::new();
    let found = match agent {
        Some(agent) => agent.search(&search, &recipes, &mut log, note),
        None => search.best(&recipes, &mut log, note),
    };
    // A search that was interrupted has a log too.
    let log = workspace.write_log(&format!("setup-{}", name.replace('/', "__")), &log);
    let (found, log) = (found?, log?);
    let last =
        found.as_ref().map_or_else(|it| it.recipe.as_deref(), |it| Some(&it.environment.recipe));
    last.or(recipes.first()).map(offer).transpose()?;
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
