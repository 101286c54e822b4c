//! How far a test is from a changed symbol.

use std::collections::{BTreeSet, HashMap, VecDeque};

use anyhow::Result;
use swemill_syntax::{Language, Outline, lines};
use swemill_task::{Blobs, Failure, Origin, Rejected, Rejection, Site, Tree, module_name};

use crate::graph::Graph;

pub struct Distances<'a> {
    pub graph: Graph<'a>,
    /// By a test's file and names: the symbols that it and its helpers name.
    named: HashMap<(&'a str, &'a [String]), BTreeSet<usize>>,
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|it| it == word)
}

impl<'a> Distances<'a> {
    /// `sites` are those of the tests in `tree`.
    pub fn new(
        graph: Graph<'a>,
        sites: impl Iterator<Item = &'a Site>,
        tree: &Tree,
        blobs: &dyn Blobs,
    ) -> Result<Self> {
        let mut named = HashMap::new();
        for site in BTreeSet::from_iter(sites) {
            let text = tree.read(&site.path, blobs)?.unwrap_or_default();
            let outline = Language::of_path(&site.path).and_then(|it| Outline::read(it, &text));
            let own =
                outline.as_ref().and_then(|it| Some(it.path(&site.names).last()?.span.clone()));
            let mut words = BTreeSet::from_iter(lines::words(&text[own.unwrap_or(0..text.len())]));
            let helpers = outline
                .iter()
                .flat_map(|it| it.root.walk())
                .filter(|it| words.contains(&it.name[..]) && !it.holds_tests());
            words.extend(Vec::from_iter(
                helpers.flat_map(|it| lines::words(&text[it.span.clone()])),
            ));
            named.insert(
                (&*site.path, &site.names[..]),
                words.iter().flat_map(|it| graph.resolve(it, "")).collect(),
            );
        }
        Ok(Self { graph, named })
    }

    /// Gives the fewest borders of files between what a test names and the symbol at `byte`.
    /// It is 0 for a test of the symbol's own module.
    pub fn from<'s>(&'s self, path: &'s str, byte: usize) -> impl Fn(&Site) -> usize + 's {
        let (symbols, mut borders) = (&self.graph.symbols, HashMap::new());
        let mut open = VecDeque::from_iter(self.graph.at(path, byte).map(|it| (it, 0)));
        while let Some((at, count)) = open.pop_front() {
            if borders.contains_key(&at) {
                continue;
            }
            borders.insert(at, count);
            for user in symbols[at].users.iter().copied() {
                if symbols[user].path == symbols[at].path {
                    open.push_front((user, count))
                } else {
                    open.push_back((user, count + 1))
                }
            }
        }
        move |site| {
            let words = |path| {
                Vec::from_iter(
                    module_name(path)
                        .to_lowercase()
                        .split(['_', '-'])
                        .filter(|it| !["", "test", "tests", "spec"].contains(it))
                        .map(str::to_owned),
                )
            };
            let Some(named) = self
                .named
                .get(&(&*site.path, &site.names[..]))
                .filter(|_| words(&site.path) != words(path))
            else {
                return 0;
            };
            let nearest = named
                .iter()
                .filter_map(|it| {
                    borders.get(it).map(|count| if symbols[*it].path == path { 0 } else { *count })
                })
                .min();
            // With no way in the graph, the call is a dynamic one.
            nearest.unwrap_or(usize::from(
                !named.is_empty() && named.iter().all(|it| symbols[*it].path != path),
            ))
        }
    }

    /// That of the nearest of the failing tests, if the symptom is away from the cause.
    pub fn of_failures(
        &self,
        origin: &Origin,
        byte: usize,
        failures: &[(Site, Failure)],
    ) -> Result<usize, Rejected> {
        let (distance, [symbol, _]) = (self.from(&origin.path, byte), origin.telling_words());
        let file = origin.path.rsplit('/').next().unwrap_or_default();
        for (site, failure) in failures {
            let why = if distance(site) == 0 {
                "tests the changed module"
            } else if failure
                .frames
                .iter()
                .any(|it| origin.path.ends_with(&it.0) || it.0.ends_with(&origin.path))
            {
                "has the changed file in its stack trace"
            } else if failure.message.contains(file) || has_word(&failure.message, symbol) {
                "names the changed code in its message"
            } else {
                continue;
            };
            return Err(Rejection::TooNear.because(format!(
                "{} in {} {why}",
                site.names.join("::"),
                site.path
            )));
        }
        failures.iter().map(|it| distance(&it.0)).min().ok_or(Rejection::NoStatement.because(""))
    }
}
