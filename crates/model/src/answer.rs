//! Finds what was asked for in an answer, among reasoning and chat, and fits text into a prompt.

use serde_json::{Map, Value};

/// Some servers leave the opening tag in the prompt, and a model can fail to close one.
pub fn without_reasoning(text: &str) -> &str {
    for tag in ["think", "thinking", "reasoning"] {
        let is_open = text.trim_start().starts_with(&format!("<{tag}>"));
        // Code can hold the tag too, so it counts only before any fence, or after an opening one.
        match text.split_once(&format!("</{tag}>")) {
            Some((before, after))
                if is_open || before.matches("```").count() % 2 == 0 && before.ends_with('\n') =>
            {
                return after;
            }
            None if is_open => return "",
            _ => {}
        }
    }
    text
}

pub struct Block<'a> {
    /// The word after the opening fence, in lower case.
    pub kind: String,
    pub code: &'a str,
    /// Where it lies in the text, with its fences.
    pub range: std::ops::Range<usize>,
}

/// The fenced blocks. A fence that is indented further than the opening one is part of the code.
pub fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut open, mut at) =
        (Vec::new(), None::<(usize, usize, String, [usize; 2])>, 0);
    for line in text.split_inclusive('\n') {
        let (bare, indent) = (line.trim(), line.len() - line.trim_start().len());
        let rest = bare.trim_start_matches('`');
        let marks = bare.len() - rest.len();
        if let Some((_, _, kind, [fence, start])) =
            open.take_if(|it| rest.is_empty() && marks >= it.0 && indent <= it.1)
        {
            blocks.push(Block { kind, code: &text[start..at], range: fence..at + line.len() });
        } else if open.is_none() && marks >= 3 && !rest.contains('`') {
            open = Some((marks, indent, rest.trim().to_lowercase(), [at, at + line.len()]));
        }
        at += line.len();
    }
    blocks.extend(open.map(|(_, _, kind, [fence, start])| Block {
        kind,
        code: &text[start..],
        range: fence..text.len(),
    }));
    blocks
}

/// What stands between `<name>` and `</name>`, each time, without the line ends next to the tags.
pub fn tagged<'a>(text: &'a str, name: &str) -> Vec<&'a str> {
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    let parts = text
        .split_inclusive(&*close)
        .filter_map(|it| Some(it.strip_suffix(&*close)?.rsplit_once(&*open)?.1));
    parts
        .map(|it| it.strip_prefix('\n').unwrap_or(it))
        .map(|it| it.strip_suffix('\n').unwrap_or(it))
        .collect()
}

/// The code, if all of `text` is one fenced block.
pub fn unfenced(text: &str) -> &str {
    match &blocks(text)[..] {
        [block] if text.trim().starts_with("```") && text.trim().ends_with("```") => block.code,
        _ => text,
    }
}

/// The last JSON object that has `key`, with its keys in lower case.
pub fn object(text: &str, key: &str) -> Option<Map<String, Value>> {
    text.rmatch_indices('{').take(200).find_map(|(at, _)| {
        let fields: Map<_, _> =
            serde_json::Deserializer::from_str(&text[at..]).into_iter().next()?.ok()?;
        Some(Map::from_iter(fields.into_iter().map(|(name, it)| (name.to_lowercase(), it))))
            .filter(|it| it.contains_key(key))
    })
}

/// In a fence that nothing inside can close.
pub fn fenced(code: &str, language: &str) -> String {
    let fence = "`".repeat(code.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", code.trim_end())
}

/// The start and the end of a text that has more than `most` bytes.
pub fn shortened(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let (head, tail) =
        (text.floor_char_boundary(most / 2), text.ceil_char_boundary(text.len() - most / 2));
    format!("{}\n[... {} bytes are left out ...]\n{}", &text[..head], tail - head, &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_goes_and_code_that_names_its_tag_stays() {
        assert_eq!(without_reasoning("<think>```\na\n```</think>b"), "b");
        assert_eq!(without_reasoning("a\n</think>b"), "b");
        assert_eq!(without_reasoning("<think>```\na\n```"), "");
        assert_eq!(without_reasoning("```\nx = '</think>'\n```"), "```\nx = '</think>'\n```");
    }

    #[test]
    fn block_keeps_the_fences_of_a_docstring() {
        let found = blocks(
            "So:\n```Python\ndef f():\n    'a\n    ```\n    f()\n    ```\n    b'\n```\nand\n```\nb",
        );
        assert_eq!(
            (&*found[0].kind, found[0].code.lines().count(), found[1].code),
            ("python", 6, "b")
        );
    }

    #[test]
    fn last_object_with_the_key_is_the_answer() {
        let text = r#"Like {"score": 0}? No. ```json {"Score": 2, "more": {"a": "}"}} ``` {oops"#;
        assert_eq!(object(text, "score").unwrap()["score"], 2);
        assert_eq!(tagged("Use <a>: <a>\nb\n</a><a>c", "a"), ["b"]);
    }
}
