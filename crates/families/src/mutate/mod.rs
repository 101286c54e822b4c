//! The `mutate` family: rule-made edits.

mod classes;
mod expressions;
mod literals;
mod mutators;
mod scope;
mod statements;

use anyhow::Result;

pub(crate) use self::mutators::mutants_of;
pub use self::mutators::mutations;
use crate::bugs::Edits;
use crate::family::Family;
use crate::inputs::{Inputs, Registration};

pub static MUTATE: Registration =
    Registration::new(mutators::NAME, usize::MAX, open).with_preview(mutations).divisible();

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let base = inputs.base()?.context();
    let recipe = &base.environment.recipe;
    let mutants = mutations(&base.solved, &base.workspace.objects, recipe, inputs.options.seed)?;
    Ok(Box::new(Edits::new(base, mutants)?))
}

#[cfg(test)]
mod tests;
