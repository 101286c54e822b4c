//! Builds one recipe's environment, or an existing one again on another base.

use anyhow::{Result, bail};
use swemill_store::Workspace;
use swemill_task::{
    Base, BaseImage, Environment, EnvironmentId, Layers, check_interrupt, digest, unless_rejected,
};

use crate::failed::Failed;
use crate::toolchain::{self, CLOCK, TOOLCHAIN, Unsolvable};
use crate::{Host, Note, TestRun, Testbed, base, baseline, copies, install, layers, services};

const CLOCK_PACKAGE: &str = "libfaketime=0.9";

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
        Err(Failed { what, last_lines, log, .. }) => {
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

pub(crate) fn base_of(host: &Host, image: Option<BaseImage>) -> Base {
    let fingerprint = image.as_ref().map_or(&host.fingerprint, |it| &it.id.0).clone();
    Base { fingerprint, image, ..Base::default() }
}

/// The cache is not part of the workspace, and the lock gives the same layer again.
pub(crate) fn refill_cache(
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

/// All three stages.
pub(crate) fn build<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    mut environment: Environment,
    installs: bool,
    note: Note<'_>,
) -> Result<Result<Testbed<'a>, Failed>> {
    unless_rejected!(fill_layers(host, workspace, &mut environment, installs, note)?);
    let (testbed, first) = unless_rejected!(try_suite(host, workspace, environment, note)?);
    complete(testbed, first, note)
}

/// The first stage. Returns what `install` printed.
pub(crate) fn fill_layers(
    host: &Host,
    workspace: &Workspace,
    environment: &mut Environment,
    installs: bool,
    note: Note<'_>,
) -> Result<Result<Vec<u8>, Failed>> {
    let project = unless_rejected!(equip(host, workspace, environment, note)?);
    match installs {
        true => install::install(host, workspace, environment, &project, note),
        false => Ok(Ok(Vec::new())),
    }
}

/// The second stage: one run, in which some test passes.
pub(crate) fn try_suite<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    environment: Environment,
    note: Note<'_>,
) -> Result<Result<(Testbed<'a>, TestRun), Failed>> {
    let mut testbed = Testbed::open(host, workspace, environment)?;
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
    Ok(baseline::begin(&mut testbed, note)?.map(|first| (testbed, first)))
}

/// The third stage: the rest of the baseline, and the environment's id.
pub(crate) fn complete<'a>(
    mut testbed: Testbed<'a>,
    first: TestRun,
    note: Note<'_>,
) -> Result<Result<Testbed<'a>, Failed>> {
    unless_rejected!(baseline::complete(&mut testbed, first, note)?);
    testbed.environment.copies = copies::in_layers(&testbed)?;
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

/// Fills in the layers below the dependencies, and what hides the host's copies of the project.
pub(crate) fn equip(
    host: &Host,
    workspace: &Workspace,
    environment: &mut Environment,
    note: Note<'_>,
) -> Result<Result<swemill_leak::Project, Failed>> {
    if let Err(failed) = base::prepare(host, workspace, environment, note)? {
        return Ok(Err(failed));
    }
    let (recipe, lock, image) =
        (&environment.recipe, &environment.lock.toolchain, environment.base.image.as_ref());
    let packages = &if lock.is_empty() { services::packages(recipe) } else { lock.clone() };
    let toolchain = match toolchain::provide(host, image, TOOLCHAIN, packages, note) {
        Ok(toolchain) => toolchain,
        Err(error) => {
            let Unsolvable(what, output) = error.downcast()?;
            return Ok(Err(Failed::new(what, &output, output.clone())));
        }
    };
    let project = copies::project(
        environment,
        &workspace.objects.load(&environment.source)?,
        &workspace.objects,
    )?;
    environment.layers.clock = clock_layer(host, image, note)?;
    (environment.layers.toolchain, environment.lock.toolchain) = (toolchain.layer, toolchain.lock);
    if environment.base.image.is_none() {
        environment.base.masks = copies::masks(&project);
    }
    Ok(Ok(project))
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
