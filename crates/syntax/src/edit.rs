//! Edits as byte ranges, so that every byte outside one stays as it was.

use crate::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub span: Span,
    pub text: Vec<u8>,
}

impl Edit {
    pub fn replace(span: Span, text: impl AsRef<[u8]>) -> Self {
        Self { span, text: text.as_ref().to_vec() }
    }

    pub fn remove(span: Span) -> Self {
        Self { span, text: Vec::new() }
    }

    /// Exchanges two spans, of which `first` comes first.
    pub fn swap(source: &[u8], first: Span, second: Span) -> Self {
        let text =
            [&source[second.clone()], &source[first.end..second.start], &source[first.clone()]];
        Self { span: first.start..second.end, text: text.concat() }
    }

    pub fn apply(&self, source: &[u8]) -> Vec<u8> {
        [&source[..self.span.start], &self.text, &source[self.span.end..]].concat()
    }

    /// Applies edits that were made against one text. Where two overlap, both spans go.
    pub fn apply_all(mut edits: Vec<Edit>, source: &[u8]) -> Vec<u8> {
        edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
        let (mut result, mut at) = (Vec::new(), 0);
        for edit in edits {
            result.extend(&source[at..edit.span.start.max(at)]);
            result.extend(edit.text);
            at = at.max(edit.span.end);
        }
        result.extend(&source[at..]);
        result
    }
}
