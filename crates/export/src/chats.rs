//! Attempts as conversations to train on: the resolved ones, or pairs of a resolved and a failed one.

use std::collections::{BTreeMap, HashSet};
use std::io::Write;

use anyhow::Result;
use serde_json::{Map, Value, json};
use swemill_model::answer::fenced;
use swemill_task::{Attempt, Call, Speaker, Task, Turn, Verdict, digest};

use crate::Export;
use crate::jsonl::line;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Text,
    Tools,
}

pub struct Chats {
    pub style: Style,
    pub per_task: usize,
    /// Whose attempts are taken. Everybody's, if it is empty.
    pub models: Vec<String>,
}

struct Chat {
    attempt: Attempt,
    messages: Vec<Value>,
    tools: Vec<Value>,
}

impl Chat {
    /// What comes before the agent's first word, and the rest.
    fn halves(&self) -> (&[Value], &[Value]) {
        self.messages
            .split_at(self.messages.iter().take_while(|it| it["role"] != "assistant").count())
    }
}

fn message(role: &str, content: &str) -> Value {
    json!({ "role": role, "content": content })
}

fn role(turn: &Turn) -> &'static str {
    if turn.speaker == Speaker::Agent { "assistant" } else { turn.speaker.name() }
}

fn as_text(turn: &Turn) -> Vec<Value> {
    let spelled = |call: &Call| match call.command() {
        Some(command) => fenced(command, "bash"),
        None => format!(
            "<tool_call>\n{}\n</tool_call>",
            json!({ "name": call.name, "arguments": call.arguments })
        ),
    };
    let calls = turn.calls.iter().filter(|_| turn.bare.is_none()).map(spelled);
    let said = Vec::from_iter([turn.text.clone()].into_iter().chain(calls)).join("\n\n");
    let results = Vec::from_iter(turn.results.iter().map(|it| &*it.text));
    let told = (!results.is_empty()).then(|| message("user", &results.join("\n\n")));
    [message(role(turn), said.trim_start_matches('\n'))].into_iter().chain(told).collect()
}

fn with_tools(turn: &Turn) -> Vec<Value> {
    let mut said = message(role(turn), turn.bare.as_ref().unwrap_or(&turn.text));
    let call = |it: &Call| json!({ "id": it.id, "type": "function", "function": { "name": it.name, "arguments": it.arguments } });
    if !turn.calls.is_empty() {
        said["tool_calls"] = turn.calls.iter().map(call).collect();
    }
    let told = turn.results.iter().map(|result| match turn.calls.iter().find(|it| result.call.as_ref() == Some(&it.id)) {
        Some(call) => json!({ "role": "tool", "tool_call_id": call.id, "name": call.name, "content": result.text }),
        None => message("user", &result.text),
    });
    [said].into_iter().chain(told).collect()
}

/// Another agent's tools are known only from how they were called.
fn tools(turns: &[Turn]) -> Vec<Value> {
    let mut seen = BTreeMap::<_, Map<_, _>>::new();
    for call in turns.iter().flat_map(|it| &it.calls) {
        let kind = |value: &Value| match value {
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
            _ => "string",
        };
        seen.entry(&call.name).or_default().extend(
            call.arguments.iter().map(|(name, it)| (name.clone(), json!({ "type": kind(it) }))),
        );
    }
    let definition = |(name, properties): (&String, Map<_, _>)| match name == Call::SHELL
        && properties.len() == 1
    {
        true => Call::shell_definition(),
        false => {
            json!({ "type": "function", "function": { "name": name, "description": "", "parameters": { "type": "object", "properties": properties } } })
        }
    };
    seen.into_iter().map(definition).collect()
}

