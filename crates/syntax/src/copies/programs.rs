//! Reads a test that is a whole program. Its copies are programs too, which run only the part that failed.

use swemill_task::{CopyEdit, CopyPlace, Failure, Piece};

use super::{TestParts, TestSource};
use crate::{Item, ItemKind, Language, Outline, lines};

impl TestParts {
    /// `None` if the file has no entry point.
    pub fn read_program(source: &TestSource<'_>, failure: &Failure) -> Option<Self> {
        let TestSource { path, text, .. } = *source;
        let language = Language::of_path(path)?;
        let checks = &language.manifest.checks;
        let outline = Outline::read(language, text)?;
        let (items, entry_point) = (&outline.root.children, checks.entry_point.as_ref()?);
        let entry = items.iter().rfind(|it| entry_point.is_match(&text[it.definition.clone()]))?;
        let names = |code: &Item, function: &Item| {
            lines::words(&text[code.span.clone()]).any(|word| word == function.name)
        };
        let has_checks = |item: &Item| {
            lines::words(&text[item.body.clone().unwrap_or_default()])
                .any(|word| checks.assertion.is_match(word))
        };
        let is_part = |it: &&Item| {
            let header = it.header(text).trim_ascii_end();
            let takes_nothing = header.ends_with(b"()") || header.ends_with(b"(void)");
            it.kind == ItemKind::Function && takes_nothing && names(entry, it) && has_checks(it)
        };
        let parts = Vec::from_iter(items.iter().filter(|it| it.span != entry.span).filter(is_part));
        let mut named = lines::words(failure.message.as_bytes())
            .filter_map(|word| parts.iter().find(|it| it.name == word));
        let own_frames = failure.frames.iter().rev().filter(|it| path.ends_with(file_name(&it.0)));
        let mut pointed_at = own_frames.filter_map(|(_, line)| {
            let number = |at| lines::number(text, at);
            parts.iter().find(|it| (number(it.span.start)..=number(it.span.end)).contains(line))
        });
        let test = named.next().or_else(|| pointed_at.next()).copied().unwrap_or(entry);

        let mut read = Self::of_item(source, &outline, Vec::new(), test, false)?;
        if let Some([before, after]) = checks.disabled.as_ref().filter(|_| test.span != entry.span)
        {
            let runs_another =
                |it: &&Item| !names(it, test) && parts.iter().any(|part| names(it, part));
            for Item { span, .. } in entry.children.iter().filter(runs_another) {
                let insert =
                    |at, text: &str| CopyEdit { piece: 0, span: at..at, text: text.to_owned() };
                read.always.extend([insert(span.start, before), insert(span.end, after)]);
            }
        }
        let edits =
            read.cases.iter_mut().flat_map(|it| it.alone.iter_mut().chain(&mut it.contradictions));
        edits.chain(&mut read.failures).for_each(|it| it.piece = 0);
        read.literals.iter_mut().for_each(|it| it.piece = 0);
        read.pieces = vec![Piece {
            path: path.to_owned(),
            span: 0..text.len(),
            name_ends: Vec::new(),
            separator: String::new(),
            place: CopyPlace::Program,
        }];
        read.is_named_elsewhere = true;
        Some(read)
    }
}

/// A compiler gives a path from the folder that it runs in.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
