//! The bodies of requests and replies, in OpenAI's protocol and in Anthropic's.

use serde_json::{Map, Value, json};
use swemill_task::{Call, Ending, Usage};

use crate::provider::Protocol;
use crate::transcript::{chat_turns, list, text};
use crate::{Message, Request};

/// The words in which servers say that a request does not fit the model's context.
const OVERFLOWS: [&str; 13] = [
    "context length",
    "context_length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "input is too long",
    "too many tokens",
    "maximum number of tokens",
    "max_model_len",
    "maximum model length",
    "maximum prompt length",
    "maximum allowed input length",
];
/// And those in which they say that the account has asked for too much, whatever the status.
const QUOTAS: [&str; 8] = [
    "rate limit",
    "rate_limit",
    "per minute",
    "per min ",
    "per day",
    "quota",
    "please wait",
    "throttl",
];
/// An answer gets at least this many tokens, or its prompt counts as too long.
const FEWEST_TOKENS: u32 = 256;
const WHOLE: [&str; 8] = [
    "stop",
    "end_turn",
    "stop_sequence",
    "tool_calls",
    "tool_use",
    "function_call",
    "eos",
    "eos_token",
];
const CUT_OFF: [&str; 4] =
    ["length", "max_tokens", "model_length", "model_context_window_exceeded"];
/// The same request would end so again.
const DECLINED: [&str; 4] = ["content_filter", "refusal", "safety", "recitation"];
/// What servers want back of a message that has calls.
const ECHOED: [&str; 5] =
    ["role", "content", "tool_calls", "reasoning_content", "reasoning_details"];

pub(crate) fn batch_line(request: &Request<'_>, key: &str, limit: u32) -> String {
    let body = body(request, Protocol::OpenAi, limit);
    format!(
        "{}\n",
        json!({ "custom_id": format!("{key}-{limit}"), "method": "POST", "url": "/v1/chat/completions", "body": body })
    )
}

/// It has no temperature, which reasoning models refuse.
pub(crate) fn body(request: &Request<'_>, protocol: Protocol, most_tokens: u32) -> Value {
    let limit = if protocol == Protocol::OpenAi { "max_completion_tokens" } else { "max_tokens" };
    let (messages, tools) = match protocol {
        Protocol::Anthropic => {
            let tool = |it: &Value| {
                let function = &it["function"];
                json!({ "name": function["name"], "description": function["description"], "input_schema": function["parameters"] })
            };
            (anthropic_messages(&request.messages), request.tools.iter().map(tool).collect())
        }
        _ => (request.messages.iter().map(openai_message).collect(), request.tools.clone()),
    };
    let mut body = json!({ "model": request.model.name, "messages": messages, limit: most_tokens });
    if !tools.is_empty() {
        body["tools"] = tools.into();
    }
    body
}

fn openai_message(message: &Message) -> Value {
    let mut sent = json!({ "role": message.role, "content": message.content });
    if let Some(id) = &message.answers {
        sent["tool_call_id"] = json!(id);
    }
    message.as_given.clone().unwrap_or(sent)
}

/// The results of calls go together in one message of the user's.
fn anthropic_messages(messages: &[Message]) -> Vec<Value> {
    let mut sent = Vec::new();
    for run in messages.chunk_by(|a, b| a.answers.is_some() && b.answers.is_some()) {
        let result = |it: &Message| json!({ "type": "tool_result", "tool_use_id": it.answers, "content": it.content });
        sent.push(match run[0].answers {
            Some(_) => json!({ "role": "user", "content": Vec::from_iter(run.iter().map(result)) }),
            None => openai_message(&run[0]),
        });
    }
    // Anthropic caches only on request, and that costs more unless the conversation goes on.
    if let [_, .., last] = &mut sent[..] {
        if last["content"].is_string() {
            last["content"] = json!([{ "type": "text", "text": last["content"] }]);
        }
        let block = last["content"].as_array_mut().and_then(|it| it.last_mut());
        block.into_iter().for_each(|it| it["cache_control"] = json!({ "type": "ephemeral" }));
    }
    sent
}

pub(crate) struct Answered {
    pub text: String,
    pub calls: Vec<Call>,
    /// As [`swemill_task::Reply`] has it.
    pub message: Option<Value>,
    pub ending: Ending,
    /// `None` if the server does not say.
    pub usage: Option<Usage>,
}

fn finish_reason(body: &Value) -> Option<String> {
    let reason = body["choices"][0]["finish_reason"].as_str().or(body["stop_reason"].as_str());
    reason.filter(|it| !it.is_empty()).map(str::to_lowercase)
}

