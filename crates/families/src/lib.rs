//! Proposes candidates. A family never decides whether one is accepted.

pub mod build;
pub mod combine;
mod edits;
pub mod functions;
pub mod graph;
pub mod history;
pub mod mirror;
mod mutate;
pub mod ripple;
mod sampling;
mod shipped;
mod telltale;

use std::collections::BTreeMap;

use anyhow::Result;
use swemill_task::{Blobs, Candidate, CandidateId, File, Mode, Origin, Recipe, Tree, digest};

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

/// Puts things in the order that a seed gives them.
fn shuffle<T>(items: &mut [T], seed: u64, name: impl Fn(&T) -> String) {
    items.sort_by_cached_key(|it| digest([seed.to_string(), name(it)]));
}

/// A candidate that replaces whole files, of which `origin` names one.
fn replacing(
    id: &str,
    origin: Origin,
    mut files: BTreeMap<String, Vec<u8>>,
    tree: &Tree,
    blobs: &dyn Blobs,
) -> Result<Candidate> {
    let old = tree.read(&origin.path, blobs)?.unwrap_or_default();
    let replacement = files.remove(&origin.path).unwrap_or_else(|| old.to_vec());
    let file = |(path, text): (String, Vec<u8>)| {
        let mode = tree.get(&path).map_or(Mode::Plain, |it| it.mode);
        (path, Some(File::new(mode, text)))
    };
    Ok(Candidate {
        id: CandidateId(format!("{id:.16}")),
        origin,
        range: 0..old.len(),
        replacement,
        more: files.into_iter().map(file).collect(),
    })
}

struct Proposal {
    candidate: Candidate,
    /// How soon its kind is tried, beside the usual 1.
    weight: f64,
}
