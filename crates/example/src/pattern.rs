//! Matches code against patterns such as `expect($A).toBe($B)`, and fills templates from the match.
//!
//! | In a pattern | Stands for |
//! |---|---|
//! | `$A`, `$B` and other letters | One argument, or one operand |
//! | `$C` | An expression with any operators |
//! | `$N`, `$S` | A number, `true`, `false` or `null`; a string |
//! | `$R` | Anything up to the closing bracket or the end |
//! | `$$` | Any further arguments |
//! | `is\|equal` | One of these words |

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;

use crate::code::Code;

/// What binds more loosely than an operand of a comparison does.
const LOOSE: &[&str] = &[
    "and", "or", "if", "not", "lambda", "in", "is", "&&", "||", "?", "==", "!=", "===", "!==", "=",
];

const OPERATORS: &[&str] =
    &["<", ">", "<=", ">=", "+", "-", "*", "/", "%", "instanceof", "await", "as"];

/// The lists whose commas end no argument, although no round, square or curly brackets are around them.
const UNBRACKETED: &[&str] = &["lambda_parameters", "closure_parameters", "type_arguments"];

pub fn regex(text: &str) -> Regex {
    Regex::new(text).expect("a test uses every pattern")
}

static PART: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\$[$A-Z]|'\w+'|\w+(?:\|\w+)*|[=!<>]=+|&&|\|\||->|=>|::|\S"));
static HOLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\$([A-Z])"));

#[derive(Deserialize)]
#[serde(from = "String")]
pub struct Pattern(Vec<String>);

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self(PART.find_iter(&text).map(|it| it.as_str().to_owned()).collect())
    }
}

#[derive(Clone, Default)]
pub struct Hole {
    pub text: String,
    /// Whether it needs brackets beside an operator.
    is_loose: bool,
    /// Whether it needs them after `!` or before a dot.
    has_operator: bool,
}

impl From<&str> for Hole {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }
}

#[derive(Clone, Default)]
pub struct Holes(pub BTreeMap<char, Hole>);

impl Holes {
    pub fn text(&self, letter: char) -> String {
        self.0.get(&letter).map(|it| it.text.clone()).unwrap_or_default()
    }

    pub fn with(mut self, letter: char, text: &str) -> Self {
        self.0.insert(letter, text.into());
        self
    }

    pub fn fill(&self, template: &str) -> String {
        let filled = HOLE.replace_all(template, |found: &Captures<'_>| {
            let place = found.get_match();
            let hole =
                found[1].chars().next().and_then(|it| self.0.get(&it)).cloned().unwrap_or_default();
            let (before, after) = (&template[..place.start()], &template[place.end()..]);
            let is_enclosed = (before.is_empty()
                || before.trim_end().ends_with(['(', ','])
                || before.ends_with(" = ") && !hole.text.contains('\n'))
                && (after.starts_with([')', ',', ';'])
                    || after.is_empty() && !hole.text.contains('\n'));
            let line = before.rsplit('\n').next().unwrap_or_default();
            let text = hole
                .text
                .replace('\n', &format!("\n{}", &line[..line.len() - line.trim_start().len()]));
            if hole.is_loose && !is_enclosed
                || hole.has_operator && (before.ends_with('!') || after.starts_with('.'))
            {
                format!("({text})")
            } else {
                text
            }
        });
        filled.into_owned()
    }
}

/// The tokens of some code, with how deep each is in brackets.
pub struct Tokens {
    code: Code,
    tokens: Vec<Code>,
    depths: Vec<usize>,
}

impl Tokens {
    pub fn new(code: &Code) -> Self {
        let mut tokens = code.tokens();
        tokens.pop_if(|it| it.raw() == ";");
        let mut depth = 0usize;
        let deepen = |token: &Code| {
            depth = depth.saturating_sub(usize::from([")", "]", "}"].contains(&token.raw())));
            let own = depth;
            depth += usize::from(["(", "[", "{"].contains(&token.raw()));
            own
        };
        Self { depths: tokens.iter().map(deepen).collect(), code: code.clone(), tokens }
    }

    /// A comma that ends no argument has the name of its list, and so fits no comma of a pattern.
    fn word(&self, at: usize) -> &str {
        let Some(token) = self.tokens.get(at) else { return "" };
        let list = (token.raw() == ",").then(|| token.parent()).flatten();
        let own = list.and_then(|list| UNBRACKETED.iter().copied().find(|it| *it == list.kind()));
        own.unwrap_or(token.raw())
    }

    /// The holes of a pattern that all of the code fits.
    pub fn fit(&self, pattern: &Pattern) -> Option<Holes> {
        let mut holes = Holes::default();
        self.fit_from(&pattern.0, 0, true, &mut holes).map(|_| holes)
    }

    /// The code with each place that fits a pattern replaced by its template.
    pub fn rewritten(&self, rules: &[(Pattern, String)]) -> String {
        let (mut edits, mut at) = (Vec::new(), 0);
        while at < self.tokens.len() {
            let fits = |(pattern, template): &(Pattern, String)| {
                let mut holes = Holes::default();
                let is_member = self.tokens[at].before() == ".";
                let end =
                    self.fit_from(&pattern.0, at, false, &mut holes).filter(|_| !is_member)?;
                Some((end, holes.fill(template)))
            };
            let found = rules.iter().find_map(fits).filter(|it| it.0 > at);
            let end = found.as_ref().map_or(at + 1, |it| it.0);
            let opens = found.as_ref().is_some_and(|it| it.1.ends_with('('))
                && !self.tokens[end - 1].ends_line();
            let last = self
                .tokens
                .get(end)
                .filter(|_| opens)
                .map_or(self.tokens[end - 1].span().end, |it| it.span().start);
            edits.extend(found.map(|it| (self.tokens[at].span().start..last, it.1)));
            at = end;
        }
        self.code.edited(self.code.span(), edits)
    }

