//! `list`: a line for each task.

use anyhow::Result;
use serde::Serialize;
use swemill_export::TaskSummary;
use swemill_store::{Summary, Workspace};
use swemill_task::{TaskId, counted};

use crate::cli::Filters;
use crate::output::Output;

#[derive(Serialize)]
struct Line {
    instance_id: TaskId,
    #[serde(flatten)]
    summary: Summary,
}

fn text(Line { instance_id, summary }: &Line) -> String {
    let Summary { family, path, line, lines, title, labels, set_aside, dropped, .. } = summary;
    let cut = if title.chars().count() > 80 { "…" } else { "" };
    let state = dropped.as_ref().map(|_| "dropped").or(set_aside.as_ref().map(|_| "set aside"));
    let remarks = labels.iter().map(String::as_str).chain(state).map(|it| format!("  [{it}]"));
    let (place, size) = (format!("{path}:{line}"), counted(lines.unwrap_or_default(), "line"));
    format!(
        "{instance_id}  {family:<8} {place:<32} {size:>9}  {title:.80}{cut}{}",
        String::from_iter(remarks)
    )
}

pub fn list(
    workspace: &Workspace,
    with_set_aside: bool,
    filters: &Filters,
    output: Output,
) -> Result<()> {
    let chosen = (!filters.given.is_empty())
        .then(|| super::chosen::filtered(workspace, &[], filters, with_set_aside))
        .transpose()?;
    let mut after = TaskId::default();
    loop {
        let mut page = workspace.database.summaries(&after, with_set_aside)?;
        let Some((last, _)) = page.last() else { return Ok(()) };
        after = last.clone();
        page.retain(|(id, _)| chosen.as_ref().is_none_or(|it| it.binary_search(id).is_ok()));
        let mut unmeasured = Vec::from_iter(page.iter_mut().filter(|it| it.1.lines.is_none()));
        let ids = Vec::from_iter(unmeasured.iter().map(|it| it.0.clone()));
        if !ids.is_empty() {
            let measured = TaskSummary::of_any(workspace, &ids, &[])?;
            unmeasured
                .iter_mut()
                .zip(measured)
                .for_each(|(own, it)| own.1.lines = Some(it.effort.lines));
        }
        output.print_all(
            page.into_iter().map(|(instance_id, summary)| Line { instance_id, summary }),
            text,
        )?;
    }
}
