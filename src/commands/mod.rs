//! One module for each command, or for a few that belong together.

mod agent;
mod candidates;
mod doctor;
mod grade;
mod inspect;
mod run;
mod setup;
mod verify;

use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;
use swemill_export::write_jsonl;
use swemill_store::{Workspace, write_atomically};
use swemill_task::limits::MIB;
use swemill_task::{Task, TaskId};

use crate::cli::{Cli, Command, Format};
use crate::output::{Output, counted};
use crate::user_file;

pub fn execute(cli: Cli) -> Result<ExitCode> {
    let (output, root) = (Output { json: cli.json }, &cli.workspace);
    let open = || Workspace::open(root);
    match cli.command {
        Command::Run(options) => run::run(root, &options, output)?,
        Command::Setup(source) => setup::setup(root, &source, output)?,
        Command::Candidates(options) => candidates::list(&options, output)?,
        Command::List { all } => inspect::list(&open()?, all, output)?,
        Command::Show { id } => inspect::show(&open()?, &id, output)?,
        Command::Status => inspect::status(&open()?, output)?,
        Command::Checkout { id, dir } => agent::checkout(&open()?, &id, &dir, output)?,
        Command::Shell { id, command } => return agent::shell(&open()?, &id, &command),
        Command::Grade(options) => return grade::grade(&open()?, &options, output),
        Command::Verify { ids, jobs } => {
            return verify::verify(&open()?, &ids, jobs.count(), output);
        }
        Command::Doctor => return doctor::doctor(root, output),
        Command::Export { format: Format::Jsonl, out } => {
            let workspace = open()?;
            let tasks = user_file::write(&out, |out| write_jsonl(&workspace, out))?;
            if out.as_os_str() != "-" {
                let text = || format!("Wrote {} to {}", counted(tasks, "task"), out.display());
                output.print(&json!({ "tasks": tasks, "path": out.to_string_lossy() }), text)?;
            }
        }
        Command::Gc => {
            let freed = open()?.collect_garbage()?;
            let (environments, layers) =
                (counted(freed.environments, "environment"), counted(freed.layers, "layer"));
            output.print(&freed, || {
                format!(
                    "Freed {} MiB: {environments}, {layers}, and unused logs and objects",
                    freed.bytes / MIB
                )
            })?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn task(workspace: &Workspace, id: &str) -> Result<Task> {
    workspace.database.task(&TaskId(id.trim().to_lowercase()))
}

/// The tasks that the user named, or else all.
fn chosen(workspace: &Workspace, ids: &[String], with_set_aside: bool) -> Result<Vec<TaskId>> {
    let named =
        ids.iter().map(|id| Ok(task(workspace, id)?.id)).collect::<Result<BTreeSet<_>>>()?;
    let ids = if named.is_empty() {
        workspace.database.task_ids(with_set_aside)?
    } else {
        named.into_iter().collect()
    };
    anyhow::ensure!(
        !ids.is_empty(),
        "the workspace has no tasks in use. Make some with `swemill run REPO`."
    );
    Ok(ids)
}

/// Keeps the workspace's own `tasks.jsonl` up to date. Returns the number of tasks in it.
fn refresh_tasks_file(workspace: &Workspace) -> Result<usize> {
    write_atomically(&workspace.tasks_file(), &workspace.scratch()?, |out| {
        write_jsonl(workspace, out)
    })
}
