//! Attempts in Harbor's Agent Trajectory Interchange Format.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};
use swemill_task::{Attempt, Speaker, Turn};

use crate::Export;

fn step(index: usize, turn: &Turn) -> Value {
    let mut step = json!({ "step_id": index + 1, "source": turn.speaker, "message": turn.text });
    let calls = turn.calls.iter().filter(|_| turn.speaker == Speaker::Agent);
    let calls = Vec::from_iter(calls.map(
        |it| json!({ "tool_call_id": it.id, "function_name": it.name, "arguments": it.arguments }),
    ));
    let results = Vec::from_iter(
        turn.results.iter().map(|it| json!({ "source_call_id": it.call, "content": it.text })),
    );
    if !calls.is_empty() {
        step["tool_calls"] = calls.into();
    }
    if !results.is_empty() {
        step["observation"] = json!({ "results": results });
    }
    if let Some(bare) = &turn.bare {
        step["extra"]["bare_message"] = json!(bare);
    }
    if let Some(tools) = &turn.tools {
        step["extra"]["tools"] = json!(tools);
    }
    if let Some(Value::Object(mut lists)) = turn.tokens.as_ref().map(|it| json!(it)) {
        lists.retain(|_, it| *it != json!([]));
        step["metrics"] = lists.into();
    }
    step
}

fn trajectory(attempt: &Attempt, turns: &[Turn]) -> Value {
    let Attempt { id, model, agent, agent_version, ending, usage, patch, grade, .. } = attempt;
    json!({
        "schema_version": "ATIF-v1.6",
        "session_id": id,
        "agent": { "name": agent, "version": agent_version, "model_name": model },
        "steps": Vec::from_iter(turns.iter().enumerate().map(|(index, turn)| step(index, turn))),
        "final_metrics": {
            "total_prompt_tokens": usage.input_tokens, "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cached_tokens,
            "total_cost_usd": usage.cost, "total_steps": turns.len(),
        },
        "extra": {
            "instance_id": grade.instance_id, "patch": patch, "ending": ending,
            "verdict": grade.verdict, "reward": grade.reward, "partial": grade.partial, "flags": grade.flags,
        },
    })
}

impl Export<'_> {
    /// Writes `<task>/<attempt>.json` into the empty folder `root`, and returns how many.
    pub fn write_atif(&self, models: &[String], root: &Path) -> Result<usize> {
        let (database, mut count) = (&self.workspace.database, 0);
        self.each(|task, _| {
            for attempt in database
                .attempts(&task.id)?
                .iter()
                .filter(|it| it.is_by(models) && !it.grade.is_outdated())
            {
                let (folder, turns) = (root.join(task.id.as_str()), database.turns(&attempt.id)?);
                // The format needs a step.
                if !turns.is_empty() {
                    fs::create_dir_all(&folder)?;
                    fs::write(
                        folder.join(format!("{}.json", attempt.id)),
                        format!("{:#}\n", trajectory(attempt, &turns)),
                    )?;
                    count += 1;
                }
            }
            Ok(())
        })?;
        Ok(count)
    }
}
