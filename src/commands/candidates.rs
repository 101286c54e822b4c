//! `candidates`: what would be tried, in order.

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use swemill_families::history::{Absent, Changes, Found};
use swemill_families::mirror::{Today, revert};
use swemill_families::{Given, Material};
use swemill_store::Funnel;
use swemill_task::{
    CandidateId, InMemory, Layout, Mutant, Origin, Rejection, Stop, Tree, counted, refuse,
};

use crate::cli::Candidates;
use crate::output::{Output, day, note};

#[derive(Serialize)]
struct Listed<'a> {
    id: &'a CandidateId,
    #[serde(flatten)]
    origin: &'a Origin,
    /// The range of bytes that is replaced.
    start: usize,
    end: usize,
    original: &'a str,
    replacement: &'a str,
}

pub fn list(options: &Candidates, output: Output) -> Result<()> {
    let given = options.source.with_recipe()?.read(false, &note)?;
    let tree = &given.imported.tree;
    let selection = &options.selection;
    let families = selection.families();
    for family in families.iter().filter(|it| !it.is_real()) {
        let Some(preview) = family.preview else {
            refuse!(
                "the candidates of `{}` come from runs of the tests, and `candidates` runs nothing",
                family.name
            );
        };
        let mut candidates = preview(tree, &InMemory, &given.likely_recipe()?, selection.seed)?;
        candidates.truncate(selection.most());
        edits(tree, &candidates, output)?;
    }
    if families.iter().any(|it| it.is_real()) {
        changes(&given, options, output)?;
    }
    Ok(())
}

/// Those that `history` would take, or only those that `mirror` would.
fn changes(given: &Given, options: &Candidates, output: Output) -> Result<()> {
    let changes = Changes::find(given, &options.changes.options(), &note)?;
    let layout = &Layout::new(&changes.recipe.paths)?;
    let today = Today { tree: &given.imported.tree, layout, blobs: &InMemory };
    let real = options.selection.family.iter().filter(|it| it.is_real());
    let Some(family) = real.max_by_key(|it| it.material == Material::History) else {
        return Ok(());
    };
    let mut funnel =
        Funnel::from_iter(changes.absent.iter().map(|_| Some(Rejection::NotInHistory)));
    changes
        .absent
        .iter()
        .take(20)
        .for_each(|Absent { number, why, .. }| note(&format!("#{number}: {why}")));
    for Found { change, messages, split, .. } in &changes.found {
        let rejection = match split {
            _ if options.selection.candidates.is_some_and(|it| it.get() == funnel.tasks) => break,
            Ok(split) if family.material == Material::TreeAndHistory => {
                Stop::split(revert(change, split, changes.history, today))?
                    .err()
                    .map(|it| it.reason)
            }
            _ => split.as_ref().err().map(|it| it.reason),
        };
        funnel.count(rejection);
        let Some(split) = split.as_ref().ok().filter(|_| rejection.is_none()) else { continue };
        let title = messages
            .iter()
            .flat_map(|it| it.lines())
            .find(|it| !it.is_empty() && !it.starts_with("Merge "))
            .unwrap_or_default();
        let row = json!({
            "id": change.commit, "family": family.name, "strategy": change.landing, "parent": change.parent,
            "pull_request": change.pull_request, "issues": change.issues, "date": day(change.time), "title": title,
            "files": change.files, "lines": change.lines,
            "fix": Vec::from_iter(split.source.iter().map(|it| &it.0.path)),
            "tests": Vec::from_iter(split.tests.iter().map(|it| &it.path)),
        });
        output.print(&row, || {
            format!(
                "{}  {:<10} {:>4} lines  {title:.70}",
                day(change.time),
                change.name(),
                change.lines
            )
        })?;
    }
    let passed_over: String =
        funnel.rejected.iter().map(|(reason, count)| format!(", {count} {reason}")).collect();
    note(&format!(
        "{} in {}{passed_over}",
        counted(funnel.tasks, "candidate"),
        counted(changes.commits, "commit")
    ));
    Ok(())
}

/// Where a model has yet to write the replacement, a stub stands for it.
fn edits(tree: &Tree, candidates: &[Mutant], output: Output) -> Result<()> {
    for Mutant { id, origin, range, replacement, .. } in candidates {
        let text = tree.read(&origin.path, &InMemory)?.unwrap_or_default();
        let (original, replacement) =
            (String::from_utf8_lossy(&text[range.clone()]), String::from_utf8_lossy(replacement));
        let listed = Listed {
            id,
            origin,
            start: range.start,
            end: range.end,
            original: &original,
            replacement: &replacement,
        };
        let Origin { path, line, entity, strategy, .. } = origin;
        output.print(&listed, || {
            format!(
                "{path}:{line}  {entity}  {strategy}  `{}` -> `{}`",
                brief(&original),
                brief(&replacement)
            )
        })?;
    }
    note(&counted(candidates.len(), "candidate"));
    Ok(())
}

fn brief(code: &str) -> String {
    let line = code.split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= 40 { line } else { line.chars().take(39).chain(['…']).collect() }
}