/// Whether the provider will not answer this one request, for what is in it.
pub(crate) fn is_declined(body: &Value) -> bool {
    let is_flagged = ["flagged", "moderation"].iter().any(|it| complaint(body).contains(it));
    is_flagged
        || finish_reason(body).is_some_and(|it| DECLINED.iter().any(|sign| it.contains(sign)))
}

/// `None` unless it is an answer that has ended in a known way, or an overflow.
pub(crate) fn read(status: u16, body: &Value) -> Option<Answered> {
    let (choice, is_anthropic) = (&body["choices"][0], body["content"].is_array());
    if status != 200 || !choice["message"].is_object() && !is_anthropic {
        return overflow(status, body);
    }
    let ending = match finish_reason(body) {
        Some(reason) if CUT_OFF.contains(&&*reason) => Ending::CutOff,
        Some(reason) if !WHOLE.contains(&&*reason) => return None,
        _ => Ending::Whole,
    };
    let given = if is_anthropic { body } else { &choice["message"] };
    let mut message = Map::from_iter(ECHOED.map(|it| (it.to_owned(), given[it].clone())));
    message.retain(|name, it| !it.is_null() || name == "content");
    message.insert("role".to_owned(), "assistant".into());
    let message = Value::from(message);
    let is_set = |name: &&str| !given[*name].is_null();
    let has_nothing = !["content", "reasoning", "reasoning_content"].iter().any(is_set)
        && list(&given["tool_calls"]).is_empty();
    if !choice["error"].is_null() || has_nothing && ending == Ending::Whole {
        return None;
    }
    let parts = list(&message["content"]).iter().filter(|it| it["type"] == "text");
    let text = message["content"]
        .as_str()
        .map(str::to_owned)
        .into_iter()
        .chain(parts.map(|it| text(&it["text"])));
    let calls =
        chat_turns(std::slice::from_ref(&message)).pop().map(|it| it.calls).unwrap_or_default();
    Some(Answered {
        text: text.collect(),
        message: (!calls.is_empty()).then(|| message.clone()),
        calls,
        ending,
        usage: usage(&body["usage"]),
    })
}

/// Some servers refuse a prompt that fits, if the longest answer would not fit beside it.
pub(crate) fn may_fit_with_less(overflow: &str, most_tokens: u32) -> bool {
    let mut numbers = overflow.split(|it: char| !it.is_ascii_digit());
    most_tokens >= 2 * FEWEST_TOKENS && numbers.any(|it| it == most_tokens.to_string())
}

fn overflow(status: u16, body: &Value) -> Option<Answered> {
    // A gateway can send the status of the server behind it in the body.
    let inner = body["error"]["code"].as_u64().and_then(|it| u16::try_from(it).ok());
    let status = inner.filter(|_| status == 200).unwrap_or(status);
    let text = complaint(body);
    let says = |sign: &&str| text.to_lowercase().contains(sign);
    let mut signs = OVERFLOWS.iter().filter(|it| status < 500 || it.starts_with("context"));
    let is_overflow = ![408, 429].contains(&status) && signs.any(says) && !QUOTAS.iter().any(says);
    is_overflow.then(|| Answered {
        text,
        calls: Vec::new(),
        message: None,
        ending: Ending::Overflow,
        usage: Some(Usage { requests: 1, ..Usage::default() }),
    })
}

pub(crate) fn usage(counts: &Value) -> Option<Usage> {
    let sum = |names: &[&str]| {
        names.iter().filter_map(|it| counts.pointer(it)?.as_u64()).reduce(u64::saturating_add)
    };
    let input = ["/input_tokens", "/cache_creation_input_tokens", "/cache_read_input_tokens"];
    let input_tokens = sum(&["/prompt_tokens"]).or(sum(&input))?;
    let output = sum(&["/completion_tokens"]).or(sum(&["/output_tokens"]))?;
    let cached = [
        "/prompt_tokens_details/cached_tokens",
        "/input_tokens_details/cached_tokens",
        "/cache_read_input_tokens",
        "/prompt_cache_hit_tokens",
    ];
    Some(Usage {
        requests: 1,
        input_tokens,
        cached_tokens: cached.iter().find_map(|it| sum(&[it])).unwrap_or(0),
        // Some servers count reasoning in the total alone.
        output_tokens: output
            .max(sum(&["/total_tokens"]).unwrap_or(0).saturating_sub(input_tokens)),
        cost: counts["cost"].as_f64().filter(|it| *it >= 0.0),
    })
}

