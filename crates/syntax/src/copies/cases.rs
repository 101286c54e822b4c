//! Divides a test into cases, each of which can fail by itself: its checks, and the rows of its tables.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use swemill_task::CopyEdit;

use super::Reader;
use super::brackets::last_name;
use super::literals::{Literal, Role};
use crate::captures::Capture;
use crate::language::Pattern;
use crate::query::children;
use crate::{Item, ItemKind, Node, Span, encloses, lines};

/// Blocks inside blocks are searched for checks to this depth.
const DEPTH: usize = 6;

pub struct Case {
    pub span: Span,
    /// Counted from 1.
    pub lines: RangeInclusive<usize>,
    /// For a row, the table that it is in.
    pub table: Option<Span>,
    /// Turns the test's other cases off.
    pub alone: Vec<CopyEdit>,
    /// Its own literals, and then those of the statements that lead up to it, nearest first.
    pub literals: Vec<usize>,
    /// Each makes it demand what cannot hold together with what it does demand.
    pub contradictions: Vec<CopyEdit>,
    /// Whether it may check the wording of an error.
    pub is_about_errors: bool,
}

/// A statement with no check in a block of its own, or else a whole `if` or `try`.
pub(super) struct Statement {
    pub span: Span,
    pub is_check: bool,
    /// The statements in whose blocks it stands, innermost first.
    pub around: Vec<Span>,
}

