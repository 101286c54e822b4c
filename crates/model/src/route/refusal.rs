//! What a request may not ask of a provider: anything that has it fetch from the web, where the fix is,
//! or that reads what the key's owner has stored.

use serde_json::Value;

use crate::transcript::list;

/// Fields that turn on a search, a remote tool or another model, or that name what is stored.
const FIELDS: [&str; 16] = [
    "web_search_options",
    "web_search",
    "search_parameters",
    "search_options",
    "enable_search",
    "mcp_servers",
    "plugins",
    "data_sources",
    "connectors",
    "compound_custom",
    "extra_body",
    "models",
    "preset",
    "container",
    "conversation",
    "prompt",
];
/// How the types of those tools start that the agent runs itself.
const OWN_TOOLS: [&str; 8] = [
    "function",
    "custom",
    "bash_",
    "text_editor_",
    "memory_",
    "computer",
    "local_shell",
    "apply_patch",
];
/// What a tool with no type has. Google names its own tools by other keys.
const TOOL_KEYS: [&str; 3] = ["function", "name", "functionDeclarations"];

fn is_own(tool: &Value) -> bool {
    match tool["type"].as_str() {
        Some("namespace") => list(&tool["tools"]).iter().all(is_own),
        Some(kind) => OWN_TOOLS.iter().any(|it| kind.starts_with(it)),
        None => TOOL_KEYS.iter().any(|it| tool.get(it).is_some()),
    }
}

/// Whether a part of a message is to be fetched by its address or its id. The arguments of a call are only text.
fn names_a_source(value: &Value) -> bool {
    let is_remote = |it: &Value| it.as_str().is_some_and(|it| !it.starts_with("data:"));
    match value {
        Value::Array(items) => items.iter().any(names_a_source),
        Value::Object(_) if value["type"] == "tool_use" => false,
        Value::Object(fields) => fields.iter().any(|(name, it)| {
            let is_source = name == "url" || name.ends_with("_url") || name == "file_id";
            is_source && is_remote(it)
                || name == "file_data" && it.as_str().is_some_and(|it| it.starts_with("http"))
                || names_a_source(it)
        }),
        _ => false,
    }
}

/// Why a request is not passed on.
pub fn refusal(body: &Value) -> Option<String> {
    let is_set = |name: &&&str| !matches!(&body[**name], Value::Null | Value::Bool(false));
    if let Some(field) = FIELDS.iter().find(is_set) {
        return Some(format!("`{field}` is not allowed in an episode"));
    } else if let Some(tool) = list(&body["tools"]).iter().find(|it| !is_own(it)) {
        let kind = tool["type"].as_str().unwrap_or("such");
        return Some(format!(
            "`tools`: the provider would run {kind:.60} tools, and that is not allowed in an episode"
        ));
    }
    let field = ["messages", "input", "system"].into_iter().find(|it| names_a_source(&body[it]))?;
    Some(format!("`{field}` names a file that the provider would fetch. Send its content instead"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn own_tools_and_inline_images_pass_and_whatever_the_provider_fetches_does_not() {
        let with_part =
            |part: Value| json!({ "messages": [{ "role": "user", "content": [part] }] });
        for body in [
            json!({ "tools": [{ "type": "function", "function": { "name": "web_search" } }, { "name": "Bash" }] }),
            json!({ "tools": [{ "type": "text_editor_20250728", "name": "edit" }], "enable_search": false }),
            with_part(
                json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,AA" } }),
            ),
            with_part(json!({ "type": "tool_use", "input": { "url": "https://example.org" } })),
        ] {
            assert_eq!(refusal(&body), None, "{body}");
        }
        for body in [
            json!({ "tools": [{ "type": "web_search_20250305", "name": "web_search" }] }),
            json!({ "tools": [{ "type": "mcp", "server_url": "https://example.org" }] }),
            json!({ "tools": [{ "google_search": {} }] }),
            json!({ "web_search_options": {} }),
            with_part(
                json!({ "type": "image_url", "image_url": { "url": "https://example.org/a" } }),
            ),
            with_part(
                json!({ "type": "document", "source": { "type": "url", "url": "https://example.org" } }),
            ),
            json!({ "input": [{ "content": [{ "type": "input_file", "file_id": "file-1" }] }] }),
        ] {
            assert!(refusal(&body).is_some(), "{body}");
        }
    }
}