/// What an error's body says, with its code.
pub(crate) fn complaint(body: &Value) -> String {
    let body = body.get(0).unwrap_or(body);
    let error = [&body["error"], &body["choices"][0]["error"]].into_iter().find(|it| !it.is_null());
    let error = error.unwrap_or(body);
    // A gateway can wrap the error of the server behind it.
    let error = error.get("error").filter(|it| it.is_object()).unwrap_or(error);
    let message = error["message"].as_str().or(error["detail"].as_str()).or(error.as_str());
    let unknown = finish_reason(body)
        .map_or("no reason given".to_owned(), |it| format!("its answer ended with `{it:.60}`"));
    let code = error["code"].as_str().map_or(String::new(), |it| format!(" ({it:.60})"));
    let raw = Some(&error["metadata"]["raw"]).filter(|it| !it.is_null());
    let raw = raw.map(|it| format!(": {:.400}", it.as_str().map_or(it.to_string(), str::to_owned)));
    format!("{:.400}{}{code}", message.unwrap_or(&unknown).trim(), raw.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ending(status: u16, body: Value) -> Option<Ending> {
        read(status, &body).map(|it| it.ending)
    }

    #[test]
    fn limit_of_an_account_is_no_overflow_whatever_its_status_and_words() {
        let error =
            |status, message: &str| ending(status, json!({ "error": { "message": message } }));
        // Groq, as in github.com/continuedev/continue/issues/10218, and a proxy's limit on bodies.
        assert_eq!(
            error(
                413,
                "Request too large on tokens per minute (TPM): Limit 12000, Requested 14137"
            ),
            None
        );
        assert_eq!(error(413, "Request Entity Too Large"), None);
        assert_eq!(error(400, "Too many tokens per day"), None);
        assert_eq!(error(400, "tools[0].function.name: string too long"), None);
        for message in [
            "This model's maximum prompt length is 131072",
            "exceeds the maximum allowed input length",
        ] {
            assert_eq!(error(400, message), Some(Ending::Overflow));
        }
    }

    #[test]
    fn gateways_failure_under_status_200_is_no_answer_and_its_wrapped_overflow_is_one() {
        let failed = json!({ "message": { "content": "a" }, "error": { "message": "lost" } });
        for choice in [failed, json!({ "message": { "content": null }, "finish_reason": "stop" })] {
            assert_eq!(ending(200, json!({ "choices": [choice] })), None);
        }
        assert_eq!(
            ending(200, json!({ "error": { "code": 429, "message": "Too many tokens" } })),
            None
        );
        // OpenRouter, as in github.com/cline/cline/issues/13194.
        let metadata =
            json!({ "raw": "{\"message\": \"maximum context length is 262144 tokens\"}" });
        let error = json!({ "message": "Provider returned error", "metadata": metadata });
        assert_eq!(ending(400, json!({ "error": error })), Some(Ending::Overflow));
    }

    #[test]
    fn answer_that_ends_in_an_unknown_way_is_none() {
        let body = |reason: &str| json!({ "choices": [{ "message": { "content": "a" }, "finish_reason": reason }] });
        for reason in
            ["insufficient_system_resource", "aborted", "error", "content_filter: RECITATION"]
        {
            assert_eq!(ending(200, body(reason)), None, "{reason}");
        }
        assert!(is_declined(&body("content_filter: RECITATION")) && !is_declined(&body("aborted")));
        assert_eq!(ending(200, json!({ "content": [], "stop_reason": "refusal" })), None);
        assert_eq!(
            (ending(200, body("STOP")), ending(200, body("length"))),
            (Some(Ending::Whole), Some(Ending::CutOff))
        );
    }

    #[test]
    fn anthropics_calls_are_read_and_answered_together_with_a_mark_for_its_cache() {
        let call = |id: &str| json!({ "type": "tool_use", "id": id, "name": "bash", "input": { "command": "ls" } });
        let counts = json!({ "input_tokens": 2, "cache_read_input_tokens": 8, "output_tokens": 1 });
        let body = json!({ "content": [call("a"), call("b")], "stop_reason": "tool_use", "usage": counts });
        let Answered { calls, message, usage, .. } = read(200, &body).unwrap();
        assert_eq!(
            (calls[1].command(), usage.unwrap().cached_tokens, usage.unwrap().input_tokens),
            (Some("ls"), 8, 10)
        );
        let result =
            |id: &str| Message { answers: Some(id.into()), ..Message::new("tool", "out".into()) };
        let said = Message { as_given: message, ..Message::new("assistant", String::new()) };
        let sent = anthropic_messages(&[
            Message::new("user", "do".into()),
            said,
            result("a"),
            result("b"),
        ]);
        assert_eq!((sent.len(), &sent[1]["content"]), (3, &body["content"]));
        assert_eq!(sent[2]["content"][1]["tool_use_id"], "b");
        assert_eq!(sent[2]["content"][1]["cache_control"]["type"], "ephemeral");
    }
}
