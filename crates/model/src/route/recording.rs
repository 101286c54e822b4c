//! An agent's requests and their replies, as the conversations that they belong to.

use serde_json::{Value, json};
use swemill_task::{Speaker, Tokens, Turn, Usage};

use crate::transcript::{chat_turns, list, text};
use crate::wire;

#[derive(Clone, Default)]
pub struct Recording {
    conversations: Vec<Vec<Turn>>,
    pub usage: Usage,
    /// How many requests were passed on, and how many of those the model's server failed to answer.
    pub requests: usize,
    pub faults: usize,
    /// About what it holds.
    pub(super) bytes: u64,
}

fn asked(request: &Value) -> Vec<Turn> {
    let system = [&request["system"], &request["instructions"]]
        .map(text)
        .into_iter()
        .filter(|it| !it.is_empty());
    let mut turns = Vec::from_iter(system.map(|it| Turn::new(Speaker::System, it)));
    turns.extend(request["input"].as_str().map(|it| Turn::new(Speaker::User, it.to_owned())));
    turns.extend(chat_turns(list(request.get("messages").unwrap_or(&request["input"]))));
    turns
}

fn answered(reply: &Value) -> Option<Turn> {
    let choice = &reply["choices"][0];
    let message = choice.get("message").map(|it| {
        json!({ "role": "assistant", "content": it["content"], "tool_calls": it["tool_calls"] })
    });
    let mut turns = chat_turns(std::slice::from_ref(message.as_ref().unwrap_or(reply))).into_iter();
    let mut turn = turns.next().filter(|it| it.speaker == Speaker::Agent)?;
    for more in turns {
        turn.text += &more.text;
        turn.calls.extend(more.calls);
    }
    let ids = |it: &Value| Vec::from_iter(list(it).iter().filter_map(Value::as_u64));
    let chosen = list(&choice["logprobs"]["content"]);
    // vLLM gives lists of ids, and llama.cpp an id beside each probability.
    let beside =
        chosen.iter().filter(|_| choice["token_ids"].is_null()).filter_map(|it| it["id"].as_u64());
    let tokens = Tokens {
        prompt_token_ids: ids(reply.get("prompt_token_ids").unwrap_or(&choice["prompt_token_ids"])),
        completion_token_ids: ids(&choice["token_ids"]).into_iter().chain(beside).collect(),
        logprobs: chosen.iter().filter_map(|it| it["logprob"].as_f64()).collect(),
    };
    Some(Turn { tokens: Some(tokens).filter(|it| *it != Tokens::default()), ..turn })
}

/// In OpenAI's notation for chats.
fn tools(request: &Value) -> Vec<Value> {
    let tool = |it: &Value| {
        let it = it.get("function").unwrap_or(it);
        let parameters = it.get("parameters").unwrap_or(&it["input_schema"]);
        json!({ "type": "function", "function": { "name": it["name"], "description": text(&it["description"]), "parameters": parameters } })
    };
    list(&request["tools"]).iter().map(tool).collect()
}

/// An agent can trim what was said, and shorten old results.
fn is_same(one: &Turn, other: &Turn) -> bool {
    let names = |it: &Turn| Vec::from_iter(it.calls.iter().map(|it| it.name.clone()));
    one.speaker == other.speaker
        && one.text.trim() == other.text.trim()
        && names(one) == names(other)
}

impl Recording {
    /// Says whether the reply holds an answer.
    pub(super) fn add(&mut self, request: &Value, reply: &Value) -> bool {
        let Some(answer) = answered(reply) else { return false };
        self.usage.add(
            &wire::usage(&reply["usage"]).unwrap_or(Usage { requests: 1, ..Usage::default() }),
        );
        let mut turns = asked(request);
        let continues = |it: &Vec<Turn>| {
            it.len() <= turns.len() && it.iter().zip(&turns).all(|it| is_same(it.0, it.1))
        };
        // Such a request holds only what is new.
        let is_linked =
            request["previous_response_id"].is_string() && !self.conversations.is_empty();
        let at = self.conversations.iter().rposition(|it| is_linked || continues(it));
        let at = at.unwrap_or_else(|| {
            self.conversations.push(Vec::new());
            self.conversations.len() - 1
        });
        let known = &mut self.conversations[at];
        if is_linked {
            let last = known.last().map(|it| json!({ "role": "assistant", "tool_calls": Vec::from_iter(it.calls.iter().map(|it| json!({ "id": it.id }))) }));
            turns = chat_turns(&Vec::from_iter(
                last.into_iter().chain(list(&request["input"]).iter().cloned()),
            ));
        }
        let new = turns.split_off(if is_linked { 1 } else { known.len() }.min(turns.len()));
        known
            .last_mut()
            .zip(turns.pop())
            .into_iter()
            .for_each(|(last, now)| last.results = now.results);
        let before = known.len();
        known.extend(new.into_iter().chain([answer]));
        known[0].tools.get_or_insert_with(|| tools(request));
        self.bytes += serde_json::to_string(&known[before.saturating_sub(1)..])
            .map_or(0, |it| it.len() as u64);
        true
    }

