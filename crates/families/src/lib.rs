//! Proposes candidates. A family never decides whether one is accepted.

mod edits;
pub mod functions;
pub mod history;
pub mod mirror;
mod mutate;
mod sampling;
mod shipped;
mod telltale;

use anyhow::Result;
use swemill_task::{Blobs, Candidate, Recipe, Tree};

/// Every candidate of `mutate`, in the order in which `seed` has them tried.
pub fn mutations(
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
    seed: u64,
) -> Result<Vec<Candidate>> {
    let mut proposals = Vec::new();
    for source in shipped::sources(tree, blobs, recipe)? {
        proposals.extend(mutate::propose(&source?));
    }
    Ok(sampling::spread(proposals, seed))
}

struct Proposal {
    candidate: Candidate,
    /// How soon its kind is tried, beside the usual 1.
    weight: f64,
}
