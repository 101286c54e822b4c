//! Gives each failing test of a release to the change that brought it, and each change its entry.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_gate::{Context, Draft};
use swemill_statement::release::{self, Entry};
use swemill_statement::{Fix, HiddenTest};
use swemill_syntax::{Language, Outline, lines};
use swemill_task::{Blobs, File, Gated, Layout, Rejection, Site, Tree, Trees};

use super::changelog;
use super::changes::Changes;
use super::find::Found;
use crate::fairness;

/// How many words an entry and a change's subject share, of the fewer that either has, if they tell of one thing.
const ALIKE: f64 = 0.6;

/// Writes the statement, and leaves out the tests that belong to no entry.
pub fn list_entries(
    changes: &Changes<'_>,
    parts: &[usize],
    layout: &Layout,
    draft: &mut Draft<'_>,
    context: &Context<'_>,
) -> Gated<()> {
    let blobs = &context.workspace.objects;
    let Trees { start, solved, tested } = draft.trees();
    let logged = changelog::added(start, solved, blobs)?;
    let (mut by_text, mut orphans) = (Vec::<Entry>::new(), BTreeSet::new());
    let mut owned = BTreeMap::<usize, Vec<HiddenTest>>::new();
    for test in fairness::hidden_tests(draft, None, |_, _| false) {
        match owner(changes, parts, &test.site)? {
            // No coverage is known of a past commit, so all that an entry's tests need is the entry.
            Some(part) => {
                owned.entry(part).or_default().push(HiddenTest { needs: [0].into(), ..test })
            }
            None => _ = orphans.insert(test.site),
        }
    }
    for (part, tests) in owned {
        let text = text_of(&changes.found[parts[part]], &logged, changes.history)?;
        match by_text.iter_mut().find(|it| it.text == text) {
            Some(entry) => entry.tests.extend(tests),
            None => by_text.push(Entry { text, tests }),
        }
    }
    let fix = Fix { start, solved, tested, layout, blobs };
    let project = &context.environment.repository.name;
    let (statement, unfair) =
        release::write(project, &by_text, &fix, &draft.failures(), &draft.answer(context)?)?;
    fairness::leave_out(draft, &(&unfair | &orphans))?;

    let tests = |entry: &Entry| {
        let own = draft.cases().filter(|it| entry.tests.iter().any(|test| test.site == *it.1));
        BTreeSet::from_iter(own.map(|it| it.0.clone()))
    };
    let entries = Vec::from_iter(by_text.iter().map(tests).filter(|it| !it.is_empty()));
    if entries.len() < 2 {
        return Err(Rejection::FewEntries.because("").into());
    }
    draft.tests.suite.iter_mut().for_each(|it| it.entries.clone_from(&entries));
    draft.set_statement(statement);
    Ok(())
}

/// The position in `parts` of the change that added a test, or else of the last that edited it or its data.
fn owner(changes: &Changes<'_>, parts: &[usize], site: &Site) -> Result<Option<usize>> {
    let written = |file: &Option<File>| -> Result<Option<Vec<u8>>> {
        let text =
            file.as_ref().map(|it| changes.history.read(it)).transpose()?.unwrap_or_default();
        let outline = Language::of_path(&site.path).and_then(|it| Outline::read(it, &text));
        let is_test = |it: &&swemill_syntax::Item| it.kind != swemill_syntax::ItemKind::Container;
        Ok(outline.and_then(|it| {
            Some(text[it.path(&site.names).pop().filter(is_test)?.span.clone()].to_vec())
        }))
    };
    let (mut editor, mut neighbours) = (None, Vec::new());
    for (at, part) in parts.iter().enumerate() {
        let differences = changes.found[*part].split.iter().flat_map(|it| &it.tests);
        for difference in differences.filter(|it| it.path == site.path) {
            match (written(&difference.old)?, written(&difference.new)?) {
                (None, Some(_)) => return Ok(Some(at)),
                (old, new) if old != new => editor = Some(at),
                _ => neighbours.push(at),
            }
        }
    }
    // A table or a helper can have changed, and only one change can have done that.
    Ok(editor.or(Some(neighbours).filter(|it| it.len() == 1).map(|it| it[0])))
}

/// The entries that a change wrote itself, or that name its number or have its words, or else its subject.
fn text_of(found: &Found, logged: &[changelog::Entry], blobs: &dyn Blobs) -> Result<String> {
    let (mut old, mut new) = (Tree::default(), Tree::default());
    for it in found.split.iter().flat_map(|it| &it.other) {
        old.set(&it.path, it.old.clone());
        new.set(&it.path, it.new.clone());
    }
    let own = changelog::added(&old, &new, blobs)?;
    let subject = subject_of(found);
    let is_named = |it: &&changelog::Entry| {
        found
            .change
            .pull_request
            .iter()
            .chain(&found.change.issues)
            .any(|number| it.numbers.contains(number))
    };
    let words = |text: &str| {
        BTreeSet::from_iter(
            lines::words(text.to_lowercase().as_bytes())
                .filter(|it| it.len() > 3)
                .map(<[u8]>::to_vec),
        )
    };
    let is_alike = |it: &&changelog::Entry| {
        let (ours, theirs) = (words(&subject), words(&it.text));
        (&ours & &theirs).len() as f64 >= (ALIKE * ours.len().min(theirs.len()) as f64).max(2.0)
    };
    let choices = [
        Vec::from_iter(&own),
        logged.iter().filter(is_named).collect(),
        logged.iter().filter(is_alike).take(1).collect(),
    ];
    let chosen = choices.into_iter().find(|it| !it.is_empty());
    Ok(chosen.map_or(subject, |it| Vec::from_iter(it.iter().take(3).map(|it| &*it.text)).join(" ")))
}

fn subject_of(found: &Found) -> String {
    let mut lines = found.messages.iter().flat_map(|it| it.lines()).map(str::trim);
    changelog::entry(
        lines.find(|it| !it.is_empty() && !it.starts_with("Merge ")).unwrap_or_default(),
    )
    .text
}
