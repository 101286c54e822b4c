//! Finds what a test takes from outside its body: tables of cases, constants and fixtures.

use super::literals::{Literal, Role};
use super::statements::Statement;
use super::{Case, LONGEST, Reader};
use crate::{Item, ItemKind, Span, TokenKind, encloses, lines};

/// In bytes. A longer constant or fixture does more than hold an input.
const LONGEST_VALUE: usize = 400;

impl<'a> Reader<'a> {
    fn is_named(&self, item: &Item) -> bool {
        let user = self.group.map_or(self.test.span.clone(), |_| self.head());
        !self.name_ends(&user, item).is_empty()
    }

    /// Whether a function can give the test its rows.
    pub(super) fn may_provide(&self, item: &Item) -> bool {
        item.kind == ItemKind::Function
            && item.span != self.test.span
            && self.checks().provider.is_match(self.test.header(self.source.text))
    }

    /// Where the name of `item` ends, each time that `span` has it.
    pub(super) fn name_ends(&self, span: &Span, item: &Item) -> Vec<usize> {
        let code = &self.code;
        let is_quoted = |at: &usize| {
            code.tokens[*at].kind == TokenKind::Text
                && code.word(*at).trim_matches('"').as_bytes() == item.name
        };
        let searched = if self.may_provide(item) { code.run(span) } else { 0..0 };
        let quoted = searched.filter(is_quoted).map(|at| code.tokens[at].span.end - 1);
        code.mentions(span, &item.name).map(|it| it.end).chain(quoted).collect()
    }

    fn may_hold_rows(&self, item: &Item) -> bool {
        (item.kind == ItemKind::Definition || self.may_provide(item)) && item.span.len() <= LONGEST
    }

    pub(super) fn is_named_table(&self, item: &Item) -> bool {
        self.may_hold_rows(item) && !self.tables(&item.span, &[]).is_empty()
    }

    /// The definitions among `items` that the test names, and that hold rows.
    pub(super) fn named_tables(&self, items: &[&'a Item]) -> Vec<&'a Item> {
        let named = items.iter().copied().filter(|it| self.may_hold_rows(it) && self.is_named(it));
        named.filter(|it| self.is_named_table(it)).take(2).collect()
    }

    /// The constants and fixtures among `items` that the test names, and that have a literal.
    pub(super) fn named_values(&self, items: &[&'a Item], tables: &[&Item]) -> Vec<&'a Item> {
        let text = self.source.text;
        let is_fixture = |item: &Item| {
            item.kind == ItemKind::Function
                && lines::words(&text[item.span.start..item.definition.start])
                    .any(|it| it == b"fixture")
        };
        let mut values: Vec<&Item> = Vec::new();
        for item in items.iter().copied() {
            let own = item.body.as_ref().filter(|_| is_fixture(item)).unwrap_or(&item.definition);
            let is_value = (item.kind == ItemKind::Definition || is_fixture(item))
                && item.span.len() <= LONGEST_VALUE
                && self.is_named(item)
                && self.code.run(own).any(|at| self.kind_of(at).is_some())
                && self.code.mentions(own, b"require").next().is_none();
            // The nearest of one name comes first, and hides the others.
            if is_value && values.iter().chain(tables).all(|it| it.name != item.name) {
                values.push(item);
            }
        }
        values.truncate(3);
        values
    }

    /// Gives a value's literals to each case of the test, as arguments if the project's code gets it.
    pub(super) fn share_value(
        &self,
        value: &Item,
        statements: &[Statement],
        literals: &mut [Literal],
        cases: &mut [Case],
    ) {
        let own = Vec::from_iter(
            (0..literals.len()).filter(|it| encloses(&value.span, &literals[*it].span)),
        );
        let is_argument = |name: &Span| {
            let statement = statements.iter().find(|it| encloses(&it.span, name));
            let at = self.code.run(name).start;
            statement.is_some() && self.role(at, statement, &self.test.span).0 == Role::Argument
        };
        if self.code.mentions(&self.test.span, &value.name).any(is_argument) {
            for at in &own {
                if literals[*at].role != Role::Ignored {
                    literals[*at].role = Role::Argument;
                }
            }
        }
        for case in cases.iter_mut().filter(|it| !encloses(&value.span, &it.span)) {
            // The value is new to this search, so it is changed first.
            case.literals.retain(|it| !own.contains(it));
            case.literals.splice(0..0, own.iter().copied());
        }
    }
}
