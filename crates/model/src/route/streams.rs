//! Puts a reply that came as a stream of events together, as it would have come whole.

use serde_json::{Value, json};

use crate::transcript::list;

/// The place with this number in a list, which is made if it is the next.
fn place<'a>(items: &'a mut Vec<Value>, number: &Value) -> Option<&'a mut Value> {
    let at = number.as_u64().unwrap_or(0) as usize;
    items.extend((at == items.len()).then(|| json!({})));
    items.get_mut(at).filter(|it| it.is_object())
}

fn append(whole: &mut Value, more: &Value) {
    match (whole, more) {
        (Value::String(text), Value::String(more)) => *text += more,
        (Value::Array(items), Value::Array(more)) => items.extend(more.iter().cloned()),
        (whole @ Value::Null, more) => *whole = more.clone(),
        _ => {}
    }
}

fn of_chat(events: &[Value]) -> Value {
    let (mut calls, mut whole) = (Vec::new(), json!({}));
    let mut choice = json!({ "message": { "role": "assistant" } });
    for event in events {
        let part = list(&event["choices"]).iter().find(|it| it["index"].as_u64().unwrap_or(0) == 0);
        let part = part.unwrap_or(&Value::Null);
        append(&mut choice["message"]["content"], &part["delta"]["content"]);
        append(&mut choice["token_ids"], &part["token_ids"]);
        append(&mut choice["logprobs"]["content"], &part["logprobs"]["content"]);
        for delta in list(&part["delta"]["tool_calls"]) {
            let Some(call) = place(&mut calls, &delta["index"]) else { continue };
            if call["id"].is_null() {
                call["id"] = delta["id"].clone();
            }
            append(&mut call["function"]["name"], &delta["function"]["name"]);
            append(&mut call["function"]["arguments"], &delta["function"]["arguments"]);
        }
        for name in ["usage", "prompt_token_ids"].into_iter().filter(|it| !event[it].is_null()) {
            whole[name] = event[name].clone();
        }
    }
    choice["message"]["tool_calls"] = calls.into();
    whole["choices"] = json!([choice]);
    whole
}

fn of_messages(events: &[Value]) -> Value {
    let (mut blocks, mut usage) = (Vec::new(), serde_json::Map::new());
    for event in events {
        let counts = event["usage"].as_object().or(event["message"]["usage"].as_object());
        usage.extend(counts.cloned().unwrap_or_default().into_iter().filter(|it| !it.1.is_null()));
        let is_of_block = event["index"].is_u64();
        let Some(block) = is_of_block.then(|| place(&mut blocks, &event["index"])).flatten() else {
            continue;
        };
        if event["content_block"].is_object() {
            *block = event["content_block"].clone();
        }
        append(&mut block["text"], &event["delta"]["text"]);
        append(&mut block["partial_json"], &event["delta"]["partial_json"]);
    }
    for block in
        blocks.iter_mut().filter(|it| it["partial_json"].as_str().is_some_and(|it| !it.is_empty()))
    {
        block["input"] = block["partial_json"].take();
    }
    json!({ "role": "assistant", "content": blocks, "usage": usage })
}

/// The reply, whether it is a stream or not.
pub fn whole(reply: &[u8]) -> Value {
    if let Ok(whole) = serde_json::from_slice(reply) {
        return whole;
    }
    let data = reply.split(|&byte| byte == b'\n').filter_map(|it| it.strip_prefix(b"data:"));
    let mut events = Vec::<Value>::from_iter(data.flat_map(serde_json::from_slice));
    match events.iter().rposition(|it| it["response"]["output"].is_array()) {
        Some(last) => events.swap_remove(last)["response"].take(),
        None if events.iter().any(|it| it["type"] == "message_start") => of_messages(&events),
        None if events.iter().any(|it| it["choices"].is_array()) => of_chat(&events),
        None => Value::Null,
    }
}
