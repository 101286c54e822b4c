//! `setup`, and the reading of a repository and its recipe that `run` and `candidates` share.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;
use swemill_environment::{EngineKind, Host, check_recipe, detect, inner_projects};
use swemill_image::{Base, DEFAULT_BASE};
use swemill_model::Settings;
use swemill_sandbox::check_interrupt;
use swemill_store::{Workspace, import, redacted};
use swemill_task::limits::RECIPE_BYTES;
use swemill_task::{BaseImage, ModelStage, Recipe, Shard};

use super::inspect::Overview;
use crate::cli::{Setup, Source};
use crate::job::{Given, Job};
use crate::models::with_models;
use crate::output::{Output, note};
use crate::{repository_list, user_file};

/// Everything that the user can have got wrong is found here, before a workspace is made.
/// With an agent, no rule has to fit.
pub fn read(source: &Source, has_agent: bool) -> Result<Given> {
    read_with(source, source.recipe.as_deref().map(read_recipe).transpose()?, has_agent)
}

/// The same, with the recipe that `source` names.
pub fn read_with(source: &Source, recipe: Option<Recipe>, has_agent: bool) -> Result<Given> {
    let mut imported = import(&source.repo, source.rev.as_deref())?;
    imported.notes.iter().take(5).for_each(|text| note(&format!("note: {text}")));
    if let Some(folder) = recipe.as_ref().and_then(|it| it.folder.as_ref()) {
        imported.narrow(folder)?;
    } else if recipe.is_none() {
        if let [largest, others @ ..] = &inner_projects(&imported.tree)?[..] {
            let others = others.iter().take(5).map(|it| format!(", not {it}")).collect::<String>();
            note(&format!(
                "note: using the project in {largest}{others}. `folder` in a recipe picks one"
            ));
            imported.narrow(largest)?;
        }
        if !has_agent {
            detect(&imported.tree).with_context(|| format!("cannot use {}", source.repo))?;
        }
    }
    Ok(Given { imported, recipe, pull_requests: source.pull_requests.clone() })
}

pub fn read_recipe(path: &Path) -> Result<Recipe> {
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
    let settings = options.models.settings(|it| it == ModelStage::Setup)?;
    each(root, (options, &settings, Shard::WHOLE), engine, output, |job| {
        let testbed = job.set_up()?;
        let overview = Overview::new(testbed.workspace, &testbed.environment)?;
        output.print(&overview, || overview.text())
    })
}

/// The repositories, if `source` is a list, and the part of each one's candidates to take. Shards
/// divide a list that has enough for all, so that each repository is set up once.
pub fn listed(source: &Source, shard: Shard) -> Result<(Option<Vec<Source>>, Shard)> {
    let path = Path::new(&source.repo);
    Ok(
        match repository_list::is_list(path)
            .then(|| repository_list::read(path, source))
            .transpose()?
        {
            Some(list) if list.len() >= shard.count => (
                Some(list.into_iter().skip(shard.index).step_by(shard.count).collect()),
                Shard::WHOLE,
            ),
            list => (list, shard),
        },
    )
}

/// Reads the repository, or each of a list, and hands it to `work`. In a list, one that fails is
/// reported and the rest go on.
pub fn each(
    root: &Path,
    (options, settings, shard): (&Setup, &Settings, Shard),
    engine: EngineKind,
    output: Output,
    work: impl Fn(&Job<'_>) -> Result<()>,
) -> Result<()> {
    let (list, shard) = listed(&options.source, shard)?;
    let read = |source: &Source| read(source, settings.models.contains_key(&ModelStage::Setup));
    let single = list.is_none().then(|| read(&options.source)).transpose()?;
    let workspace = Workspace::create(root)?;
    let _claim = workspace.claim()?;
    let host = Host::open(engine, &note)?;
    let base = base(&host, options.base.as_deref())?;
    with_models(&options.models, settings, &workspace.database, |models| {
        let one = |given| {
            work(&Job {
                host: &host,
                workspace: &workspace,
                base: base.clone(),
                given,
                models,
                shard,
            })
        };
        match list {
            Some(list) => each_of_list(&list, output, |source| read(source).and_then(one)),
            None => single.map_or(Ok(()), one),
        }
    })
}

pub fn each_of_list(
    list: &[Source],
    output: Output,
    mut work: impl FnMut(&Source) -> Result<()>,
) -> Result<()> {
    let mut failures = Vec::new();
    for (number, source) in list.iter().enumerate() {
        let name = redacted(&source.repo);
        note(&format!("[{}/{}] {name}", number + 1, list.len()));
        if let Err(error) = work(source) {
            check_interrupt()?;
            let error = format!("{error:#}");
            output
                .print(&json!({ "source": name, "error": error }), || format!("{name}: {error}"))?;
            failures.push(format!("\n  {name}: {}", error.lines().next().unwrap_or_default()));
        }
    }
    output.remark(&format!(
        "\n{} of {} succeeded{}",
        list.len() - failures.len(),
        list.len(),
        failures.concat()
    ))?;
    anyhow::ensure!(failures.len() < list.len(), "no repository of the list succeeded");
    Ok(())
}
