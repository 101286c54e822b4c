//! The checks that a request for new code shows, cut from its hidden tests.
//!
//! Documentation seldom has every quirk that a test checks. So some tests are shown whole, which together
//! need all that any test does. Each of the others gives half of its checks, and keeps the rest to tell a
//! real solution from one that is fitted. A test that needs what no shown one does is unfair, and so is
//! one whose needs are not known and of which nothing is shown.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_model::answer::fenced;
use swemill_syntax::lines;
use swemill_task::{Failure, Site};

use crate::Fix;
use crate::reproduction::{self, Reproduction};

/// In bytes, of one test.
const LONGEST: usize = 4000;
/// What a fence and the lines around it take, in bytes.
const FENCE: usize = 32;

#[derive(Clone)]
pub struct HiddenTest {
    pub site: Site,
    /// The names and values of one of its cases, if it has several and a run has told them.
    pub parameters: Vec<(String, String)>,
    /// The parts of the missing code that it runs, each as a number.
    pub needs: BTreeSet<usize>,
    /// Whether those are statements, and its own. If not, only its text tells what it needs.
    pub is_traced: bool,
}

/// A function that examples should show.
pub struct Wanted<'a> {
    /// What a test calls it by.
    pub called: &'a str,
    /// How many bytes of documentation it has.
    pub documented: usize,
}

pub struct Shown {
    /// In Markdown.
    pub blocks: Vec<String>,
    /// The tests that need a part of the code which nothing in `blocks` does.
    pub unfair: BTreeSet<Site>,
}

#[derive(Clone)]
struct Example<'a> {
    language: &'static str,
    test: &'a HiddenTest,
    preamble: Vec<String>,
    steps: String,
}

/// Examples of one file share their imports and helpers.
struct Page<'a> {
    files: Vec<Example<'a>>,
    shown: BTreeSet<&'a Site>,
    /// In bytes.
    room: usize,
}

impl<'a> Page<'a> {
    /// The imports and helpers that an example would add, and all that it would take.
    fn cost(&self, example: &Example<'_>) -> (Vec<String>, usize) {
        let file = self.files.iter().find(|it| it.test.site.path == example.test.site.path);
        let mut more = example.preamble.clone();
        more.retain(|it| file.is_none_or(|file| !file.preamble.contains(it)));
        let texts = more.iter().chain([&example.steps]);
        let size =
            texts.map(|it| it.len() + 2).sum::<usize>() + FENCE * usize::from(file.is_none());
        (more, size)
    }

    fn add_if_it_fits(&mut self, example: Example<'a>) {
        let (more, size) = self.cost(&example);
        let Some(left) = self.room.checked_sub(size) else { return };
        self.room = left;
        self.shown.insert(&example.test.site);
        match self.files.iter_mut().find(|it| it.test.site.path == example.test.site.path) {
            Some(file) => {
                file.preamble.extend(more);
                file.steps += &format!("\n\n{}", example.steps);
            }
            None => self.files.push(example),
        }
    }

    fn into_blocks(self) -> Vec<String> {
        let block = |Example { language, preamble, steps, .. }: Example<'_>| {
            let (single, longer): (Vec<_>, Vec<_>) =
                without_repeats(preamble).into_iter().partition(|it| !it.contains('\n'));
            let parts = [single.join("\n")].into_iter().chain(longer).chain([steps]);
            fenced(&Vec::from_iter(parts.filter(|it| !it.is_empty())).join("\n\n"), language)
        };
        self.files.into_iter().map(block).collect()
    }
}

/// Each test brings its own part of an import. One that another has whole can go.
fn without_repeats(preamble: Vec<String>) -> Vec<String> {
    let is_import = |it: &str| ["import ", "from ", "use "].iter().any(|word| it.starts_with(word));
    let words =
        Vec::from_iter(preamble.iter().map(|it| BTreeSet::from_iter(lines::words(it.as_bytes()))));
    let is_repeat = |at: usize| {
        let has_it = |other: usize| {
            is_import(&preamble[other])
                && words[at].is_subset(&words[other])
                && (other < at || words[at] != words[other])
        };
        let is_bare =
            preamble[at].starts_with("import ") && !preamble[at].contains(['(', '{', '"']);
        is_import(&preamble[at]) && !is_bare && (0..preamble.len()).any(has_it)
    };
    (0..preamble.len()).filter(|it| !is_repeat(*it)).map(|it| preamble[it].clone()).collect()
}

fn is_check(step: &str) -> bool {
    ["assert", "self.assert", "expect", "require.", "t.", "equal("]
        .iter()
        .any(|it| step.starts_with(it))
}

/// Its steps with every other check.
fn halved(found: &Reproduction) -> String {
    let mut checks = 0;
    let kept = Vec::from_iter(found.steps.iter().map(String::as_str).filter(|it| {
        checks += usize::from(is_check(it));
        !is_check(it) || checks % 2 == 1
    }));
    found.body.replace(&found.steps.join("\n"), &kept.join("\n"))
}

