//! Opens a stored environment, and first builds again the layers that it has lost.

use anyhow::Result;
use swemill_store::Workspace;
use swemill_task::{Environment, Note, Timeouts};

use crate::setup::{equip, refill_cache};
use crate::{Host, Testbed, baseline, copies, install, layers};

pub fn has_lost_layer(host: &Host, workspace: &Workspace, environment: &Environment) -> bool {
    layers::missing(host, workspace, environment).is_some()
}

/// The environment keeps its id and its baseline, and so its tasks. `None` if its lock no longer
/// gives layers in which the same tests pass.
pub fn reopen<'a>(
    host: &'a Host,
    workspace: &'a Workspace,
    environment: &Environment,
    note: Note<'_>,
) -> Result<Option<Testbed<'a>>> {
    refill_cache(host, workspace, environment, note)?;
    if !has_lost_layer(host, workspace, environment) {
        return Testbed::open(host, workspace, environment.clone()).map(Some);
    }
    note(&format!("Building the lost layers of {} again", environment.repository.name));
    let is_lost = |id: &_| !layers::path(host, workspace, id).exists();
    let mut draft = environment.clone();
    draft.layers.products = None;
    draft.layers.system.take_if(|id| is_lost(id));
    let Ok(project) = equip(host, workspace, &mut draft, note)? else { return Ok(None) };
    if is_lost(&draft.layers.dependencies) {
        let installed = install::install(host, workspace, &mut draft, &project, note)?;
        if installed.is_err() || draft.solved != environment.solved {
            return Ok(None);
        }
    }
    let mut testbed = Testbed::open(host, workspace, draft)?;
    testbed.environment.copies = copies::in_layers(&testbed)?;
    let mut unseen = Vec::from_iter(environment.baseline.passing().map(|it| it.0));
    for _ in 0..Timeouts::REPEATS {
        let report = baseline::first_run(&mut testbed, None)?.report;
        unseen.retain(|id| !report.passed(id));
        if unseen.is_empty() && testbed.product_in_layers().is_none() {
            workspace.database.add_environment(&testbed.environment)?;
            return Ok(Some(testbed));
        }
    }
    Ok(None)
}
