//! The statement of a `release` task: the entries of a changelog, without the parts that tell the fix.

use std::collections::BTreeSet;

use serde_json::json;
use swemill_leak::Answer;
use swemill_task::{Failure, Gated, Site, Statement, Voice};

use crate::Fix;
use crate::examples::{self, HiddenTest, Shown};
use crate::markdown::render;
use crate::method::Method;
use crate::redact::redact;
use crate::request::{EXAMPLE, LONGEST};

const TEMPLATE: &str = include_str!("../templates/release.md.j2");
/// In bytes, of one entry.
const ENTRY: usize = 700;

pub struct Entry {
    pub text: String,
    /// The hidden tests that it makes pass.
    pub tests: Vec<HiddenTest>,
}

/// Also returns the tests that need what it does not show. An entry with no other test is not listed.
pub fn write(
    project: &str,
    entries: &[Entry],
    fix: &Fix<'_>,
    failures: &[(Site, Failure)],
    answer: &Answer,
) -> Gated<(Statement, BTreeSet<Site>)> {
    let sites = Vec::from_iter(entries.iter().flat_map(|it| &it.tests).map(|it| &it.site));
    let (added, used) = (fix.added()?, fix.used_by_tests(&sites)?);
    let overlap = fix.overlap(&added, &used)?;
    let method = Method::new(&fix.changed_names()?, &used.names).by_names_alone();
    let interface = fix
        .interface(&added, &used, failures)?
        .without_docs(|it| answer.told_by(it).is_some())
        .text();
    let safe = |it: &str| Some(answer.without_secrets(it)).filter(|it| !answer.quotes(it));

    let mut room = LONGEST.saturating_sub(EXAMPLE + TEMPLATE.len() + interface.len());
    let (mut listed, mut unfair) = (Vec::new(), BTreeSet::new());
    for (done, entry) in entries.iter().enumerate() {
        let text = method.removed_from(&redact(&entry.text, "", answer, &overlap).text);
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let text = if text.len() <= ENTRY {
            text
        } else {
            text.split_inclusive(". ").next().unwrap_or_default().to_owned()
        };
        // What an entry leaves of its share goes to the later ones.
        let share =
            (room / (entries.len() - done)).max(room.min(LONGEST / 8)).saturating_sub(text.len());
        let Shown { blocks, unfair: own } = examples::show(fix, &entry.tests, &[], share, &safe)?;
        unfair.extend(own);
        if blocks.is_empty() {
            unfair.extend(entry.tests.iter().map(|it| it.site.clone()));
        } else {
            room = room
                .saturating_sub(text.len() + blocks.iter().map(String::len).sum::<usize>() + 32);
            listed.push(json!({ "text": text, "examples": blocks }));
        }
    }
    let values = json!({ "project": project.rsplit('/').next(), "entries": listed });
    let text = render(TEMPLATE, &values)?;
    Ok((Statement { suffices: true, interface, source: Voice::Changelog, ..text.into() }, unfair))
}
