//! Removes tests from a file, and then whatever only they used.

use std::collections::HashMap;

use crate::language::ExampleStyle;
use crate::{
    Edit, Item, ItemKind, Language, Outline, Role, Span, encloses, examples, lines, overlaps,
};

/// A test, as a runner locates it.
pub struct Target<'a> {
    pub names: &'a [String],
    /// For an example in documentation, a line of it.
    pub example: Option<usize>,
}

/// How much is cleared away after the tests. More leaves fewer traces and can break more.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Tidy {
    Nothing,
    Imports,
    /// Helpers, fixtures and emptied classes or modules too.
    Everything,
}

pub struct Hidden {
    pub text: Vec<u8>,
    /// Whether each target was found.
    pub found: Vec<bool>,
}

/// `is_test_file` says that all of the file is test code. `used_elsewhere` says whether another
/// file may use a name that this one defines.
pub fn hide(
    language: &'static Language,
    text: &[u8],
    targets: &[Target<'_>],
    tidy: Tidy,
    is_test_file: bool,
    used_elsewhere: &dyn Fn(&[u8]) -> bool,
) -> Hidden {
    let unchanged = || Hidden { text: text.to_vec(), found: vec![false; targets.len()] };
    let Some(before) = Outline::read(language, text) else { return unchanged() };
    let (mut doomed, mut edits, mut found) = (Vec::new(), Vec::new(), Vec::new());
    let mut listings = before.listings();
    for target in targets {
        found.push(match target.example {
            Some(line) => {
                let removals = example_removals(&before, target.names, line);
                edits.extend(removals.iter().cloned());
                !removals.is_empty()
            }
            None => {
                let is_test =
                    |item: &&Item| matches!(item.kind, ItemKind::Function | ItemKind::Invocation);
                let item = before.path(target.names).pop().filter(is_test);
                doomed.extend(item.map(|item| item.span.clone()));
                let listed = item.and_then(|it| listings.remove(&*it.name));
                edits.extend(listed.into_iter().flatten().map(Edit::remove));
                item.is_some()
            }
        });
    }
    removals(&before, &before.root, &doomed, &mut edits);

    let tidier = Tidier { before: &before, tidy, is_test_file, used_elsewhere };
    let mut text = Edit::apply_all(edits.clone(), text);
    // Most often nothing is left to tidy, which shows without another parse.
    let mut is_tidy = before.after(&edits, &text).is_some_and(|now| tidier.edits(&now).is_empty());
    while !is_tidy && let Some(now) = Outline::read(language, &text) {
        if before.is_whole && !now.is_whole {
            return unchanged();
        }
        let edits = tidier.edits(&now);
        let tidied = Edit::apply_all(edits.clone(), &text);
        if tidied.len() >= text.len() {
            break;
        }
        is_tidy = now.after(&edits, &tidied).is_some_and(|now| tidier.edits(&now).is_empty());
        text = tidied;
    }
    Hidden { text, found }
}

/// `text` without the imports that had a use only `before`.
pub(crate) fn without_idle_imports(
    language: &'static Language,
    before: &[u8],
    mut text: Vec<u8>,
) -> Vec<u8> {
    let Some(before) = Outline::read(language, before) else { return text };
    let tidier = Tidier {
        before: &before,
        tidy: Tidy::Imports,
        is_test_file: true,
        used_elsewhere: &|_| true,
    };
    while let Some(now) = Outline::read(language, &text) {
        let tidied = Edit::apply_all(tidier.edits(&now), &text);
        if tidied.len() >= text.len() {
            break;
        }
        text = tidied;
    }
    text
}

/// The documentation and the examples that a runner means by a line or, failing that, by names.
pub(crate) fn examples_at(
    outline: &Outline<'_>,
    names: &[String],
    line: usize,
) -> Vec<(Span, Span)> {
    let all = lines::spans(outline.text, &(0..outline.text.len()));
    let at = all.get(line.wrapping_sub(1)).cloned().unwrap_or_default();
    let is_there = |span: &Span| overlaps(span, &at);
    let docs: Vec<&Span> = match outline.language.manifest.examples {
        ExampleStyle::Fenced => outline.root.walk().into_iter().flat_map(Item::all_docs).collect(),
        // All the prompts of one docstring are one test.
        ExampleStyle::Prompt => {
            let path = outline.path(names);
            let owner =
                (path.len() == names.len()).then(|| path.last().copied().unwrap_or(&outline.root));
            owner.into_iter().flat_map(Item::all_docs).collect()
        }
    };
    let by_line = outline.language.manifest.examples == ExampleStyle::Fenced;
    let pairs = docs.into_iter().filter(|doc| !by_line || is_there(doc)).flat_map(|doc| {
        examples::examples(outline, doc).into_iter().map(move |example| (doc.clone(), example))
    });
    pairs.filter(|(_, example)| !by_line || is_there(example)).collect()
}

fn example_removals(outline: &Outline<'_>, names: &[String], line: usize) -> Vec<Edit> {
    let found = examples_at(outline, names, line);
    let removal = |(doc, example): &(Span, Span)| examples::removal(outline, doc, example);
    let edits = Vec::from_iter(found.iter().map(removal));
    let Some((doc, _)) = found.first() else { return edits };
    // A docstring with nothing left in it would point at the function that has the bug.
    let is_kept = |at: &usize| !edits.iter().any(|it| it.span.contains(at));
    let rest = Vec::from_iter(doc.clone().filter(is_kept).map(|at| outline.text[at]));
    let is_empty = lines::words(&rest).all(|it| [&b"r"[..], b"u"].contains(&it));
    let manifest = &outline.language.manifest;
    let has_more = |item: &&Item| item.inner_docs.contains(doc) && !item.children.is_empty();
    let is_spent = is_empty
        && manifest.examples == ExampleStyle::Prompt
        && outline.root.walk().iter().any(has_more);
    match lines::whole(outline.text, doc, &manifest.comment).filter(|_| is_spent) {
        Some(whole) => vec![Edit::remove(lines::with_gap(outline.text, whole, true, false))],
        None => edits,
    }
}

/// Removes the items whose spans are in `doomed`, each run of neighbours as one.
pub(crate) fn removals(
    outline: &Outline<'_>,
    parent: &Item,
    doomed: &[Span],
    edits: &mut Vec<Edit>,
) {
    let (text, manifest) = (outline.text, &outline.language.manifest);
    let is_doomed = |item: &Item| doomed.contains(&item.span);
    let mut runs =
        parent.children.chunk_by(|a, b| is_doomed(a) == is_doomed(b)).enumerate().peekable();
    while let Some((index, run)) = runs.next() {
        let (Some(first), Some(last)) = (run.first(), run.last()) else { continue };
        if !is_doomed(first) {
            let containers = run.iter().filter(|item| item.kind == ItemKind::Container);
            containers.for_each(|item| removals(outline, item, doomed, edits));
            continue;
        }
        let span = first.span.start..last.span.end;
        let (opens, closes) = (index == 0 && parent.inner_docs.is_empty(), runs.peek().is_none());
        let filler = manifest
            .empty_body
            .as_ref()
            .filter(|_| opens && closes && parent.span != outline.root.span);
        edits.push(match (filler, lines::whole(text, &span, &manifest.comment)) {
            (Some(filler), _) => Edit::replace(span, filler),
            (None, None) => Edit::remove(span),
            (None, Some(whole)) => {
                let whole = lines::with_comment(text, whole, &manifest.comment);
                Edit::remove(lines::with_gap(text, whole, opens, closes))
            }
        });
    }
}

struct Tidier<'a> {
    before: &'a Outline<'a>,
    tidy: Tidy,
    is_test_file: bool,
    used_elsewhere: &'a dyn Fn(&[u8]) -> bool,
}

