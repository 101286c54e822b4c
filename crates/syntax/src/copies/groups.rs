//! Reads a test whose inputs are the rows of a group around it, such as one of `describe.each`.
//! A copy is that group with one row and only this test.

use swemill_task::CopyEdit;

use super::{LONGEST, Reader};
use crate::{Item, Span, encloses};

pub(super) fn header_of(group: &Item) -> Span {
    group.span.start..group.body.as_ref().map_or(group.span.start, |it| it.start)
}

impl<'a> Reader<'a> {
    /// The innermost of `scopes` whose header has a table, or names one of `items` that is a table.
    pub(super) fn group_with_rows(&self, scopes: &[&'a Item], items: &[&Item]) -> Option<&'a Item> {
        let has_rows = |group: &&Item| {
            let header = header_of(group);
            let is_named = |it: &&&Item| self.code.mentions(&header, &it.name).next().is_some();
            !self.tables(&header, &[]).is_empty()
                || items.iter().filter(is_named).any(|it| self.is_named_table(it))
        };
        // A class's copy would take its place, and only a call can stand twice.
        let is_call = self.test.name.first().is_some_and(|it| b"\"'`".contains(it));
        scopes.iter().rev().copied().filter(|it| is_call && it.span.len() <= LONGEST).find(has_rows)
    }

    /// Takes the group's other tests out.
    pub(super) fn without_siblings(&self) -> Vec<CopyEdit> {
        let is_sibling = |it: &&Item| it.looks_like_test && !encloses(&it.span, &self.test.span);
        let inner = self.group.iter().flat_map(|it| it.walk());
        inner.filter(is_sibling).map(|it| self.edit(it.span.clone(), "")).collect()
    }
}
