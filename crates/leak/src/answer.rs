//! What would give a task away: the fixed code, its changed lines, and the hidden tests' names.

use std::collections::{BTreeSet, HashSet};
use std::sync::OnceLock;

use aho_corasick::AhoCorasick;
use anyhow::Result;
use swemill_syntax::{Language, Span, hunks, joined, lines, tokens};
use swemill_task::{Blobs, Tree};

/// A passage must have this many lines and characters before a match means that it was copied.
const PASSAGE: (usize, usize) = (9, 200);
/// A shorter line, such as `return None`, says nothing about where the bug is.
const TELLING_LINE: usize = 12;
/// People write many more lines, and a report shares short ones with the fix by chance.
const TELLING_REAL_LINE: usize = 20;

#[derive(Default)]
pub struct Answer {
    /// The files that the fix changes.
    pub paths: Vec<String>,
    /// For each, the fixed lines with those around them, without white space.
    passages: Vec<String>,
    /// The lines that the fix adds or removes, without white space.
    lines: Vec<String>,
    /// Finds any of them in one pass, since a fix can have thousands.
    finder: OnceLock<Option<AhoCorasick>>,
    /// Words that no statement may hold.
    secrets: BTreeSet<String>,
    is_real: bool,
}

pub(crate) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn lines_of(text: &[u8]) -> Vec<String> {
    String::from_utf8_lossy(text).lines().map(squeezed).filter(|line| !line.is_empty()).collect()
}

impl Answer {
    /// For a bug that was put in: its own lines point at it as much as the fixed ones do.
    pub fn new(start: &Tree, solved: &Tree, blobs: &dyn Blobs) -> Result<Self> {
        let mut answer = Self { paths: start.differences(solved), ..Self::default() };
        for path in answer.paths.clone() {
            let read = |tree: &Tree| -> Result<Vec<u8>> {
                let lines = lines_of(&tree.read(&path, blobs)?.unwrap_or_default());
                Ok(lines.iter().flat_map(|line| line.bytes().chain(*b"\n")).collect())
            };
            let (broken, fixed) = (read(start)?, read(solved)?);
            let (all, mut counted) = (lines_of(&fixed), (0, 0));
            for hunk in joined(hunks(&broken, &fixed), &fixed, PASSAGE.0) {
                let changed =
                    [&broken[hunk.old], &fixed[hunk.new.clone()]].into_iter().flat_map(lines_of);
                answer.lines.extend(changed.filter(|line| line.len() >= TELLING_LINE));
                let head = counted.1 + lines_of(&fixed[counted.0..hunk.new.start]).len();
                counted = (hunk.new.end, head + lines_of(&fixed[hunk.new]).len());
                answer.add_passage(&all, head..counted.1);
            }
        }
        Ok(answer)
    }

    /// For a real fix. A report of the bug can quote the broken code, and the code of a test.
    pub fn of_change(
        start: &Tree,
        solved: &Tree,
        tested: &Tree,
        blobs: &dyn Blobs,
    ) -> Result<Self> {
        let mut answer =
            Self { paths: start.differences(solved), is_real: true, ..Self::default() };
        let read = |tree: &Tree, path: &str| tree.read(path, blobs).map(Option::unwrap_or_default);
        let mut known = String::new();
        for path in answer.paths.iter().chain(&start.differences(tested)) {
            known.extend(lines_of(&read(tested, path)?));
        }
        let mut longest: Option<(usize, std::sync::Arc<[u8]>, Span)> = None;
        for path in answer.paths.clone() {
            let Some(language) = Language::of_path(&path) else { continue };
            let (broken, fixed) = (read(start, &path)?, read(solved, &path)?);
            let code = tokens(language, &fixed);
            let is_code = |line: &Span| {
                let first = code.partition_point(|it| it.span.start < line.start);
                code.get(first).is_some_and(|it| it.span.start < line.end)
            };
            let added = |span: Span| {
                let own = lines::spans(&fixed, &span).into_iter().filter(is_code);
                let own = own.flat_map(|line| lines_of(&fixed[line]));
                (span, Vec::from_iter(own.filter(|it| it.len() >= TELLING_REAL_LINE)))
            };
            let all = Vec::from_iter(hunks(&broken, &fixed).into_iter().map(|it| added(it.new)));
            let finder = AhoCorasick::new(BTreeSet::from_iter(all.iter().flat_map(|it| &it.1)))?;
            let found = finder.find_overlapping_iter(&known).map(|it| &known[it.range()]);
            let old = HashSet::<_>::from_iter(found);
            for (span, mut new) in all {
                new.retain(|it| !old.contains(it.as_str()));
                if new.len() > longest.as_ref().map_or(0, |(most, ..)| *most) {
                    longest = Some((new.len(), fixed.clone(), span));
                }
                answer.lines.extend(new);
            }
        }
        if let Some((_, fixed, span)) = longest {
            let line_at = |at: usize| lines_of(&fixed[..at]).len();
            answer.add_passage(&lines_of(&fixed), line_at(span.start)..line_at(span.end));
        }
        Ok(answer)
    }

