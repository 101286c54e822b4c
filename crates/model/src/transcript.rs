//! Reads conversations as other programs write them.

use serde_json::{Map, Value};
use swemill_task::{Call, CallResult, Speaker, Turn};

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The first of these places that holds a text.
pub fn found(file: &Value, places: &[&str]) -> Option<String> {
    places
        .iter()
        .find_map(|it| file.pointer(it)?.as_str().filter(|it| !it.is_empty()))
        .map(str::to_owned)
}

/// Of a text, or of a list of parts. Images are left out.
pub fn text(content: &Value) -> String {
    let parts = list(content).iter().filter_map(|it| it["text"].as_str());
    Vec::from_iter(content.as_str().into_iter().chain(parts)).join("\n")
}

pub fn call(id: &Value, name: &Value, arguments: &Value) -> Call {
    let parsed = arguments.as_str().and_then(|it| serde_json::from_str(it).ok());
    let arguments = arguments
        .as_object()
        .cloned()
        .or(parsed)
        .unwrap_or_else(|| Map::from_iter([("input".to_owned(), arguments.clone())]));
    Call { id: text(id), name: text(name), arguments }
}

/// From messages in either of OpenAI's shapes, or in Anthropic's.
pub fn chat_turns(messages: &[Value]) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    let items = messages.iter().flat_map(|it| {
        if it["output"].is_array() && it["role"].is_null() && it["call_id"].is_null() {
            list(&it["output"])
        } else {
            std::slice::from_ref(it)
        }
    });
    for message in items.filter(|it| it["is_demo"] != true) {
        let content = text(message.get("content").unwrap_or(&message["output"]));
        let blocks = |kind: &'static str| {
            list(&message["content"]).iter().filter(move |it| it["type"] == kind)
        };
        for block in blocks("tool_result") {
            add_result(&mut turns, found(block, &["/tool_use_id"]), text(&block["content"]));
        }
        if content.is_empty() && blocks("tool_result").next().is_some() {
            continue;
        }
        let speaker = match message["role"].as_str().or(message["type"].as_str()) {
            Some("system" | "developer") => Speaker::System,
            Some("user") => Speaker::User,
            Some("assistant") => Speaker::Agent,
            Some("function_call") => {
                if turns
                    .last()
                    .is_none_or(|it| it.speaker != Speaker::Agent || !it.results.is_empty())
                {
                    turns.push(Turn::new(Speaker::Agent, String::new()));
                }
                let made = call(&message["call_id"], &message["name"], &message["arguments"]);
                turns.last_mut().into_iter().for_each(|it| it.calls.push(made.clone()));
                continue;
            }
            Some("tool" | "function_call_output") => {
                let id = found(message, &["/tool_call_id", "/tool_call_ids/0", "/call_id"]);
                add_result(&mut turns, id, content);
                continue;
            }
            _ => continue,
        };
        let calls = list(&message["tool_calls"]).iter().filter(|_| speaker == Speaker::Agent);
        let calls =
            calls.map(|it| call(&it["id"], &it["function"]["name"], &it["function"]["arguments"]));
        let calls =
            calls.chain(blocks("tool_use").map(|it| call(&it["id"], &it["name"], &it["input"])));
        turns.push(Turn { calls: calls.collect(), ..Turn::new(speaker, content) });
    }
    turns
}

fn add_result(turns: &mut [Turn], id: Option<String>, text: String) {
    if let Some(turn) = turns.last_mut() {
        let call = id.filter(|id| turn.calls.iter().any(|it| it.id == *id));
        turn.results.push(CallResult { call, text });
    }
}
