//! From a repository to its environment: reuse one that fits, or try each recipe in turn.

use std::fs;

use anyhow::{Result, bail};
use swemill_harness::tail;
use swemill_sandbox::check_interrupt;
use swemill_store::{Imported, Workspace};
use swemill_task::{Base, BaseImage, Environment, EnvironmentId, Layers, Lock, Recipe, digest};

use crate::toolchain::{self, CLOCK, TOOLCHAIN};
use crate::{Host, Note, Testbed, base, baseline, copies, detect, ecosystem, install, layers};

const CLOCK_PACKAGE: &str = "libfaketime=0.9";

/// Why a recipe gave no environment.
pub struct Failed {
    what: String,
    last_lines: String,
    log: Vec<u8>,
}

impl Failed {
    pub fn new(what: String, output: &[u8], log: Vec<u8>) -> Self {
        Self { what, last_lines: tail(output, 12), log }
    }
}

/// With no `recipe`, one is detected and written into the workspace for the user to edit.
pub fn set_up<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    imported: &Imported,
    recipe: Option<Recipe>,
    image: Option<BaseImage>,
    note: Note<'_>,
) -> Result<Testbed<'a>> {
    let (is_detected, base) = (recipe.is_none(), base_of(host, image));
    let recipes = recipe.map_or_else(|| detect(&imported.tree), |recipe| Ok(vec![recipe]))?;
    let (source, name) = (workspace.objects.save(&imported.tree)?, &imported.repository.name);
    let mut earlier = workspace.database.environments()?;
    earlier.retain(|it| it.source == source && it.repository.name == *name);
    earlier.reverse();
    let offer = |recipe: &Recipe| {
        if is_detected { offer_recipe(workspace, name, recipe, &recipes, note) } else { Ok(()) }
    };

    if let Some(environment) = earlier
        .iter()
        .find(|it| recipes.contains(&it.recipe) && it.base.fingerprint == base.fingerprint)
    {
        refill_cache(host, workspace, environment, note)?;
        if layers::missing(host, workspace, environment).is_none() {
            offer(&environment.recipe)?;
            return Testbed::open(host, workspace, environment.clone());
        }
    }

    let mut failures = Vec::new();
    for recipe in &recipes {
        let same_packages = earlier.iter().find(|it| {
            it.recipe.toolchain == recipe.toolchain && it.recipe.install == recipe.install
        });
        let same_system = |it: &&Environment| {
            it.recipe.system == recipe.system && it.base.fingerprint == base.fingerprint
        };
        let mut system =
            earlier.iter().filter(same_system).filter_map(|it| it.layers.system.clone());
        let mut repository = imported.repository.clone();
        repository.license = ecosystem::of(recipe)?.license(&imported.tree);
        let draft = Environment {
            id: EnvironmentId::default(),
            repository,
            source: source.clone(),
            solved: source.clone(),
            recipe: recipe.clone(),
            detected: is_detected,
            base: base.clone(),
            layers: Layers {
                system: system.find(|id| layers::path(host, workspace, id).exists()),
                ..Layers::default()
            },
            lock: same_packages.map_or_else(Lock::default, |it| it.lock.clone()),
            untracked: Vec::new(),
            modules: Default::default(),
            copies: Vec::new(),
            clock: Default::default(),
            baseline: Default::default(),
            moved_from: None,
        };
        match build(host, workspace, draft, true, note)? {
            Ok(testbed) => {
                offer(recipe)?;
                workspace.database.add_environment(&testbed.environment)?;
                return Ok(testbed);
            }
            // A full disk is not the recipe's fault, and must not decide which one is used.
            Err(failed) if failed.last_lines.contains("No space left on device") => {
                bail!("No space left for {}: {}", workspace.root().display(), failed.what)
            }
            Err(failed) => failures.push(failed),
        }
    }

    offer(&recipes[0])?;
    let logs: Vec<&[u8]> = failures.iter().map(|failed| &failed.log[..]).collect();
    let log = workspace.write_log(
        &format!("setup-{}", name.replace('/', "__")),
        &logs.join(&b"\n==== The next recipe\n"[..]),
    )?;
    let advice = match is_detected {
        true => format!("Edit {} and pass it with --recipe", workspace.recipe_file(name).display()),
        false => "Edit the recipe and repeat the command".to_owned(),
    };
    let Failed { what, last_lines, .. } = &failures[0];
    bail!(
        "cannot set up {name}: {what}.\n\n    {}\n\nThe whole log is {}\n{advice}. `toolchain` takes any conda-forge package, \
         `install` any command, and `test.command` any option of the runner.",
        last_lines.replace('\n', "\n    "),
        log.display()
    )
}