/// Coverage can be as coarse as a function. A string of the missing code that a test has too is a need of its own.
fn with_shared_texts(fix: &Fix<'_>, tests: &[HiddenTest]) -> Result<Vec<HiddenTest>> {
    let added = fix.added()?;
    let texts =
        BTreeSet::from_iter(added.values().flat_map(|it| &it.texts).filter(|it| it.len() > 2));
    let mut tests = tests.to_vec();
    for test in &mut tests {
        let Some(found) =
            reproduction::find(fix.tested, fix.blobs, &test.site, &Failure::default())?
        else {
            continue;
        };
        let shared = texts.iter().enumerate().filter(|(_, it)| found.body.contains(it.as_str()));
        test.needs.extend(shared.map(|(at, _)| usize::MAX - at));
    }
    Ok(tests)
}

/// Chooses at most `room` bytes. `safe` gives a text as it may be shown, if it may.
pub fn show(
    fix: &Fix<'_>,
    tests: &[HiddenTest],
    wanted: &[Wanted<'_>],
    room: usize,
    safe: &dyn Fn(&str) -> Option<String>,
) -> Result<Shown> {
    let tests = &with_shared_texts(fix, tests)?;
    let (mut wholes, mut halves, mut seen, mut unhalved) =
        (Vec::new(), Vec::new(), BTreeSet::new(), 0);
    for test in tests {
        let find = |parameters: &[_]| {
            let case = Failure { parameters: parameters.to_vec(), ..Failure::default() };
            let found =
                reproduction::find_within(fix.tested, fix.blobs, &test.site, &case, LONGEST)?;
            anyhow::Ok(found.filter(|it| !it.has_gaps))
        };
        let example = |found: &Reproduction, steps: String| {
            let ending = if found.attributes.contains("should_panic") {
                "\n// This must panic."
            } else {
                ""
            };
            let preamble = Option::from_iter(found.preamble.iter().map(|it| safe(it)))?;
            Some(Example {
                language: found.language,
                test,
                preamble,
                steps: safe(&(steps + ending))?,
            })
        };
        wholes.extend(find(&[])?.and_then(|it| example(&it, it.body.clone())));
        let Some(found) = find(&test.parameters)?.filter(|it| seen.insert(it.code.clone())) else {
            continue;
        };
        // An example in documentation has been hidden with the tests, and was public before.
        let is_public = test.site.example.is_some();
        let steps = if is_public { found.body.clone() } else { halved(&found) };
        // Of the traced tests that cannot be halved, every other is shown.
        let is_whole =
            steps == found.body && test.parameters.is_empty() && !is_public && test.is_traced;
        unhalved += usize::from(is_whole);
        halves.extend(example(&found, steps).filter(|_| !is_whole || unhalved % 2 == 1));
    }

    let (mut page, mut covered) =
        (Page { files: Vec::new(), shown: BTreeSet::new(), room }, BTreeSet::new());
    loop {
        let worth = |it: &Example<'_>| {
            let (gain, (_, size)) = (it.test.needs.difference(&covered).count(), page.cost(it));
            (size <= page.room && gain > 0).then(|| gain * LONGEST * LONGEST / size)
        };
        let rated = wholes.iter().enumerate().filter_map(|(at, it)| Some((worth(it)?, at)));
        let Some((_, at)) = rated.max() else { break };
        let best = wholes.swap_remove(at);
        covered.extend(&best.test.needs);
        halves.retain(|it| it.test.site != best.test.site);
        page.add_if_it_fits(best);
    }
    halves.retain(|it| it.test.needs.is_subset(&covered));
    in_turns(&mut halves, wanted);
    halves.into_iter().for_each(|it| page.add_if_it_fits(it));
    let is_fair = |test: &HiddenTest| {
        test.needs.is_subset(&covered) && (test.is_traced || page.shown.contains(&test.site))
    };
    let unfair = tests.iter().filter(|it| !is_fair(it)).map(|it| it.site.clone()).collect();
    Ok(Shown { blocks: page.into_blocks(), unfair })
}

/// Each of `wanted` in turn gets its shortest example, then each a second, and so on.
fn in_turns(all: &mut [Example<'_>], wanted: &[Wanted<'_>]) {
    all.sort_by_key(|it| it.steps.len());
    let mut turns = vec![0; wanted.len()];
    all.sort_by_cached_key(|example| {
        let words = BTreeSet::from_iter(lines::words(example.steps.as_bytes()));
        let shown = (0..wanted.len()).filter(|at| words.contains(wanted[*at].called.as_bytes()));
        let Some(at) = shown.min_by_key(|at| turns[*at]) else { return (2, wanted.len()) };
        turns[at] += 1;
        (turns[at], at)
    });
}
