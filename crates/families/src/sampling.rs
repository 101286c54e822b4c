//! Orders candidates so that any first few spread over files, functions and mutators.

use std::collections::HashMap;
use std::hash::Hash;

use swemill_syntax::mutate::Weighted;
use swemill_task::{Mutant, Origin, digest};

/// Puts things in the order that a seed gives them.
pub fn shuffle<T>(items: &mut [T], seed: u64, name: impl Fn(&T) -> String) {
    items.sort_by_cached_key(|it| digest([seed.to_string(), name(it)]));
}

/// Every entity gives one candidate before any gives a second. Within a round the order is
/// random, tilted towards rare mutators and small files.
pub fn spread(all: Vec<Weighted>, seed: u64) -> Vec<Mutant> {
    let origins: Vec<&Origin> = all.iter().map(|it| &it.mutant.origin).collect();
    let by_strategy = counts(origins.iter().map(|origin| &origin.strategy));
    let by_entity = counts(origins.iter().map(|origin| (&origin.path, &origin.entity)));
    let entities_by_file = counts(by_entity.keys().map(|(path, _)| *path));

    let draw = |index: usize, purpose: &str, weight: f64| {
        let hash = digest([&seed.to_string(), purpose, all[index].mutant.id.as_str()]);
        f64::from(u32::from_str_radix(&hash[..8], 16).unwrap_or(0)) / weight
    };
    let mut order: Vec<(usize, f64, usize)> = (0..all.len())
        .map(|i| {
            (0, draw(i, "entity", all[i].weight / by_strategy[&origins[i].strategy].sqrt()), i)
        })
        .collect();
    order.sort_by(|a, b| a.1.total_cmp(&b.1));

    let mut taken: HashMap<_, usize> = HashMap::new();
    for (round, key, index) in &mut order {
        let (origin, weight) = (origins[*index], all[*index].weight);
        let count = taken.entry((&origin.path, &origin.entity)).or_default();
        *count += 1;
        // An entity with nothing but unlikely bugs does not get a turn in every round.
        *round = (*count as f64 / weight) as usize;
        *key = draw(*index, "round", 1.0 / entities_by_file[&origin.path].sqrt());
    }
    order.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    let mut candidates: Vec<_> = all.into_iter().map(|it| Some(it.mutant)).collect();
    order.into_iter().filter_map(|(_, _, index)| candidates[index].take()).collect()
}

fn counts<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> HashMap<K, f64> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1.0);
    counts
}
