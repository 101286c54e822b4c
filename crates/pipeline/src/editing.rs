//! Gives a task the statement that a user has written.

use anyhow::Result;
use swemill_environment::Host;
use swemill_gate::{Gates, edit};
use swemill_store::Workspace;
use swemill_task::{TaskId, refuse};

use crate::tasks_file;

/// A text that gives the fix away, or whose example does not show the bug, changes nothing.
pub fn edit_statement(host: &Host, workspace: &Workspace, id: &TaskId, text: &str) -> Result<()> {
    workspace.check_writable()?;
    let task = workspace.database.task(id)?;
    let gates = Gates::new(Ok(host), workspace);
    let renewal = match edit(&task, &gates.of(&task)?.context, text)? {
        Ok(renewal) => renewal,
        Err(finding) => refuse!("{id} keeps its statement, since with the new one {finding}"),
    };
    let stored = workspace.database.update_task(id, |task| {
        task.review.set_judgement(None);
        task.review.curation.note_edit();
        task.problem = renewal.problem.clone();
        task.renew(renewal);
    });
    tasks_file::after(workspace, stored).map(drop)
}
