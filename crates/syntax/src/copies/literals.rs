//! Finds a test's literals, and tells its inputs from what it expects.

use super::Reader;
use super::brackets::{Run, last_name};
use super::statements::Statement;
use super::values::values_in;
use crate::{Span, TokenKind, encloses, lines};

/// They end an operand.
const SEPARATORS: &[&str] = &[
    ",", ";", "=", ":=", ":", "=>", "==", "===", "!=", "!==", "<=", ">=", "&&", "||", "and", "or",
    "is", "in", "not", "assert", "if", "return",
];

/// How many tokens before a text can mark it as expected.
const MARK_TOKENS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LiteralKind {
    Number,
    Text,
    Boolean,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// It is passed to the project's own code.
    Argument,
    /// It is part of a value that a result must equal.
    Expected,
    /// A cell of a table, say. Only a run can tell.
    Unknown,
    /// A message, a title, an index or a bound.
    Ignored,
}

#[derive(Clone, Debug)]
pub struct Literal {
    pub piece: usize,
    /// Of a text, what is between its quotes. Of a number, its sign too.
    pub span: Span,
    pub text: String,
    pub kind: LiteralKind,
    pub role: Role,
    /// The character before it, which for a text is its quote.
    pub quote: char,
    /// Where the value starts that it is a part of, such as a list.
    pub value: usize,
}

impl Literal {
    /// Those in a text that has no tokens, as the parts of one value. It starts at the byte `start`.
    pub(super) fn all_in(text: &str, start: usize, role: Role) -> impl Iterator<Item = Self> {
        values_in(text).into_iter().map(move |(kind, inside)| Self {
            piece: 0,
            quote: text[..inside.start].chars().last().unwrap_or(' '),
            span: start + inside.start..start + inside.end,
            text: text[inside].to_owned(),
            value: start,
            kind,
            role,
        })
    }

    /// Whether it can be given another value. A Boolean has only one other, which anyone can guess.
    pub fn is_input(&self) -> bool {
        matches!(self.role, Role::Argument | Role::Unknown) && self.kind != LiteralKind::Boolean
    }
}

/// What is between the quotes of a string, unless it has code in it.
fn content(string: &str) -> Option<Span> {
    let start = string.find(['"', '\'', '`'])?;
    let quote = &string[start..=start];
    let is_triple = string.len() >= start + 6 && string[start..].starts_with(&quote.repeat(3));
    let width = if is_triple { 3 } else { 1 };
    let end = string.rfind(quote)?.checked_sub(width - 1)?;
    let has_code = string[..start].contains(['f', 'F']) || quote == "`" && string.contains("${");
    (start + width <= end && !has_code).then_some(start + width..end)
}

