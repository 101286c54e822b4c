//! Proposes candidates. A family never decides whether one is accepted.

mod mutate;
mod sampling;
mod shipped;

use anyhow::Result;
use swemill_task::{Blobs, Candidate, Family, Recipe, Tree};

/// Every candidate of `families`, in the order in which `seed` has them tried.
pub fn propose(
    families: &[Family],
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
    seed: u64,
) -> Result<Vec<Candidate>> {
    let mut proposals = Vec::new();
    for family in Family::ALL.iter().filter(|family| families.contains(family)) {
        for source in shipped::sources(tree, blobs, recipe)? {
            match family {
                Family::Mutate => proposals.extend(mutate::propose(&source?)),
            }
        }
    }
    Ok(sampling::spread(proposals, seed))
}

struct Proposal {
    candidate: Candidate,
    /// How soon its kind is tried, beside the usual 1.
    weight: f64,
}
