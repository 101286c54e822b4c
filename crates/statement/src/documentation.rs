//! Reads an item's documentation as plain text.

use swemill_syntax::{Item, Language, Span, lines};

/// Comments or a docstring as plain lines.
fn prose(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace("\r\n", "\n");
    let bare = text
        .trim()
        .trim_start_matches(['r', 'u'])
        .strip_prefix(['"', '\''])
        .map(|it| it.trim_matches(['"', '\'']));
    let lines = Vec::from_iter(match bare {
        Some(docstring) => Vec::from_iter(docstring.lines()),
        None => text
            .lines()
            .map(|it| it.trim().trim_end_matches("*/").trim_start_matches(['/', '*', '!', '#']))
            .collect(),
    });
    let depth = lines
        .iter()
        .skip(usize::from(bare.is_some()))
        .filter(|it| !it.trim().is_empty())
        .map(|it| it.len() - it.trim_start_matches([' ', '\t']).len())
        .min()
        .unwrap_or(0);
    let lines = lines
        .iter()
        .map(|it| it[depth.min(it.len() - it.trim_start_matches([' ', '\t']).len())..].trim_end());
    Vec::from_iter(lines).join("\n").trim().to_owned()
}

/// The comments that stand directly above the line at `at`, past any decorators.
fn comments_above(text: &[u8], at: usize, language: &Language) -> Span {
    let (mut start, mut end) = (lines::start(text, at), lines::start(text, at));
    while start > 0 {
        let above = lines::start(text, start - 1);
        let line = text[above..start].trim_ascii();
        // JSDoc can have a blank line below it.
        let is_gap =
            line.is_empty() && text[..above].ends_with(&[b"*/", lines::ending(text)].concat());
        if start == end && (line.starts_with(b"@") || line.starts_with(b"#[") || is_gap) {
            end = above;
        } else if !line.starts_with(language.manifest.comment.as_bytes())
            && !line.starts_with(b"/*")
            && !line.starts_with(b"*")
        {
            break;
        }
        start = above;
    }
    start..end
}

/// Its docstring, or else the comment above it.
pub(crate) fn docs_of(text: &[u8], item: &Item, language: &Language) -> String {
    let own = Vec::from_iter(item.all_docs().map(|it| prose(&text[it.clone()]))).join("\n\n");
    if own.is_empty() { prose(&text[comments_above(text, item.span.start, language)]) } else { own }
}