    /// `changed` counts the lines `fixed`.
    fn add_passage(&mut self, fixed: &[String], changed: Span) {
        let (mut from, mut to) =
            (changed.start.saturating_sub(1), (changed.end + 1).min(fixed.len()));
        let is_short =
            |lines: &[String]| lines.len() < PASSAGE.0 || lines.concat().len() < PASSAGE.1;
        while is_short(&fixed[from..to]) && to - from < fixed.len() {
            (from, to) = (from.saturating_sub(1), (to + 1).min(fixed.len()));
        }
        self.passages.extend(Some(fixed[from..to].concat()).filter(|it| it.len() >= TELLING_LINE));
    }

    /// Whether a copy of a source file holds the fix. A later release has it among other changes, and
    /// one file has only its part of a large fix.
    pub fn is_in_copy(&self, content: &[u8]) -> bool {
        let text = squeezed(&String::from_utf8_lossy(content));
        let held = || self.lines.iter().filter(|line| text.contains(*line)).count();
        self.is_in_squeezed(&text) || self.is_real && 2 * held() >= self.lines.len().clamp(1, 20)
    }

    /// For an answer that is tests, whose lines any report of the bug can have.
    pub fn without_lines(self) -> Self {
        Self { lines: Vec::new(), finder: OnceLock::new(), ..self }
    }

    /// Adds names that only the trainer should know: of hidden tests, or of commits and trees.
    pub fn keep_secret(&mut self, words: impl IntoIterator<Item = String>) {
        self.secrets.extend(words);
    }

    /// Whether a file holds the fixed code, however it is indented or wrapped.
    pub fn is_in(&self, content: &[u8]) -> bool {
        self.is_in_squeezed(&squeezed(&String::from_utf8_lossy(content)))
    }

    pub(crate) fn is_in_squeezed(&self, text: &str) -> bool {
        self.passages.iter().any(|passage| text.contains(passage))
    }

    /// What a statement gives away, if anything.
    pub fn told_by(&self, statement: &str) -> Option<String> {
        let words: HashSet<&str> =
            statement.split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        if let Some(secret) = self.secrets.iter().find(|secret| words.contains(secret.as_str())) {
            return Some(format!("the statement names `{secret}`"));
        }
        self.quotes(statement).then(|| "the statement quotes a changed line".to_owned())
    }

    /// Whether a text holds a changed line.
    pub fn quotes(&self, text: &str) -> bool {
        // Lines that are too many to search for are taken to be there.
        let finder = self.finder.get_or_init(|| AhoCorasick::new(&self.lines).ok());
        finder.as_ref().is_none_or(|it| it.is_match(&squeezed(text)))
    }

    pub fn without_secrets(&self, text: &str) -> String {
        let is_break = |c: char| !c.is_alphanumeric() && c != '_';
        let parts = text
            .split_inclusive(is_break)
            .map(|part| part.split_at(part.trim_end_matches(is_break).len()));
        parts
            .flat_map(|(word, rest)| {
                [if self.secrets.contains(word) { "example" } else { word }, rest]
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use swemill_task::InMemory;

    use super::*;

    fn answer() -> Answer {
        let tree = |text: &str| {
            let mut tree = Tree::default();
            tree.write("a.py", text.into());
            tree
        };
        let (start, solved) = (
            tree("def f(a, b):\n    return a - b * 2\n"),
            tree("def f(a, b):\n    return a + b * 2 + 1\n"),
        );
        let mut answer = Answer::new(&start, &solved, &InMemory).unwrap();
        answer.keep_secret(["test_sum".to_owned()]);
        answer
    }

    #[test]
    fn statement_may_not_quote_a_changed_line_or_name_a_hidden_test() {
        assert!(answer().told_by("It should `return a+b*2+1`.").is_some());
        assert!(answer().told_by("See test_sum.").is_some());
        assert!(answer().told_by("f(1, 2) is wrong; see test_sum_of_squares").is_none());
    }

    #[test]
    fn fixed_code_is_found_under_other_white_space_and_broken_code_is_not() {
        assert!(answer().is_in(b"x\r\n\tdef f(a,b):\r\n\r\n\t\treturn a + b * 2 + 1"));
        assert!(!answer().is_in(b"def f(a, b):\n    return a - b * 2\n"));
    }
}
