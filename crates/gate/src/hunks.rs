//! Runs a fix with its hunks left out in turn, to learn which of them the tests need.

use std::collections::BTreeMap;

use anyhow::Result;
use swemill_syntax::{Edit, Hunk, Language, Span, Token, hunks, joined, tokens};
use swemill_task::{Conditions, Label, Layout, Pair, Shortfall, Task};

use crate::Gate;
use crate::pair::Built;

/// Changes with no more lines than this between them are one hunk, as in git's patches.
const GAP: usize = 6;

fn code<'a>(text: &'a [u8], tokens: &[Token], span: &Span) -> Vec<&'a [u8]> {
    let inside = tokens.iter().filter(|it| it.span.start < span.end && span.start < it.span.end);
    inside.map(|it| &text[it.span.clone()]).collect()
}

impl Gate<'_> {
    /// Tries at most `runs` hunks, the largest first, and labels the task.
    pub(crate) fn leave_out_hunks(
        &self,
        pair: &Pair,
        after: &Built,
        runs: usize,
        task: &mut Task,
    ) -> Result<()> {
        let (objects, layout) = (&self.testbed.workspace.objects, Layout::new(&pair.paths)?);
        let mut undone = Vec::new();
        for path in
            pair.start.differences(&pair.solved).into_iter().filter(|it| layout.is_source(it))
        {
            let Some(language) = Language::of_path(&path) else { continue };
            let old = pair.start.read(&path, objects)?.unwrap_or_default();
            let Some(new) = pair.solved.read(&path, objects)? else { continue };
            let (olds, news) = (tokens(language, &old), tokens(language, &new));
            let changes_code = |it: &Hunk| code(&old, &olds, &it.old) != code(&new, &news, &it.new);
            for hunk in joined(hunks(&old, &new), &new, GAP).into_iter().filter(changes_code) {
                let size = hunk.old.len() + hunk.new.len();
                undone.push((
                    size,
                    path.clone(),
                    Edit::replace(hunk.new, &old[hunk.old]),
                    new.clone(),
                ));
            }
        }
        // Without its only hunk, the fix is known to fail.
        undone.sort_by_key(|it| std::cmp::Reverse(it.0));
        undone.truncate(if undone.len() > 1 { runs } else { 0 });

        let (suite, mut needed) = (self.suite_of(task), BTreeMap::<_, Vec<bool>>::new());
        for (_, path, edit, new) in undone {
            let mut patched = pair.solved.clone();
            patched.write(&path, edit.apply(&new));
            let tree = self.restore_tree(suite, [&patched, &pair.start, &pair.tested])?.tree;
            let report = self.repeat(pair, after, &tree, Conditions::STANDARD)?.report;
            needed
                .entry(path)
                .or_default()
                .push(!Shortfall::of(&task.listed, &report, &suite.baseline).is_none());
        }
        for own in needed.values().filter(|it| it.contains(&false)) {
            task.labels.insert(if own.contains(&true) {
                Label::WeakTests
            } else {
                Label::UnrelatedChanges
            });
        }
        if let Some(change) = &mut task.change {
            change.hunks_tried = needed.values().flatten().count();
            change.hunks_unneeded = needed.values().flatten().filter(|it| !**it).count();
        }
        Ok(())
    }
}
