//! `task`: act on a review.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_pipeline::{edit_statement, refresh_tasks_file};
use swemill_store::Workspace;
use swemill_task::limits::MIB;
use swemill_task::{Label, Mark, TaskId, counted, refuse};

use super::chosen;
use crate::cli::{Chosen, Filters, TaskCommand};
use crate::output::{Output, note};
use crate::{table, user_file};

pub fn task(
    workspace: &Workspace,
    command: &TaskCommand,
    engine: EngineKind,
    output: Output,
) -> Result<()> {
    workspace.check_writable()?;
    let marks = match command {
        TaskCommand::Edit { id, statement } => {
            let text = user_file::read(statement, MIB)?.replace("\r\n", "\n");
            if text.trim().is_empty() {
                refuse!("{} is empty", statement.display());
            }
            let id = chosen::task(workspace, id)?.id;
            edit_statement(&Host::open(engine, &note)?, workspace, &id, &text)?;
            return output
                .print(&json!({ "instance_id": id }), || format!("{id} has the new statement"));
        }
        TaskCommand::Drop { reason, chosen: Chosen { ids, filters } } => {
            for_each(workspace, ids, filters, Mark::new("drop", reason)?)?
        }
        TaskCommand::Restore { reason: None, chosen: Chosen { ids, filters } } => {
            for_each(workspace, ids, filters, Mark::Restore)?
        }
        TaskCommand::Restore { reason: Some(reason), chosen: Chosen { ids, filters } } => {
            let (passing, mut marks) =
                (chosen::filtered(workspace, ids, filters, true)?, Vec::new());
            for id in workspace.database.dropped_task_ids()? {
                let is_it =
                    workspace.database.task(&id)?.review.curation.dropped() == Some(reason.trim());
                marks.extend(
                    (is_it && passing.binary_search(&id).is_ok()).then_some((id, Mark::Restore)),
                );
            }
            ensure!(
                !marks.is_empty(),
                "no task was dropped for that reason. `swemill show ID` tells a task's."
            );
            marks
        }
        TaskCommand::Label { words, remove, filters } => {
            let (name, ids) = words.split_last().context("name the label")?;
            let is_id = name.len() > 3 && name.contains(|it: char| it.is_ascii_digit());
            if is_id && !remove && workspace.database.resolve(name).ok().flatten().is_some() {
                refuse!(
                    "`{name}` is a task. The label comes last, as in `swemill task label {name} parsing`."
                );
            }
            let mark = Mark::new(if *remove { "unlabel" } else { "label" }, name)?;
            for_each(workspace, ids, filters, mark)?
        }
        TaskCommand::Apply { file } => read(workspace, file)?,
    };
    workspace.database.mark(&marks)?;
    let in_use = refresh_tasks_file(workspace)?;
    BTreeSet::from_iter(marks.iter().map(|it| &it.0))
        .into_iter()
        .try_for_each(|id| print(workspace, id, output))?;
    output.remark(&format!("{} in {}", counted(in_use, "task"), workspace.tasks_file().display()))
}

fn for_each(
    workspace: &Workspace,
    ids: &[String],
    filters: &Filters,
    mark: Mark,
) -> Result<Vec<(TaskId, Mark)>> {
    if ids.is_empty() && filters.given.is_empty() {
        refuse!("name the tasks by their ids, or with a filter such as --family");
    } else if filters.max_lines.is_some() && filters.family.is_empty() && ids.is_empty() {
        refuse!("every task passes --max-lines that is no real fix. Add --family history,mirror.");
    }
    // A filter must not give tasks that were dropped earlier a new reason.
    let takes_set_aside = !ids.is_empty() || !matches!(mark, Mark::Drop(_));
    let ids = chosen::filtered(workspace, ids, filters, takes_set_aside)?;
    ensure!(!ids.is_empty(), "no task passes the filters. `swemill list` shows the tasks.");
    Ok(ids.into_iter().map(|id| (id, mark.clone())).collect())
}

fn read(workspace: &Workspace, file: &Path) -> Result<Vec<(TaskId, Mark)>> {
    const IDS: [&str; 3] = ["instance_id", "id", "task"];
    let mark = |row: &table::Row| {
        let cell = |names: &[&str]| {
            names
                .iter()
                .filter_map(|it| row.get(*it))
                .find(|it| !it.trim().is_empty())
                .cloned()
                .unwrap_or_default()
        };
        let action = cell(&["action"]);
        let own = if action.trim().eq_ignore_ascii_case("drop") { "reason" } else { "label" };
        let mark = Mark::new(&action, &cell(&["text", own]))?;
        anyhow::Ok((chosen::task(workspace, &cell(&IDS))?.id, mark))
    };
    let numbered = |(index, row)| {
        mark(row).with_context(|| format!("cannot use row {} of {}", index + 1, file.display()))
    };
    table::read(file, &IDS)?.iter().enumerate().map(numbered).collect()
}

fn print(workspace: &Workspace, id: &TaskId, output: Output) -> Result<()> {
    let review = workspace.database.task(id)?.review;
    let (labels, dropped) = (review.label_names(), review.curation.dropped());
    let row = json!({ "instance_id": id, "labels": labels, "dropped": dropped, "set_aside": review.set_aside_for() });
    output.print(&row, || {
        let state = match (dropped, review.unsound_for()) {
            (Some(reason), _) => format!("dropped: {reason}"),
            (None, Some(reason)) => format!("set aside until `verify` finds it sound: {reason}"),
            (None, None) if labels.iter().any(|it| it.parse().is_ok_and(Label::is_leak)) => {
                "left out of exports and of the server, as one that leaks its answer".to_owned()
            }
            (None, None) => "in use".to_owned(),
        };
        format!("{id}  {state}{}", String::from_iter(labels.iter().map(|it| format!("  [{it}]"))))
    })
}