impl Tidier<'_> {
    fn edits(&self, now: &Outline<'_>) -> Vec<Edit> {
        let (mut doomed, mut edits) = (Vec::new(), Vec::new());
        self.visit(now, &now.root, &self.before.root, self.is_test_file, &mut doomed, &mut edits);
        removals(now, &now.root, &doomed, &mut edits);
        edits
    }

    /// Compares the container `now` with what it `was`, and dooms what has lost its last use.
    fn visit(
        &self,
        outline: &Outline<'_>,
        now: &Item,
        was: &Item,
        is_test_code: bool,
        doomed: &mut Vec<Span>,
        edits: &mut Vec<Edit>,
    ) {
        if now.span.len() == was.span.len() || self.tidy == Tidy::Nothing {
            return;
        }
        let (uses, earlier_uses) = (uses(outline, now), uses(self.before, was));
        let is_orphan = |name: &[u8]| earlier_uses.contains_key(name) && !uses.contains_key(name);
        for item in &now.children {
            let is_test_code = is_test_code || item.role != Role::Ordinary;
            let is_same = |earlier: &&Item| earlier.kind == item.kind && earlier.name == item.name;
            if item.kind == ItemKind::Import && is_test_code {
                let bindings: Vec<_> = outline.bindings_of(item).collect();
                let orphans: Vec<_> = bindings
                    .iter()
                    .filter(|(name, _)| is_orphan(&outline.text[name.clone()]))
                    .collect();
                let import = &outline.text[item.definition.clone()];
                let brings_more = import.contains(&b'*')
                    || module_as_self(import).is_some_and(|it| uses.contains_key(it));
                match orphans.first() {
                    Some(_) if orphans.len() == bindings.len() && !brings_more => {
                        doomed.push(item.span.clone())
                    }
                    Some((_, entry)) => {
                        let comment = &outline.language.manifest.comment;
                        let plain = || vec![entry_removal(outline.text, comment, entry)];
                        edits.extend(removal_with_braces(outline.text, entry).unwrap_or_else(plain))
                    }
                    None => {}
                }
            } else if is_test_code
                && self.tidy == Tidy::Everything
                && self.is_spent(outline, item, was)
            {
                doomed.push(item.span.clone());
            } else if item.kind == ItemKind::Container
                && let Some(was) = was.children.iter().find(is_same)
            {
                self.visit(outline, item, was, is_test_code, doomed, edits);
            }
        }
    }

    /// Whether an item served only the hidden tests: a helper that they alone named, or a
    /// container that they alone filled.
    fn is_spent(&self, outline: &Outline<'_>, item: &Item, parent_was: &Item) -> bool {
        let is_same = |earlier: &&Item| earlier.kind == item.kind && earlier.name == item.name;
        let Some(was) = parent_was.children.iter().find(is_same) else { return false };
        let mentions = |text: &[u8], span: &Span| {
            let outside = lines::words(&text[..span.start]).chain(lines::words(&text[span.end..]));
            outside.filter(|word| *word == item.name).count()
        };
        let is_emptied = item.kind == ItemKind::Container
            && item.children.len() <= was.children.len()
            && item.span.len() < was.span.len()
            && !self.holds_tests(item);
        if is_emptied && item.role == Role::TestOnly {
            return true;
        }
        matches!(item.kind, ItemKind::Function | ItemKind::Container | ItemKind::Definition)
            && !self.holds_tests(item)
            && mentions(outline.text, &item.span) == 0
            && (is_emptied || mentions(self.before.text, &was.span) > 0)
            && !outline
                .language
                .manifest
                .implicit_helpers
                .is_match(&outline.text[item.span.clone()])
            && !outline.language.manifest.implicit_members.is_match(&item.name)
            && !(self.is_test_file && (self.used_elsewhere)(&item.name))
    }

    fn holds_tests(&self, item: &Item) -> bool {
        item.holds_tests() || item.walk().iter().any(|it| it.kind == ItemKind::Invocation)
    }
}

