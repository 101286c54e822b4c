//! Reads a row that is written as one text, such as `"50, 'a, b', 42"` in JUnit's `@CsvSource`.

use super::{Literal, LiteralKind, Reader, Role};
use crate::Span;

impl Reader<'_> {
    /// `content` is what stands between the quotes of the token `at`. `None` if that is no such row.
    pub(super) fn cells(&self, at: usize, content: &Span) -> Option<Vec<Literal>> {
        let code = &self.code;
        self.cells_of_row(
            code.around[code.around[at].filter(|it| code.word(*it) == "{")?]?,
            content,
        )
    }

    /// `call` is the opening bracket of the annotation.
    pub(super) fn cells_of_row(&self, call: usize, content: &Span) -> Option<Vec<Literal>> {
        let code = &self.code;
        code.callee(call).filter(|it| self.checks().cells.is_match(it.0.as_bytes()))?;
        let option = (call..code.partner[call]).find(|it| code.word(*it).starts_with("delimiter"));
        let given =
            option.and_then(|it| (it + 2..it + 4).flat_map(|it| code.word(it).chars()).nth(1));
        let row = str::from_utf8(&self.source.text[content.clone()]).ok()?;
        let cell = |span: Span| {
            let text = row[span.clone()].to_owned();
            let kind = match &*text {
                "true" | "false" => LiteralKind::Boolean,
                _ if text.parse::<f64>().is_ok_and(f64::is_finite) => LiteralKind::Number,
                _ => LiteralKind::Text,
            };
            let span = content.start + span.start..content.start + span.end;
            Literal {
                piece: 0,
                value: span.start,
                span,
                text,
                kind,
                role: Role::Unknown,
                quote: '"',
            }
        };
        Some(spans(row, given.unwrap_or(',')).into_iter().map(cell).collect())
    }
}

/// Of the cells that are not empty, without their blanks and their quotes.
fn spans(row: &str, delimiter: char) -> Vec<Span> {
    let (mut found, mut start, mut is_quoted) = (Vec::new(), 0, false);
    for (at, letter) in row.char_indices().chain([(row.len(), delimiter)]) {
        is_quoted ^= letter == '\'';
        if letter == delimiter && !is_quoted {
            let rest = row[start..at].trim_start().trim_start_matches('\'');
            let length = rest.trim_end().trim_end_matches('\'').len();
            found.extend((length > 0).then(|| at - rest.len()..at - rest.len() + length));
            start = at + letter.len_utf8();
        }
    }
    found
}
