//! Writes tasks for other tools.

mod row;

use std::io::Write;

use anyhow::Result;
use swemill_store::Workspace;

pub use row::Row;

/// Writes a line for each task that is not set aside, in the order of their ids. Returns how many.
pub fn write_jsonl(workspace: &Workspace, out: &mut dyn Write) -> Result<usize> {
    let (environments, ids) =
        (workspace.database.environments()?, workspace.database.task_ids(false)?);
    for id in &ids {
        serde_json::to_writer(
            &mut *out,
            &Row::new(workspace, &environments, &workspace.database.task(id)?)?,
        )?;
        out.write_all(b"\n")?;
    }
    Ok(ids.len())
}
