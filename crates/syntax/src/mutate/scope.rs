//! What a mutator knows about the entity that it edits.

use std::collections::HashMap;

use crate::{Code, Edit, Entity, Kind, Manifest, Node, Span, lines, siblings};

pub type Found<'a> = crate::Match<'a, Kind>;
/// `None` where the construct does not lend itself to the mutator.
pub type Edits = Option<Vec<Edit>>;

pub struct Scope<'a> {
    pub code: &'a Code<'a>,
    pub entity: &'a Entity<'a>,
    pub manifest: &'a Manifest,
    /// Where each name appears, and where it is given a value.
    mentions: HashMap<&'a [u8], Vec<usize>>,
    bindings: HashMap<&'a [u8], Vec<usize>>,
}

impl<'a> Scope<'a> {
    pub fn new(code: &'a Code<'a>, entity: &'a Entity<'a>) -> Self {
        let places = |kind| {
            let mut places: HashMap<_, Vec<_>> = HashMap::new();
            // A member or a keyword argument of the same name is no use of a variable.
            let is_variable = |found: &&Found<'_>| {
                let is_in = |kind, field| {
                    found.node.parent().is_some_and(|it| {
                        it.kind() == kind && it.child_by_field_name(field) == Some(found.node)
                    })
                };
                !is_in("attribute", "attribute") && !is_in("keyword_argument", "name")
            };
            for found in entity.all(kind).filter(is_variable) {
                places.entry(code.of(found.node)).or_default().push(found.node.start_byte());
            }
            places
        };
        let (mentions, mut bindings) = (places(Kind::Identifier), places(Kind::Variable));
        if !entity.is_function {
            bindings.clear();
        }
        Self { code, entity, manifest: &code.language.manifest, mentions, bindings }
    }

    pub fn text(&self, node: Node<'_>) -> &'a [u8] {
        self.code.of(node)
    }

    pub fn str(&self, node: Node<'_>) -> Option<&'a str> {
        str::from_utf8(self.text(node)).ok()
    }

    pub fn is_literal(&self, node: Node<'_>) -> bool {
        [Kind::Number, Kind::String, Kind::Boolean].iter().any(|&kind| self.entity.is(node, kind))
            || self.text(node) == self.manifest.null.as_bytes()
    }

    pub fn names(&self, span: &Span, kind: Kind) -> impl Iterator<Item = &'a [u8]> {
        self.entity.within(span, kind).map(|found| self.text(found.node))
    }

    /// Whether `name` has a value before `at`, as a parameter or from an earlier statement.
    pub fn is_bound_before(&self, name: &[u8], at: usize) -> bool {
        self.is_parameter(name) || self.bindings.get(name).is_some_and(|places| places[0] < at)
    }

    fn is_parameter(&self, name: &[u8]) -> bool {
        let mut parameters = self.entity.all(Kind::Parameter);
        parameters.any(|found| {
            lines::words(self.text(found.node)).find(|word| *word != b"mut") == Some(name)
        })
    }

    /// The lines of a statement or member that stands alone on them.
    pub fn lines(&self, node: Node<'_>) -> Option<Span> {
        lines::whole(self.code.text, &node.byte_range(), &self.manifest.comment)
    }

    pub fn has_comment(&self, node: Node<'_>) -> bool {
        self.lines(node).is_none_or(|own| {
            let trails = !lines::is_blank(&self.code.text[node.end_byte()..own.end]);
            trails
                || lines::with_comment(self.code.text, own.clone(), &self.manifest.comment) != own
        })
    }

    /// Removes a statement or member with its comment, unless it is all that its block does.
    pub fn removal(&self, node: Node<'_>) -> Option<Edit> {
        let [before, after] = siblings(node);
        let has_attribute = before.is_some_and(|it| self.text(it).starts_with(b"#["));
        let opens = before.is_none_or(|it| self.entity.is(it, Kind::Skip));
        if has_attribute || opens && after.is_none() {
            return None;
        }
        let text = self.code.text;
        let own = lines::with_comment(text, self.lines(node)?, &self.manifest.comment);
        Some(Edit::remove(lines::with_gap(text, own, opens, after.is_none())))
    }

    /// Whether an edit leaves a name with no value, a variable or import with no use, or a line
    /// that ends in white space. No author would, and each points at the edit.
    pub fn leaves_loose_ends(&self, edit: &Edit) -> bool {
        let kept: Vec<&[u8]> = lines::words(&edit.text).collect();
        let outside = |places: Option<&Vec<usize>>| {
            places.map_or(0, |places| places.iter().filter(|at| !edit.span.contains(at)).count())
        };
        let mut gone = self.names(&edit.span, Kind::Identifier).filter(|name| !kept.contains(name));
        let has_loose_name = gone.any(|name| {
            let mentions = outside(self.mentions.get(name));
            let removed = self.mentions.get(name).map_or(0, Vec::len) - mentions;
            match self.bindings.get(name) {
                Some(bindings) => {
                    let left = outside(Some(bindings));
                    let is_unset = left == 0 && !self.is_parameter(name);
                    mentions > 0 && (is_unset || mentions == left)
                }
                None => self.code.imported.get(name).is_some_and(|&uses| uses <= removed),
            }
        });
        let text = self.code.text;
        let last = edit.text.last().or(text[..edit.span.start].last());
        let ends_line = text.get(edit.span.end).is_none_or(|byte| b"\r\n".contains(byte));
        has_loose_name || ends_line && last.is_some_and(|byte| b" \t".contains(byte))
    }
}
