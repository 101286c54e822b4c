//! Splits a text into its paragraphs and its blocks of code.

use std::sync::LazyLock;

use regex::Regex;

pub(crate) static HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:#{1,6} .*|\*\*[^*]+\*\*:?)\s*$"));

pub(crate) fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a test uses every pattern")
}

/// Fills in a template. The text ends with one line end.
pub(crate) fn render(template: &str, values: &serde_json::Value) -> anyhow::Result<String> {
    let mut templates = minijinja::Environment::new();
    templates.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build()?);
    Ok(format!("{}\n", templates.render_str(template, minijinja::value::Serde(values))?.trim()))
}

pub(crate) struct Block<'a> {
    pub text: &'a str,
    pub is_code: bool,
}

/// Fenced code, headings and paragraphs, with every byte in one of them.
pub(crate) fn blocks(text: &str) -> Vec<Block<'_>> {
    let (mut blocks, mut start, mut at, mut fence) = (Vec::new(), 0, 0, None::<&str>);
    let mut cut = |end: usize, is_code| {
        blocks.extend((start < end).then(|| Block { text: &text[start..end], is_code }));
        start = end;
    };
    for line in text.split_inclusive('\n') {
        let (bare, end) = (line.trim(), at + line.len());
        let marks = &bare[..bare.len() - bare.trim_start_matches(['`', '~']).len()];
        match fence {
            Some(open) if bare == marks && marks.starts_with(open) => {
                cut(end, true);
                fence = None;
            }
            None if marks.len() >= 3 && !bare[marks.len()..].contains('`') => {
                cut(at, false);
                fence = Some(marks);
            }
            None if HEADING.is_match(bare) => {
                cut(at, false);
                cut(end, false);
            }
            None if bare.is_empty() => cut(end, false),
            _ => {}
        }
        at = end;
    }
    cut(at, fence.is_some());
    blocks
}
