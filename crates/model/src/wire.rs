//! The bodies of requests and replies, in OpenAI's protocol and in Anthropic's.

use serde_json::{Value, json};
use swemill_task::{Ending, Usage};

use crate::Request;
use crate::provider::Protocol;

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
    json!({ "model": request.model.name, "messages": request.messages, limit: most_tokens })
}

pub(crate) struct Answered {
    pub text: String,
    pub ending: Ending,
    /// `None` if the server does not say.
    pub usage: Option<Usage>,
}

/// `None` if it is neither an answer nor an overflow.
pub(crate) fn read(status: u16, body: &Value) -> Option<Answered> {
    let choice = &body["choices"][0];
    if status != 200
        || !choice["message"].is_object() && !body["content"].is_array()
        || choice["finish_reason"] == "error"
    {
        let text = complaint(body);
        let signs = [
            "context length",
            "context_length",
            "context size",
            "context window",
            "context limit",
            "too long",
            "too many tokens",
            "maximum number of tokens",
            "max_model_len",
            "maximum model length",
        ];
        let is_overflow = status == 413
            || ![408, 429].contains(&status)
                && signs
                    .iter()
                    .filter(|it| status < 500 || it.starts_with("context"))
                    .any(|it| text.to_lowercase().contains(it));
        return is_overflow.then(|| Answered {
            text,
            ending: Ending::Overflow,
            usage: Some(Usage { requests: 1, ..Usage::default() }),
        });
    }
    let content = choice["message"].get("content").unwrap_or(&body["content"]);
    let parts = content.as_array().into_iter().flatten().filter(|it| it["type"] == "text");
    let text =
        content.as_str().into_iter().chain(parts.filter_map(|it| it["text"].as_str())).collect();
    let reason = choice["finish_reason"].as_str().or(body["stop_reason"].as_str());
    let is_cut = matches!(
        reason,
        Some(
            "length"
                | "max_tokens"
                | "model_length"
                | "model_context_window_exceeded"
                | "content_filter"
        )
    );
    let counts = &body["usage"];
    let sum = |names: &[&str]| {
        names.iter().filter_map(|it| counts[it].as_u64()).reduce(u64::saturating_add)
    };
    let input = sum(&["prompt_tokens"]).or(sum(&[
        "input_tokens",
        "cache_creation_input_tokens",
        "cache_read_input_tokens",
    ]));
    let usage = input.zip(sum(&["completion_tokens"]).or(sum(&["output_tokens"]))).map(
        |(input_tokens, output)| Usage {
            requests: 1,
            input_tokens,
            // Some servers count reasoning in the total alone.
            output_tokens: output
                .max(sum(&["total_tokens"]).unwrap_or(0).saturating_sub(input_tokens)),
            cost: counts["cost"].as_f64().filter(|it| *it >= 0.0),
        },
    );
    Some(Answered { text, ending: if is_cut { Ending::CutOff } else { Ending::Whole }, usage })
}

/// What an error's body says, with its code.
pub(crate) fn complaint(body: &Value) -> String {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").filter(|it| !it.is_null()).unwrap_or(body);
    let message = error["message"].as_str().or(error["detail"].as_str()).or(error.as_str());
    let code = error["code"].as_str().map_or(String::new(), |it| format!(" ({it:.60})"));
    format!("{:.400}{code}", message.unwrap_or("no reason given").trim())
}
