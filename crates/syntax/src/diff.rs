//! The lines in which two texts differ.

use imara_diff::{Algorithm, Diff, InternedInput};

use crate::{Span, lines};

/// Whole lines of the old text, and those of the new one that take their place.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    pub old: Span,
    pub new: Span,
}

impl Hunk {
    /// Without the bytes that both sides start and end with.
    pub fn narrowed(&self, old: &[u8], new: &[u8]) -> Self {
        let (before, after) = (&old[self.old.clone()], &new[self.new.clone()]);
        let head = before.iter().zip(after).take_while(|(a, b)| a == b).count();
        let ends = before[head..].iter().rev().zip(after[head..].iter().rev());
        let tail = ends.take_while(|(a, b)| a == b).count();
        let inner = |span: &Span| span.start + head..span.end - tail;
        Self { old: inner(&self.old), new: inner(&self.new) }
    }
}

pub fn hunks(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let input = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Histogram, &input);
    diff.postprocess_lines(&input);
    let starts = |text: &[u8]| {
        let ends = lines::spans(text, &(0..text.len())).into_iter().map(|line| line.end);
        Vec::from_iter([0].into_iter().chain(ends))
    };
    let (olds, news) = (starts(old), starts(new));
    let span = |starts: &[usize], lines: std::ops::Range<u32>| {
        starts[lines.start as usize]..starts[lines.end as usize]
    };
    diff.hunks()
        .map(|it| Hunk { old: span(&olds, it.before), new: span(&news, it.after) })
        .collect()
}

/// Joins the hunks that have at most `gap` lines of `new` between them.
pub fn joined(hunks: Vec<Hunk>, new: &[u8], gap: usize) -> Vec<Hunk> {
    let mut joined: Vec<Hunk> = Vec::new();
    for hunk in hunks {
        match joined.last_mut() {
            Some(last) if lines::spans(new, &(last.new.end..hunk.new.start)).len() <= gap => {
                (last.old.end, last.new.end) = (hunk.old.end, hunk.new.end);
            }
            _ => joined.push(hunk),
        }
    }
    joined
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn narrowed_hunk_has_only_the_bytes_that_differ() {
        let narrowed = |old: &str, new: &str| {
            hunks(old.as_bytes(), new.as_bytes())[0].narrowed(old.as_bytes(), new.as_bytes())
        };
        assert_eq!(narrowed("a\nb + c\n", "a\nb ** c\n"), Hunk { old: 4..5, new: 4..6 });
        assert_eq!(narrowed("aa\n", "aaa\n"), Hunk { old: 2..2, new: 2..3 });
    }
}
