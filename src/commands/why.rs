//! `why`: what became of a candidate, of a file's candidates, or of a commit.

use anyhow::Result;
use serde_json::{Value, json};
use swemill_store::Workspace;
use swemill_task::{Layout, Origin, Rejected, TaskId, refuse};

use crate::output::Output;

struct Finding {
    /// For people, and for programs.
    subject: (String, Value),
    outcome: Result<TaskId, Rejected>,
    /// The name that its log has, if it has one.
    name: String,
}

pub fn why(workspace: &Workspace, subject: &str, output: Output) -> Result<()> {
    let subject = subject.trim().trim_start_matches("./");
    let placed = subject.rsplit_once(':').and_then(|(path, it)| Some((path, it.parse().ok()?)));
    let (text, line): (_, Option<usize>) = placed.map_or((subject, None), |it| (it.0, Some(it.1)));
    let mut findings = Vec::new();
    for (id, origin, outcome) in workspace.database.decisions_on(text)? {
        let Origin { family, strategy, path, line: own, entity, .. } = &origin;
        let text = format!("{id:.12}  {family}, {strategy}, in {entity} at {path}:{own}");
        let subject = (text, json!({ "candidate": id, "origin": origin }));
        findings.extend(line.is_none_or(|it| it == *own).then_some(Finding {
            subject,
            outcome,
            name: id,
        }));
    }
    let number = text.strip_prefix('#').and_then(|it| it.parse().ok());
    for it in workspace.database.changes(None)? {
        let commit = it.commit.clone().unwrap_or_default();
        if text.len() > 3 && commit.starts_with(&text.to_lowercase())
            || number.is_some() && it.pull_request == number
        {
            let row = json!({ "repo": it.repo, "family": it.family, "commit": it.commit, "pull_request": it.pull_request });
            let subject = (format!("{commit:.12}  {}, of {}", it.family, it.repo), row);
            findings.push(Finding { subject, outcome: it.outcome, name: commit });
        }
    }
    let task =
        if findings.is_empty() { workspace.database.resolve(text).ok().flatten() } else { None };
    findings.extend(task.map(|id| Finding {
        subject: (text.to_owned(), json!({})),
        name: id.0.clone(),
        outcome: Ok(id),
    }));
    if findings.is_empty() {
        let reason = why_untried(workspace, text)?;
        return output
            .print(&json!({ "path": text, "meaning": reason }), || format!("{subject}: {reason}"));
    }
    findings.into_iter().try_for_each(|it| print(workspace, it, output))
}

fn print(workspace: &Workspace, finding: Finding, output: Output) -> Result<()> {
    let Finding { subject: (title, mut row), outcome, name } = finding;
    let log = workspace.log_file(outcome.as_ref().map_or(&name, |it| &it.0));
    let log = log.exists().then(|| log.display().to_string());
    let rejected = outcome.as_ref().err();
    (row["instance_id"], row["log"]) = (json!(outcome.as_ref().ok()), json!(log));
    (row["rejection"], row["detail"]) =
        (json!(rejected.map(|it| it.reason)), json!(rejected.map(|it| &it.detail)));
    row["meaning"] = json!(rejected.map(|it| it.reason.meaning()));
    let task = outcome.as_ref().ok().map(|it| workspace.database.task(it)).transpose()?;
    let unused = task.as_ref().and_then(|it| it.review.set_aside_for());
    row["set_aside"] = json!(unused);
    output.print(&row, || {
        let end = match &outcome {
            Ok(id) => format!(
                "the task {id}{}",
                unused.map_or(String::new(), |it| format!(", which is not in use: {it}"))
            ),
            Err(Rejected { reason, detail, .. }) => {
                format!("{reason}: {}\n{detail}", reason.meaning())
            }
        };
        let lines = end.lines().map(str::to_owned).chain(log.map(|it| format!("Log: {it}")));
        title + &String::from_iter(lines.map(|it| format!("\n    {it}")))
    })
}

/// For a file of which no candidate was decided.
fn why_untried(workspace: &Workspace, text: &str) -> Result<&'static str> {
    for environment in workspace.database.environments()?.iter().rev() {
        let tree = workspace.objects.load(&environment.solved)?;
        let Some(path) = tree.paths().find(|it| format!("/{it}").ends_with(&format!("/{text}")))
        else {
            continue;
        };
        return Ok(match Layout::new(&environment.recipe.paths)?.is_source(path) {
            true => {
                "no candidate there has been tried in this workspace. `swemill candidates REPO` lists them, and a larger --tasks tries more"
            }
            false => {
                "it is not in the recipe's `paths.source`, or is a test, so it has no candidates"
            }
        });
    }
    refuse!(
        "the workspace knows no candidate, file or commit `{text:.200}`. Give a file's path from the repository's root. `swemill changes` lists the commits that it has looked at."
    )
}
