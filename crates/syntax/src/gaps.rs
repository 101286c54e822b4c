//! What is left of an outline once parts of its text are removed.

use std::sync::Arc;

use crate::outline::Shape;
use crate::{Edit, Item, Outline, Span};

impl Outline<'_> {
    /// Which items and names are left in `text`, which is this one's after `edits`. The ends of
    /// what held a removed item are not exact. `None` unless the edits only remove.
    pub(crate) fn after<'t>(&self, edits: &[Edit], text: &'t [u8]) -> Option<Outline<'t>> {
        let mut gaps: Vec<Span> = Vec::new();
        let removed = edits.iter().map(|it| it.text.is_empty().then_some(&it.span));
        let mut edits = removed.collect::<Option<Vec<_>>>()?;
        edits.sort_by_key(|span| span.start);
        for span in edits {
            match gaps.last_mut() {
                Some(gap) if span.start <= gap.end => gap.end = gap.end.max(span.end),
                _ => gaps.push(span.clone()),
            }
        }
        let gaps = Gaps::new(gaps);
        let shape = Shape {
            root: gaps.item(&self.root)?,
            strays: Vec::new(),
            bindings: self
                .bindings
                .iter()
                .filter_map(|(a, b)| gaps.span(a).zip(gaps.span(b)))
                .collect(),
            references: self.references.iter().filter_map(|it| gaps.span(it)).collect(),
            marks: Vec::new(),
            ..**self
        };
        Some(Outline { language: self.language, text, shape: Arc::new(shape) })
    }
}

/// Removed spans in order, each with the bytes that were removed before it.
struct Gaps(Vec<(Span, usize)>);

impl Gaps {
    fn new(spans: Vec<Span>) -> Self {
        let with_total = |total: &mut usize, span: Span| {
            *total += span.len();
            Some((span.clone(), *total - span.len()))
        };
        Self(spans.into_iter().scan(0, with_total).collect())
    }

    fn span(&self, span: &Span) -> Option<Span> {
        let moved = |at: usize| {
            let last = self.0[..self.0.partition_point(|(gap, _)| gap.start < at)].last();
            at - last.map_or(0, |(gap, before)| before + at.min(gap.end) - gap.start)
        };
        Some(moved(span.start)..moved(span.end)).filter(|it| !it.is_empty())
    }

    fn item(&self, item: &Item) -> Option<Item> {
        let spans = |spans: &[Span]| spans.iter().filter_map(|it| self.span(it)).collect();
        Some(Item {
            span: self.span(&item.span)?,
            definition: self.span(&item.definition)?,
            name: item.name.clone(),
            titles: item.titles.as_ref().and_then(|it| self.span(it)),
            subject: item.subject.clone(),
            owner: item.owner.clone(),
            body: item.body.as_ref().and_then(|it| self.span(it)),
            docs: spans(&item.docs),
            inner_docs: spans(&item.inner_docs),
            children: item.children.iter().filter_map(|it| self.item(it)).collect(),
            ..*item
        })
    }
}
