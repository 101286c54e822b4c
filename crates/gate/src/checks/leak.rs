//! Nothing that the agent can read gives the answer away.

use anyhow::Result;
use swemill_leak::{Answer, holds_answer, scan_repository};
use swemill_store::{bundles, commit_of, page_text, pages};
use swemill_task::{Gated, Label, LayerCopy, Problem, Rejection};

use crate::check::Check;
use crate::context::Context;
use crate::draft::{Draft, Occasion};

pub struct NoLeak;

impl Check for NoLeak {
    fn serves_written_tests(&self) -> bool {
        true
    }

    fn check(&self, draft: &mut Draft<'_>, context: &Context<'_>) -> Gated<()> {
        let answer = draft.answer(context)?;
        let (commit, in_files) = scan_files(draft, context, &answer)?;
        let leak = match in_statements(&draft.problem, &answer).or(in_files) {
            Some(leak) => Some(leak),
            None => in_layers(draft, context, &answer)?,
        };
        if let Some(leak) = leak {
            return Err(Rejection::Leak.because(format!("the answer leaks: {leak}")).into());
        } else if draft.occasion != Occasion::New && commit != draft.base_commit {
            return Err(Rejection::Leak.because("its checkout is not at `base_commit`").into());
        }
        draft.base_commit = commit;
        Ok(())
    }
}

fn in_statements(problem: &Problem, answer: &Answer) -> Option<String> {
    let told = problem.told().trim();
    if told.is_empty() {
        return Some("the statement is empty".to_owned());
    }
    let written = problem.written.iter().map(|it| &*it.text);
    [told].into_iter().chain(written).find_map(|text| answer.told_by(text))
}

/// The one commit of the agent's repository, and what leaks there.
fn scan_files(
    draft: &mut Draft<'_>,
    context: &Context<'_>,
    answer: &Answer,
) -> Result<(String, Option<String>)> {
    let objects = &context.workspace.objects;
    let start = draft.tree_ids(context)?.start;
    // New trees have none, and beside a real bug a bundle is older than the fix.
    if draft.occasion != Occasion::New
        && draft.detail.change().is_none()
        && let Some(path) = bundles(&context.solved, objects)?.first()
    {
        return Ok((commit_of(&start).0, Some(format!("{path} is built from the solved source"))));
    }
    if draft.occasion != Occasion::New {
        let tree = &draft.trees().start;
        for path in pages(tree, objects)? {
            let text = page_text(&tree.read(&path, objects)?.unwrap_or_default());
            if answer.is_in_copy(text.as_bytes()) {
                return Ok((commit_of(&start).0, Some(format!("{path} shows the fixed code"))));
            }
        }
    }
    if !draft.is_checked_in_full() {
        let leak = context.texts.scan(&draft.trees().start, &context.solved, objects, answer)?;
        return Ok((commit_of(&start).0, leak));
    }
    let folder = context.workspace.scratch()?;
    let commit = objects.checkout(&start, &context.environment.untracked, &folder)?;
    Ok((commit, scan_repository(&folder, &start, answer)?))
}

/// A copy of the fixed code gives a task a label. It is a leak if it has come since.
fn in_layers(
    draft: &mut Draft<'_>,
    context: &Context<'_>,
    answer: &Answer,
) -> Result<Option<String>> {
    let holds = |copy: &&LayerCopy| {
        let layer = context.machine.layer(&copy.layer);
        layer.is_some_and(|layer| holds_answer(&layer.join(&copy.path), answer))
    };
    match draft.occasion {
        Occasion::Import => Ok(None),
        Occasion::New | Occasion::Move => {
            let copy = context.environment.copies.iter().find(holds);
            draft.labels.remove(&Label::AnswerInDependency);
            draft.labels.extend(copy.map(|_| Label::AnswerInDependency));
            Ok(None)
        }
        Occasion::Verify => {
            let scan = context.layer_scan()?;
            let is_known = draft.labels.contains(&Label::AnswerInDependency);
            let copy = scan.copies.iter().find(holds).filter(|_| !is_known);
            let product = scan.product.as_ref();
            Ok(copy
                .map(|copy| format!("/{} holds the fixed code", copy.path))
                .or(product.map(|path| format!("{path} is compiled from the solved tree"))))
        }
    }
}
