//! The statement of a real change: what people wrote about it, without the fix.

use anyhow::Result;
use swemill_leak::Answer;
use swemill_task::{Blobs, Failure, Label, Layout, Site, Statement, Tree, Voice};

use crate::labels::by_inspection;
use crate::method::Method;
use crate::redact::{Redacted, redact};

/// With fewer letters, an issue or a description is passed over.
const ENOUGH: usize = 60;
/// With fewer, it does not do without the example.
const AMPLE: usize = 200;
const LONGEST: usize = 30_000;
const MESSAGES: usize = 8;

/// What people wrote. Each text starts with its title.
#[derive(Default)]
pub struct Told {
    pub commit: String,
    pub issues: Vec<String>,
    /// Whether one of the issues may have been edited since the fix.
    pub is_unchecked: bool,
    pub pull_request: Option<String>,
    pub messages: Vec<String>,
    /// Whether the tree has moved on since, so that the words alone may not fit it.
    pub is_dated: bool,
}

pub struct Fix<'a> {
    pub start: &'a Tree,
    pub solved: &'a Tree,
    /// `start` with the hidden tests.
    pub tested: &'a Tree,
    pub layout: &'a Layout,
    pub blobs: &'a dyn Blobs,
}

fn letters(text: &str) -> usize {
    text.chars().filter(|it| it.is_alphanumeric()).count()
}

/// The text is empty if nothing is left that says what to do. The gate adds an example.
pub fn retell(
    told: &Told,
    fix: &Fix<'_>,
    failures: &[(Site, Failure)],
    answer: &Answer,
) -> Result<Statement> {
    let (added, used) =
        (fix.added()?, fix.used_by_tests(&Vec::from_iter(failures.iter().map(|it| &it.0)))?);
    let overlap = fix.overlap(&added, &used)?;
    let clean = |texts: &[String]| {
        let parts = Vec::from_iter(texts.iter().take(MESSAGES).map(|it| {
            redact(&String::from_iter(it.chars().take(LONGEST)), &told.commit, answer, &overlap)
        }));
        let mut kept: Vec<&str> = Vec::new();
        for part in parts.iter().map(|it| &*it.text).filter(|it| !it.is_empty()) {
            // A merge repeats the subject of its only commit.
            kept.retain(|it| !part.starts_with(it));
            kept.extend(kept.iter().all(|it| !it.contains(part)).then_some(part));
        }
        Redacted { text: kept.join("\n\n"), had_fix: parts.iter().any(|it| it.had_fix) }
    };
    // An issue is written before the fix, and the other texts by one who knows it.
    let method = Method::new(&fix.changed_names()?, &used.names)
        .with_places(&fix.inner_functions()? - &used.names);
    let by_author = |texts: &[String]| {
        let whole = clean(texts);
        let text = method.removed_from(&whole.text);
        // Without its title, a text has lost what it is about.
        let has_title = text.lines().next().is_some_and(|it| whole.text.starts_with(it));
        let is_cut = text != whole.text;
        (Redacted { text: if has_title { text } else { String::new() }, ..whole }, is_cut)
    };
    let sources = [
        (Voice::Issue, (clean(&told.issues), false)),
        (Voice::PullRequest, by_author(told.pull_request.as_slice())),
    ];
    let is_usable = |it: &Redacted| answer.told_by(&it.text).is_none();
    let chosen =
        sources.into_iter().find(|(_, (it, _))| letters(&it.text) >= ENOUGH && is_usable(it));
    let (mut source, (words, is_cut)) =
        chosen.unwrap_or_else(|| (Voice::Commit, by_author(&told.messages)));
    let text = if is_usable(&words) { words.text } else { String::new() };
    let own_letters = letters(&text);
    let suffices = source != Voice::Commit && own_letters >= AMPLE && !is_cut && !told.is_dated;
    if own_letters == 0 {
        source = Voice::Template;
    }

    let (text, interface) = (format!("{}\n", text.trim()), fix.interface(&added, &used, failures)?);
    let interface = interface.without_docs(|it| answer.told_by(it).is_some());
    let mut labels = by_inspection(&text);
    let more = [
        (Label::HiddenNames, interface.needed.iter().any(|it| !text.contains(it))),
        (Label::SolutionLeak, words.had_fix || overlap.is_in(&text)),
        (Label::SeveralIssues, told.issues.len() > 1),
        (Label::UncheckedEdits, told.is_unchecked && source == Voice::Issue),
    ];
    labels.extend(more.into_iter().filter_map(|(label, applies)| applies.then_some(label)));
    Ok(Statement { text, suffices, interface: interface.text(), source, labels })
}

#[cfg(test)]
mod tests {
    use swemill_task::{InMemory, Paths};

    use super::*;

    #[test]
    fn sentence_that_names_the_inner_function_of_the_fix_goes() {
        let tree = |sign: &str| {
            let source = format!(
                "def add_tax(a):\n    return a {sign} 1\n\n\ndef grand_total(a):\n    return add_tax(a) {sign} 2\n"
            );
            let mut tree = Tree::default();
            tree.write("shop.py", source.into());
            tree.write("tests/test_a.py", b"from shop import grand_total\n".to_vec());
            tree
        };
        let (start, solved) = (tree("-"), tree("+"));
        let paths = Paths { source: vec!["shop.py".into()], tests: vec!["tests".into()] };
        let layout = &Layout::new(&paths).unwrap();
        let fix = Fix { start: &start, solved: &solved, tested: &start, layout, blobs: &InMemory };
        assert_eq!(fix.inner_functions().unwrap(), ["add_tax".to_owned()].into());

        let mut solved = start.clone();
        let source = start.read("shop.py", &InMemory).unwrap().unwrap();
        solved.write("shop.py", String::from_utf8_lossy(&source).replacen('-', "+", 1).into());
        let messages = vec!["`grand_total` is too low\n\n`add_tax` has the wrong sign.".to_owned()];
        let told = Told { commit: "0123456789abcdef".into(), messages, ..Told::default() };
        let answer = Answer::new(&start, &solved, &InMemory).unwrap();
        let statement = retell(&told, &Fix { solved: &solved, ..fix }, &[], &answer).unwrap();
        assert_eq!(statement.text, "`grand_total` is too low\n");
    }
}
