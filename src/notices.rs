//! Tells the user of what a workspace holds back, and how to get it.

use anyhow::Result;
use swemill_store::Workspace;
use swemill_task::counted;

use crate::output::note;

pub fn tell_of_leaks(workspace: &Workspace) -> Result<()> {
    let database = &workspace.database;
    let count = database.task_ids(false)?.len().saturating_sub(database.count_without_leaks()?);
    if count > 0 {
        note(&format!(
            "Leaving out {} whose answer an agent could read. `--label answer_in_dependency,solution_leak` takes those.",
            counted(count, "task")
        ));
    }
    Ok(())
}

pub fn tell_of_old_checks(workspace: &Workspace) -> Result<()> {
    let tasks = workspace.database.outdated_task_ids()?.len();
    if tasks > 0 {
        let tasks = counted(tasks, "task");
        note(&format!(
            "Cheats can be paid on {tasks} with the label old_checks. `swemill verify` adds held-out checks and decoys."
        ));
    }
    let attempts = workspace.database.outdated_attempts()?;
    if attempts > 0 {
        let attempts = counted(attempts, "attempt");
        note(&format!(
            "Training exports and pass rates leave out {attempts} paid under weaker checks, until `swemill regrade` is run."
        ));
    }
    Ok(())
}
