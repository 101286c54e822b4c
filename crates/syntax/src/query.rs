//! Runs a query whose patterns each capture one node as `@kind` and its parts as `@.part`.
//! A capture that starts with `_` serves a predicate only.

use serde::de::{DeserializeOwned, IntoDeserializer, value};
use tree_sitter::{Node, Query, QueryCursor, StreamingIterator, Tree};

use crate::Span;

pub struct Patterns<K> {
    query: Query,
    /// By capture index.
    kinds: Vec<Option<K>>,
}

#[derive(Clone)]
pub struct Match<'a, K> {
    pub kind: K,
    pub node: Node<'a>,
    parts: Vec<(&'a str, Node<'a>)>,
}

impl<'a, K> Match<'a, K> {
    pub fn part(&self, name: &str) -> Option<Node<'a>> {
        self.parts.iter().find(|(part, _)| *part == name).map(|(_, node)| *node)
    }

    pub fn span(&self) -> Span {
        self.node.byte_range()
    }
}

impl<K: DeserializeOwned + Copy> Patterns<K> {
    pub fn new(grammar: &tree_sitter::Language, source: &str) -> Self {
        // tree-sitter wants a letter after the `@`.
        let query = Query::new(grammar, &source.replace("@.", "@part."));
        let query = query.expect("a test compiles every query");
        let kind = |name: &&str| {
            let kind: Result<K, value::Error> = K::deserialize(name.into_deserializer());
            (!name.starts_with("part.") && !name.starts_with('_'))
                .then(|| kind.expect("a known capture"))
        };
        Self { kinds: query.capture_names().iter().map(kind).collect(), query }
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.query.pattern_count()
    }

    /// In the order of the file, outer nodes first.
    pub fn matches<'a>(&'a self, tree: &'a Tree, text: &[u8]) -> Vec<Match<'a, K>> {
        let (names, mut cursor, mut all) =
            (self.query.capture_names(), QueryCursor::new(), Vec::new());
        // Bounds the work on a file that is built to be slow.
        cursor.set_match_limit(4096);
        cursor.set_max_start_depth(Some(1000));
        let mut matches = cursor.matches(&self.query, tree.root_node(), text);
        while let Some(found) = matches.next() {
            let captures =
                || found.captures().iter().map(|capture| (capture.index as usize, capture.node));
            if let Some((kind, node)) =
                captures().find_map(|(i, node)| Some((self.kinds[i]?, node)))
            {
                let parts = captures()
                    .filter_map(|(i, node)| Some((names[i].strip_prefix("part.")?, node)));
                all.push(Match { kind, node, parts: parts.collect() });
            }
        }
        all.sort_by_key(|found| {
            (found.node.start_byte(), std::cmp::Reverse(found.node.end_byte()))
        });
        all
    }
}

/// A node's named children, without comments.
pub(crate) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

/// The named nodes before and after `node`, without comments.
pub fn siblings<'a>(node: Node<'a>) -> [Option<Node<'a>>; 2] {
    [Node::prev_named_sibling, Node::next_named_sibling]
        .map(|step| std::iter::successors(step(&node), step).find(|sibling| !sibling.is_extra()))
}