    /// Where the match ends.
    fn fit_from(
        &self,
        parts: &[String],
        at: usize,
        is_whole: bool,
        holes: &mut Holes,
    ) -> Option<usize> {
        let Some((part, rest)) = parts.split_first() else {
            return (!is_whole || at == self.tokens.len()).then_some(at);
        };
        let Some(letter) = part.strip_prefix('$').and_then(|it| it.chars().next()) else {
            let fits = *part == self.word(at)
                || part != "||" && part.split('|').any(|it| it == self.word(at));
            return fits.then(|| self.fit_from(rest, at + 1, is_whole, holes))?;
        };
        let depth = self.depths.get(at).copied().unwrap_or_default();
        let is_closed = |end: usize| end >= self.tokens.len() || self.depths[end] < depth;
        if letter == '$' || letter == 'R' {
            let is_empty = [")", "]", "}", ""].contains(&self.word(at));
            let end = if is_empty { at } else { (at..).find(|end| is_closed(*end))? };
            holes.0.insert(letter, self.hole(at, end));
            let fits = letter == 'R' || is_empty || self.word(at) == ",";
            return fits.then(|| self.fit_from(rest, end, is_whole, holes))?;
        }
        // `!a.b()` denies the call, and is no call on `!a`.
        if self.word(at) == "!" && rest.first().is_some_and(|it| it == ".") {
            return None;
        }
        let starts_argument = ["(", ","].contains(&self.word(at.wrapping_sub(1)));
        let ends_argument = rest.first().is_some_and(|it| [")", ",", "$$"].contains(&&**it));
        let takes_any = letter == 'C' || starts_argument && ends_argument;
        for last in
            (at..).take_while(|last| !is_closed(*last)).filter(|last| self.depths[*last] == depth)
        {
            let word = self.word(last);
            if word == "," || word == ";" || !takes_any && LOOSE.contains(&word) {
                break;
            }
            let first = &self.tokens[at];
            let is_kind = match letter {
                'N' => last <= at + 1 && (last == at || first.raw() == "-") && is_scalar(word),
                'S' => last == at && first.is_string() && first.kind() != "regex",
                _ => !["(", "[", "{"].contains(&word) && ![")", "]", "}"].contains(&first.raw()),
            };
            if let Some(end) =
                is_kind.then(|| self.fit_from(rest, last + 1, is_whole, holes)).flatten()
            {
                holes.0.insert(letter, self.hole(at, last + 1));
                return Some(end);
            }
        }
        None
    }

    fn hole(&self, start: usize, end: usize) -> Hole {
        if start >= end {
            return Hole::default();
        }
        let own = || (start..end).filter(|at| self.depths[*at] == self.depths[start]);
        let span =
            |from: usize, to: usize| self.tokens[from].span().start..self.tokens[to].span().end;
        // In Python, only brackets let an expression go on over several lines.
        let is_broken = |at: usize| {
            at > start
                && ![")", "]", "}"].contains(&self.word(at))
                && self.tokens[at - 1].ends_line()
        };
        Hole {
            text: self.code.edited(span(start, end - 1), Vec::new()),
            is_loose: own().any(|at| {
                LOOSE.contains(&self.word(at)) || self.code.language() == "python" && is_broken(at)
            }),
            has_operator: own().any(|at| OPERATORS.contains(&self.word(at))),
        }
    }
}

fn is_scalar(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_digit() || c == '\'')
        || ["true", "false", "null"].contains(&word)
}

#[cfg(test)]
mod tests {
    use swemill_syntax::Language;

    use super::*;

    fn fit(pattern: &str, code: &str) -> Option<String> {
        let code = Code::file(Language::named("python").unwrap(), "", code).unwrap();
        Some(Tokens::new(&code).fit(&pattern.to_owned().into())?.fill("$A != $B"))
    }

    #[test]
    fn hole_takes_one_operand_or_argument_and_gets_brackets_where_it_needs_them() {
        let equal = "assert $A == $B $$";
        assert_eq!(
            fit(equal, "assert f(a == 1, 2) == [3, 4], 'why'").unwrap(),
            "f(a == 1, 2) != [3, 4]"
        );
        assert_eq!(fit(equal, "assert a == 1 and b == 2"), None);
        assert_eq!(fit(equal, "assert not a == 1"), None);
        assert_eq!(fit("same|equal($A, $B $$)", "equal(a or b, c,)").unwrap(), "(a or b) != c");
        assert_eq!(fit("equal($A, $B)", "equal('a'\n'b', c)").unwrap(), "('a'\n'b') != c");
    }

    #[test]
    fn comma_among_parameters_or_types_ends_no_argument() {
        let lambda = fit("equal($A, $B $$)", "equal(a, lambda b, c: b)");
        assert_eq!(lambda.unwrap(), "a != (lambda b, c: b)");
        let java = "it.equal(new HashMap<String, Long>(), b);";
        let code = Code::file(Language::named("java").unwrap(), "", java).unwrap();
        let holes = Tokens::new(&code).fit(&"it.equal($A, $B $$)".to_owned().into()).unwrap();
        assert_eq!([holes.text('A'), holes.text('B')], ["new HashMap<String, Long>()", "b"]);
    }
}
