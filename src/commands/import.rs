//! `import`: rebuilds a workspace from an export.

use std::path::Path;

use anyhow::Result;
use swemill_environment::EngineKind;
use swemill_export::Bundle;
use swemill_gate::CHECKS;
use swemill_pipeline::Relocator;
use swemill_store::{Cache, Workspace};
use swemill_task::{counted, refuse};

use crate::cli::Import;
use crate::events;
use crate::output::Output;

pub fn import(root: &Path, options: &Import, engine: EngineKind, output: Output) -> Result<()> {
    if !options.path.exists() {
        refuse!("{} does not exist. Pass what `swemill export` wrote.", options.path.display());
    }
    let cache = Cache::open()?;
    let bundle = Bundle::open(&options.path, &cache)?;
    let workspace = Workspace::create(root)?;
    let resources = options.jobs.resources(&workspace);
    let relocator = Relocator { resources, engine, base: options.base.as_deref(), checks: CHECKS };
    let imported = relocator.import(&bundle, &cache)?;
    events::finish();
    output.print(&imported, || {
        let tasks = counted(imported.tasks, "task");
        format!("Imported {tasks} into {}; {} left out", root.display(), imported.left_out)
    })?;
    anyhow::ensure!(imported.tasks > 0, "no task holds here");
    Ok(())
}
