//! A file's tokens with their brackets matched. Unlike a syntax tree, this is the same in every
//! language, and inside a macro too.

use std::ops::Range;

use crate::{Receiver, Span, Token, TokenKind};

/// Of tokens.
pub(super) type Run = Range<usize>;

/// They can stand before a bracket, and call nothing.
const KEYWORDS: &[&str] = &[
    "and", "assert", "await", "const", "else", "for", "if", "in", "is", "let", "not", "of", "or",
    "range", "return", "var", "while", "with",
];

pub(super) struct Brackets<'a> {
    text: &'a [u8],
    pub tokens: Vec<Token>,
    /// For each token, the opening bracket that it lies in. A bracket lies outside itself.
    pub around: Vec<Option<usize>>,
    /// For a bracket its partner, and for any other token itself.
    pub partner: Vec<usize>,
    /// Calls through it are named as a test that is no method would make them.
    pub receiver: Option<Receiver>,
}

impl<'a> Brackets<'a> {
    pub fn new(text: &'a [u8], tokens: Vec<Token>) -> Self {
        let mut around = Vec::new();
        let mut partner = Vec::from_iter(0..tokens.len());
        let mut open: Vec<usize> = Vec::new();
        for (index, token) in tokens.iter().enumerate() {
            let word = &text[token.span.clone()];
            if matches!(word, b")" | b"]" | b"}")
                && let Some(start) = open.pop()
            {
                (partner[start], partner[index]) = (index, start);
            }
            around.push(open.last().copied());
            open.extend(matches!(word, b"(" | b"[" | b"{").then_some(index));
        }
        Self { text, tokens, around, partner, receiver: None }
    }

    /// Empty past either end, and for what is not UTF-8.
    pub fn word(&self, index: usize) -> &'a str {
        let bytes = self.tokens.get(index).map(|it| &self.text[it.span.clone()]);
        str::from_utf8(bytes.unwrap_or_default()).unwrap_or_default()
    }

    pub fn before(&self, index: usize) -> &'a str {
        self.word(index.wrapping_sub(1))
    }

    pub fn is_name(&self, index: usize) -> bool {
        let word = self.word(index);
        // Each of them is a plain name in some language, as in `assert.equal` or `expect(a).not`.
        let is_in_chain = [".", "::"].contains(&self.before(index))
            || word == "assert"
                && [".", "(", "!"].contains(&self.word(index + 1))
                && self.tokens[index].span.end == self.tokens[index + 1].span.start;
        word.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$')
            && self.tokens[index].kind != TokenKind::Text
            && (is_in_chain || !KEYWORDS.contains(&word))
    }

    pub fn is_opening(&self, index: usize) -> bool {
        self.partner[index] > index
    }

    pub fn run(&self, span: &Span) -> Run {
        let from = |at| self.tokens.partition_point(|it| it.span.start < at);
        from(span.start)..from(span.end)
    }

    /// Of a run that is not empty.
    pub fn span(&self, run: &Run) -> Span {
        self.tokens[run.start].span.start..self.tokens[run.end - 1].span.end
    }

    /// Where `name` stands by itself, and not as a member or the keyword of an argument.
    pub fn mentions(&self, span: &Span, name: &[u8]) -> impl Iterator<Item = &Span> {
        let is_keyword = |at: usize| {
            ["(", ","].contains(&self.before(at))
                && self.word(at + 1) == "="
                && self.around[at].is_some_and(|open| self.callee(open).is_some())
        };
        let is_it = move |at: &usize| {
            self.word(*at).as_bytes() == name && self.before(*at) != "." && !is_keyword(*at)
        };
        self.run(span).filter(is_it).map(|at| &self.tokens[at].span)
    }

    /// What commas separate inside an opening bracket.
    pub fn elements(&self, open: usize) -> Vec<Run> {
        let close = self.partner[open];
        let is_comma = |at: &usize| self.around[*at] == Some(open) && self.word(*at) == ",";
        let mut start = open + 1;
        let ends = (open + 1..close).filter(is_comma).chain([close]);
        let runs = ends.map(|end| std::mem::replace(&mut start, end + 1)..end);
        runs.filter(|it| !it.is_empty()).collect()
    }

    /// The chain of names that an opening bracket calls, such as `expect().to.equal`, with the token
    /// that it starts at. `None` for a bracket that only groups or lists.
    pub fn callee(&self, open: usize) -> Option<(String, usize)> {
        if self.word(open) != "(" {
            return None;
        }
        let (mut chain, mut at) = (String::new(), open);
        // A name can only follow a dot, or start the chain.
        let mut takes_name = true;
        while at > 0 {
            let word = self.before(at);
            let is_adjacent = self.tokens[at - 1].span.end == self.tokens[at].span.start;
            if [".", "::", "->", "?."].contains(&word) || word == "!" && at == open && is_adjacent {
                takes_name = true;
            } else if takes_name && self.is_name(at - 1) {
                takes_name = false;
            } else if takes_name && at < open && word == ")" && self.partner[at - 1] < at - 1 {
                chain.insert_str(0, "()");
                at = self.partner[at - 1];
                continue;
            } else {
                break;
            }
            chain.insert_str(0, word);
            at -= 1;
        }
        let chain = self.receiver.as_ref().and_then(|it| it.plain(&chain)).unwrap_or(chain);
        chain.contains(char::is_alphabetic).then_some((chain, at))
    }

    /// Whether an opening bracket picks an element of what stands before it.
    pub fn is_subscript(&self, open: usize) -> bool {
        self.word(open) == "["
            && open > 0
            && self.tokens[open - 1].span.end == self.tokens[open].span.start
            && (self.is_name(open - 1) || [")", "]"].contains(&self.before(open)))
    }

    /// Whether brackets hold the length of an array's type, as in Go's `[4]byte`.
    pub fn is_length(&self, open: usize) -> bool {
        let close = self.partner[open];
        let touches = |next: &Token| next.span.start == self.tokens[close].span.end;
        self.word(open) == "["
            && self.tokens.get(close + 1).is_some_and(touches)
            && self.is_name(close + 1)
    }
}

/// `equal` of `expect().to.equal`.
pub(super) fn last_name(callee: &str) -> &str {
    callee.trim_end_matches('!').rsplit(['.', ':', '>']).next().unwrap_or_default()
}
