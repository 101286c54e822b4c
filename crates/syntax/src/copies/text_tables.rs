//! Reads a table that is written as one text with a row in each line: the template of `it.each`, and the
//! `textBlock` of JUnit's `@CsvSource`.

use std::sync::LazyLock;

use regex::Regex;

use super::{Literal, Reader, Role};
use crate::{Span, TokenKind, lines};

static TEMPLATE_CELL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\$\{(.*?)\}\s*(?:\||$)").ok());

pub(super) struct TextRow {
    /// Its whole line.
    pub span: Span,
    pub literals: Vec<Literal>,
}

impl Reader<'_> {
    /// Those of the test's own table, if it has such a table.
    pub(super) fn text_rows(&self) -> Vec<TextRow> {
        let head = self.test.span.start..self.test.definition.start + self.test.name_end;
        self.code.run(&head).find_map(|at| self.rows_in_text(at)).unwrap_or_default()
    }

    /// `None` if the token `at` is no such table.
    pub(super) fn rows_in_text(&self, at: usize) -> Option<Vec<TextRow>> {
        let code = &self.code;
        let is_template = code.before(at) == "each";
        let is_block = code.before(at) == "=" && code.before(at - 1) == "textBlock";
        if code.tokens[at].kind != TokenKind::Text || !is_template && !is_block {
            return None;
        }
        let all = lines::spans(self.source.text, &code.tokens[at].span);
        let text =
            |span: &Span| str::from_utf8(&self.source.text[span.clone()]).unwrap_or_default();
        // The first line and the last one have the quotes.
        let inner = all.get(1..all.len().checked_sub(1)?)?.iter().cloned();
        let mut inner =
            inner.filter(|it| !text(it).trim().is_empty() && !text(it).trim().starts_with('#'));
        let call = code.around[at].unwrap_or(at);
        let has_header =
            (call..code.partner[call]).any(|it| code.word(it).starts_with("useHeaders"));
        let header = if is_template || has_header { text(&inner.next()?) } else { "" };
        let row = |span: Span| {
            let literals = match is_template {
                true => self.template_cells(header, text(&span), span.start)?,
                false => self.cells_of_row(call, &span)?,
            };
            Some(TextRow { span, literals })
        };
        Some(inner.filter_map(row).collect())
    }

    /// `None` for a line that is only a part of a row. It starts at the byte `start`.
    fn template_cells(&self, header: &str, line: &str, start: usize) -> Option<Vec<Literal>> {
        let cells = TEMPLATE_CELL.as_ref()?.captures_iter(line.trim_end());
        let cells = Vec::from_iter(cells.filter_map(|it| it.get(1)));
        let names = Vec::from_iter(header.split('|').map(|it| it.trim().as_bytes()));
        let literals = cells.iter().zip(&names).flat_map(|(cell, name)| {
            let (text, start) = (cell.as_str(), start + cell.start());
            let role = match self.checks() {
                it if it.label_name.is_match(name) => Role::Ignored,
                it if it.expected_name.is_match(name) => Role::Expected,
                _ => Role::Unknown,
            };
            Literal::all_in(text, start, role)
        });
        (cells.len() == names.len()).then(|| literals.collect())
    }
}