/// The same environment on another base, or on the same one again, with a new baseline. It keeps its
/// dependencies if the workspace has them, and otherwise installs them from its lock.
pub fn move_to<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    old: &Environment,
    image: Option<BaseImage>,
    note: Note<'_>,
) -> Result<Testbed<'a>> {
    let base = base_of(host, image);
    for moved in workspace.database.environments()? {
        if moved.moved_from.as_ref() == Some(&old.id) && moved.base.fingerprint == base.fingerprint
        {
            refill_cache(host, workspace, &moved, note)?;
            return Testbed::open(host, workspace, moved);
        }
    }
    let place = base.image.as_ref().map_or("this host".to_owned(), |it| it.reference.clone());
    note(&format!("Setting up {} on {place}", old.repository.name));
    let layers = Layers { dependencies: old.layers.dependencies.clone(), ..Layers::default() };
    let installs = !layers::path(host, workspace, &layers.dependencies).exists();
    let draft = Environment { base, layers, moved_from: Some(old.id.clone()), ..old.clone() };
    match build(host, workspace, draft, installs, note)? {
        Ok(testbed) => workspace.database.add_environment(&testbed.environment).map(|()| testbed),
        Err(Failed { what, last_lines, log }) => {
            let name = &old.repository.name;
            let log = workspace.write_log(&format!("setup-{}", name.replace('/', "__")), &log)?;
            bail!(
                "cannot set up {name} on {place}: {what}.\n\n    {}\n\nThe whole log is {}\n\
 Name another --base, or make its tasks with `swemill run --base IMAGE` and a recipe with `system` packages.",
                last_lines.replace('\n', "\n    "),
                log.display()
            )
        }
    }
}

fn base_of(host: &Host, image: Option<BaseImage>) -> Base {
    let fingerprint = image.as_ref().map_or(&host.fingerprint, |it| &it.id.0).clone();
    Base { fingerprint, image, ..Base::default() }
}

/// The cache is not part of the workspace, and the lock gives the same layer again.
fn refill_cache(
    host: &Host,
    workspace: &Workspace,
    environment: &Environment,
    note: Note<'_>,
) -> Result<()> {
    if layers::missing(host, workspace, environment).is_some() {
        let image = environment.base.image.as_ref();
        toolchain::provide(host, image, TOOLCHAIN, &environment.lock.toolchain, note)?;
        clock_layer(host, image, note)?;
        let _ = base::prepare(host, workspace, &mut environment.clone(), note)?;
    }
    Ok(())
}

fn build<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    mut environment: Environment,
    installs: bool,
    note: Note<'_>,
) -> Result<Result<Testbed<'a>, Failed>> {
    if let Err(failed) = base::prepare(host, workspace, &mut environment, note)? {
        return Ok(Err(failed));
    }
    let (recipe, lock, image) =
        (&environment.recipe, &environment.lock.toolchain, environment.base.image.as_ref());
    let packages = if lock.is_empty() { &recipe.toolchain } else { lock };
    let toolchain = toolchain::provide(host, image, TOOLCHAIN, packages, note)?;
    let project = copies::project(
        &environment,
        &workspace.objects.load(&environment.source)?,
        &workspace.objects,
    )?;
    environment.layers.clock = clock_layer(host, image, note)?;
    (environment.layers.toolchain, environment.lock.toolchain) = (toolchain.layer, toolchain.lock);
    if environment.base.image.is_none() {
        environment.base.masks = copies::masks(&project);
    }
    if installs
        && let Err(failed) = install::install(host, workspace, &mut environment, &project, note)?
    {
        return Ok(Err(failed));
    }

    let mut testbed = Testbed::open(host, workspace, environment)?;
    testbed.environment.copies = copies::in_layers(&testbed)?;
    if let Some(product) = testbed.product_in_layers() {
        let what = format!(
            "`install` leaves {product}, which is compiled from the project's source and gives agents the answer"
        );
        return Ok(Err(Failed::new(
            what,
            b"Build the project under `build`, which runs before every test run.",
            Vec::new(),
        )));
    }
    if let Err(failed) = baseline::take(&mut testbed, note)? {
        return Ok(Err(failed));
    }
    let Environment { repository, source, solved, recipe, base, layers, moved_from, .. } =
        &testbed.environment;
    let parts = [
        &repository.name,
        &source.0,
        &solved.0,
        &recipe.to_toml()?,
        &base.fingerprint,
        &layers.toolchain.0,
        &layers.dependencies.0,
    ];
    let more = layers
        .system
        .iter()
        .chain(&layers.git)
        .map(|it| &it.0)
        .chain(moved_from.iter().map(|it| &it.0));
    testbed.environment.id = EnvironmentId(digest(parts.into_iter().chain(more))[..16].to_owned());
    Ok(Ok(testbed))
}

/// Without the library, only the time zone is varied.
fn clock_layer(
    host: &Host,
    image: Option<&BaseImage>,
    note: Note<'_>,
) -> Result<Option<swemill_task::LayerId>> {
    let clock = toolchain::provide(host, image, CLOCK, &[CLOCK_PACKAGE.to_owned()], note);
    check_interrupt()?;
    Ok(clock
        .inspect_err(|_| note("Cannot install libfaketime, so the clock is not shifted"))
        .ok()
        .map(|it| it.layer))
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
