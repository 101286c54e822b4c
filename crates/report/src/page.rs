//! The data of a task's page.

use anyhow::Result;
use serde_json::{Value, json};
use swemill_model::answer::shortened;
use swemill_store::Workspace;
use swemill_task::{Attempt, Task, Turn};

/// What a page holds of a patch and of a message, and of how many attempts it holds those.
const PATCH_BYTES: usize = 200_000;
const MESSAGE_BYTES: usize = 4_000;
const ATTEMPTS: usize = 20;

fn turn(turn: &Turn) -> Value {
    let short = |text: &str| shortened(text, MESSAGE_BYTES);
    let spelled = turn.calls.iter().map(|it| {
        it.command().map_or_else(|| format!("{} {}", it.name, json!(it.arguments)), str::to_owned)
    });
    json!({
        "speaker": turn.speaker,
        "text": short(turn.bare.as_ref().filter(|_| !turn.calls.is_empty()).unwrap_or(&turn.text)),
        "calls": Vec::from_iter(spelled.map(|it| short(&it))),
        "results": Vec::from_iter(turn.results.iter().map(|it| short(&it.text))),
    })
}

/// `list` is the file that holds its listed tests, if they are not to be in it.
pub fn of(workspace: &Workspace, task: &Task, list: Option<&str>) -> Result<Value> {
    let (database, patches, mut attempts) =
        (&workspace.database, workspace.objects.patches(&task.trees)?, Vec::new());
    for (index, Attempt { id, model, agent, ending, usage, patch, grade, .. }) in
        database.attempts(&task.id)?.iter().enumerate()
    {
        let turns = (index < ATTEMPTS).then(|| database.turns(id)).transpose()?;
        attempts.push(json!({
            "id": id, "model": model, "agent": agent, "ending": ending, "steps": usage.requests,
            "verdict": grade.verdict, "partial": grade.partial, "detail": grade.detail, "flags": grade.flags,
            "patch": turns.as_ref().map(|_| shortened(patch, PATCH_BYTES)),
            "turns": turns.map(|it| Vec::from_iter(it.iter().map(turn))),
        }));
    }
    Ok(json!({
        "statement": task.problem.statement, "source": task.problem.source, "confirmed": task.proof.confirmed, "line": task.origin.line,
        "patch": shortened(&patches.fix, PATCH_BYTES), "test_patch": shortened(&patches.tests, PATCH_BYTES),
        "fail_to_pass": task.tests.fail_to_pass, "listed": list.map_or_else(|| json!(task.tests.listed), Value::from),
        "evidence": task.proof.evidence, "scores": task.review.scores, "attempts": attempts,
    }))
}
