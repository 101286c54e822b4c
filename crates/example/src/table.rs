//! Cuts rows out of the table that a script loops over.

use std::ops::Range;

use swemill_syntax::Language;
use swemill_task::Script;

use crate::code::{Code, STRING_BREAK};

const LISTS: &[&str] = &[
    "list",
    "tuple",
    "array",
    "array_expression",
    "array_initializer",
    "literal_value",
    "token_tree",
];

pub struct Table<'a> {
    script: &'a Script,
    file: Code,
    rows: Vec<Code>,
}

impl<'a> Table<'a> {
    /// The longest list of a script that has so many rows.
    pub fn find(script: &'a Script, count: usize) -> Option<Self> {
        let file = Code::file(Language::of_path(&script.path)?, "", &script.code)?;
        let lists = file
            .descendants()
            .filter(|it| it.is(LISTS) && count > 1 && it.children().len() == count);
        let rows = lists.max_by_key(|it| it.raw().len())?.children();
        Some(Self { script, file, rows })
    }

    /// The script with only these rows.
    pub fn with(&self, kept: &Range<usize>) -> Script {
        let (first, last) = (self.rows[0].span().start, self.rows[self.rows.len() - 1].span().end);
        let cuts =
            [first..self.rows[kept.start].span().start, self.rows[kept.end - 1].span().end..last];
        let code = self.file.edited(self.file.span(), cuts.map(|it| (it, String::new())).into());
        let name = self.script.code.lines().next().unwrap_or_default();
        let code = format!("{name}\n{}\n", code.trim().replace(STRING_BREAK, "\n"));
        Script { code, ..self.script.clone() }
    }
}
