//! Finds the sentences in which the author of a fix says how it works, by comparing them with the patch.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::markdown::{Block, blocks, pattern};

/// What people say that they did to code.
static EDIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:(?:us|replac|mov|renam|cach|stor|sav|chang|initiali[sz]|remov|delet|compar)(?:e[sd]?|ing)",
        r"|(?:switch|call|cast|convert|check|guard|reorder|extract|inline|pass|add|catch|clear)(?:e?s|ed|ing)?",
        r"|(?:swap|wrap|set|reset|skip|drop)(?:s|[pt](?:ed|ing))?|copy|instead of|rather than)\b",
    ))
});
/// These give the cause or the remedy, whatever their other words are.
static EXPLANATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(?:root cause|caused by|the (?:fix|solution|problem|issue|bug|reason|cause) (?:is|was) (?:to|that)",
        r"|(?:fix|solv|resolv|avoid|prevent|address|done|achiev)\w* [^.]{0,60}\bby (?:\w+ly )?\w+ing",
        r"|to (?:fix|solve|avoid|prevent) (?:this|it|that)|off.by.one|typo)\b",
    ))
});
/// A name that is written as code: in backticks, called, a member, or of several words.
static CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"`[^`\n]+`|\w+\(|\w+(?:(?:\.|::|->)\w+)+|\w*(?:_|[a-z][A-Z])\w*"));
/// The end of a sentence, of a title or of an item of a list.
static END: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[.!?] +|[.!?]?\n(?:\z|[ \t]*[-*] +)|[.!?]\n"));

pub(crate) struct Method {
    /// The names on the changed lines that the hidden tests do not have, and those of the changed files.
    names: HashSet<String>,
    /// The words of those names.
    words: HashSet<String>,
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty())
}

/// `parse` and `header` for `parseHeaders`.
fn words_in(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, it) in [' '].into_iter().chain(text.chars()).zip(text.chars()) {
        spaced.extend((before.is_lowercase() && it.is_uppercase()).then_some(' '));
        spaced.push(if it.is_alphabetic() { it.to_ascii_lowercase() } else { ' ' });
    }
    let words = spaced.split_whitespace().map(|it| it.trim_end_matches('s'));
    words.filter(|it| it.len() > 2).map(str::to_owned).collect()
}

impl Method {
    pub fn new(changed: &BTreeSet<String>, tested: &HashSet<String>) -> Self {
        let names = HashSet::from_iter(changed.iter().filter(|it| !tested.contains(*it)).cloned());
        let known = HashSet::from_iter(tested.iter().flat_map(|it| words_in(it)));
        let words = &HashSet::from_iter(names.iter().flat_map(|it| words_in(it))) - &known;
        Self { names, words }
    }

    /// These names tell where the fix is. Their words alone tell nothing.
    pub fn with_places(mut self, functions: HashSet<String>) -> Self {
        self.names.extend(functions);
        self
    }

    /// For a changelog, which tells users what was added or changed in the words that a fix has too.
    pub fn by_names_alone(self) -> Self {
        Self { words: HashSet::new(), ..self }
    }

    fn is_told_by(&self, sentence: &str) -> bool {
        let mut code = CODE.find_iter(sentence).map(|it| it.as_str().trim_matches('`'));
        let is_inner =
            |it: &str| self.names.contains(it) || names_in(it).any(|it| self.names.contains(it));
        EXPLANATION.is_match(sentence)
            || code.any(is_inner)
            || EDIT.is_match(sentence)
                && words_in(sentence).iter().any(|it| self.words.contains(it))
    }

    /// The text without those sentences. Its code is a reproduction, and stays.
    pub fn removed_from(&self, text: &str) -> String {
        let mut kept = String::new();
        for Block { text, is_code } in blocks(text) {
            let body = text.trim_end();
            let ends = END.find_iter(body).map(|it| match it.as_str().split_once('\n') {
                Some((before, _)) => it.start() + before.len() + 1,
                None => it.end(),
            });
            let (mut block, mut start) = (String::new(), 0);
            for end in ends.chain([body.len()]) {
                let sentence = &body[start..end];
                block.extend((is_code || !self.is_told_by(sentence)).then_some(sentence));
                start = end;
            }
            if body.is_empty() || !block.is_empty() {
                kept.extend([block.trim_end(), &text[body.len()..]]);
            }
        }
        kept.trim().to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(text: &str) -> String {
        let changed =
            ["cached_width", "min", "strip", "table.py", "render", "floor"].map(str::to_owned);
        Method::new(&changed.into(), &["render".to_owned(), "Table".to_owned()].into())
            .removed_from(text)
    }

    #[test]
    fn symptom_stays_with_its_public_names_and_its_code() {
        let text = "Fix `render()` for empty tables\n\nIt raises an error. Use it so:\n\n```\nmin(x)\n```\n\n- One\n- Two";
        assert_eq!(kept(text), text);
    }

    #[test]
    fn sentence_that_names_an_inner_name_an_edit_or_a_cause_goes() {
        for told in [
            "Reset cached_width when a row is added.",
            "Use floor division for the middle.",
            "We now call\n`strip()` first.",
            "This was caused by a stale value.",
            "Fix this by simply returning early.",
            "See table.py for it.",
        ] {
            assert_eq!(
                kept(&format!("Rows are cut. {told} It is rare.")),
                "Rows are cut. It is rare."
            );
        }
        assert_eq!(
            kept("Use min for widths\n\n- Rows are cut\n- Drop the cached value\n"),
            "- Rows are cut"
        );
    }
}
