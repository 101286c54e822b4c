//! Takes bodies out of a tree, and the private helpers that only they used.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_syntax::{
    Edit, Item, ItemKind, Language, Outline, Span, encloses, lines, with_idle_imports,
};
use swemill_task::{Blobs, FamilyName, Origin, Tree};

use super::plans::{NAME, Plan, size};
use crate::edits::with_files;
use crate::graph::{Graph, Symbol};

/// A file and a line, as compilers and stack traces give them.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"([\w./-]+\.\w+)(?:", line |:|\()(\d+)"#).expect("a test uses it")
});

pub struct Skeleton {
    pub origin: Origin,
    pub tree: Tree,
    /// Positions in the graph.
    pub stubs: BTreeSet<usize>,
    pub helpers: BTreeSet<usize>,
}

pub struct Hollower<'a> {
    pub graph: Graph<'a>,
    tree: &'a Tree,
    blobs: &'a dyn Blobs,
    /// How often each symbol's name stands in the tree's code, its tests and comments included.
    mentions: HashMap<Vec<u8>, usize>,
}

impl<'a> Hollower<'a> {
    pub fn new(graph: Graph<'a>, tree: &'a Tree, blobs: &'a dyn Blobs) -> Result<Self> {
        let mut mentions = HashMap::new();
        for path in tree.paths().filter(|it| Language::of_path(it).is_some()) {
            let text = tree.read(path, blobs)?.unwrap_or_default();
            lines::words(&text)
                .filter(|it| !graph.named(it).is_empty())
                .for_each(|it| *mentions.entry(it.to_vec()).or_default() += 1);
        }
        Ok(Self { graph, tree, blobs, mentions })
    }

    /// `None` if no function is left once those in `spared` keep their bodies.
    pub fn skeleton(&self, plan: &Plan, spared: &BTreeSet<usize>) -> Result<Option<Skeleton>> {
        let (graph, functions) = (&self.graph, &plan.functions - spared);
        let mut inside = HashMap::<_, usize>::new();
        for symbol in functions.iter().map(|it| &graph.symbols[*it]) {
            let body = symbol
                .stub
                .iter()
                .flat_map(|it| lines::words(&graph.files[symbol.path].text[it.span.clone()]));
            body.for_each(|it| *inside.entry(it).or_default() += 1);
        }
        let (mut edits, mut helpers) = (BTreeMap::<_, Vec<Edit>>::new(), BTreeSet::new());
        for at in &functions {
            let symbol = &graph.symbols[*at];
            let (name, text) = (symbol.own_name().as_bytes(), &graph.files[symbol.path].text);
            let removal = self.removal(symbol).filter(|span| {
                let count = |span: &Span| {
                    lines::words(&text[span.clone()]).filter(|it| *it == name).count()
                };
                let (in_body, in_bodies) = (
                    symbol.stub.as_ref().map_or(0, |it| count(&it.span)),
                    inside.get(name).copied().unwrap_or(0),
                );
                in_bodies > in_body
                    && self.mentions.get(name) == Some(&(in_bodies + count(span) - in_body))
            });
            helpers.extend(removal.as_ref().map(|_| *at));
            edits
                .entry(symbol.path)
                .or_default()
                .extend(removal.map(Edit::remove).or(symbol.stub.clone()));
        }
        let stubs = &functions - &helpers;
        let Some(main) = stubs.iter().copied().max_by_key(|it| size(graph, &graph.symbols[*it]))
        else {
            return Ok(None);
        };
        let edited = |(path, edits): (&str, Vec<Edit>)| {
            let file = &graph.files[path];
            (
                path.to_owned(),
                with_idle_imports(file.language, &file.text, Edit::apply_all(edits, &file.text)),
            )
        };
        let origin = graph.origin(
            FamilyName::new(NAME),
            plan.strategy,
            main,
            graph.symbols[main].span.start,
        );
        let tree = with_files(self.tree, edits.into_iter().map(edited));
        Ok(Some(Skeleton { origin, tree, stubs, helpers }))
    }

    /// The lines of a function that can go whole, if nothing else names it.
    fn removal(&self, symbol: &Symbol<'_>) -> Option<Span> {
        let file = &self.graph.files[symbol.path];
        let (text, manifest, outline) =
            (&*file.text, &file.language.manifest, Outline::read(file.language, &file.text)?);
        let is_it = |it: &Item| {
            it.kind != ItemKind::Container
                && it.name == symbol.own_name().as_bytes()
                && encloses(&it.span, &symbol.span)
        };
        let (parent, at) = outline
            .root
            .walk()
            .into_iter()
            .filter(|it| it.kind == ItemKind::Container)
            .find_map(|it| Some((it, it.children.iter().position(is_it)?)))?;
        let (item, is_top) = (&parent.children[at], parent.span == outline.root.span);
        // A trait's methods are called without being named, a decorator can register one, and an example is a test.
        let is_owed =
            !is_top && lines::words(parent.header(text)).any(|it| it == b"for" || it == b"trait");
        let is_marked = text[item.span.start..item.definition.start].contains(&b'@')
            || text[item.span.clone()].windows(3).any(|it| it == b">>>" || it == b"```");
        let would_empty = manifest.indented && !is_top && at == 0 && parent.inner_docs.is_empty();
        let own = lines::whole(text, &item.span, &manifest.comment).filter(|_| {
            manifest.private.is_match(&text[item.definition.clone()])
                && !is_owed
                && !is_marked
                && !would_empty
        })?;
        Some(lines::with_gap(
            text,
            lines::with_comment(text, own, &manifest.comment),
            at == 0,
            at + 1 == parent.children.len(),
        ))
    }

    /// The stubs that an error points at, with all that their bodies use.
    pub fn blamed(&self, skeleton: &Skeleton, error: &str) -> Result<BTreeSet<usize>> {
        let (symbols, mut blamed) = (&self.graph.symbols, Vec::new());
        for found in PLACE.captures_iter(error).take(200) {
            let is_there = |path: &&&str| {
                found[1].ends_with(**path) || path.ends_with(found[1].trim_start_matches("./"))
            };
            let Some((path, line)) =
                self.graph.files.keys().find(is_there).zip(found[2].parse::<usize>().ok())
            else {
                continue;
            };
            let (language, text) = (
                self.graph.files[path].language,
                skeleton.tree.read(path, self.blobs)?.unwrap_or_default(),
            );
            let Some(parsed) = language.parse(&text) else { continue };
            let holds = |span: &Span| {
                (lines::number(&text, span.start)..=lines::number(&text, span.end)).contains(&line)
            };
            for entity in swemill_syntax::Code::read(language, &text, &parsed)
                .entities
                .iter()
                .filter(|it| holds(&it.span))
            {
                blamed.extend(skeleton.stubs.iter().filter(|it| {
                    (symbols[**it].path, &symbols[**it].name) == (*path, &entity.name)
                }));
            }
        }
        Ok(self.graph.closure(blamed, |it| it.uses.clone()))
    }
}