/// How often each name is referred to in a container, outside its imports.
fn uses<'a>(outline: &Outline<'a>, container: &Item) -> HashMap<&'a [u8], usize> {
    let mut counts = HashMap::new();
    for item in container.children.iter().filter(|item| item.kind != ItemKind::Import) {
        for name in outline.references(&item.span) {
            *counts.entry(name).or_default() += 1;
        }
    }
    counts
}

/// The `fmt` of `use std::fmt::{self, Display}`.
fn module_as_self(import: &[u8]) -> Option<&[u8]> {
    let list = import.windows(3).position(|it| it == b"::{")?;
    let has_self = lines::words(&import[list..]).any(|it| it == b"self");
    lines::words(&import[..list]).last().filter(|_| has_self)
}

/// Removes one entry of `a::{B, C}` and the braces, since nobody writes `a::{B}`.
fn removal_with_braces(text: &[u8], entry: &Span) -> Option<Vec<Edit>> {
    let is_brace = |byte: &u8| b"{}".contains(byte);
    let open = text[..entry.start].iter().rposition(is_brace)?;
    let close = entry.end + text[entry.end..].iter().position(is_brace)?;
    let is_part = |at: &usize| !entry.contains(at) && !b", \t\r\n".contains(&text[*at]);
    let mut others = (open + 1..close).filter(is_part);
    let first = others.next()?;
    let rest = first..others.next_back().unwrap_or(first) + 1;
    let is_one = !text[rest.clone()].iter().any(|it| b",/".contains(it));
    let is_list = text[..=open].ends_with(b"::{") && text[close] == b'}';
    (is_list && is_one).then(|| match &text[rest.clone()] {
        b"self" => vec![Edit::remove(open - 2..close + 1)],
        _ => vec![Edit::remove(open..rest.start), Edit::remove(rest.end..close + 1)],
    })
}

/// Removes one entry of a list that commas or line ends separate.
pub(crate) fn entry_removal(text: &[u8], comment: &str, entry: &Span) -> Edit {
    let after = text[entry.end..].trim_ascii_start();
    let before = text[..entry.start].trim_ascii_end();
    let Some(rest) = after.strip_prefix(b",") else {
        if let Some(line) = lines::whole(text, entry, comment).filter(|_| !before.ends_with(b",")) {
            return Edit::remove(line);
        }
        return Edit::remove(before.strip_suffix(b",").map_or(entry.start, <[u8]>::len)..entry.end);
    };
    let with_comma = entry.start..text.len() - rest.len();
    let line = lines::start(text, entry.start)..lines::end(text, entry.start);
    let next = text.len() - rest.trim_ascii_start().len();
    Edit::remove(match lines::whole(text, &with_comma, comment) {
        Some(whole) => whole,
        None if encloses(&line, &(next..next + 1)) => entry.start..next,
        None => before.len().max(line.start)..with_comma.end,
    })
}

#[cfg(test)]
mod tests;
