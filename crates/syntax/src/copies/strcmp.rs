//! Reads how C demands that two texts are equal: `strcmp(a, "b") == 0` or `!strcmp(a, "b")`.

use super::brackets::{Run, last_name};
use super::{Reader, Role};
use crate::TokenKind;

/// Such a demand, with one text that is written out.
pub(super) struct TextComparison {
    pub result: Run,
    /// The tokens of that text, and of the zero.
    expected: usize,
    zero: Option<usize>,
}

impl Reader<'_> {
    /// The first in a check, if it is all of one of the check's arguments.
    pub(super) fn text_comparison(&self, check: &Run) -> Option<TextComparison> {
        let code = &self.code;
        let open =
            check.clone().find(|at| code.word(*at) == "(" && code.before(*at) == "strcmp")?;
        let (callee, start) = code.callee(open)?;
        let (outer, end) =
            (code.around[open].filter(|it| check.contains(it))?, code.partner[open] + 1);
        let argument = code.elements(outer).into_iter().find(|it| it.contains(&open))?;
        let words = |run: Run| String::from_iter(run.map(|at| code.word(at)));
        let zero = match (&*words(argument.start..start), &*words(end..argument.end)) {
            ("!", "") => None,
            ("0==", "") => Some(argument.start),
            ("", "==0") => Some(end + 1),
            _ => return None,
        };
        let is_text = |it: &Run| it.len() == 1 && code.tokens[it.start].kind == TokenKind::Text;
        let [first, second] = <[Run; 2]>::try_from(code.elements(open)).ok()?;
        let (expected, result) = if is_text(&first) { (first, second) } else { (second, first) };
        let is_plain = is_text(&expected) && !(self.source.is_library)(last_name(&callee));
        is_plain.then_some(TextComparison { result, expected: expected.start, zero })
    }
}

impl TextComparison {
    /// `None` for a token that is no part of the comparison itself.
    pub fn role(&self, at: usize) -> Option<Role> {
        (at == self.expected)
            .then_some(Role::Expected)
            .or((Some(at) == self.zero).then_some(Role::Ignored))
    }
}
