//! The rule-made labels of a task of which only the statement and the patches are at hand.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_leak::Answer;
use swemill_task::{InMemory, Label, Layout, Paths, Tree};

use crate::Fix;
use crate::judge::Case;
use crate::labels::by_inspection;
use crate::redact::redact;

/// Writes each file of a patch into the trees, as far as its hunks show it before and after.
fn unfold(patch: &str, before: &mut Tree, after: &mut Tree) {
    for file in format!("\n{patch}").split("\ndiff --git ").skip(1) {
        let path = file.lines().next().and_then(|it| it.rsplit(" b/").next()).unwrap_or_default();
        let side = |sign: char| {
            let lines = file.lines().skip_while(|it| !it.starts_with("@@"));
            // A hunk's title names the definition that it lies in.
            let lines = lines.filter_map(|it| {
                it.strip_prefix([' ', sign])
                    .or_else(|| Some(it.strip_prefix("@@")?.split_once("@@ ")?.1))
            });
            Vec::from_iter(lines.flat_map(|it| it.bytes().chain(*b"\n")))
        };
        before.write(path, side('-'));
        after.write(path, side('+'));
    }
}

/// The rules see less than they do in a repository, so more names look new to them.
pub fn labels_of_patches(case: &Case) -> Result<BTreeSet<Label>> {
    let [mut start, mut fixed, mut tests] = [(); 3].map(|()| Tree::default());
    unfold(&case.test_patch, &mut start, &mut tests);
    unfold(&case.patch, &mut start, &mut fixed);
    let over = |files: &Tree| {
        let mut tree = start.clone();
        files.paths().for_each(|path| tree.take_from(files, path));
        tree
    };
    let (solved, tested) = (&over(&fixed), &over(&tests));
    let layout = &Layout::new(&Paths { source: vec![".".to_owned()], tests: Vec::new() })?;
    let fix = Fix { start: &start, solved, tested, layout, blobs: &InMemory };
    let (added, used) = (fix.added()?, fix.used_by_tests(&[])?);
    let (overlap, answer) =
        (fix.overlap(&added, &used)?, Answer::of_change(&start, solved, tested, &InMemory)?);
    let (mut labels, text) = (by_inspection(&case.statement), &case.statement);
    labels.extend(
        fix.interface(&added, &used, &[])?
            .needed
            .iter()
            .any(|it| !text.contains(it))
            .then_some(Label::HiddenNames),
    );
    labels.extend(
        (redact(text, "", &answer, &overlap).had_fix || overlap.is_in(text))
            .then_some(Label::SolutionLeak),
    );
    Ok(labels)
}
