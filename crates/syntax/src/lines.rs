//! Lines of source text, and how to take some out without leaving a mark.

use crate::Span;

pub fn start(text: &[u8], at: usize) -> usize {
    text[..at].iter().rposition(|&byte| byte == b'\n').map_or(0, |newline| newline + 1)
}

/// The start of the next line.
pub fn end(text: &[u8], at: usize) -> usize {
    text[at..].iter().position(|&byte| byte == b'\n').map_or(text.len(), |newline| at + newline + 1)
}

/// Counted from 1.
pub fn number(text: &[u8], at: usize) -> usize {
    text[..at].iter().filter(|&&byte| byte == b'\n').count() + 1
}

/// The spans of the lines that `span` touches, each with its line end.
pub fn spans(text: &[u8], span: &Span) -> Vec<Span> {
    let (mut lines, mut at) = (Vec::new(), start(text, span.start));
    while at < span.end {
        lines.push(at..end(text, at));
        at = end(text, at);
    }
    lines
}

pub fn is_blank(text: &[u8]) -> bool {
    text.trim_ascii().is_empty()
}

pub fn indentation(text: &[u8], at: usize) -> &[u8] {
    let line = &text[start(text, at)..];
    &line[..line.iter().take_while(|byte| b" \t".contains(byte)).count()]
}

/// The line end that the file uses.
pub fn ending(text: &[u8]) -> &'static [u8] {
    if text[..end(text, 0)].ends_with(b"\r\n") { b"\r\n" } else { b"\n" }
}

/// The whole lines of `span`, if it shares them with nothing but a comment at the end.
pub fn whole(text: &[u8], span: &Span, comment: &str) -> Option<Span> {
    let lines = start(text, span.start)..end(text, span.end.saturating_sub(1).max(span.start));
    let after = text[span.end..lines.end].trim_ascii();
    let before = text[lines.start..span.start].strip_prefix("\u{feff}".as_bytes());
    let lines = lines.start + if before.is_some() { 3 } else { 0 }..lines.end;
    let is_alone = after.is_empty() || after.starts_with(comment.as_bytes());
    (is_blank(&text[lines.start..span.start]) && is_alone).then_some(lines)
}

/// Moves `at`, the start of a line, up over the lines for which `take` holds.
fn up(text: &[u8], mut at: usize, take: impl Fn(&[u8]) -> bool) -> usize {
    while at > 0 && text[at - 1] == b'\n' && take(&text[start(text, at - 1)..at]) {
        at = start(text, at - 1);
    }
    at
}

/// The start of the lines above `at`, if they are one `/* … */` and nothing else.
fn block_comment_above(text: &[u8], at: usize) -> Option<usize> {
    let last = start(text, at.checked_sub(1)?);
    let inside = text[last..at].trim_ascii_end().strip_suffix(b"*/")?;
    let closes = |line: &[u8]| line.windows(2).any(|it| it == b"*/");
    let opens = |line: &[u8]| line.trim_ascii_start().starts_with(b"/*");
    if closes(inside) || opens(inside) {
        return (!closes(inside)).then_some(last);
    }
    let below = up(text, last, |line| !opens(line) && !closes(line));
    let first = start(text, below.checked_sub(1)?);
    (opens(&text[first..below]) && !closes(&text[first..below])).then_some(first)
}

/// Whole lines, with the comment that stands directly above them.
pub fn with_comment(text: &[u8], lines: Span, comment: &str) -> Span {
    let is_remark = |line: &[u8]| {
        // `//!` and `#!` speak of the file.
        line.trim_ascii()
            .strip_prefix(comment.as_bytes())
            .is_some_and(|rest| !rest.starts_with(b"!"))
    };
    let mut top = up(text, lines.start, is_remark);
    while let Some(start) = block_comment_above(text, top).filter(|it| comment == "//" && *it > 0) {
        top = up(text, start, is_remark);
    }
    match top {
        // A comment that opens the file is its licence or encoding.
        0 => lines,
        top => top..lines.end,
    }
}

/// Widens whole lines over the blank lines that their removal would leave in excess.
/// `first` and `last` say whether they open or close their block.
pub fn with_gap(text: &[u8], lines: Span, first: bool, last: bool) -> Span {
    let above = up(text, lines.start, is_blank);
    let mut below = lines.end;
    while below < text.len() && is_blank(&text[below..end(text, below)]) {
        below = end(text, below);
    }
    let count = |span: Span| text[span].iter().filter(|&&byte| byte == b'\n').count();
    if last || !first && count(above..lines.start) < count(lines.end..below) {
        above..lines.end
    } else {
        lines.start..below
    }
}

/// Takes `width` bytes of leading white space from every line but the first.
pub fn dedent(text: &[u8], width: usize) -> Vec<u8> {
    let mut lines = text.split_inclusive(|&byte| byte == b'\n');
    let mut result = lines.next().unwrap_or_default().to_vec();
    for line in lines {
        result.extend(&line[indentation(line, 0).len().min(width)..]);
    }
    result
}

/// The runs of letters, digits and underscores.
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_break = |byte: &u8| byte.is_ascii() && !byte.is_ascii_alphanumeric() && *byte != b'_';
    text.split(is_break).filter(|word| !word.is_empty())
}
