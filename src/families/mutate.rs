//! Makes tasks of rule-made edits.

use anyhow::Result;
use swemill_families::mutations;
use swemill_gate::Gate;
use swemill_task::{Blobs, Candidate, Recipe, Tree};

use super::Made;
use super::validator::{Tally, Validator};
use crate::cli::{Run, Selection};

pub fn select(
    selection: &Selection,
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
) -> Result<Vec<Candidate>> {
    let mut candidates = mutations(tree, blobs, recipe, selection.seed)?;
    candidates.truncate(selection.most());
    Ok(candidates)
}

pub fn make(gate: &Gate<'_>, wanted: usize, options: &Run) -> Result<Made> {
    let testbed = &gate.testbed;
    let candidates = select(
        &options.selection,
        &testbed.solved,
        &testbed.workspace.objects,
        &testbed.environment.recipe,
    )?;
    let mut tally = Tally::open(gate, candidates.iter().map(|it| it.id.clone()).collect(), wanted)?;
    if !tally.is_done() {
        Validator::open(gate, options)?.decide(&Vec::from_iter(&candidates), &mut tally)?;
    }
    Ok(tally.made)
}
