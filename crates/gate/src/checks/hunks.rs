//! Runs a fix with its hunks left out in turn, to learn which of them the tests need.

use std::collections::{BTreeMap, BTreeSet};

use swemill_environment::RunPlan;
use swemill_syntax::{Edit, Hunk, Language, Span, Token, hunks, joined, overlaps, tokens};
use swemill_task::{Conditions, Detail, Gated, Label, Shortfall, TaskId, TestId};

use crate::check::{Check, Phase};
use crate::context::Context;
use crate::draft::Draft;

/// Changes with no more lines than this between them are one hunk, as in git's patches.
const GAP: usize = 6;

fn code<'a>(text: &'a [u8], tokens: &[Token], span: &Span) -> Vec<&'a [u8]> {
    let inside = tokens.iter().filter(|it| overlaps(&it.span, span));
    inside.map(|it| &text[it.span.clone()]).collect()
}

/// Labels a pair. It tries at most so many hunks, the largest first.
pub struct HunksNeeded(pub usize);

impl Check for HunksNeeded {
    fn phase(&self) -> Phase {
        Phase::Measurement
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        let Some(with_fix) = draft.runs.as_ref().and_then(|runs| runs.with_fix.as_ref()) else {
            return Ok(());
        };
        let id = TaskId::default();
        let pair = draft.trees();
        let spec = context.grader.spec(&id, pair, &draft.tests)?;
        let objects = &context.workspace.objects;
        let mut undone = Vec::new();
        for path in
            pair.start.differences(&pair.solved).into_iter().filter(|it| spec.layout.is_source(it))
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
        undone.truncate(if undone.len() > 1 { self.0 } else { 0 });

        let likely = draft.likely_to_fail();
        let mut needed = BTreeMap::<_, Vec<bool>>::new();
        for (_, path, edit, new) in undone {
            let mut patched = pair.solved.clone();
            patched.write(&path, edit.apply(&new));
            let plan = with_fix.plan(context, Conditions::STANDARD);
            let tree = spec.restore(&patched)?.tree;
            let is_noticed_by = |tests: &BTreeSet<TestId>| {
                let plan = RunPlan {
                    only: Some(tests).filter(|it| **it != *spec.listed),
                    is_narrow: true,
                    ..plan
                };
                let report = with_fix.repeat(context, &tree, plan)?.report;
                anyhow::Ok(!Shortfall::of(tests, &report, &spec.suite.baseline).all_passed())
            };
            needed.entry(path).or_default().push(
                is_noticed_by(&likely)? || likely != *spec.listed && is_noticed_by(&spec.listed)?,
            );
        }
        for own in needed.values().filter(|it| it.contains(&false)) {
            draft.labels.insert(if own.contains(&true) {
                Label::WeakTests
            } else {
                Label::UnrelatedChanges
            });
        }
        if let Detail::Change(change) = &mut draft.detail {
            change.hunks_tried = needed.values().flatten().count();
            change.hunks_unneeded = needed.values().flatten().filter(|it| !**it).count();
        }
        Ok(())
    }
}
