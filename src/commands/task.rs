//! `task`: change what a workspace holds of one task.

use anyhow::Result;
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_pipeline::edit_statement;
use swemill_store::Workspace;
use swemill_task::limits::MIB;

use crate::cli::TaskCommand;
use crate::output::{Output, note};
use crate::user_file;

pub fn task(
    workspace: &Workspace,
    command: &TaskCommand,
    engine: EngineKind,
    output: Output,
) -> Result<()> {
    let TaskCommand::Edit { id, statement } = command;
    let text = user_file::read(statement, MIB)?.replace("\r\n", "\n");
    for id in super::chosen::tasks(workspace, std::slice::from_ref(id), true)? {
        edit_statement(&Host::open(engine, &note)?, workspace, &id, &text)?;
        output.print(&json!({ "instance_id": id }), || format!("{id} has the new statement"))?;
    }
    Ok(())
}