impl Reader<'_> {
    pub(super) fn kind_of(&self, at: usize) -> Option<LiteralKind> {
        let word = self.code.word(at);
        if self.code.tokens[at].kind == TokenKind::Text {
            Some(LiteralKind::Text)
        } else if word.starts_with(|c: char| c.is_ascii_digit()) && self.code.before(at) != "." {
            Some(LiteralKind::Number)
        } else {
            self.language
                .manifest
                .booleans
                .iter()
                .any(|it| it == word)
                .then_some(LiteralKind::Boolean)
        }
    }

    pub(super) fn literals(&self, statements: &[Statement]) -> Vec<Literal> {
        let code = &self.code;
        let title = self.test.definition.start + self.test.name_end;
        let is_title =
            |span: &Span| span.end == title || self.test.titles.iter().any(|it| encloses(it, span));
        let mut literals = Vec::new();
        for (piece, whole) in self.spans.iter().enumerate() {
            for at in code.run(whole).filter(|at| !is_title(&code.tokens[*at].span)) {
                let Some(kind) = self.kind_of(at) else { continue };
                if let Some(rows) = self.rows_in_text(at) {
                    literals.extend(
                        rows.into_iter()
                            .flat_map(|it| it.literals)
                            .map(|it| Literal { piece, ..it }),
                    );
                    continue;
                }
                let mut span = code.tokens[at].span.clone();
                let is_signed = code.before(at) == "-"
                    && at >= 2
                    && (SEPARATORS.contains(&code.before(at - 1)) || code.is_opening(at - 2));
                if kind == LiteralKind::Text {
                    let Some(inside) = content(code.word(at)) else { continue };
                    span = span.start + inside.start..span.start + inside.end;
                } else if is_signed {
                    span.start = code.tokens[at - 1].span.start;
                }
                if kind == LiteralKind::Text && self.names_parameters(&span) {
                    continue;
                }
                if let Some(cells) = self.cells(at, &span) {
                    literals.extend(cells);
                    continue;
                }
                let statement = statements.iter().find(|it| encloses(&it.span, &span));
                let (role, value) = self.role(at, statement, whole);
                let text = String::from_utf8_lossy(&self.source.text[span.clone()]).into_owned();
                let quote = self.source.text[..span.start].last().map_or(' ', |it| char::from(*it));
                literals.push(Literal { piece, span, text, kind, role, quote, value });
            }
        }
        literals.extend(self.expected_output());
        literals
    }

    /// What a comment says that the test prints, as in Go's examples.
    fn expected_output(&self) -> Option<Literal> {
        let (pattern, whole) = (self.checks().expected_output.regex()?, &self.test.span);
        let found = pattern.captures(&self.source.text[whole.clone()])?.get(1)?;
        let span = whole.start + found.start()..whole.start + found.end();
        Some(Literal { span, ..Literal::of_file(0, str::from_utf8(found.as_bytes()).ok()?) })
    }

    /// Whether a text in a test's decorator lists its parameters.
    fn names_parameters(&self, span: &Span) -> bool {
        let text = self.source.text;
        let mut words = lines::words(&text[span.clone()]).peekable();
        let is_parameter = |word: &[u8]| lines::words(self.test.header(text)).any(|it| it == word);
        encloses(&(self.test.span.start..self.test.definition.start), span)
            && words.peek().is_some()
            && words.all(is_parameter)
    }

    /// `run`, widened to the separators around it.
    pub(super) fn operand(&self, run: &Run, bounds: &Run) -> Run {
        let code = &self.code;
        let (mut start, mut end) = (run.start, run.end);
        while start > bounds.start
            && !SEPARATORS.contains(&code.before(start))
            && !code.is_opening(start - 1)
        {
            start = code.partner[start - 1].max(bounds.start);
        }
        // The block of an `if` is no part of its condition.
        let is_block = |at| code.word(at) == "{" && !code.is_name(at - 1) && code.before(at) != "}";
        while end < bounds.end
            && !SEPARATORS.contains(&code.word(end))
            && code.partner[end] >= end
            && !is_block(end)
        {
            end = (code.partner[end] + 1).min(bounds.end);
        }
        start..end
    }

    /// Whether it is a value that is written out.
    pub(super) fn is_constant(&self, run: &Run) -> bool {
        let code = &self.code;
        run.clone().filter(|at| code.is_name(*at)).all(|at| {
            let is_key = [":", "=", "::", "{"].contains(&code.word(at + 1));
            is_key || self.checks().constant.is_match(code.word(at).as_bytes())
        })
    }

    /// Works outwards from a literal, one bracket at a time.
    pub(super) fn role(
        &self,
        at: usize,
        statement: Option<&Statement>,
        piece: &Span,
    ) -> (Role, usize) {
        let (code, checks) = (&self.code, self.checks());
        let bounds = code.run(statement.map_or(piece, |it| &it.span));
        let is_check = statement.is_some_and(|it| it.is_check);
        let is_strict = statement.is_some_and(|it| it.is_check && self.is_strict(&it.span, at));
        let is_equality = |word: &str| checks.equality_operators.iter().any(|it| it == word);
        let is_marked = || {
            let before =
                String::from_iter((at.saturating_sub(MARK_TOKENS)..at).map(|it| code.word(it)));
            checks.expected_mark.is_match(before.as_bytes())
        };
        if is_strict && self.kind_of(at) == Some(LiteralKind::Text) && is_marked() {
            return (Role::Expected, at);
        } else if is_strict
            && let Some(role) = self.text_comparison(&bounds).and_then(|it| it.role(at))
        {
            return (role, at);
        }
        let mut run = at..at + 1;
        // The outermost value so far that is written out, and whether a call has taken it.
        let (mut value, mut is_passed) = (at, false);
        let mut is_in_braces = false;
        loop {
            let operand = self.operand(&run, &bounds);
            let is_constant = self.is_constant(&operand);
            let left = if operand.start > bounds.start { code.before(operand.start) } else { "" };
            let name = code.before(operand.start.wrapping_sub(1)).trim_matches(['"', '\'']);
            let is_named = |it: &crate::language::Pattern| {
                ["=", ":=", ":"].contains(&left) && it.is_match(name.as_bytes())
            };
            let unchecked = if is_passed && !is_constant { Role::Unknown } else { Role::Ignored };
            let compared = match is_constant && is_strict {
                true => (Role::Expected, operand.start),
                false => (unchecked, value),
            };
            let around = code.around[operand.start].filter(|it| *it >= bounds.start);
            let callee = around.and_then(|it| code.callee(it));
            let is_library =
                callee.as_ref().is_some_and(|it| (self.source.is_library)(last_name(&it.0)));
            if is_check && (is_equality(left) || is_equality(code.word(operand.end))) {
                return compared;
            } else if is_named(&checks.label_name) && !is_library {
                return (Role::Ignored, value);
            } else if is_named(&checks.expected_name) && is_constant && !is_library {
                return (Role::Expected, operand.start);
            }
            let Some(open) = around else {
                let is_asserted = is_check && ["assert", "if"].contains(&code.word(bounds.start));
                let is_assigned = ["=", ":="].contains(&left);
                return (
                    if is_asserted && !is_assigned { unchecked } else { Role::Unknown },
                    value,
                );
            };
            run = callee.as_ref().map_or(open, |it| it.1.max(bounds.start))..code.partner[open] + 1;
            let Some((callee, _)) = callee else {
                if code.is_subscript(open) || code.is_length(open) {
                    return (Role::Ignored, value);
                }
                is_in_braces |= code.word(open) == "{";
                continue;
            };
            let bytes = callee.as_bytes();
            let is_value = self.is_constant(&run);
            let is_inside = |call: &crate::language::Pattern| {
                let outer = code.around[open].and_then(|it| code.callee(it));
                outer.is_some_and(|it| call.is_match(it.0.as_bytes()))
            };
            let takes_matcher = checks.takes_matcher.as_ref();
            if checks.row.is_match(bytes) {
                let is_title = at == open + 1 && is_inside(&checks.table_test);
                return (if is_title { Role::Ignored } else { Role::Unknown }, value);
            } else if self.is_tolerance(at, open, &callee) {
                return (Role::Ignored, value);
            } else if checks.matcher.is_match(bytes)
                && is_inside(takes_matcher.unwrap_or(&checks.assertion))
            {
                return compared;
            } else if takes_matcher.is_some_and(|it| it.is_match(bytes) || is_inside(it)) {
                return (Role::Ignored, value);
            } else if checks.keyed_equality.is_match(bytes) && checks.assertion.is_match(bytes) {
                let is_key = code.elements(open).first().is_some_and(|it| it.contains(&at));
                return if is_key { (Role::Ignored, value) } else { compared };
            } else if checks.assertion.is_match(bytes)
                && (checks.equality.is_match(bytes) || self.is_given_equality(open))
            {
                return compared;
            } else if checks.remark.is_match(bytes) && !is_library && !is_in_braces {
                return (Role::Ignored, value);
            } else if self.is_helper(open, &callee) {
                return (Role::Unknown, value);
            } else if checks.assertion.is_match(bytes) {
                return if checks.equality.is_match(bytes) { compared } else { (unchecked, value) };
            } else if is_library && !(is_value && self.is_compared(&run, &bounds)) {
                return (Role::Argument, value);
            } else if checks.observer.is_match(bytes) {
                return (Role::Ignored, value);
            } else if is_value {
                value = run.start;
            } else {
                is_passed = true;
            }
        }
    }

    /// Whether the token `at` stands after the values that the call at `open` compares.
    fn is_tolerance(&self, at: usize, open: usize, callee: &str) -> bool {
        let checks = self.checks();
        // JUnit 4 takes a message first, and a helper the test's state. `expect(a).toBeCloseTo` has got
        // one value already.
        let has_extra = self.kind_of(open + 1) == Some(LiteralKind::Text)
            || ["t", "tb", "tc"].contains(&self.code.word(open + 1));
        // pytest's `approx` is one side of a comparison.
        let is_side = last_name(callee) == "approx";
        let values = if is_side || callee.contains("()") { 1 } else { 2 + usize::from(has_extra) };
        let is_tolerant =
            [&checks.tolerant, &checks.assertion].iter().all(|it| it.is_match(callee.as_bytes()));
        (is_side || is_tolerant)
            && self.code.elements(open).iter().skip(values).any(|it| it.contains(&at))
    }

    /// Whether a call has an equality between its two operands, as in `c.Assert(sum, Equals, 3)`.
    fn is_given_equality(&self, open: usize) -> bool {
        let [_, middle, _] = &self.code.elements(open)[..] else { return false };
        self.checks().given_equality.is_match(self.code.word(middle.end - 1).as_bytes())
    }

    /// Whether a call lies in a value that is written out, and is no argument of the project's code.
    fn is_compared(&self, call: &Run, bounds: &Run) -> bool {
        let code = &self.code;
        let mut around = std::iter::successors(code.around[call.start], |it| code.around[*it]);
        let is_taken = around.any(|open| {
            open >= bounds.start
                && code.callee(open).is_some_and(|(callee, start)| {
                    (self.source.is_library)(last_name(&callee))
                        && !self.is_constant(&(start..open))
                })
        });
        let has_operator = bounds.clone().any(|at| {
            self.checks().equality_operators.iter().any(|it| it == code.word(at))
                || code
                    .callee(at)
                    .is_some_and(|it| self.checks().equality.is_match(it.0.as_bytes()))
        });
        has_operator && !is_taken && self.is_constant(&self.operand(call, bounds))
    }

    /// Whether a check demands the equality in which the token `inner` stands. What is in the brackets
    /// beside it only makes a value, as in `expect(a?.b || c).toBe(1)`.
    pub(super) fn is_strict(&self, check: &Span, inner: usize) -> bool {
        let code = &self.code;
        let mut text = self.source.text[check.clone()].to_vec();
        let mut blank = |span: Span| {
            text[span.start - check.start..span.end.min(check.end) - check.start].fill(b' ');
        };
        let Run { start: mut at, end } = code.run(check);
        while at < end {
            let close = code.partner[at];
            let is_beside = code.is_opening(at) && !(at..=close).contains(&inner);
            if is_beside && code.word(at) != "{" {
                blank(code.tokens[at].span.end..code.tokens[close].span.start);
                at = close;
            } else if code.tokens[at].kind == TokenKind::Text {
                blank(code.tokens[at].span.clone());
            }
            at += 1;
        }
        !self.checks().loose.is_match(&text)
    }
}
