//! A file's code without its comments and documentation, by the names that grammars give nodes.

use std::sync::Arc;

use crate::recent::Recent;
use crate::{Language, Span};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TokenKind {
    Name,
    /// A string, with its quotes.
    Text,
    Other,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub span: Span,
}

/// In order. None for a file past the limit on size.
pub fn tokens(language: &Language, text: &[u8]) -> Vec<Token> {
    static RECENT: Recent<Vec<Token>> = Recent::new(1 << 20);
    let tokens = RECENT.get(language.name, text, || Some(Arc::new(read(language, text))));
    tokens.as_deref().cloned().unwrap_or_default()
}

fn read(language: &Language, text: &[u8]) -> Vec<Token> {
    let Some(tree) = language.parse(text) else { return Vec::new() };
    let (mut tokens, mut open) = (Vec::new(), vec![(tree.root_node(), "")]);
    while let Some((node, parent)) = open.pop() {
        let (name, span) = (node.kind(), node.byte_range());
        let is_text = node.is_named()
            && (name.ends_with("string") || name.ends_with("string_literal"))
            && name != "concatenated_string";
        let is_docstring = is_text
            && ["expression_statement", "block", "module"].contains(&parent)
            && language.manifest.indented;
        if name.contains("comment") || is_docstring || span.is_empty() {
            continue;
        } else if is_text {
            tokens.push(Token { kind: TokenKind::Text, span });
        } else if node.child_count() == 0 {
            let is_name = name.contains("identifier") || ["constant", "name"].contains(&name);
            tokens.push(Token {
                kind: if is_name { TokenKind::Name } else { TokenKind::Other },
                span,
            });
        } else {
            let first = open.len();
            open.extend(node.children(&mut node.walk()).map(|child| (child, name)));
            open[first..].reverse();
        }
    }
    tokens
}

/// The lines of a file's comments and documentation, trimmed.
pub fn remarks(language: &Language, text: &[u8]) -> Vec<String> {
    let (mut remarks, mut at) = (Vec::new(), 0);
    for span in tokens(language, text)
        .into_iter()
        .map(|it| it.span)
        .chain(std::iter::once(text.len()..text.len()))
    {
        let gap = String::from_utf8_lossy(&text[at..span.start.max(at)]);
        remarks.extend(
            gap.lines()
                .map(str::trim)
                .filter(|it| it.contains(char::is_alphanumeric))
                .map(str::to_owned),
        );
        at = at.max(span.end);
    }
    remarks
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_docstrings_are_no_tokens() {
        let text = "def f(a):\n    'Told.'\n    return a + 'b c'  # why\n";
        let found = tokens(Language::named("python").unwrap(), text.as_bytes());
        let of = |kind| {
            Vec::from_iter(
                found.iter().filter(|it| it.kind == kind).map(|it| &text[it.span.clone()]),
            )
        };
        assert_eq!(
            (of(TokenKind::Name), of(TokenKind::Text)),
            (vec!["f", "a", "a"], vec!["'b c'"])
        );
    }
}
