//! Examples for a requirements document, cut from the hidden tests.
//!
//! Documentation seldom has every quirk that a test checks. So each test gives half of its checks,
//! which shows the behaviour and leaves the rest to tell a real solution from one that is fitted.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_model::answer::fenced;
use swemill_task::{Failure, Site};

use crate::{Fix, reproduction};

/// In bytes: of one test, and of all examples.
const LONGEST: usize = 16_000;
const ALL: usize = 40_000;

pub struct Example {
    /// In a fence.
    pub text: String,
    /// Without its imports and helpers.
    pub steps: String,
}

fn is_check(step: &str) -> bool {
    ["assert", "self.assert", "expect", "require.", "t.", "equal("]
        .iter()
        .any(|it| step.starts_with(it))
}

/// The shortest first. `safe` gives a text as it may be shown, if it may.
pub fn examples(
    fix: &Fix<'_>,
    hidden: &[(Site, Failure)],
    safe: &dyn Fn(&str) -> Option<String>,
) -> Result<Vec<Example>> {
    let (mut examples, mut wholes, mut seen) = (Vec::new(), 0, BTreeSet::new());
    for (site, case) in hidden.iter().filter(|it| it.0.example.is_none()) {
        let found = reproduction::find_within(fix.tested, fix.blobs, site, case, LONGEST)?;
        let Some(found) = found.filter(|it| !it.has_gaps && seen.insert(it.code.clone())) else {
            continue;
        };
        let mut checks = 0;
        let kept = Vec::from_iter(found.steps.iter().map(String::as_str).filter(|it| {
            checks += usize::from(is_check(it));
            !is_check(it) || checks % 2 == 1
        }));
        let code = found.code.replace(&found.steps.join("\n"), &kept.join("\n"));
        // Of the tests that cannot be halved, every other is shown.
        let is_whole = code == found.code && case.parameters.is_empty();
        wholes += usize::from(is_whole);
        let is_shown = !is_whole || wholes % 2 == 1;
        let ending =
            if found.attributes.contains("should_panic") { "\n// This must panic." } else { "" };
        let shown = safe(&(code + ending)).filter(|_| is_shown);
        examples.extend(
            shown.map(|it| Example { text: fenced(&it, found.language), steps: kept.concat() }),
        );
    }
    examples.sort_by_key(|it| it.text.len());
    let mut bytes = 0;
    examples.retain(|it| {
        bytes += it.text.len();
        bytes <= ALL
    });
    Ok(examples)
}
