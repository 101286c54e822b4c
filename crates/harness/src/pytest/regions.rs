//! Cuts a Python file into the statements that coverage tells apart.

use std::ops::RangeInclusive;

use swemill_syntax::{Language, Node};
use swemill_task::limits::NESTING;
use swemill_task::{Region, Role};

/// A file's regions, and for each line those that have run if it has.
#[derive(Default)]
pub struct Regions {
    pub all: Vec<Region>,
    by_line: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
enum Place<'a> {
    Module,
    Class(Node<'a>),
    Function,
}

impl Regions {
    /// The first region is the whole file as text. A file that does not parse has no other.
    pub fn of(text: &[u8]) -> Self {
        let mut regions =
            Self { all: vec![Region::new(0..text.len(), Role::Text)], ..Self::default() };
        let tree = Language::named("python").and_then(|it| it.parse(text));
        if let Some(root) = tree.as_ref().map(|it| it.root_node()).filter(|it| !it.has_error()) {
            regions.by_line.resize(root.end_position().row + 1, Vec::new());
            regions.visit(root, Place::Module, 0);
        }
        regions
    }

    /// `line` counts from 1.
    pub fn at(&self, line: usize) -> &[usize] {
        self.by_line.get(line.wrapping_sub(1)).map_or(&[], Vec::as_slice)
    }

    fn add(&mut self, region: Region, rows: RangeInclusive<usize>) {
        let lines = self.by_line.get_mut(rows).unwrap_or_default();
        lines.iter_mut().for_each(|line| line.push(self.all.len()));
        self.all.push(region);
    }

    fn visit<'a>(&mut self, node: Node<'a>, place: Place<'a>, depth: usize) {
        let own = node.child_by_field_name("definition").unwrap_or(node);
        let children = Vec::from_iter(own.children(&mut own.walk()).filter(|it| !it.is_extra()));
        if ["module", "block"].contains(&node.kind()) {
            let statements = children.into_iter().filter(Node::is_named);
            return statements.for_each(|it| self.visit(it, place, depth + 1));
        }
        let role = if matches!(place, Place::Function) { Role::Inner } else { Role::Outer };
        let rows = |last: Node<'_>| node.start_position().row..=last.end_position().row;
        let block = children.iter().position(|it| it.kind() == "block").filter(|_| depth < NESTING);
        let Some((head @ [.., colon], parts)) = block.map(|at| children.split_at(at)) else {
            return self.add(Region::new(node.byte_range(), role), rows(node));
        };
        let header = node.start_byte()..head.last().map_or(0, Node::end_byte);
        let inside = match (own.kind(), place) {
            ("function_definition", Place::Module | Place::Class(_)) => {
                let owner = if let Place::Class(class) = place { class } else { node };
                let role = Role::Header { function: node.byte_range(), owner: owner.byte_range() };
                self.add(Region::new(header, role), rows(*colon));
                Place::Function
            }
            // `try:` and `while True:` are reported by the lines under them alone.
            (kind, _) => {
                self.add(Region::new(header, role), rows(node));
                match place {
                    Place::Module | Place::Class(_) if kind == "class_definition" => {
                        Place::Class(node)
                    }
                    _ => place,
                }
            }
        };
        parts.iter().for_each(|part| self.visit(*part, inside, depth + 1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_stands_for_its_whole_statement_and_the_headers_above_it() {
        let text = "@d\ndef f(a):\n    while True:\n        g([1,\n           2])\n    else:\n        h()\n";
        let regions = Regions::of(text.as_bytes());
        let at = |line| {
            Vec::from_iter(regions.at(line).iter().map(|it| &text[regions.all[*it].span.clone()]))
        };
        assert_eq!(at(1), ["@d\ndef f(a):"]);
        assert_eq!(at(4), ["while True:", "g([1,\n           2])"]);
        assert_eq!(at(7), ["while True:", "else:", "h()"]);
    }
}
