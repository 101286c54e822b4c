//! From a repository to its environment: reuse one that fits, or try each recipe in turn.

use std::fs;

use anyhow::{Result, bail};
use swemill_harness::tail;
use swemill_sandbox::check_interrupt;
use swemill_store::{Imported, Workspace};
use swemill_task::{Base, Environment, EnvironmentId, InMemory, Layers, Lock, Recipe, digest};

use crate::testbed::missing_layer;
use crate::toolchain::{self, CLOCK, TOOLCHAIN};
use crate::{Host, Note, Testbed, baseline, copies, detect, ecosystem, install};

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
    note: Note<'_>,
) -> Result<Testbed<'a>> {
    let is_detected = recipe.is_none();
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
        .find(|it| recipes.contains(&it.recipe) && it.base.fingerprint == host.fingerprint)
    {
        // The cache is not part of the workspace, and the lock gives the same layer again.
        if missing_layer(host, workspace, environment).is_some() {
            toolchain::provide(host, TOOLCHAIN, &environment.lock.toolchain, note)?;
            clock_layer(host, note)?;
        }
        if missing_layer(host, workspace, environment).is_none() {
            offer(&environment.recipe)?;
            return Testbed::open(host, workspace, environment.clone());
        }
    }

    let mut failures = Vec::new();
    for recipe in &recipes {
        let same_packages = earlier.iter().find(|it| {
            it.recipe.toolchain == recipe.toolchain && it.recipe.install == recipe.install
        });
        let mut repository = imported.repository.clone();
        repository.license = ecosystem::of(recipe)?.license(&imported.tree);
        let draft = Environment {
            id: EnvironmentId::default(),
            repository,
            source: source.clone(),
            solved: source.clone(),
            recipe: recipe.clone(),
            detected: is_detected,
            base: Base { fingerprint: host.fingerprint.clone(), ..Base::default() },
            layers: Layers::default(),
            lock: same_packages.map_or_else(Lock::default, |it| it.lock.clone()),
            untracked: Vec::new(),
            modules: Default::default(),
            copies: Vec::new(),
            clock: Default::default(),
            baseline: Default::default(),
        };
        match build(host, workspace, imported, draft, note)? {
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

fn build<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    imported: &Imported,
    mut environment: Environment,
    note: Note<'_>,
) -> Result<Result<Testbed<'a>, Failed>> {
    let (recipe, lock) = (&environment.recipe, &environment.lock.toolchain);
    let toolchain = toolchain::provide(
        host,
        TOOLCHAIN,
        if lock.is_empty() { &recipe.toolchain } else { lock },
        note,
    )?;
    let project = copies::project(&environment, &imported.tree, &InMemory)?;
    (environment.layers.toolchain, environment.lock.toolchain) = (toolchain.layer, toolchain.lock);
    environment.layers.clock = clock_layer(host, note)?;
    environment.base.masks = copies::masks(&project);

    if let Err(failed) = install::install(host, workspace, &mut environment, &project, note)? {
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
    let Environment { repository, source, solved, recipe, base, layers, .. } = &testbed.environment;
    let parts = [
        &repository.name,
        &source.0,
        &solved.0,
        &recipe.to_toml()?,
        &base.fingerprint,
        &layers.toolchain.0,
        &layers.dependencies.0,
    ];
    testbed.environment.id = EnvironmentId(digest(parts)[..16].to_owned());
    Ok(Ok(testbed))
}

/// Without the library, only the time zone is varied.
fn clock_layer(host: &Host, note: Note<'_>) -> Result<Option<swemill_task::LayerId>> {
    let clock = toolchain::provide(host, CLOCK, &[CLOCK_PACKAGE.to_owned()], note);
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
