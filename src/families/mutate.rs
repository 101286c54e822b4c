//! Makes tasks of rule-made edits.

use anyhow::Result;
use swemill_families::mutations;
use swemill_gate::Gate;

use super::tally::Tally;
use super::validator::Validator;
use super::{Made, Quota};
use crate::cli::Run;

pub fn make(gate: &Gate<'_>, quota: Quota, options: &Run) -> Result<Made> {
    let testbed = &gate.testbed;
    let mut candidates = mutations(
        &testbed.solved,
        &testbed.workspace.objects,
        &testbed.environment.recipe,
        options.selection.seed,
    )?;
    candidates.truncate(quota.candidates);
    let mut tally = Tally::open(gate, quota)?;
    tally.extend(candidates.iter().map(|it| it.id.clone()));
    if !tally.is_done() {
        Validator::open(gate, options)?.decide(&Vec::from_iter(&candidates), &mut tally, None)?;
    }
    Ok(tally.made)
}
