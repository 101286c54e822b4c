//! The `mutate` family: rule-made edits.

use anyhow::Result;
use swemill_syntax::mutate::{NAME, mutants_of};
use swemill_task::{Blobs, Difficulty, Mutant, Recipe, Tree, check_interrupt};

use crate::bugs::Edits;
use crate::family::Family;
use crate::inputs::{Inputs, Registration};
use crate::sampling;
use crate::shipped::{self, Source};

pub static MUTATE: Registration = Registration::new(NAME, usize::MAX, open)
    .with_preview(mutations)
    .divisible()
    .mostly(&[Difficulty::Easy, Difficulty::Medium]);

fn open(inputs: Inputs<'_>) -> Result<Box<dyn Family + '_>> {
    let base = inputs.base()?.context();
    let recipe = &base.environment.recipe;
    let mutants = mutations(&base.solved, &base.workspace.objects, recipe, inputs.options.seed)?;
    Ok(Box::new(Edits::new(base, mutants)))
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
        let Source { path, language, text } = source?;
        all.extend(mutants_of(path, language, &text));
        check_interrupt()?;
    }
    Ok(sampling::spread(all, seed))
}

#[cfg(test)]
mod tests;
