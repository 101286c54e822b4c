//! The entries that jest, vitest and syrupy keep for a test, in one file for each file of tests.

use std::sync::LazyLock;

use regex::bytes::Regex;
use swemill_task::Piece;

use super::cases::Case;
use super::literals::{Literal, Role};
use super::values::values_in;
use crate::Span;

/// An entry. Its groups are the test's name and the value.
static ENTRY: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let jest = r"(?m)^exports\[`((?:[^`\\]|\\.)*?)(?:: [^`]*)? \d+`\] = `((?s:[^`\\]|\\.)*)`;";
    let syrupy = r"(?m)^# name: ([\w.]*?\w)(?:\[.*\])?(?:\.\d+)?\r?\n((?s:.*?))^# ---";
    Regex::new(&format!("{jest}|{syrupy}")).ok()
});

pub struct SnapshotEntry {
    pub span: Span,
    pub name_end: usize,
    value: Span,
}

/// Where the snapshots of a file of tests can lie.
pub fn snapshot_files(path: &str) -> [String; 2] {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let stem = name.rsplit_once('.').map_or(name, |it| it.0);
    [format!("{folder}__snapshots__/{name}.snap"), format!("{folder}__snapshots__/{stem}.ambr")]
}

/// What stays of a title wherever a runner writes it.
pub(super) fn letters(text: &str) -> String {
    text.chars().filter(|it| it.is_alphanumeric()).collect()
}

/// Those of the test that `names` lead to.
pub fn snapshot_entries(text: &[u8], names: &[String]) -> Vec<SnapshotEntry> {
    let wanted = letters(&names.concat());
    let entry = |found: regex::bytes::Captures<'_>| {
        let name = found.get(1).or(found.get(3))?;
        let value = found.get(2).or(found.get(4))?.range();
        let is_its = letters(&String::from_utf8_lossy(name.as_bytes())) == wanted;
        is_its.then_some(SnapshotEntry { span: found.get(0)?.range(), name_end: name.end(), value })
    };
    ENTRY.iter().flat_map(|it| it.captures_iter(text)).filter_map(entry).collect()
}

/// Makes one case of them all. Snapshots are numbered, so no check before one can be turned off.
pub(super) fn without_choice_of_checks(cases: &mut Vec<Case>) {
    let all = Vec::from_iter(cases.iter().flat_map(|it| it.literals.clone()));
    cases.truncate(1);
    cases.iter_mut().for_each(|it| (it.alone, it.literals) = (Vec::new(), all.clone()));
}

/// Gives each copy of a test snapshots of its own, whose values are what it expects.
pub(super) fn add(
    path: &str,
    text: &[u8],
    names: &[String],
    pieces: &mut Vec<Piece>,
    literals: &mut Vec<Literal>,
    cases: &mut Vec<Case>,
) {
    let entries = snapshot_entries(text, names);
    if entries.len() > 1 {
        without_choice_of_checks(cases);
    }
    for SnapshotEntry { span, name_end, value } in entries {
        let whole = String::from_utf8_lossy(&text[value.clone()]);
        for (kind, inside) in values_in(&whole).into_iter().filter(|_| whole.len() == value.len()) {
            cases.iter_mut().for_each(|it| it.literals.push(literals.len()));
            literals.push(Literal {
                piece: pieces.len(),
                span: value.start + inside.start..value.start + inside.end,
                text: whole[inside].to_owned(),
                kind,
                role: Role::Expected,
                quote: '`',
                value: value.start,
            });
        }
        let separator = if path.ends_with(".ambr") { "\n" } else { "\n\n" }.to_owned();
        pieces.push(Piece {
            path: path.to_owned(),
            span,
            name_ends: vec![name_end],
            separator,
            place: swemill_task::CopyPlace::Beside,
        });
    }
}
