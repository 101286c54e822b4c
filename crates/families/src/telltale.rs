//! Finds the comments and names with which a model points at its own bug.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use swemill_syntax::{Language, remarks};
use swemill_task::{Rejected, Rejection};

static CONFESSION: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r"(?i:(?:\b|_)(?:bug(?:s|gy|ged)?|fixme|todo|intentional(?:ly)?|deliberate(?:ly)?|on purpose|subtle|off.by.one|mistake)(?:\b|_))|\bbuggy[A-Z]|[a-z]Bug(?:gy)?\b",
    )
});

/// A line of `new` that speaks of a bug, with words that `old` does not have.
pub(crate) fn confession(old: &str, new: &str) -> Result<(), Rejected> {
    let Ok(pattern) = &*CONFESSION else { return Ok(()) };
    let known = HashSet::<_>::from_iter(old.lines().map(str::trim));
    let is_new = |word: regex::Match<'_>| {
        new.matches(word.as_str()).count() > old.matches(word.as_str()).count()
    };
    let found = new
        .lines()
        .map(str::trim)
        .find(|line| !known.contains(line) && pattern.find_iter(line).any(is_new));
    found.map_or(Ok(()), |line| Err(Rejection::CommentsOnBug.because(line)))
}

/// Beside an edit that was made to be wrong, any comment that none of `old` has points at it.
pub(crate) fn new_remark(language: &Language, old: &[&[u8]], new: &[u8]) -> Result<(), Rejected> {
    let known = HashSet::<_>::from_iter(old.iter().flat_map(|it| remarks(language, it)));
    let found = remarks(language, new).into_iter().find(|it| !known.contains(it));
    found.map_or(Ok(()), |line| Err(Rejection::CommentsOnBug.because(line)))
}
