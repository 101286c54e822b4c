//! Edits that a model gives as old and new text, and the checks that all its edits must pass.

use std::collections::BTreeMap;

use anyhow::Result;
use swemill_model::answer::{tagged, unfenced};
use swemill_syntax::{ItemKind, Language, Outline, Span, lines, tokens};
use swemill_task::{Blobs, Rejected, Rejection, Tree};

/// The code of a part of a file, without its layout, its comments and its optional commas.
pub(crate) fn code<'a>(language: &Language, text: &'a [u8], span: Span) -> Vec<&'a [u8]> {
    let inside = tokens(language, text).into_iter().filter(|it| span.contains(&it.span.start));
    inside.map(|it| &text[it.span]).filter(|it| *it != b",").collect()
}

/// Whether the grammar finds more faults in `new` than in `old`.
pub(crate) fn breaks_syntax(language: &Language, old: &[u8], new: &[u8]) -> bool {
    let faults = |text: &[u8]| {
        let tree = language.parse(text)?;
        let (mut open, mut count) = (vec![tree.root_node()], 0);
        while let Some(node) = open.pop() {
            count += usize::from(node.is_error() || node.is_missing());
            open.extend(node.children(&mut node.walk()).filter(|it| it.has_error()));
        }
        Some(count)
    };
    faults(new).is_none_or(|count| Some(count) > faults(old))
}

/// With the line ends of `file`, and no blanks before them.
pub(crate) fn like(file: &[u8], text: &str) -> Vec<u8> {
    Vec::from_iter(text.split('\n').map(|it| it.trim_end().as_bytes())).join(lines::ending(file))
}

/// The files that an answer's `<edit>` elements give, each of which `is_allowed`.
pub(crate) fn apply(
    answer: &str,
    tree: &Tree,
    blobs: &dyn Blobs,
    is_allowed: &dyn Fn(&str) -> bool,
) -> Result<Result<BTreeMap<String, Vec<u8>>, Rejected>> {
    let mut files = BTreeMap::<String, Vec<u8>>::new();
    for edit in tagged(answer, "edit") {
        let part = |name| tagged(edit, name).pop();
        let (Some(path), Some(old), Some(new)) = (part("path"), part("old"), part("new")) else {
            return Ok(
                Err(Rejection::NoAnswer.because("an edit lacks its <path>, <old> or <new>")),
            );
        };
        let path = path.trim().trim_matches('`').trim_start_matches("/testbed/");
        let Some(original) = tree.read(path, blobs)?.filter(|_| is_allowed(path)) else {
            return Ok(Err(Rejection::OutsideEntity
                .because(format!("{path:.200} is not a file that may be edited"))));
        };
        let text = files.entry(path.to_owned()).or_insert_with(|| original.to_vec());
        let (old, new) = (unfenced(old).trim_matches('\n'), unfenced(new).trim_matches('\n'));
        let (wanted, spans) = (
            Vec::from_iter(old.split('\n').map(|it| it.trim_end().as_bytes())),
            lines::spans(text, &(0..text.len())),
        );
        let fits = |run: &&[Span]| {
            run.iter().map(|it| text[it.clone()].trim_ascii_end()).eq(wanted.iter().copied())
        };
        let [run] = Vec::from_iter(spans.windows(wanted.len()).filter(fits))[..] else {
            return Ok(Err(Rejection::Unparsable.because(format!(
                "`{:.80}` does not start whole lines that stand once in {path}",
                old.lines().next().unwrap_or_default()
            ))));
        };
        let replacement = if new.is_empty() { Vec::new() } else { like(text, &format!("{new}\n")) };
        text.splice(run[0].start..run[run.len() - 1].end, replacement);
    }
    let mut changes_code = false;
    for (path, new) in &files {
        let (old, Some(language)) =
            (tree.read(path, blobs)?.unwrap_or_default(), Language::of_path(path))
        else {
            continue;
        };
        if breaks_syntax(language, &old, new) {
            return Ok(Err(
                Rejection::Unparsable.because(format!("{path} does not parse after the edits"))
            ));
        }
        changes_code |= code(language, &old, 0..old.len()) != code(language, new, 0..new.len());
    }
    Ok(match (files.is_empty(), changes_code) {
        (true, _) => Err(Rejection::NoAnswer.because("the answer has no <edit>")),
        (_, false) => Err(Rejection::Unchanged.because("the edits change no code")),
        _ => Ok(files),
    })
}

/// A file's imports, and the lines around each of `places`: about `most` bytes.
pub(crate) fn excerpt(
    language: &'static Language,
    text: &[u8],
    places: &[Span],
    most: usize,
) -> String {
    let margin = most / (2 * places.len() + 1);
    let around = places.iter().map(|it| it.start.saturating_sub(margin)..it.end + margin);
    let (mut shown, mut at) = (String::new(), 0);
    let outline = Outline::read(language, text);
    let imports = outline
        .iter()
        .flat_map(|it| &it.root.children)
        .filter(|it| it.kind == ItemKind::Import)
        .map(|it| it.span.clone());
    let mut spans = Vec::from_iter(
        imports.take(60).chain(around).chain((text.len() <= most).then_some(0..most)),
    );
    spans.sort_by_key(|it| it.start);
    for span in spans {
        let (start, end) = (
            lines::start(text, span.start.min(text.len())).max(at),
            lines::end(text, span.end.min(text.len())).max(at),
        );
        shown.extend((!lines::is_blank(&text[at..start])).then_some("\n[...]\n\n"));
        shown += &String::from_utf8_lossy(&text[start..end.max(start)]);
        at = end;
    }
    shown.extend((at < text.len()).then_some("\n[...]\n"));
    shown.replace("\r\n", "\n")
}

/// `tree` with these texts in place of its own.
pub(crate) fn with_files(tree: &Tree, files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Tree {
    let mut tree = tree.clone();
    files.into_iter().for_each(|(path, text)| tree.write(&path, text));
    tree
}
