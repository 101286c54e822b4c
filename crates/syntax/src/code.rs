//! A source file's entities, and the constructs in each that a mutator can work on.

use std::collections::{BTreeSet, HashMap};

use tree_sitter::{InputEdit, Node, Parser, Point, Tree};

use crate::{Edit, Kind, Language, Match, Outline, Span, encloses, lines};

/// An outermost function, or a class without its methods' insides.
pub struct Entity<'a> {
    /// With its enclosing classes.
    pub name: String,
    pub span: Span,
    pub is_function: bool,
    node_kind: u16,
    /// In the order of the file. Those in skipped code are left out, but for names.
    pub matches: Vec<Match<'a, Kind>>,
}

impl<'a> Entity<'a> {
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Match<'a, Kind>> {
        self.matches.iter().filter(move |found| found.kind == kind)
    }

    /// Those that start inside `span`.
    pub fn within(&self, span: &Span, kind: Kind) -> impl Iterator<Item = &Match<'a, Kind>> {
        let from = |at| self.matches.partition_point(|found| found.node.start_byte() < at);
        self.matches[from(span.start)..from(span.end)]
            .iter()
            .filter(move |found| found.kind == kind)
    }

    pub fn is(&self, node: Node<'_>, kind: Kind) -> bool {
        self.within(&(node.start_byte()..node.start_byte() + 1), kind)
            .any(|found| found.node == node)
    }

    pub fn tags(&self) -> BTreeSet<Kind> {
        self.matches.iter().map(|found| found.kind).filter(|kind| kind.is_tag()).collect()
    }

    /// Cyclomatic: one, plus the number of branches.
    pub fn complexity(&self) -> usize {
        1 + self.all(Kind::Branch).count()
    }
}

pub struct Code<'a> {
    pub language: &'static Language,
    pub text: &'a [u8],
    pub entities: Vec<Entity<'a>>,
    /// How often each name that an import mentions is used outside imports.
    pub imported: HashMap<&'a [u8], usize>,
}

impl<'a> Code<'a> {
    /// Tests and the code that serves them are left out.
    pub fn read(language: &'static Language, text: &'a [u8], tree: &'a Tree) -> Self {
        let mut tests = Vec::new();
        if language.manifest.inline_tests && lines::words(text).any(|word| word.ends_with(b"test"))
        {
            tests = Outline::of_tree(language, text, tree).test_spans();
        }
        let matches = language.code_patterns().matches(tree, text);
        let spans = |kind| matches.iter().filter(move |found| found.kind == kind).map(Match::span);
        let (mut skipped, mut imports, mut tests) = (
            Regions::new(spans(Kind::Skip)),
            Regions::new(spans(Kind::Import)),
            Regions::new(tests),
        );

        let (mut entities, mut open): (Vec<Entity>, Vec<usize>) = (Vec::new(), Vec::new());
        let (mut imported, mut uses) = (HashMap::new(), HashMap::new());
        for found in matches {
            let span = found.span();
            if tests.hold(&span) {
                continue;
            }
            if found.kind == Kind::Identifier {
                let counts = if imports.hold(&span) { &mut imported } else { &mut uses };
                *counts.entry(&text[crate::imported_name(text, span.clone())]).or_insert(0) += 1;
            }
            open.retain(|&index| encloses(&entities[index].span, &span));
            let owner = open.iter().rev().copied().find(|&index| entities[index].span != span);
            let is_nested = owner.is_some_and(|index| entities[index].is_function);
            if matches!(found.kind, Kind::Function | Kind::Class) && !is_nested {
                let own = found
                    .part("name")
                    .map(|name| String::from_utf8_lossy(&text[name.byte_range()]));
                let outer = owner.map(|index| format!("{}.", entities[index].name));
                let name = outer.unwrap_or_default() + &own.unwrap_or_default();
                open.push(entities.len());
                let is_function = found.kind == Kind::Function;
                entities.push(Entity {
                    name,
                    span,
                    is_function,
                    node_kind: found.node.kind_id(),
                    matches: Vec::new(),
                });
            } else if let Some(index) = owner
                && (found.kind < Kind::Branch || !skipped.hold(&span))
            {
                entities[index].matches.push(found);
            }
        }
        imported.iter_mut().for_each(|(name, count)| *count = uses.get(name).copied().unwrap_or(0));
        Self { language, text, entities, imported }
    }

