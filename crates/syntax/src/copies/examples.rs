//! Reads an example in documentation as a test.

use swemill_task::{CopyEdit, CopyPlace, Piece};

use super::cases::Case;
use super::literals::{Literal, Role};
use super::{TestParts, TestSource};
use crate::hide::examples_at;
use crate::language::ExampleStyle;
use crate::{Language, Outline, Span, examples, lines};

/// What the fence that opens an example is read as.
const FUNCTION: &[u8] = b"fn a(){";

impl TestParts {
    /// `line` is one of the example's, as a runner gives it.
    pub fn read_example(source: &TestSource<'_>, line: usize) -> Option<Self> {
        let language = Language::of_path(source.path)?;
        let found = examples_at(&Outline::read(language, source.text)?, source.names, line);
        let (doc, first) = found.first()?.clone();
        let mut parts = match language.manifest.examples {
            ExampleStyle::Fenced => fenced(source, &first)?,
            ExampleStyle::Prompt => prompts(language, source, doc, found.iter().map(|it| &it.1)),
        };
        let piece = parts.pieces.first_mut()?;
        piece.name_ends.clear();
        piece.place = CopyPlace::Holder(language.manifest.example_holder.clone()?);
        piece.separator = String::from_utf8_lossy(lines::ending(source.text)).into_owned();
        parts.is_named_elsewhere = true;
        Some(parts).filter(|it| !it.cases.is_empty())
    }
}

/// Blanks all but the example's code, and reads that as a function. Every byte keeps its place.
fn fenced(source: &TestSource<'_>, example: &Span) -> Option<TestParts> {
    let all = lines::spans(source.text, example);
    let [opening, inner @ .., closing] = &all[..] else { return None };
    let mut text =
        Vec::from_iter(source.text.iter().map(|it| if *it == b'\n' { b'\n' } else { b' ' }));
    for line in inner {
        let own = source.text[line.clone()].trim_ascii_end();
        let code = examples::prose(own);
        // rustdoc runs a line that starts so, and does not show it.
        let code = code.strip_prefix(b"# ").unwrap_or(if code == b"#" { b"" } else { code });
        text[line.start + own.len() - code.len()..][..code.len()].copy_from_slice(code);
    }
    let start = opening.start + lines::indentation(source.text, opening.start).len();
    let end = closing.start + source.text[closing.clone()].trim_ascii_end().len();
    text.get_mut(start..start + FUNCTION.len())
        .filter(|it| !it.contains(&b'\n'))?
        .copy_from_slice(FUNCTION);
    text[end - 1] = b'}';
    let mut parts =
        TestParts::read(&TestSource { text: &text, names: &["a".to_owned()], ..*source })?;
    parts.failures.iter_mut().for_each(|it| it.text = it.text.replace(['\r', '\n'], " "));
    // The documentation of a whole file becomes that of the item which holds the copy.
    let marks = all.iter().map(|it| it.start + lines::indentation(source.text, it.start).len());
    let marks = marks.filter(|at| source.text[*at..].starts_with(b"//!"));
    parts.always =
        marks.map(|at| CopyEdit { piece: 0, span: at + 2..at + 3, text: "/".to_owned() }).collect();
    Some(parts)
}

/// One prompt, with the output that follows it.
struct Step {
    code: Span,
    output: Span,
}

fn prompts<'a>(
    language: &'static Language,
    source: &TestSource<'_>,
    doc: Span,
    examples: impl Iterator<Item = &'a Span>,
) -> TestParts {
    let text = source.text;
    let mut steps: Vec<Step> = Vec::new();
    for line in examples.flat_map(|it| lines::spans(text, it)) {
        let own = text[line.clone()].trim_ascii_start();
        match steps.last_mut().filter(|_| !own.starts_with(b">>>")) {
            Some(step) if own.starts_with(b"...") && step.output.is_empty() => {
                (step.code.end, step.output) = (line.end, line.end..line.end);
            }
            Some(step) => step.output.end = line.end,
            None => steps.push(Step { output: line.end..line.end, code: line }),
        }
    }
    let mut literals = Vec::new();
    let mut read = |span: &Span, role| {
        let own = str::from_utf8(&text[span.clone()]).unwrap_or_default();
        let first = literals.len();
        literals.extend(Literal::all_in(own, span.start, role));
        first..literals.len()
    };
    let edit = |span: Span, text: &str| CopyEdit { piece: 0, span, text: text.to_owned() };
    let (mut cases, mut earlier) = (Vec::new(), Vec::new());
    for Step { code, output } in &steps {
        let mut words = lines::words(&text[code.clone()]).flat_map(str::from_utf8);
        let inputs =
            read(code, if words.any(source.is_library) { Role::Argument } else { Role::Unknown });
        let shown = text[output.clone()].trim_ascii();
        if shown.is_empty() {
            earlier.splice(..0, inputs);
            continue;
        }
        let is_about_errors = shown.starts_with(b"Traceback");
        let expected = read(output, if is_about_errors { Role::Ignored } else { Role::Expected });
        let others = steps.iter().filter(|it| !it.output.is_empty() && it.code != *code);
        let start = output.start + lines::indentation(text, output.start).len();
        let other_value = language.manifest.checks.other_value.iter();
        cases.push(Case {
            span: code.start..output.end,
            lines: lines::number(text, code.start)..=lines::number(text, output.start),
            table: None,
            alone: others.map(|it| edit(it.code.start..it.output.end, "")).collect(),
            literals: inputs.chain(expected).chain(earlier.iter().copied()).collect(),
            contradictions: other_value.map(|it| edit(start..start + shown.len(), it)).collect(),
            doubtful: Vec::new(),
            is_about_errors,
        });
    }
    let piece = Piece {
        path: source.path.to_owned(),
        span: doc,
        name_ends: Vec::new(),
        separator: String::new(),
        place: CopyPlace::Beside,
    };
    TestParts::without_function(language, vec![piece], cases, literals)
}
