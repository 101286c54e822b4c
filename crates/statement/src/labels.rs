//! What can be seen in a statement with no model: links, images, and overlap with the fix.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use swemill_task::Label;

use crate::markdown::{blocks, pattern};

/// How many words in a row make a phrase.
const PHRASE: usize = 4;
/// A statement with fewer letters outside its links leans on them.
const SELF_CONTAINED: usize = 250;

static URL: LazyLock<Regex> = LazyLock::new(|| pattern(r"https?://[^\s)>\]]+"));
static IMAGE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)!\[[^\]]*\]\([^)]*\)|<(?:img|video)\b[^>]*>|https?://\S+(?:\.(?:png|jpe?g|gif|mp4|mov)\b|/user-attachments/assets/)\S*",
    )
});
/// Where people put a reproduction or a log.
static ELSEWHERE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)gist\.|paste|jsfiddle|jsbin|codepen|codesandbox|stackblitz|repl\.?it|\bplay|colab\.|/files/\d|\.zip\b",
    )
});

/// B3 and B8. A link inside code is data.
pub fn by_inspection(statement: &str) -> BTreeSet<Label> {
    let prose = blocks(statement).into_iter().filter(|it| !it.is_code).map(|it| it.text);
    let prose: String = prose.flat_map(|it| it.split('`').step_by(2)).collect();
    let without_images = IMAGE.replace_all(&prose, "");
    let is_real =
        |url: &&str| !["localhost", "127.0.0.1", "example."].iter().any(|it| url.contains(it));
    let links =
        Vec::from_iter(URL.find_iter(&without_images).map(|it| it.as_str()).filter(is_real));
    let letters = URL.replace_all(statement, "").chars().filter(|it| it.is_alphanumeric()).count();
    let leans = links.iter().any(|url| letters < SELF_CONTAINED || ELSEWHERE.is_match(url));
    let labels = [(Label::BehindUrl, leans), (Label::NeedsImage, IMAGE.is_match(&prose))];
    labels.into_iter().filter_map(|(label, applies)| applies.then_some(label)).collect()
}

/// The phrases of code that only the fix has.
pub struct Overlap(HashSet<String>);

fn phrases(text: &str) -> HashSet<String> {
    let words = Vec::from_iter(
        text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty()),
    );
    words.windows(PHRASE).map(|it| it.join(" ")).collect()
}

impl Overlap {
    /// `known` is the code that was there before, and that of the tests.
    pub fn new(added: &str, known: &str) -> Self {
        Self(&phrases(added) - &phrases(known))
    }

    /// Whether `text` has a fifth of them.
    pub fn is_in(&self, text: &str) -> bool {
        5 * phrases(text).intersection(&self.0).count() >= self.0.len().max(1)
    }

    /// Whether they are a third of `text`.
    pub(crate) fn makes_up(&self, text: &str) -> bool {
        let own = phrases(text);
        3 * own.intersection(&self.0).count() >= own.len().max(4)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_counts_where_the_facts_are_behind_it_and_not_in_code() {
        let labels = |text: &str| Vec::from_iter(by_inspection(text).into_iter().map(Label::name));
        let long = "It returns the wrong value. ".repeat(20);
        assert_eq!(labels("Crashes, see https://forum.test/1"), ["B3"]);
        assert_eq!(
            labels(&format!("{long} https://gist.test/1 ![shot](https://a.test/b)")),
            ["B3", "B8"]
        );
        assert!(labels(&format!("{long} As in https://docs.test/a")).is_empty());
        assert!(labels("Fails:\n```\nget('https://a.test/b.png')\n```\n").is_empty());
    }
}
