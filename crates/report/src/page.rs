//! The data of a task's page.

use anyhow::Result;
use serde_json::{Value, json};
use swemill_model::answer::shortened;
use swemill_store::Workspace;
use swemill_task::{Attempt, Failure, Task, Turn};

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

/// Each copy that must pass, as it stands in the file of tests but for its name.
fn checks(workspace: &Workspace, task: &Task) -> Result<Vec<Value>> {
    let (tree, mut checks) = (workspace.objects.load(&task.trees.tested)?, Vec::new());
    for test in &task.tests.checks.copied {
        for group in &test.groups {
            let (mut code, edits) = (Vec::new(), group.check.as_ref().map_or(&[][..], |it| &it.0));
            for (number, piece) in test.pieces.iter().enumerate() {
                let mut own = Vec::from_iter(edits.iter().filter(|it| it.piece == number));
                if number > 0 && own.is_empty() {
                    continue;
                }
                own.sort_by_key(|it| it.span.start);
                let text = tree.read(&piece.path, &workspace.objects)?.unwrap_or_default();
                let mut at = piece.span.start;
                for edit in own {
                    code.extend(
                        [text.get(at..edit.span.start).unwrap_or_default(), edit.text.as_bytes()]
                            .concat(),
                    );
                    at = edit.span.end;
                }
                code.extend([text.get(at..piece.span.end).unwrap_or_default(), b"\n"].concat());
            }
            let code = shortened(String::from_utf8_lossy(&code).trim(), MESSAGE_BYTES);
            checks.push(json!({ "test": test.ids.first(), "purpose": group.purpose, "decoys": group.decoys.len(), "code": code }));
        }
    }
    Ok(checks)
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
    let is_cut = |it: &&Failure| it.message.chars().count() >= MESSAGE_BYTES;
    let cut = Vec::from_iter(task.proof.evidence.iter().filter(|it| is_cut(&it.1)).map(|it| it.0));
    let log = std::fs::read(workspace.log_file(task.id.as_str())).ok().filter(|_| !cut.is_empty());
    let (hidden, examples) = (&task.tests.checks, task.problem.examples.iter());
    Ok(json!({
        "cut": cut, "log": log.as_deref().map(String::from_utf8_lossy),
        "checks": checks(workspace, task)?, "held_out": hidden.held_out(), "unshown_cases": hidden.unshown_cases, "near_misses": hidden.near_misses,
        "examples": Vec::from_iter(examples.map(|it| json!({ "code": it.script.code, "command": it.script.command, "output": it.output }))),
        "statement": task.problem.statement, "source": task.problem.source, "confirmed": task.proof.confirmed, "line": task.origin.line,
        "patch": shortened(&patches.fix, PATCH_BYTES), "test_patch": shortened(&patches.tests, PATCH_BYTES),
        "fail_to_pass": task.tests.fail_to_pass, "listed": list.map_or_else(|| json!(task.tests.listed), Value::from),
        "evidence": task.proof.evidence, "scores": task.review.scores, "attempts": attempts,
    }))
}
