//! Guesses from a failure's words which row of a table, or which check of a test, it is about.

use std::collections::{BTreeMap, BTreeSet};

use crate::code::Code;

fn letters(text: &str) -> String {
    text.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '.')
        .map(|it| it.trim_matches('.'))
        .filter(|it| !it.is_empty())
}

/// The numbers of `options`, the one that `told` says most about first.
pub fn ranked(options: &[Vec<Code>], told: &str) -> Vec<usize> {
    let (told_words, told_letters) = (
        BTreeSet::from_iter(words(told).chain(told.split(|c: char| !c.is_alphanumeric()))),
        letters(told),
    );
    // Each thing that an option has and the failure names, with its weight.
    let named = |tokens: &Vec<Code>| {
        let mut found = BTreeMap::new();
        for token in tokens {
            let text = token.unquoted();
            let is_word = words(text).next() == Some(text);
            // A runner writes a name with other signs between its words.
            let is_told = match is_word {
                true => told_words.contains(text) || told_words.contains(&*text.replace('_', "")),
                false if text.is_empty() => told.contains("''") || told.contains("\"\""),
                false => {
                    token.is_string()
                        && (told.contains(text)
                            || text.len() > 5
                                && letters(text).len() > 3
                                && told_letters.contains(&letters(text)))
                }
            };
            found.extend(is_told.then(|| (text.to_owned(), 2.0 + text.len().min(30) as f64)));
            let parts =
                words(text).filter(|it| !is_told && it.len() > 2 && told_words.contains(it));
            found.extend(parts.map(|it| (it.to_owned(), 1.0)));
        }
        found
    };
    let all = Vec::from_iter(options.iter().map(named));
    let mut counts = BTreeMap::<&str, f64>::new();
    all.iter().flat_map(BTreeMap::keys).for_each(|it| *counts.entry(it).or_default() += 1.0);
    let score = |at: &usize| {
        let sum: f64 = all[*at].iter().map(|(text, weight)| weight / counts[&**text].sqrt()).sum();
        (std::cmp::Reverse((100.0 * sum) as u64), options[*at].len())
    };
    let mut order = Vec::from_iter(0..options.len());
    order.sort_by_cached_key(score);
    order
}