    /// One conversation after another.
    pub fn turns(&self) -> Vec<Turn> {
        self.conversations.concat()
    }
}

#[cfg(test)]
mod tests {
    use super::super::streams::whole;
    use super::*;

    fn stream(events: &[Value]) -> Value {
        whole(
            String::from_iter(events.iter().map(|it| format!("event: x\r\ndata: {it}\r\n\r\n")))
                .as_bytes(),
        )
    }

    #[test]
    fn streamed_chat_is_one_conversation_with_its_tokens_and_a_side_question_is_another() {
        let mut recording = Recording::default();
        let first = json!({ "role": "user", "content": "mend it" });
        let delta = |call: Value, token: u64| json!({ "choices": [{ "index": 0, "delta": { "tool_calls": [call] }, "token_ids": [token], "logprobs": { "content": [{ "logprob": -0.5 }] } }] });
        let reply = stream(&[
            json!({ "choices": [], "prompt_token_ids": [1, 2] }),
            delta(
                json!({ "index": 0, "id": "a", "function": { "name": "bash", "arguments": "{\"comm" } }),
                3,
            ),
            delta(json!({ "index": 0, "function": { "arguments": "and\": \"ls\"}" } }), 4),
        ]);
        recording.add(&json!({ "messages": [first] }), &reply);
        let done = json!({ "choices": [{ "message": { "content": "done" } }] });
        recording.add(&json!({ "messages": [{ "role": "user", "content": "a title?" }] }), &done);
        let result = json!({ "role": "tool", "tool_call_id": "a", "content": "out" });
        recording
            .add(&json!({ "messages": [first, reply["choices"][0]["message"], result] }), &done);
        let turns = recording.turns();
        assert_eq!(
            Vec::from_iter(turns.iter().map(|it| &*it.text)),
            ["mend it", "", "done", "a title?", "done"]
        );
        assert_eq!((turns[1].calls[0].command(), &*turns[1].results[0].text), (Some("ls"), "out"));
        let tokens = Tokens {
            prompt_token_ids: vec![1, 2],
            completion_token_ids: vec![3, 4],
            logprobs: vec![-0.5; 2],
        };
        assert_eq!(turns[1].tokens, Some(tokens));
        assert_eq!(
            Vec::from_iter(turns.iter().map(|it| it.tools.is_some())),
            [true, false, false, true, false]
        );
    }

    #[test]
    fn streams_of_messages_and_of_responses_give_their_calls() {
        let messages = stream(&[
            json!({ "type": "message_start", "message": { "usage": { "input_tokens": 5 } } }),
            json!({ "index": 0, "content_block": { "type": "tool_use", "id": "a", "name": "Bash", "input": {} } }),
            json!({ "index": 0, "delta": { "partial_json": "{\"command\":" } }),
            json!({ "index": 0, "delta": { "partial_json": "\"ls\"}" } }),
            json!({ "type": "message_delta", "usage": { "output_tokens": 2 } }),
        ]);
        let call = json!({ "type": "function_call", "call_id": "a", "name": "bash", "arguments": "{\"command\":\"ls\"}" });
        let responses = stream(&[
            json!({ "response": { "output": [] } }),
            json!({ "response": { "output": [call] } }),
        ]);
        for reply in [&messages, &responses] {
            assert_eq!(answered(reply).unwrap().calls[0].command(), Some("ls"));
        }
        assert_eq!(wire::usage(&messages["usage"]).unwrap().tokens(), 7);
        assert!(answered(&stream(&[json!({ "index": u64::MAX, "type": "error" })])).is_none());
    }
}
