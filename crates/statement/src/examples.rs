//! Examples for a requirements document, cut from the hidden tests.
//!
//! Documentation seldom has every quirk that a test checks. So each test gives half of its checks,
//! which shows the behaviour and leaves the rest to tell a real solution from one that is fitted.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_model::answer::fenced;
use swemill_syntax::lines;
use swemill_task::{Failure, Site};

use crate::{Fix, reproduction};

/// In bytes, of one test.
const LONGEST: usize = 4000;
/// What a fence and the lines around it take, in bytes.
const FENCE: usize = 32;

pub struct Example {
    language: &'static str,
    /// The file of its test. Examples of one file share their imports and helpers.
    path: String,
    preamble: Vec<String>,
    steps: String,
}

/// A function that examples should show.
pub struct Wanted<'a> {
    /// What a test calls it by.
    pub called: &'a str,
    /// How many bytes of documentation it has.
    pub documented: usize,
}

fn is_check(step: &str) -> bool {
    ["assert", "self.assert", "expect", "require.", "t.", "equal("]
        .iter()
        .any(|it| step.starts_with(it))
}

/// `safe` gives a text as it may be shown, if it may.
pub fn cut(
    fix: &Fix<'_>,
    hidden: &[(Site, Failure)],
    safe: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Example>> {
    let (mut examples, mut wholes, mut seen) = (Vec::new(), 0, BTreeSet::new());
    for (site, case) in hidden {
        let found = reproduction::find_within(fix.tested, fix.blobs, site, case, LONGEST)?;
        let Some(found) = found.filter(|it| !it.has_gaps && seen.insert(it.code.clone())) else {
            continue;
        };
        let mut checks = 0;
        // An example in documentation has been hidden with the tests, and was public before.
        let is_public = site.example.is_some();
        let kept = Vec::from_iter(found.steps.iter().map(String::as_str).filter(|it| {
            checks += usize::from(is_check(it));
            is_public || !is_check(it) || checks % 2 == 1
        }));
        let steps = found.body.replace(&found.steps.join("\n"), &kept.join("\n"));
        // Of the tests that cannot be halved, every other is shown.
        let is_whole = steps == found.body && case.parameters.is_empty() && !is_public;
        wholes += usize::from(is_whole);
        let ending =
            if found.attributes.contains("should_panic") { "\n// This must panic." } else { "" };
        let preamble = Option::from_iter(found.preamble.iter().map(|it| safe(it)));
        let shown = preamble.zip(safe(&(steps + ending))).filter(|_| !is_whole || wholes % 2 == 1);
        examples.extend(shown.map(|(preamble, steps)| Example {
            language: found.language,
            path: site.path.clone(),
            preamble,
            steps,
        }));
    }
    Ok(examples)
}

/// Fenced blocks of at most `room` bytes in all. Each of `wanted` in turn gets its shortest example,
/// then each a second, and so on.
pub fn choose(mut all: Vec<Example>, wanted: &[Wanted<'_>], mut room: usize) -> Vec<String> {
    all.sort_by_key(|it| it.steps.len());
    let mut turns = vec![0; wanted.len()];
    all.sort_by_cached_key(|example| {
        let words = BTreeSet::from_iter(lines::words(example.steps.as_bytes()));
        let shown = (0..wanted.len()).filter(|at| words.contains(wanted[*at].called.as_bytes()));
        let Some(at) = shown.min_by_key(|at| turns[*at]) else { return (2, wanted.len()) };
        turns[at] += 1;
        (turns[at], at)
    });
    let mut files: Vec<Example> = Vec::new();
    for example in all {
        let file = files.iter_mut().find(|it| it.path == example.path);
        let mut more = example.preamble.clone();
        more.retain(|it| file.as_ref().is_none_or(|file| !file.preamble.contains(it)));
        let texts = more.iter().chain([&example.steps]);
        let size =
            texts.map(|it| it.len() + 2).sum::<usize>() + FENCE * usize::from(file.is_none());
        let Some(left) = room.checked_sub(size) else { continue };
        room = left;
        match file {
            Some(file) => {
                file.preamble.extend(more);
                file.steps += &format!("\n\n{}", example.steps);
            }
            None => files.push(example),
        }
    }
    let block = |Example { language, preamble, steps, .. }: Example| {
        let (single, longer): (Vec<_>, Vec<_>) =
            preamble.into_iter().partition(|it| !it.contains('\n'));
        let parts = [single.join("\n")].into_iter().chain(longer).chain([steps]);
        fenced(&Vec::from_iter(parts.filter(|it| !it.is_empty())).join("\n\n"), language)
    };
    files.into_iter().map(block).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_gets_an_example_before_one_gets_two_and_imports_stand_once() {
        let example = |steps: &str| Example {
            language: "python",
            path: "a.py".into(),
            preamble: vec!["import m".into()],
            steps: steps.into(),
        };
        let all = ["m.f(1)", "m.f(2)", "m.f(3)", "m.g(4444)"].map(example);
        let wanted = ["f", "g"].map(|called| Wanted { called, documented: 0 });
        let blocks = choose(all.into(), &wanted, FENCE + 10 + 8 + 11 + 8);
        assert_eq!(blocks, ["```python\nimport m\n\nm.f(1)\n\nm.g(4444)\n\nm.f(2)\n```"]);
    }
}
