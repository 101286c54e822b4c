//! Reads a test that is a whole program. Its copies are programs too, which run only the part that failed.

use std::collections::{HashMap, HashSet};

use swemill_task::{CopyEdit, CopyPlace, Failure, Piece};

use super::{Literal, TestParts, TestSource, With};
use crate::{Item, ItemKind, Language, Outline, lines};

/// So many parts are offered in place of one that a failure does not name. Each costs a compiled copy.
const SUSPECTS: usize = 10;

pub struct ProgramParts {
    /// The part that the failure names, or else the entry point.
    pub named: TestParts,
    /// If it names none, or one with no input: the other parts that have one. Only a run can tell which fail.
    pub suspects: Vec<TestParts>,
}

struct Program<'a> {
    source: &'a TestSource<'a>,
    outline: &'a Outline<'a>,
    entry: &'a Item,
    /// The functions with checks that the entry point runs.
    parts: Vec<&'a Item>,
    /// Those of them that only a table leads to, and that can return with no result.
    listed: Vec<&'a Item>,
}

impl ProgramParts {
    /// `None` if the file has no entry point.
    pub fn read(source: &TestSource<'_>, failure: &Failure) -> Option<Self> {
        let outline = Outline::read(Language::of_path(source.path)?, source.text)?;
        let program = Program::new(source, &outline)?;
        let failed = program.failed_part(failure);
        let named = program.read(failed.unwrap_or(program.entry))?;
        let has_input = |it: &TestParts| it.literals.iter().any(Literal::is_input);
        if failed.is_some() && has_input(&named) {
            return Some(Self { named, suspects: Vec::new() });
        }
        let others = program.parts.iter().filter_map(|it| program.read(it));
        Some(Self { named, suspects: others.filter(has_input).take(SUSPECTS).collect() })
    }
}

impl<'a> Program<'a> {
    fn new(source: &'a TestSource<'a>, outline: &'a Outline<'a>) -> Option<Self> {
        let (text, checks) = (source.text, &outline.language.manifest.checks);
        let (items, entry_point) = (&outline.root.children, checks.entry_point.as_ref()?);
        let entry = items.iter().rfind(|it| entry_point.is_match(&text[it.definition.clone()]))?;
        let (functions, declarations): (Vec<_>, Vec<_>) =
            items.iter().partition(|it| it.kind == ItemKind::Function && it.body.is_some());
        let in_entry = words_in(text, [entry]);
        let in_tables = words_in(text, declarations.into_iter().filter(|it| is_table(text, it)));
        let mut users = HashMap::<&[u8], usize>::new();
        for word in functions.iter().flat_map(|it| words_in(text, [*it])) {
            *users.entry(word).or_default() += 1;
        }
        let is_listed = |it: &&Item| {
            in_tables.contains(&*it.name)
                && users.get(&*it.name) == Some(&1)
                && lines::words(it.header(text)).find(|word| *word != b"static") == Some(b"void")
        };
        let is_part = |it: &&Item| {
            let header = it.header(text).trim_ascii_end();
            let mut words = lines::words(&text[it.body.clone().unwrap_or_default()]);
            it.span != entry.span
                && (header.ends_with(b"()") || header.ends_with(b"(void)"))
                && (in_entry.contains(&*it.name) || is_listed(it))
                && words.any(|word| checks.assertion.is_match(word))
        };
        let parts = Vec::from_iter(functions.into_iter().filter(is_part));
        let listed = parts.iter().copied().filter(is_listed).collect();
        Some(Self { source, outline, entry, parts, listed })
    }

    fn failed_part(&self, failure: &Failure) -> Option<&'a Item> {
        let TestSource { path, text, .. } = *self.source;
        let mut named = lines::words(failure.message.as_bytes())
            .filter_map(|word| self.parts.iter().find(|it| it.name == word));
        let own_frames = failure.frames.iter().rev().filter(|it| path.ends_with(file_name(&it.0)));
        let mut pointed_at = own_frames.filter_map(|(_, line)| {
            let number = |at| lines::number(text, at);
            let mut all = self.parts.iter().chain([&self.entry]);
            all.find(|it| (number(it.span.start)..=number(it.span.end)).contains(line))
        });
        named.next().or_else(|| pointed_at.next()).copied()
    }

    fn read(&self, test: &'a Item) -> Option<TestParts> {
        let mut read =
            TestParts::of_item(self.source, self.outline, Vec::new(), test, With::Nothing)?;
        read.always.extend(self.without_other_parts(test));
        let edits =
            read.cases.iter_mut().flat_map(|it| it.alone.iter_mut().chain(&mut it.contradictions));
        edits.chain(&mut read.failures).for_each(|it| it.piece = 0);
        read.literals.iter_mut().for_each(|it| it.piece = 0);
        read.pieces = vec![Piece {
            path: self.source.path.to_owned(),
            span: 0..self.source.text.len(),
            name_ends: Vec::new(),
            separator: String::new(),
            place: CopyPlace::Program,
        }];
        read.is_named_elsewhere = true;
        Some(read)
    }

    fn without_other_parts(&self, test: &Item) -> Vec<CopyEdit> {
        let disabled = self.outline.language.manifest.checks.disabled.as_ref();
        let Some([before, after]) = disabled.filter(|_| test.span != self.entry.span) else {
            return Vec::new();
        };
        let runs_another = |statement: &&Item| {
            let words = words_in(self.source.text, [*statement]);
            !words.contains(&*test.name) && self.parts.iter().any(|it| words.contains(&*it.name))
        };
        let insert = |at, text: &str| CopyEdit { piece: 0, span: at..at, text: text.to_owned() };
        let calls = self.entry.children.iter().filter(runs_another);
        let skipped =
            calls.flat_map(|it| [insert(it.span.start, before), insert(it.span.end, after)]);
        let listed = self.listed.iter().filter(|it| it.span != test.span);
        let firsts = listed.filter_map(|it| it.children.first());
        skipped.chain(firsts.map(|it| insert(it.span.start, "return; "))).collect()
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