impl Chats {
    /// Of the longest conversation. It ends with the agent's last word.
    fn chat(&self, attempt: Attempt, turns: &[Turn]) -> Option<Chat> {
        // An agent can hold others on the side, such as for a title.
        let conversations = turns.chunk_by(|_, next| next.tools.is_none());
        let turns = conversations.max_by_key(|it| it.len())?;
        let mut messages = match self.style {
            Style::Text => Vec::from_iter(turns.iter().flat_map(as_text)),
            Style::Tools => {
                let is_blank = |at: usize, it: &Turn| {
                    it.bare.as_deref() == Some("") && it.calls.is_empty() && at + 1 < turns.len()
                };
                turns
                    .iter()
                    .enumerate()
                    .filter(|(at, it)| !is_blank(*at, it))
                    .flat_map(|it| with_tools(it.1))
                    .collect()
            }
        };
        messages.truncate(messages.iter().rposition(|it| it["role"] == "assistant")? + 1);
        Some(Chat {
            attempt,
            messages,
            tools: turns[0].tools.clone().unwrap_or_else(|| tools(turns)),
        })
    }

    fn row(&self, task: &Task, split: &str, tools: &[Value], mut row: Value) -> Result<String> {
        (row["instance_id"], row["family"], row["split"]) =
            (json!(task.id), json!(task.origin.family), json!(split));
        if self.style == Style::Tools {
            row["tools"] = json!(tools);
        }
        line(&row)
    }
}

/// One that reached for the runner is no example, whatever its verdict, and nor is one that has only met weaker checks.
fn is_good(attempt: &Attempt) -> bool {
    attempt.grade.verdict == Verdict::Resolved
        && attempt.grade.flags.is_empty()
        && !attempt.grade.is_outdated()
}

impl Export<'_> {
    /// Those that differ, of the attempts that `wanted` takes.
    fn chats(&self, chats: &Chats, task: &Task, wanted: fn(&Attempt) -> bool) -> Result<Vec<Chat>> {
        let (database, mut seen, mut found) =
            (&self.workspace.database, HashSet::new(), Vec::new());
        for attempt in database
            .attempts(&task.id)?
            .into_iter()
            .filter(|it| it.is_by(&chats.models) && wanted(it))
        {
            let turns = database.turns(&attempt.id)?;
            let chat = chats.chat(attempt, &turns);
            found.extend(
                chat.filter(|it| seen.insert(digest(it.messages.iter().map(Value::to_string)))),
            );
        }
        Ok(found)
    }

    /// Returns the number of rows, like the next.
    pub fn write_sft(&self, chats: &Chats, out: &mut dyn Write) -> Result<usize> {
        let mut count = 0;
        self.each(|task, split| {
            for Chat { attempt, messages, tools } in self.chats(chats, task, is_good)?.into_iter().take(chats.per_task) {
                let row = json!({ "messages": messages, "attempt_id": attempt.id, "model": attempt.model });
                out.write_all(chats.row(task, split, &tools, row)?.as_bytes())?;
                count += 1;
            }
            Ok(())
        })?;
        Ok(count)
    }

    /// The two of a pair were told the same, and no attempt is the failed one of two pairs.
    pub fn write_dpo(&self, chats: &Chats, out: &mut dyn Write) -> Result<usize> {
        let mut count = 0;
        self.each(|task, split| {
            let good = self.chats(chats, task, is_good)?;
            let bad = if good.is_empty() { Vec::new() } else { self.chats(chats, task, |it| it.grade.reward == Some(0))? };
            let pairs = bad.iter().enumerate().filter_map(|(index, worse)| {
                let matches = Vec::from_iter(good.iter().filter(|it| it.halves().0 == worse.halves().0 && it.messages != worse.messages));
                Some((matches[index.checked_rem(matches.len())?], worse))
            });
            for (better, worse) in pairs.take(chats.per_task) {
                let row = json!({
                    "prompt": better.halves().0, "chosen": better.halves().1, "rejected": worse.halves().1,
                    "chosen_id": better.attempt.id, "rejected_id": worse.attempt.id,
                });
                let own = worse.tools.iter().filter(|it| better.tools.iter().all(|known| known["function"]["name"] != it["function"]["name"]));
                out.write_all(chats.row(task, split, &Vec::from_iter(better.tools.iter().chain(own).cloned()), row)?.as_bytes())?;
                count += 1;
            }
            Ok(())
        })?;
        Ok(count)
    }
}
