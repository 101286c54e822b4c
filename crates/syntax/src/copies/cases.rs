//! Divides a test into cases, each of which can fail by itself: its checks, and the rows of its tables.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use swemill_task::CopyEdit;

use super::Reader;
use super::literals::{Literal, Role};
use super::statements::Statement;
use super::text_tables::TextRow;
use crate::captures::Capture;
use crate::language::Pattern;
use crate::{Item, Span, encloses, lines};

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
    /// Those of them that may not matter to it, such as the count of a loop around it.
    pub doubtful: Vec<usize>,
    /// Each makes it demand what cannot hold together with what it does demand.
    pub contradictions: Vec<CopyEdit>,
    /// Whether it may check the wording of an error.
    pub is_about_errors: bool,
}

impl Reader<'_> {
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
        let text_rows = self.text_rows();
        let has_rows = !text_rows.is_empty()
            || !self.tables(&marks, statements).is_empty()
            || tables.iter().any(is_named_in_head);
        for check in checks.iter().filter(|_| !has_rows) {
            let leading = self.leading_up_to(check, statements);
            let idle = self.idle_beside(check, &leading, statements);
            let alone = idle.into_iter().rev().flat_map(|it| self.turn_off(it));
            let outside = [heads_around(check, statements), self.hooks()].concat();
            let spans = Vec::from_iter(
                [check.span.clone()]
                    .into_iter()
                    .chain(leading.clone())
                    .chain(outside.clone())
                    .chain([head.clone()]),
            );
            let mut case =
                self.case(check.span.clone(), None, alone.collect(), &spans, literals, &[check]);
            case.doubtful.extend(case.literals.iter().filter(|it| {
                let Literal { role, span, .. } = &literals[**it];
                *role != Role::Argument && outside.iter().any(|it| encloses(it, span))
            }));
            cases.push(case);
        }
        let row_names = self.without_row_names().map(|it| it.span).unwrap_or_default();
        let own = if self.group.is_some() { &head } else { &self.test.span };
        let tables = [own].into_iter().chain(&self.spans[1..]);
        let tables = tables.flat_map(|span| self.tables(span, statements));
        for open in tables.filter(|it| !row_names.contains(&self.code.tokens[*it].span.start)) {
            let rows = Vec::from_iter(self.rows(open).iter().map(|it| self.code.span(it)));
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
        for TextRow { span, .. } in &text_rows {
            let others = text_rows.iter().filter(|it| it.span != *span);
            let alone = others.map(|it| self.edit(it.span.clone(), "")).collect();
            let table = text_rows[0].span.start..text_rows[text_rows.len() - 1].span.end;
            let own = std::slice::from_ref(span);
            cases.push(self.case(span.clone(), Some(table), alone, own, literals, &checks));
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
            doubtful: Vec::new(),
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
