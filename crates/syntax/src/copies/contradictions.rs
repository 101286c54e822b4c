//! Edits after which a test cannot pass where its original does, for a check with no literal to change.

use swemill_task::CopyEdit;

use super::Reader;
use crate::language::Pattern;
use crate::{Span, lines};

impl Reader<'_> {
    pub(super) fn contradictions(&self, check: &Span) -> Vec<CopyEdit> {
        let text = &self.source.text[check.clone()];
        let mut edits = self.other_values(check);
        for (pattern, replacement) in &self.checks().contradictions {
            let Some(found) = pattern.regex().and_then(|it| it.captures(text)) else { continue };
            let mut new = Vec::new();
            found.expand(replacement.as_bytes(), &mut new);
            let span = found.get(1).map(|it| check.start + it.start()..check.start + it.end());
            edits.extend(span.map(|span| self.edit(span, &String::from_utf8_lossy(&new))));
        }
        edits
    }

    /// Puts another value in the place of one side of an equality. Unlike a negation, this exposes a
    /// result that equals everything.
    fn other_values(&self, check: &Span) -> Vec<CopyEdit> {
        let (code, checks) = (&self.code, self.checks());
        let Some(other) = &checks.other_value else { return Vec::new() };
        let bounds = code.run(check);
        let sides = |at: usize| match code.callee(at) {
            Some((callee, _)) if checks.equality.is_match(callee.as_bytes()) => code.elements(at),
            _ if checks.equality_operators.iter().any(|it| it == code.word(at)) => {
                vec![
                    self.operand(&(at..at), &bounds).start..at,
                    at + 1..self.operand(&(at + 1..at + 1), &bounds).end,
                ]
            }
            _ => Vec::new(),
        };
        let last = bounds.clone().map(|at| (at, sides(at))).rfind(|it| !it.1.is_empty());
        let Some((_, mut sides)) = last.filter(|it| self.is_strict(check, it.0)) else {
            return Vec::new();
        };
        sides.truncate(2);
        sides.retain(|it| !it.is_empty());
        // The side that calls least is the likelier to be the expectation.
        sides.reverse();
        sides.sort_by_key(|it| {
            !self.is_constant(it) && it.clone().any(|at| code.callee(at).is_some())
        });
        sides.iter().map(|it| self.edit(code.span(it), other)).collect()
    }

    fn failure_of_framework(&self) -> Option<String> {
        Pattern::first_expansion(&self.checks().framework_failures, self.source.text)
    }

    /// A statement that fails, after the test's last one or before it.
    pub(super) fn failures(&self) -> Vec<CopyEdit> {
        let (text, manifest) = (self.source.text, &self.language.manifest);
        let Some(last) = self.test.children.last().map(|it| &it.span) else { return Vec::new() };
        let head = self.code.run(&(self.test.definition.start + self.test.name_end..last.start));
        let parameter = self.code.word(head.start + 1);
        // An example has no parameter to report a failure to.
        let is_usable = |it: &&String| parameter != ")" || !it.contains("T.");
        let failure = self.checks().failure.as_ref().filter(is_usable).unwrap_or(&manifest.stub);
        let failure = self
            .failure_of_framework()
            .unwrap_or_else(|| failure.replace("T.", &format!("{parameter}.")));
        let gap = [lines::ending(text), lines::indentation(text, last.start)].concat();
        let gap = String::from_utf8_lossy(&gap);
        let after = self.edit(last.end..last.end, &format!("{gap}{failure}"));
        let before = self.edit(last.start..last.start, &format!("{failure}{gap}"));
        // After a last expression, or a `return`, a compiler may take no statement.
        if manifest.checks.are_compiled() { vec![before] } else { vec![after, before] }
    }
}
