//! Reads the entries that a change adds to a project's changelog.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_task::{Blobs, Tree};

/// Where an entry points at its issue or its pull request, and thanks its authors.
static REFERENCE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pointers = [
        r"(?::|\{)(?:issue|pr|pull|user|gh\w*)[:}]`[^`]*`",
        r"\[(?:#|gh-|PR ?#?)?[0-9a-f]+\](?:\([^)]*\))?:?",
        r"(?:#|gh-)\d+",
        r"\bThanks\b.*",
    ];
    Regex::new(&format!(r"(?i){}", pointers.join("|"))).ok()
});
static EMPTY_BRACKETS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r" ?\((?:[ ,]|and|by|fixes|see)*\)").ok());

pub struct Entry {
    /// Without what it points at.
    pub text: String,
    /// The issues and pull requests that it names.
    pub numbers: Vec<u64>,
}

/// A file at the top or among the documentation, or a fragment that waits for the next release.
pub fn is_changelog(path: &str) -> bool {
    let path = path.to_lowercase();
    let path =
        path.trim_start_matches("docs/").trim_start_matches("doc/").trim_start_matches("source/");
    let is_text =
        !path.contains('.') || [".md", ".rst", ".txt", ".adoc"].iter().any(|it| path.ends_with(it));
    is_text
        && [
            "change",
            ".changeset",
            "history",
            "news",
            "releases",
            "release-notes",
            "release_notes",
            "whatsnew",
        ]
        .iter()
        .any(|it| path.starts_with(it))
}

/// The entries of the lists in `new` that `old` lacks.
pub fn added(old: &Tree, new: &Tree, blobs: &dyn Blobs) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in old.differences(new).iter().filter(|it| is_changelog(it)) {
        let read = |tree: &Tree| {
            anyhow::Ok(items(&String::from_utf8_lossy(
                &tree.read(path, blobs)?.unwrap_or_default(),
            )))
        };
        let known = HashSet::<_>::from_iter(read(old)?);
        entries.extend(read(new)?.iter().filter(|it| !known.contains(*it)).map(|it| entry(it)));
    }
    Ok(entries)
}

/// Each in one line, with the entries below it.
fn items(text: &str) -> Vec<String> {
    let (mut items, mut is_open) = (Vec::<String>::new(), false);
    for line in text.trim_start_matches('\u{feff}').lines().filter(|it| !it.trim().is_empty()) {
        let depth = line.len() - line.trim_start().len();
        let own = ["- ", "* ", "+ "].iter().find_map(|it| line.trim_start().strip_prefix(it));
        match (own, items.last_mut()) {
            (Some(own), _) if depth < 2 || !is_open => items.push(own.trim().to_owned()),
            (_, Some(last)) if is_open && depth > 0 => *last += &format!(" {}", line.trim()),
            _ => {
                is_open = false;
                continue;
            }
        }
        is_open = true;
    }
    items
}

pub fn entry(item: &str) -> Entry {
    let references = Vec::from_iter(REFERENCE.iter().flat_map(|it| it.find_iter(item)));
    let digits = references.iter().flat_map(|it| it.as_str().split(|c: char| !c.is_ascii_digit()));
    let text = [&REFERENCE, &EMPTY_BRACKETS]
        .into_iter()
        .flat_map(|it| it.iter())
        .fold(item.to_owned(), |text, it| it.replace_all(&text, "").into_owned());
    Entry {
        text: text.trim().to_owned(),
        numbers: digits.filter_map(|it| it.parse().ok()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_whole_in_each_style_and_lose_their_pointers() {
        let text = "\u{feff}1.1\r\n***\r\n\r\n-   Add ``many`` (:issue:`22`, :pr:`23`).\r\n    Thanks :user:`a` for it.\r\n\r\n## 1.0\n\n\
            * [#5](https://example.com/pull/5): Wrap long\n  lines.\n- show it ([#7])\n  - and this\nProse.\n  More prose.\n";
        let entries = Vec::from_iter(items(text).iter().map(|it| entry(it)));
        assert_eq!(
            Vec::from_iter(entries.iter().map(|it| &*it.text)),
            ["Add ``many``.", "Wrap long lines.", "show it - and this"]
        );
        assert_eq!(Vec::from_iter(entries.iter().map(|it| it.numbers[0])), [22, 5, 7]);
    }
}
