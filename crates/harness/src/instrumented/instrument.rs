//! Puts probes and arms into a tree, and traces a compiler's errors back to them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_syntax::{Body, Code, Edit, Language, Span, lines};
use swemill_task::{Blobs, Tree};

use super::{Fault, InstrumentedRunner};

pub struct Function {
    pub span: Span,
    pub body: Body,
}

/// A file's outermost functions, in order.
pub fn functions(language: &'static Language, text: &[u8]) -> Vec<Function> {
    let Some(tree) = language.parse(text) else { return Vec::new() };
    let code = Code::read(language, text, &tree);
    let function = |entity| Some(Function { body: code.body(entity)?, span: entity.span.clone() });
    code.entities.iter().filter_map(function).collect()
}

/// One probe or one arm. Its edits only insert.
pub struct Insert<'a> {
    pub path: &'a str,
    pub function: Span,
    pub edits: Vec<Edit>,
}

/// Where an edit went.
struct Placed {
    /// In the solved file.
    at: usize,
    span: Span,
    /// The number of its insert. Support has none.
    number: Option<usize>,
}

pub struct Instrumented {
    pub tree: Tree,
    placed: BTreeMap<String, Vec<Placed>>,
}

impl Instrumented {
    pub fn new(
        runner: &dyn InstrumentedRunner,
        solved: &Tree,
        blobs: &dyn Blobs,
        inserts: &BTreeMap<usize, Insert<'_>>,
    ) -> Result<Self> {
        let mut by_file: BTreeMap<&str, Vec<(Edit, Option<usize>)>> = BTreeMap::new();
        for (number, insert) in inserts {
            let edits = insert.edits.iter().map(|edit| (edit.clone(), Some(*number)));
            by_file.entry(insert.path).or_default().extend(edits);
        }
        let mut instrumented = Self { tree: solved.clone(), placed: BTreeMap::new() };
        for (path, mut edits) in by_file {
            let text = solved.read(path, blobs)?.unwrap_or_default();
            edits.extend(runner.support(path, &text).into_iter().map(|edit| (edit, None)));
            edits.sort_by_key(|(edit, _)| edit.span.start);
            let mut added = 0;
            let placed = edits.iter().map(|(edit, number)| {
                let (at, start) = (edit.span.start, edit.span.start + added);
                added += edit.text.len();
                Placed { at, span: start..start + edit.text.len(), number: *number }
            });
            instrumented.placed.insert(path.to_owned(), placed.collect());
            let edits = edits.into_iter().map(|(edit, _)| edit).collect();
            instrumented.tree.write(path, Edit::apply_all(edits, &text));
        }
        Ok(instrumented)
    }

    /// The inserts that hold a fault, and all those of a function or of support that has one. If no fault
    /// lies there, all those of the faulty files, which can be of a module that the suite does not build.
    pub fn to_blame(
        &self,
        faults: &[Fault],
        inserts: &BTreeMap<usize, Insert<'_>>,
        blobs: &dyn Blobs,
    ) -> Result<BTreeSet<usize>> {
        let mut blamed = BTreeSet::new();
        for Fault { path, line, bytes } in faults {
            let text = self.tree.read(path, blobs)?.unwrap_or_default();
            let lines = lines::spans(&text, &(0..text.len()));
            let (Some(line), Some(placed)) =
                (lines.get(line.wrapping_sub(1)), self.placed.get(path))
            else {
                continue;
            };
            let at = line.start.saturating_add(*bytes);
            match placed.iter().rfind(|it| it.span.start <= at) {
                Some(Placed { span, number: Some(number), .. }) if span.contains(&at) => {
                    blamed.insert(*number);
                }
                Some(support) if support.span.contains(&at) => {
                    blamed.extend(placed.iter().filter_map(|it| it.number))
                }
                before => {
                    let at = before.map_or(at, |it| it.at + (at - it.span.end));
                    let around = inserts
                        .iter()
                        .filter(|(_, it)| it.path == path && it.function.contains(&at));
                    blamed.extend(around.map(|(number, _)| *number));
                }
            }
        }
        if blamed.is_empty() {
            let paths = BTreeSet::from_iter(faults.iter().map(|it| it.path.as_str()));
            blamed.extend(inserts.iter().filter(|it| paths.contains(it.1.path)).map(|it| *it.0));
        }
        Ok(blamed)
    }
}
