//! `setup`, and the reading of a repository and its recipe that `run` and `candidates` share.

use std::path::Path;

use anyhow::{Context, Result};
use swemill_environment::{EngineKind, Host, check_recipe, detect, set_up};
use swemill_image::{Base, DEFAULT_BASE};
use swemill_store::{Imported, Workspace, import};
use swemill_task::limits::RECIPE_BYTES;
use swemill_task::{BaseImage, Recipe};

use super::inspect::Overview;
use crate::cli::{Setup, Source};
use crate::output::{Output, note};
use crate::user_file;

/// Everything that the user can have got wrong is found here, before a workspace is made.
pub fn read(source: &Source) -> Result<(Imported, Option<Recipe>)> {
    let recipe = source.recipe.as_deref().map(read_recipe).transpose()?;
    let imported = import(&source.repo, source.rev.as_deref())?;
    imported.notes.iter().take(5).for_each(|text| note(&format!("note: {text}")));
    if recipe.is_none() {
        detect(&imported.tree).with_context(|| format!("cannot use {}", source.repo))?;
    }
    Ok((imported, recipe))
}

fn read_recipe(path: &Path) -> Result<Recipe> {
    let recipe = Recipe::parse(&user_file::read(path, RECIPE_BYTES)?)
        .and_then(|recipe| check_recipe(&recipe).map(|()| recipe));
    recipe.with_context(|| format!("the recipe {} is not valid", path.display()))
}

/// The image that the user named, or the default for an engine that needs one.
pub fn base(host: &Host, reference: Option<&str>) -> Result<Option<BaseImage>> {
    let reference = reference.or((!host.can_be_base()).then_some(DEFAULT_BASE));
    reference.map(|it| Base::find(&host.cache, it, &note)).transpose()
}

pub fn setup(root: &Path, options: &Setup, engine: EngineKind, output: Output) -> Result<()> {
    let (imported, recipe) = read(&options.source)?;
    let workspace = Workspace::create(root)?;
    let _claim = workspace.claim()?;
    let host = Host::open(engine, &note)?;
    let base = base(&host, options.base.as_deref())?;
    let testbed = set_up(&host, &workspace, &imported, recipe, base, &note)?;
    let overview = Overview::new(&workspace, &testbed.environment)?;
    output.print(&overview, || overview.text())
}
