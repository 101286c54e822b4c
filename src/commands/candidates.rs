//! `candidates`: what would be tried, in order.

use anyhow::Result;
use serde::Serialize;
use swemill_environment::detect;
use swemill_families::propose;
use swemill_task::{Blobs, Candidate, CandidateId, InMemory, Origin, Recipe, Tree};

use crate::cli::{Candidates, Selection};
use crate::output::{Output, counted, note};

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

pub fn select(
    selection: &Selection,
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
) -> Result<Vec<Candidate>> {
    let mut candidates = propose(&selection.family, tree, blobs, recipe, selection.seed)?;
    candidates.truncate(selection.candidates.map_or(usize::MAX, usize::from));
    Ok(candidates)
}

pub fn list(options: &Candidates, output: Output) -> Result<()> {
    let (imported, recipe) = super::setup::read(&options.source)?;
    let recipe =
        recipe.map_or_else(|| detect(&imported.tree).map(|mut recipes| recipes.remove(0)), Ok)?;
    let candidates = select(&options.selection, &imported.tree, &InMemory, &recipe)?;
    for Candidate { id, origin, range, replacement } in &candidates {
        let text = imported.tree.read(&origin.path, &InMemory)?.unwrap_or_default();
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
