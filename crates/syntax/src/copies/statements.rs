//! Reads a test's body as statements, and tells which of them are checks.

use super::Reader;
use super::brackets::last_name;
use crate::query::children;
use crate::{Item, ItemKind, Node, Span};

/// Blocks inside blocks are searched for checks to this depth.
const DEPTH: usize = 6;

/// A statement with no check in a block of its own, or else a whole `if` or `try`.
pub(super) struct Statement {
    pub span: Span,
    pub is_check: bool,
    /// The statements in whose blocks it stands, innermost first.
    pub around: Vec<Span>,
}

impl Reader<'_> {
    /// In the order of the file.
    pub(super) fn statements(&self) -> Option<Vec<Statement>> {
        let tree = self.language.parse_recent(self.source.text)?;
        let mut found = Vec::new();
        // Where a body is one expression, its parts are no statements.
        let body = self.test.body.clone().unwrap_or(self.test.definition.clone());
        let whole = tree.root_node().descendant_for_byte_range(body.start, body.end)?;
        let is_expression = whole.kind() == "call_expression";
        if is_expression {
            self.divide(whole, &[], &mut found);
        }
        for Item { span, definition, .. } in self.test.children.iter().filter(|_| !is_expression) {
            let mut node =
                tree.root_node().descendant_for_byte_range(definition.start, definition.end)?;
            while let Some(parent) = node.parent().filter(|it| it.byte_range() == node.byte_range())
            {
                if is_block(parent) {
                    break;
                }
                node = parent;
            }
            self.divide(node, &[], &mut found);
            // Its attributes go wherever it does.
            if let Some(whole) = found.last_mut().filter(|it| it.span == node.byte_range()) {
                whole.span = whole.span.start.min(span.start)..whole.span.end.max(span.end);
            }
        }
        if !found.iter().any(|it| it.is_check) && (found.is_empty() || self.is_check(&body)) {
            found = vec![Statement { span: body, is_check: true, around: Vec::new() }];
        }
        Some(found)
    }

    fn divide(&self, node: Node<'_>, around: &[Span], found: &mut Vec<Statement>) {
        let kind = node.kind();
        let inner = children(node).first().map_or("", Node::kind);
        let is_any =
            |words: &[&str]| words.iter().any(|it| kind.starts_with(it) || inner.starts_with(it));
        let is_declaration = kind.contains("declaration") || inner.contains("assignment");
        let is_check = !is_declaration && self.is_check(&node.byte_range());
        let statements = match is_check
            && around.len() < DEPTH
            && !is_any(&["if_", "try_", "match_", "switch_"])
        {
            true => inner_statements(node),
            false => Vec::new(),
        };
        if statements.iter().any(|it| self.is_check(&it.byte_range())) {
            let around = [&[node.byte_range()], around].concat();
            statements.into_iter().for_each(|it| self.divide(it, &around, found));
        } else {
            found.push(Statement { span: node.byte_range(), is_check, around: around.to_vec() });
        }
    }

    fn is_check(&self, span: &Span) -> bool {
        let run = self.code.run(span);
        let assertion = &self.checks().assertion;
        let callees = run.clone().filter_map(|at| Some((at, self.code.callee(at)?.0)));
        let is_keyword = |at| self.code.word(at) == "assert" || self.code.word(at) == "should";
        assertion.is_match(self.code.word(run.start).as_bytes())
            && self.code.word(run.start + 1) != "="
            || run.clone().any(is_keyword)
            || callees
                .into_iter()
                .any(|(at, it)| assertion.is_match(it.as_bytes()) || self.is_helper(at, &it))
    }

    /// Whether a call is of the tests' own code that checks things.
    pub(super) fn is_helper(&self, open: usize, callee: &str) -> bool {
        let name = last_name(callee).as_bytes();
        let checks = |span: &Span| {
            let assertion = &self.checks().assertion;
            let is_assertion = |at| {
                self.code.word(at) == "assert"
                    || self.code.callee(at).is_some_and(|it| assertion.is_match(it.0.as_bytes()))
            };
            self.code.run(span).any(is_assertion)
        };
        let mut items = self.outline.root.walk().into_iter();
        // Go's helpers get the test's state.
        self.code.word(open + 1) == "t" && [",", ")"].contains(&self.code.word(open + 2))
            || items.any(|it| {
                it.name == name
                    && !matches!(it.kind, ItemKind::Import | ItemKind::Invocation | ItemKind::Other)
                    && it.span != self.test.span
                    && checks(&it.span)
            })
    }
}

fn is_block(node: Node<'_>) -> bool {
    node.kind().ends_with("block")
        || ["statement_list", "compound_statement"].contains(&node.kind())
}

/// The statements of the outermost blocks in a node.
fn inner_statements(node: Node<'_>) -> Vec<Node<'_>> {
    let (mut found, mut open) = (Vec::new(), children(node));
    while let Some(node) = open.pop() {
        let inner = children(node);
        if is_block(node) && !(inner.len() == 1 && is_block(inner[0])) {
            found.extend(inner);
        } else {
            open.extend(inner);
        }
    }
    found.sort_by_key(Node::start_byte);
    found
}
