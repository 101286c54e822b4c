//! The `mutate` family: rule-made edits.

mod classes;
mod expressions;
mod literals;
mod mutators;
mod scope;
mod statements;

use anyhow::Result;
use swemill_task::{Blobs, Mutant, Recipe, Tree};

pub(crate) use self::mutators::mutants_of;
use crate::bugs::Edits;
use crate::family::Family;
use crate::inputs::{Inputs, Registration};
use crate::{sampling, shipped};

pub static MUTATE: Registration =
    Registration::new(mutators::NAME, usize::MAX, open).with_preview(mutations).divisible();

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let base = inputs.base()?.context();
    let recipe = &base.environment.recipe;
    let mutants = mutations(&base.solved, &base.workspace.objects, recipe, inputs.options.seed)?;
    Ok(Box::new(Edits::new(base, mutants)?))
}

/// Every candidate of `mutate`, in the order in which `seed` has them tried.
pub fn mutations(
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
    seed: u64,
) -> Result<Vec<Mutant>> {
    let mut all = Vec::new();
    for source in shipped::sources(tree, blobs, recipe)? {
        all.extend(mutants_of(&source?));
    }
    Ok(sampling::spread(all, seed))
}

#[cfg(test)]
mod tests;
