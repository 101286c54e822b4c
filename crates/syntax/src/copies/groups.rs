//! Reads a test that gets inputs from a group around it: from its rows, as in `describe.each`, or from
//! its hooks. A copy is that group with only this test.

use swemill_task::CopyEdit;

use super::{LONGEST, Reader, Role};
use crate::{Item, Span, encloses};

pub(super) fn header_of(group: &Item) -> Span {
    group.span.start..group.body.as_ref().map_or(group.span.start, |it| it.start)
}

impl<'a> Reader<'a> {
    /// The innermost of `scopes` whose header has a table or names one of `items` that is a table, or
    /// else the innermost with a hook that passes a literal to the project, or gives it to a variable.
    pub(super) fn group_with_inputs(
        &self,
        scopes: &[&'a Item],
        items: &[&Item],
    ) -> Option<&'a Item> {
        let has_rows = |group: &&Item| {
            let header = header_of(group);
            let is_named = |it: &&&Item| self.code.mentions(&header, &it.name).next().is_some();
            !self.tables(&header, &[]).is_empty()
                || items.iter().filter(is_named).any(|it| self.is_named_table(it))
        };
        // A class's copy would take its place, and only a call can stand twice.
        let is_call = self.test.name.first().is_some_and(|it| b"\"'`".contains(it));
        let has_input = |hook: &Item| {
            let mut literals = self.code.run(&hook.span).filter(|at| self.kind_of(*at).is_some());
            literals.any(|at| {
                let role = self.role(at, None, &hook.span).0;
                role == Role::Argument || role == Role::Unknown && self.code.before(at) == "="
            })
        };
        let mut groups =
            scopes.iter().rev().copied().filter(|it| is_call && it.span.len() <= LONGEST);
        groups.clone().find(has_rows).or_else(|| groups.find(|it| self.hooks_of(it).any(has_input)))
    }

    fn hooks_of<'g>(&self, group: &'g Item) -> impl Iterator<Item = &'g Item> {
        let is_hook =
            |it: &&Item| self.checks().hook.is_match(&self.source.text[it.definition.clone()]);
        group.children.iter().filter(is_hook)
    }

    /// Those of its group, which run before the test.
    pub(super) fn hooks(&self) -> Vec<Span> {
        self.group.iter().flat_map(|it| self.hooks_of(it)).map(|it| it.span.clone()).collect()
    }

    /// Takes the group's other tests out.
    pub(super) fn without_siblings(&self) -> Vec<CopyEdit> {
        let is_sibling = |it: &&Item| it.looks_like_test && !encloses(&it.span, &self.test.span);
        let inner = self.group.iter().flat_map(|it| it.walk());
        inner.filter(is_sibling).map(|it| self.edit(it.span.clone(), "")).collect()
    }
}
