//! Chooses by their text which files of a large C++ suite are compiled at all. To measure them all would
//! take minutes, and most would then be cut off.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::bytes::Regex;
use swemill_task::{Blobs, Layout, Tree};

use crate::parts::{Cost, quickest};

/// What a file of cases is taken to cost: seconds for the framework's headers, and bytes for a second more.
const HEADERS: f64 = 1.5;
const BYTES_A_SECOND: f64 = 4000.0;
/// In multiples of `test.seconds`: from what cost on a suite is sampled, and what the sample may cost.
const LARGE: f64 = 6.0;
const SAMPLE: f64 = 2.0;
/// The files of other people's projects lie in folders with these words.
const FOREIGN: [&str; 8] =
    ["googletest", "gtest", "catch2", "doctest", "third", "3rd", "extern", "vendor"];

static CASE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(
        r"(?m)^[ \t]*(TYPED_|TEMPLATE_|BOOST_[A-Z]+_)?(TEST(_[FP]|_CASE\w*)?|SCENARIO)[ \t]*\(",
    )
    .ok()
});

/// `None` if the whole suite seems quick enough to compile.
pub fn first_sources(
    tree: &Tree,
    layout: &Layout,
    blobs: &dyn Blobs,
    seconds: u32,
) -> Result<Option<BTreeSet<String>>> {
    let is_own = |path: &&str| {
        let folder = path.rsplit_once('/').unwrap_or_default().0.to_lowercase();
        [".cc", ".cpp", ".cxx"].iter().any(|it| path.ends_with(it))
            && layout.is_test(path)
            && !FOREIGN.iter().any(|it| folder.contains(it))
    };
    let mut costs = Vec::new();
    for path in tree.paths().filter(is_own) {
        let text = tree.read(path, blobs)?.unwrap_or_default();
        let cases = CASE.as_ref().map_or(0, |it| it.find_iter(&text).count());
        let seconds = HEADERS + text.len() as f64 / BYTES_A_SECOND;
        costs.extend((cases > 0).then(|| Cost::guessed(path, seconds, cases)));
    }
    let is_large = costs.iter().map(Cost::total).sum::<f64>() > LARGE * f64::from(seconds);
    let chosen = is_large.then(|| quickest(&costs, SAMPLE * f64::from(seconds)));
    Ok(chosen.filter(|it| it.len() < costs.len()))
}

#[cfg(test)]
mod tests {
    use swemill_task::{InMemory, Paths};

    use super::*;

    #[test]
    fn only_a_large_suite_is_sampled_and_its_largest_files_are_left_out() {
        let layout =
            Layout::new(&Paths { tests: vec!["test".into()], ..Paths::default() }).unwrap();
        let mut tree = Tree::default();
        let cases =
            |count| "TEST(Sums, adds) { EXPECT_EQ(add(1, 2), 3); }\n".repeat(count).into_bytes();
        tree.write("test/small.cc", cases(20));
        tree.write("test/helper.cc", b"int one();".to_vec());
        tree.write("test/googletest/own.cc", cases(20_000));
        assert_eq!(first_sources(&tree, &layout, &InMemory, 20).unwrap(), None);
        tree.write("test/generated.cc", cases(20_000));
        let chosen = first_sources(&tree, &layout, &InMemory, 20).unwrap();
        assert_eq!(chosen, Some(["test/small.cc".to_owned()].into()));
    }
}