    pub fn of(&self, node: Node<'_>) -> &'a [u8] {
        &self.text[node.byte_range()]
    }
}

/// The names of a file's functions and classes, without those of its tests.
pub fn defined_names(language: &'static Language, text: &[u8]) -> Vec<String> {
    let Some(tree) = language.parse(text) else { return Vec::new() };
    let entities = Code::read(language, text, &tree).entities;
    entities.iter().filter_map(|it| it.name.rsplit('.').next()).map(str::to_owned).collect()
}

/// Spans that are asked about in the order of the file.
struct Regions {
    /// Last first.
    ahead: Vec<Span>,
    reach: usize,
}

impl Regions {
    fn new(spans: impl IntoIterator<Item = Span>) -> Self {
        let mut ahead: Vec<Span> = spans.into_iter().collect();
        ahead.reverse();
        Self { ahead, reach: 0 }
    }

    fn hold(&mut self, span: &Span) -> bool {
        while let Some(region) = self.ahead.pop_if(|region| region.start <= span.start) {
            self.reach = self.reach.max(region.end);
        }
        span.end <= self.reach
    }
}

/// Checks that edits to one entity parse, at the cost of reparsing only what each one touches.
pub struct Reparser {
    language: &'static Language,
    parser: Parser,
    /// Where the part of the file that it holds starts: in the file, and in `text`.
    offsets: [usize; 2],
    text: Vec<u8>,
    tree: Tree,
}

impl Reparser {
    /// `None` if the entity does not parse as it is.
    pub fn new(code: &Code<'_>, entity: &Entity<'_>) -> Option<Self> {
        let lines =
            lines::start(code.text, entity.span.start)..lines::end(code.text, entity.span.end);
        let mut parser = code.language.parser()?;
        // An entity that shares a line with other code can be parsed only along with its file.
        let contexts = code
            .language
            .manifest
            .contexts
            .iter()
            .map(|[before, after]| (&**before, lines.clone(), &**after));
        let mut tries = [("", lines.clone(), "")].into_iter().chain(contexts).chain([(
            "",
            0..code.text.len(),
            "",
        )]);
        let (offsets, text, tree) = tries.find_map(|(before, span, after)| {
            let text = [before.as_bytes(), &code.text[span.clone()], after.as_bytes()].concat();
            let (tree, start) = (
                parser.parse(code.language.readable(&text), None)?,
                before.len() + entity.span.start - span.start,
            );
            // Out of its place, the same text can be something else.
            let first = tree.root_node().descendant_for_byte_range(start, start + 1);
            let is_itself = std::iter::successors(first, Node::parent)
                .any(|it| it.kind_id() == entity.node_kind);
            (is_itself && !tree.root_node().has_error()).then_some((
                [span.start, before.len()],
                text,
                tree,
            ))
        })?;
        Some(Self { language: code.language, parser, offsets, text, tree })
    }

    /// The entity's text after `edit`, if that differs from before and parses.
    pub fn edited(&mut self, edit: &Edit) -> Option<Vec<u8>> {
        let start = edit.span.start.checked_sub(self.offsets[0])? + self.offsets[1];
        let old_end = start + edit.span.len();
        let text = [&self.text[..start], &edit.text, self.text.get(old_end..)?].concat();
        if text == self.text {
            return None;
        }
        let point =
            |text: &[u8], at| Point::new(lines::number(text, at) - 1, at - lines::start(text, at));
        let mut old = self.tree.clone();
        old.edit(&InputEdit {
            start_byte: start,
            old_end_byte: old_end,
            new_end_byte: start + edit.text.len(),
            start_position: point(&self.text, start),
            old_end_position: point(&self.text, old_end),
            new_end_position: point(&text, start + edit.text.len()),
        });
        let tree = self.parser.parse(self.language.readable(&text), Some(&old))?;
        (!tree.root_node().has_error()).then_some(text)
    }
}
