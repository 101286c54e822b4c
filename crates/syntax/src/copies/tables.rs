//! Finds the lists in a test whose rows are cases.

use swemill_task::CopyEdit;

use super::brackets::Run;
use super::statements::Statement;
use super::{Case, Literal, Reader, Role};
use crate::{Span, encloses};

/// How far before a list's brace the brackets of its type can stand, as in `[]*shop.Row{`.
const TYPE_TOKENS: usize = 5;

impl Reader<'_> {
    /// The opening brackets of the outermost lists in `span` that can be tables of cases.
    pub(super) fn tables(&self, span: &Span, statements: &[Statement]) -> Vec<usize> {
        let code = &self.code;
        let run = code.run(span);
        let (mut found, mut at) = (Vec::new(), run.start);
        while at < run.end {
            let is_assertion = |it: &str| self.checks().assertion.is_match(it.as_bytes());
            let callee = code.callee(at);
            if callee.as_ref().is_some_and(|it| is_assertion(&it.0))
                || self.starts_assert(at, statements)
            {
                let statement =
                    statements.iter().find(|it| it.span.start == code.tokens[at].span.start);
                at = statement.map_or(code.partner[at], |it| code.run(&it.span).end - 1).max(at);
            } else if callee.as_ref().is_some_and(|it| self.is_table_test(&it.0))
                && !self.rows(at).is_empty()
                || code.is_opening(at)
                    && callee.is_none_or(|it| self.takes_rows_as_arguments(at, &it.0))
                    && self.is_table(at, statements)
            {
                found.push(at);
                at = code.partner[at];
            }
            at += 1;
        }
        found
    }

    fn is_table_test(&self, callee: &str) -> bool {
        self.checks().table_test.is_match(callee.as_bytes())
    }

    /// Of the table that starts at `open`.
    pub(super) fn rows(&self, open: usize) -> Vec<Run> {
        let (code, mut rows) = (&self.code, self.code.elements(open));
        if code.callee(open).is_some_and(|it| self.is_table_test(&it.0)) {
            let callee = |row: &Run| code.callee(code.partner[row.end - 1]);
            rows.retain(|it| {
                callee(it).is_some_and(|it| self.checks().row.is_match(it.0.as_bytes()))
            });
        }
        rows
    }

    /// Makes the literals of a row's cell, such as `[42, 1]`, the parts of one value.
    pub(super) fn join_cells(&self, cases: &[Case], literals: &mut [Literal]) {
        let code = &self.code;
        for row in cases.iter().filter(|it| it.table.is_some()) {
            // A row in a text has no token of its own.
            let Some(open) = code.run(&row.span).last().map(|it| code.partner[it]) else {
                continue;
            };
            for cell in code.elements(open).into_iter().filter(|it| self.is_constant(it)) {
                for at in &row.literals {
                    let Literal { span, role, value, .. } = &mut literals[*at];
                    if *role == Role::Unknown
                        && cell.contains(value)
                        && encloses(&code.span(&cell), span)
                    {
                        *value = cell.start;
                    }
                }
            }
        }
    }

    fn takes_rows_as_arguments(&self, open: usize, callee: &str) -> bool {
        !encloses(&self.test.definition, &self.code.tokens[open].span)
            && self.checks().row_calls.is_match(callee.as_bytes())
    }

    fn starts_assert(&self, at: usize, statements: &[Statement]) -> bool {
        let start = self.code.tokens[at].span.start;
        self.code.word(at) == "assert" && statements.iter().any(|it| it.span.start == start)
    }

    fn is_table(&self, open: usize, statements: &[Statement]) -> bool {
        let code = &self.code;
        let rows = code.elements(open);
        let has_value = |row: &&Run| (*row).clone().any(|at| self.kind_of(at).is_some());
        if rows.len() < 2 || 2 * rows.iter().filter(has_value).count() <= rows.len() {
            return false;
        }
        let is_nested = rows.iter().all(|row| code.partner[row.end - 1] < row.end - 1);
        let has_records = is_nested && code.word(open) == "{";
        let is_names = !is_nested && code.word(open) == "(" && code.before(open) == "(";
        let is_record = !has_records && self.may_be_record(open);
        !(is_names
            || is_record
            || code.is_subscript(open)
            || self.is_block(open, statements)
            || self.is_input(open, has_records))
    }

    fn is_block(&self, open: usize, statements: &[Statement]) -> bool {
        let code = &self.code;
        let inside = code.span(&(open..code.partner[open] + 1));
        let mut own = (open..code.partner[open]).filter(|at| code.around[*at] == Some(open));
        own.any(|at| [";", ":="].contains(&code.word(at)))
            || statements.iter().any(|it| encloses(&inside, &it.span))
    }

    /// A list that the test hands to a function is an input, unless that function runs each row.
    fn is_input(&self, open: usize, has_records: bool) -> bool {
        let code = &self.code;
        let Some(call) = code.around[open] else { return false };
        let Some((callee, _)) = code.callee(call) else { return false };
        let inside = code.span(&(open..code.partner[open] + 1));
        let takes_rows = callee.ends_with("each") || has_records && self.is_helper(call, &callee);
        !takes_rows
            && inside.start >= self.test.body.as_ref().unwrap_or(&self.test.definition).start
            && encloses(&self.test.span, &inside)
    }

    /// Whether braces can hold the fields of one value, none of which a compiler lets go.
    fn may_be_record(&self, open: usize) -> bool {
        let code = &self.code;
        let is_of_list = !["{", ","].contains(&code.before(open))
            && (open.saturating_sub(TYPE_TOKENS)..open).any(|at| code.word(at) == "]");
        let call = code.around[open].and_then(|it| code.callee(it));
        let has_rows = call.is_some_and(|it| self.checks().row_lists.is_match(it.0.as_bytes()));
        self.checks().are_compiled() && code.word(open) == "{" && !is_of_list && !has_rows
    }

    /// Edits after which the variables that `table` names are in use without it.
    pub(super) fn keeping_variables(
        &self,
        table: &Span,
        statements: &[Statement],
    ) -> Vec<CopyEdit> {
        let Some(usage) = &self.checks().usage else { return Vec::new() };
        let keep = |Statement { span, .. }: &Statement| {
            let name = self.assigned(span).filter(|_| span.end <= table.start)?;
            self.code.mentions(table, name.as_bytes()).next()?;
            Some(self.edit(span.end..span.end, &usage.replace("NAME", name)))
        };
        statements.iter().filter_map(keep).collect()
    }
}
