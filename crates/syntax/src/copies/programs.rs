//! Reads a test that is a whole program. Its copies are programs too, which run only the part that failed.

use std::collections::{HashMap, HashSet};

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
        let (functions, declarations): (Vec<_>, Vec<_>) =
            items.iter().partition(|it| it.kind == ItemKind::Function && it.body.is_some());
        let in_tables = words_in(text, declarations.into_iter().filter(|it| is_table(text, it)));
        let mut users = HashMap::<&[u8], usize>::new();
        for word in functions.into_iter().flat_map(|it| words_in(text, [it])) {
            *users.entry(word).or_default() += 1;
        }
        // Only a table leads to it, and it can return with no result.
        let is_listed = |it: &Item| {
            in_tables.contains(&*it.name)
                && users.get(&*it.name) == Some(&1)
                && lines::words(it.header(text)).find(|word| *word != b"static") == Some(b"void")
        };
        let is_part = |it: &&Item| {
            let header = it.header(text).trim_ascii_end();
            let takes_nothing = header.ends_with(b"()") || header.ends_with(b"(void)");
            it.kind == ItemKind::Function
                && takes_nothing
                && (names(entry, it) || is_listed(it))
                && has_checks(it)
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
            let insert =
                |at, text: &str| CopyEdit { piece: 0, span: at..at, text: text.to_owned() };
            for Item { span, .. } in entry.children.iter().filter(runs_another) {
                read.always.extend([insert(span.start, before), insert(span.end, after)]);
            }
            let listed = parts.iter().filter(|it| it.span != test.span && is_listed(it));
            let firsts = listed.filter_map(|it| it.children.first());
            read.always.extend(firsts.map(|it| insert(it.span.start, "return; ")));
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

fn words_in<'a>(text: &'a [u8], items: impl IntoIterator<Item = &'a Item>) -> HashSet<&'a [u8]> {
    items.into_iter().flat_map(|it| lines::words(&text[it.definition.clone()])).collect()
}

fn is_table(text: &[u8], declaration: &Item) -> bool {
    let mut sides = text[declaration.definition.clone()].splitn(2, |it| *it == b'=');
    sides.nth(1).is_some_and(|it| it.trim_ascii_start().starts_with(b"{"))
}

/// A compiler gives a path from the folder that it runs in.
fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
