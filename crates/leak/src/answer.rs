//! What would give a task away: the fixed code, its changed lines, and the hidden tests' names.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use swemill_task::{Blobs, Tree};

/// A passage must have this many lines and characters before a match means that it was copied.
const PASSAGE: (usize, usize) = (9, 200);
/// A shorter line, such as `return None`, says nothing about where the bug is.
const TELLING_LINE: usize = 12;

#[derive(Default)]
pub struct Answer {
    /// The files that the fix changes.
    pub paths: Vec<String>,
    /// For each, the fixed lines with those around them, without white space.
    passages: Vec<String>,
    /// The lines that the fix adds or removes, without white space.
    lines: Vec<String>,
    /// Words that no statement may hold.
    secrets: BTreeSet<String>,
}

pub(crate) fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

impl Answer {
    pub fn new(start: &Tree, solved: &Tree, blobs: &dyn Blobs) -> Result<Self> {
        let mut answer = Self { paths: start.differences(solved), ..Self::default() };
        for path in &answer.paths {
            let lines = |tree: &Tree| -> Result<Vec<String>> {
                let text = tree.read(path, blobs)?.unwrap_or_default();
                Ok(String::from_utf8_lossy(&text)
                    .lines()
                    .map(squeezed)
                    .filter(|line| !line.is_empty())
                    .collect())
            };
            let (broken, fixed) = (lines(start)?, lines(solved)?);
            let head = broken.iter().zip(&fixed).take_while(|(a, b)| a == b).count();
            let ends = broken[head..].iter().rev().zip(fixed[head..].iter().rev());
            let tail = ends.take_while(|(a, b)| a == b).count();
            let changed =
                broken[head..broken.len() - tail].iter().chain(&fixed[head..fixed.len() - tail]);
            answer.lines.extend(changed.filter(|line| line.len() >= TELLING_LINE).cloned());

            let (mut from, mut to) =
                (head.saturating_sub(1), (fixed.len() - tail + 1).min(fixed.len()));
            let is_short =
                |lines: &[String]| lines.len() < PASSAGE.0 || lines.concat().len() < PASSAGE.1;
            while is_short(&fixed[from..to]) && to - from < fixed.len() {
                (from, to) = (from.saturating_sub(1), (to + 1).min(fixed.len()));
            }
            answer
                .passages
                .extend(Some(fixed[from..to].concat()).filter(|it| it.len() >= TELLING_LINE));
        }
        Ok(answer)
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
        let text = squeezed(statement);
        self.lines
            .iter()
            .any(|line| text.contains(line))
            .then(|| "the statement quotes a changed line".to_owned())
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
