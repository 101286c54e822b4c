//! Sets a repository up, and mends the environments that its tasks stand on.

use anyhow::Result;
use swemill_environment::{Host, Testbed, has_lost_layer, reopen};
use swemill_families::Job;
use swemill_image::{Base, DEFAULT_BASE};
use swemill_task::{BaseImage, Note};

/// The image that the user named, or the default for an engine that needs one.
pub fn base_image(
    host: &Host,
    reference: Option<&str>,
    note: Note<'_>,
) -> Result<Option<BaseImage>> {
    let reference = reference.or((!host.can_be_base()).then_some(DEFAULT_BASE));
    reference.map(|it| Base::find(&host.cache, it, note)).transpose()
}

pub fn set_up<'a>(job: &Job<'a>) -> Result<Testbed<'a>> {
    let testbed = job.set_up()?;
    rebuild_lost(job).map(|()| testbed)
}

/// Builds the lost layers again, in each of the repository's environments that has tasks. One that
/// cannot be mended does not keep the command from its own work.
pub(crate) fn rebuild_lost(job: &Job<'_>) -> Result<()> {
    let Job { host, workspace, .. } = job;
    for environment in workspace.database.environments()? {
        if environment.repository.name != job.name()
            || !has_lost_layer(host, workspace, &environment)
            || !workspace.database.has_tasks(&environment.id)?
        {
            continue;
        }
        let cause = match reopen(host, workspace, &environment, &|text| job.note(text)) {
            Ok(Some(_)) => continue,
            Ok(None) => "its lock no longer gives layers in which the same tests pass".to_owned(),
            Err(error) => format!("{error:#}"),
        };
        swemill_task::check_interrupt()?;
        job.note(&format!("note: the environment {} still lacks a layer: {cause}", environment.id));
    }
    Ok(())
}