impl Reader<'_> {
    /// In the order of the file.
    pub(super) fn statements(&self) -> Option<Vec<Statement>> {
        let tree = self.language.parse_recent(self.source.text)?;
        let mut found = Vec::new();
        // Where a body is one expression, its parts are no statements.
        let body = self.test.body.clone().unwrap_or(self.test.definition.clone());
        let whole = tree.root_node().descendant_for_byte_range(body.start, body.end)?;
        if whole.kind() == "call_expression" {
            self.divide(whole, &[], &mut found);
        }
        for Item { span, definition, .. } in
            self.test.children.iter().filter(|_| whole.kind() != "call_expression")
        {
            let mut node =
                tree.root_node().descendant_for_byte_range(definition.start, definition.end)?;
            while let Some(parent) = node.parent().filter(|it| it.byte_range() == node.byte_range())
            {
                if is_block(parent) {
                    break;
                }
                node = parent;
            }
            self.divide(node, &[], &mut found);
            // Its attributes go wherever it does.
            if let Some(whole) = found.last_mut().filter(|it| it.span == node.byte_range()) {
                whole.span = whole.span.start.min(span.start)..whole.span.end.max(span.end);
            }
        }
        if !found.iter().any(|it| it.is_check) && (found.is_empty() || self.is_check(&body)) {
            found = vec![Statement { span: body, is_check: true, around: Vec::new() }];
        }
        Some(found)
    }

    fn divide(&self, node: Node<'_>, around: &[Span], found: &mut Vec<Statement>) {
        let kind = node.kind();
        let inner = children(node).first().map_or("", Node::kind);
        let is_any =
            |words: &[&str]| words.iter().any(|it| kind.starts_with(it) || inner.starts_with(it));
        let is_declaration = kind.contains("declaration") || inner.contains("assignment");
        let is_check = !is_declaration && self.is_check(&node.byte_range());
        let statements = match is_check
            && around.len() < DEPTH
            && !is_any(&["if_", "try_", "match_", "switch_"])
        {
            true => inner_statements(node),
            false => Vec::new(),
        };
        if statements.iter().any(|it| self.is_check(&it.byte_range())) {
            let around = [&[node.byte_range()], around].concat();
            statements.into_iter().for_each(|it| self.divide(it, &around, found));
        } else {
            found.push(Statement { span: node.byte_range(), is_check, around: around.to_vec() });
        }
    }

    fn is_check(&self, span: &Span) -> bool {
        let run = self.code.run(span);
        let assertion = &self.checks().assertion;
        let callees = run.clone().filter_map(|at| Some((at, self.code.callee(at)?.0)));
        let is_keyword = |at| self.code.word(at) == "assert" || self.code.word(at) == "should";
        assertion.is_match(self.code.word(run.start).as_bytes())
            && self.code.word(run.start + 1) != "="
            || run.clone().any(is_keyword)
            || callees
                .into_iter()
                .any(|(at, it)| assertion.is_match(it.as_bytes()) || self.is_helper(at, &it))
    }

    /// Whether a call is of the tests' own code that checks things.
    pub(super) fn is_helper(&self, open: usize, callee: &str) -> bool {
        let name = last_name(callee).as_bytes();
        let checks = |span: &Span| {
            let assertion = &self.checks().assertion;
            let is_assertion = |at| {
                self.code.word(at) == "assert"
                    || self.code.callee(at).is_some_and(|it| assertion.is_match(it.0.as_bytes()))
            };
            self.code.run(span).any(is_assertion)
        };
        let mut items = self.outline.root.walk().into_iter();
        // Go's helpers get the test's state.
        self.code.word(open + 1) == "t" && [",", ")"].contains(&self.code.word(open + 2))
            || items.any(|it| {
                it.name == name
                    && !matches!(it.kind, ItemKind::Import | ItemKind::Invocation | ItemKind::Other)
                    && it.span != self.test.span
                    && checks(&it.span)
            })
    }

    pub(super) fn cases(
        &self,
        statements: &[Statement],
        literals: &[Literal],
        tables: &[&Item],
    ) -> Vec<Case> {
        let checks = Vec::from_iter(statements.iter().filter(|it| it.is_check));
        let mut cases = Vec::new();
        // A decorator's rows are sure to be cases, and each check would run for all of them.
        let head = self.head();
        let is_named_in_head =
            |it: &&Item| self.may_provide(it) || !self.name_ends(&head, it).is_empty();
        // Java's annotations are a part of the definition.
        let name = self.test.definition.start + self.test.name_end;
        let marks = if self.checks().are_compiled() { head.start..name } else { head.clone() };
        let has_rows =
            !self.tables(&marks, statements).is_empty() || tables.iter().any(is_named_in_head);
        for check in checks.iter().filter(|_| !has_rows) {
            let leading = self.leading_up_to(check, statements);
            let idle = self.idle_beside(check, &leading, statements);
            let alone = idle.into_iter().rev().flat_map(|it| self.turn_off(it));
            let spans = Vec::from_iter(
                [check.span.clone()]
                    .into_iter()
                    .chain(leading.clone())
                    .chain(heads_around(check, statements))
                    .chain(self.hooks())
                    .chain([head.clone()]),
            );
            cases.push(self.case(
                check.span.clone(),
                None,
                alone.collect(),
                &spans,
                literals,
                &[check],
            ));
        }
        let row_names = self.without_row_names().map(|it| it.span).unwrap_or_default();
        let own = if self.group.is_some() { &head } else { &self.test.span };
        let tables = [own].into_iter().chain(&self.spans[1..]);
        let tables = tables.flat_map(|span| self.tables(span, statements));
        for open in tables.filter(|it| !row_names.contains(&self.code.tokens[*it].span.start)) {
            let rows = Vec::from_iter(self.code.elements(open).iter().map(|it| self.code.span(it)));
            let table = rows[0].start..rows[rows.len() - 1].end;
            // Without a comma, round brackets hold one value and no list.
            let is_open = self.code.word(open) == "("
                && self.code.before(self.code.partner[open]) != ","
                && self.code.callee(open).is_none();
            let keeping = self.keeping_variables(&table, statements);
            for row in &rows {
                let mut alone = vec![
                    self.edit(table.start..row.start, ""),
                    self.edit(row.end..table.end, if is_open { "," } else { "" }),
                ];
                alone.extend(keeping.iter().cloned());
                let spans = std::slice::from_ref(row);
                cases.push(self.case(
                    row.clone(),
                    Some(table.clone()),
                    alone,
                    spans,
                    literals,
                    &checks,
                ));
            }
        }
        if cases.is_empty() {
            let span = self.test.definition.clone();
            cases.push(self.case(span, None, Vec::new(), &self.spans, literals, &[]));
        }
        cases
    }

    fn case(
        &self,
        span: Span,
        table: Option<Span>,
        alone: Vec<CopyEdit>,
        with_literals: &[Span],
        literals: &[Literal],
        checks: &[&Statement],
    ) -> Case {
        let text = self.source.text;
        let inside = |span: &'_ Span| {
            let found = (0..literals.len()).filter(|it| encloses(span, &literals[*it].span));
            Vec::from_iter(found)
        };
        let own = Vec::from_iter(with_literals.iter().flat_map(inside));
        let says = |pattern: &Pattern, span: &Span| {
            pattern.is_match(&self.without_remarks(span, literals))
        };
        let mut around = with_literals.iter().chain(checks.iter().map(|it| &it.span));
        let contradictions = checks.iter().rev().flat_map(|it| self.contradictions(&it.span));
        Case {
            lines: lines::number(text, span.start)..=lines::number(text, span.end),
            is_about_errors: says(&self.checks().about_errors, &span)
                || around.any(|it| says(&self.checks().reads_errors, it)),
            contradictions: contradictions.take(4).collect(),
            literals: own,
            span,
            table,
            alone,
        }
    }

    /// Blanks the words that a check says when it fails, and the names of calls such as Go's `t.Error`.
    fn without_remarks(&self, span: &Span, literals: &[Literal]) -> Vec<u8> {
        let mut text = self.source.text[span.clone()].to_vec();
        for remark in
            literals.iter().filter(|it| it.role == Role::Ignored && encloses(span, &it.span))
        {
            text[remark.span.start - span.start..remark.span.end - span.start].fill(b' ');
        }
        for open in self.code.run(span) {
            if let Some((callee, start)) = self.code.callee(open)
                && self.checks().remark.is_match(callee.as_bytes())
            {
                let name = self.code.span(&(start..open));
                text[name.start.max(span.start) - span.start..name.end - span.start].fill(b' ');
            }
        }
        text
    }

    /// The other checks, and the earlier assignments that nothing else uses, last first. What the start
    /// tree cannot do in one of those says nothing of this check.
    fn idle_beside<'s>(
        &self,
        check: &Statement,
        leading: &[Span],
        statements: &'s [Statement],
    ) -> Vec<&'s Span> {
        let (mut idle, mut used) = (Vec::new(), BTreeSet::new());
        for Statement { span, is_check, .. } in statements.iter().rev() {
            let assigned = self.assigned(span).filter(|_| !is_check);
            let is_used = assigned.is_none_or(|it| used.remove(it));
            let is_idle = match is_check {
                true => *span != check.span && !self.is_step_before(span, check),
                false => {
                    !self.checks().are_compiled()
                        && span.end < check.span.start
                        && !is_used
                        && !leading.contains(span)
                }
            };
            if is_idle {
                idle.push(span);
                continue;
            }
            let words = self.code.run(span).map(|at| self.code.word(at));
            used.extend(words.skip_while(|it| assigned.is_some() && *it != "="));
        }
        idle
    }

    /// Whether another check only guards a call that `check` can depend on, or gives it what it looks at,
    /// as `with raises(Error) as caught:` does.
    fn is_step_before(&self, other: &Span, check: &Statement) -> bool {
        let (code, text) = (&self.code, &self.source.text[other.clone()]);
        let is_given = |at: usize| {
            code.before(at) == "as"
                && code.mentions(&check.span, code.word(at).as_bytes()).next().is_some()
        };
        other.end <= check.span.start
            && (self.checks().guarded_step.as_ref().is_some_and(|it| it.is_match(text))
                || text.starts_with(b"with ") && code.run(other).any(is_given))
    }

    fn turn_off(&self, span: &Span) -> Vec<CopyEdit> {
        match &self.checks().disabled {
            Some([before, after]) => {
                vec![
                    self.edit(span.start..span.start, before),
                    self.edit(span.end..span.end, after),
                ]
            }
            None => {
                let filler = self.language.manifest.empty_body.as_deref().unwrap_or_default();
                vec![self.edit(span.clone(), filler)]
            }
        }
    }

    /// The one variable that a statement gives a new value, whatever it held before.
    pub(super) fn assigned(&self, span: &Span) -> Option<&str> {
        let run = self.code.run(span);
        let name = run.clone().find(|at| self.code.is_name(*at) && self.code.word(*at) != "mut")?;
        let is_plain = name <= run.start + 2 && ["=", ":="].contains(&self.code.word(name + 1));
        is_plain.then(|| self.code.word(name))
    }

    /// The earlier statements that share variables with a check, nearest first.
    fn leading_up_to(&self, check: &Statement, statements: &[Statement]) -> Vec<Span> {
        let text = self.source.text;
        let marked = self.outline.marked(Capture::Variable, &self.test.span);
        let marked = marked.filter_map(|it| str::from_utf8(&text[it.clone()]).ok());
        let assigned = statements.iter().filter_map(|it| self.assigned(&it.span));
        let locals = BTreeSet::from_iter(marked.chain(assigned));
        let names = |span: &Span| {
            let words = self.code.run(span).map(|at| self.code.word(at));
            Vec::from_iter(words.filter(|it| locals.contains(it)))
        };
        let mut needed = BTreeSet::from_iter(names(&check.span));
        let mut leading = Vec::new();
        let earlier = statements.iter().filter(|it| it.span.end <= check.span.start);
        let earlier = earlier.filter(|it| !it.is_check || self.is_step_before(&it.span, check));
        for Statement { span, .. } in earlier.rev() {
            let mut own = names(span);
            let is_needed = match self.assigned(span) {
                Some(name) => {
                    needed.remove(own.remove(0))
                        || self.is_used_between(name, span, check, statements)
                }
                // A call on something outside the test can change whatever the check reads.
                None => {
                    !locals.contains(self.code.word(self.code.run(span).start))
                        || own.iter().any(|it| needed.contains(it))
                }
            };
            if is_needed {
                needed.extend(own);
                leading.push(span.clone());
            }
        }
        leading
    }

    /// Whether the head of a loop or the like names a variable between its assignment and a check.
    fn is_used_between(
        &self,
        name: &str,
        from: &Span,
        check: &Statement,
        statements: &[Statement],
    ) -> bool {
        let between = from.end..check.span.start;
        let mut mentions = self.code.mentions(&between, name.as_bytes());
        mentions.any(|it| !statements.iter().any(|statement| encloses(&statement.span, it)))
    }
}

/// What the statements around a check have before their first inner one. In
/// `read('a', (text) => { … })`, that holds the input.
fn heads_around(check: &Statement, statements: &[Statement]) -> Vec<Span> {
    let mut end = check.span.start;
    let head = |outer: &Span| {
        let first = statements.iter().find(|it| encloses(outer, &it.span));
        let inner_end = std::mem::replace(&mut end, outer.start);
        outer.start..first.map_or(inner_end, |it| it.span.start.min(inner_end))
    };
    check.around.iter().map(head).collect()
}

fn is_block(node: Node<'_>) -> bool {
    node.kind().ends_with("block")
        || ["statement_list", "compound_statement"].contains(&node.kind())
}

/// The statements of the outermost blocks in a node.
fn inner_statements(node: Node<'_>) -> Vec<Node<'_>> {
    let (mut found, mut open) = (Vec::new(), children(node));
    while let Some(node) = open.pop() {
        let inner = children(node);
        if is_block(node) && !(inner.len() == 1 && is_block(inner[0])) {
            found.extend(inner);
        } else {
            open.extend(inner);
        }
    }
    found.sort_by_key(Node::start_byte);
    found
}
