//! Finds and removes the examples in documentation that run as tests.

use crate::language::ExampleStyle;
use crate::{Edit, Outline, Span, lines};

/// A line of documentation without its comment marker.
pub(crate) fn prose(line: &[u8]) -> &[u8] {
    let line = line.trim_ascii_start();
    let rest = [b"///", b"//!"].iter().find_map(|marker| line.strip_prefix(*marker));
    rest.map_or(line, |rest| rest.strip_prefix(b" ").unwrap_or(rest)).trim_ascii_end()
}

/// The whole lines of each example in one run of documentation.
pub(crate) fn examples(outline: &Outline<'_>, doc: &Span) -> Vec<Span> {
    let (mut found, mut open): (Vec<Span>, _) = (Vec::new(), false);
    for line in lines::spans(outline.text, doc) {
        let text = prose(&outline.text[line.clone()]).trim_ascii();
        let (starts, inside, stays_open) = match outline.language.manifest.examples {
            ExampleStyle::Fenced => {
                let is_fence = text.starts_with(b"```") || text.starts_with(b"~~~");
                (is_fence && !open, open, is_fence != open)
            }
            ExampleStyle::Prompt => {
                // The first and the last line hold the docstring's quotes.
                let is_inner = line.start > doc.start && line.end <= doc.end;
                let starts = !open && is_inner && text.starts_with(b">>>");
                let inside = open && is_inner && !text.is_empty();
                (starts, inside, starts || inside)
            }
        };
        match found.last_mut() {
            Some(example) if inside => example.end = line.end,
            _ if starts => found.push(line),
            _ => {}
        }
        open = stays_open;
    }
    found
}

/// Whether the runner might find an example here, be it in a form that [`examples`] cannot cut out.
pub(crate) fn may_hold_example(outline: &Outline<'_>, doc: &Span) -> bool {
    lines::spans(outline.text, doc).into_iter().any(|line| {
        let line = prose(&outline.text[line]);
        match outline.language.manifest.examples {
            ExampleStyle::Fenced => {
                line.starts_with(b"    ") || line.windows(3).any(|it| it == b"```" || it == b"~~~")
            }
            ExampleStyle::Prompt => line.windows(3).any(|it| it == b">>>"),
        }
    })
}

/// Removes an example along with the blank line and the heading or lead-in that it alone needed.
pub(crate) fn removal(outline: &Outline<'_>, doc: &Span, example: &Span) -> Edit {
    let text = outline.text;
    let all = lines::spans(text, doc);
    let words = |line: &Span| prose(&text[line.clone()]).trim_ascii();
    let is_heading = |line: &Span| words(line).starts_with(b"#");
    let is_quote = |line: &Span| words(line).iter().all(|byte| b"\"'*/".contains(byte));
    let next = all.iter().find(|line| line.start >= example.end && !is_quote(line));
    let ends_section = next.is_none_or(is_heading);

    // The line that opens a docstring or block comment has to stay.
    let is_line_comment = text[doc.clone()].starts_with(b"//");
    let above =
        all.iter().skip(usize::from(!is_line_comment)).filter(|line| line.end <= example.start);
    let mut start = example.start;
    for line in above.rev() {
        let is_lead_in = lines::words(words(line)).count() <= 3 && words(line).ends_with(b":");
        if !(words(line).is_empty() || is_lead_in || ends_section && is_heading(line)) {
            break;
        }
        start = line.start;
    }
    match next {
        Some(next) if start <= doc.start => Edit::remove(start..next.start),
        _ => Edit::remove(start..example.end),
    }
}
