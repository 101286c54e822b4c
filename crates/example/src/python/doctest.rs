//! Writes the prompts of an example in documentation as statements and checks.

use swemill_syntax::{Language, example_excerpt};

use super::is_literal;
use crate::code::{Code, indented};
use crate::walk::Walk;

/// A prompt's code, and the output that follows it.
type Prompt = (String, Vec<String>);

fn prompts(lines: &[String]) -> Vec<Prompt> {
    let (mut prompts, mut is_open) = (Vec::<Prompt>::new(), false);
    for line in lines.iter().map(|it| it.trim()) {
        match (line.strip_prefix(">>> "), prompts.last_mut().filter(|_| is_open)) {
            (Some(code), _) => prompts.push((code.to_owned(), Vec::new())),
            (None, Some((code, output))) if line.starts_with("...") && output.is_empty() => {
                *code += &format!("\n{}", line.get(4..).unwrap_or_default());
            }
            (None, Some((_, output))) if !line.is_empty() => {
                output.push(line.replace("<BLANKLINE>", ""))
            }
            _ => {}
        }
        is_open = line.starts_with(">>> ") || is_open && !line.is_empty();
    }
    prompts
}

fn statement(python: &'static Language, (code, output): &Prompt) -> Option<String> {
    let like = Code::file(python, "", "")?;
    let (wanted, expression) = (output.join("\n"), like.parse_expression(&format!("{code}\n")));
    Some(match expression.filter(|_| !wanted.is_empty()) {
        _ if wanted.starts_with("Traceback") => {
            let error = output.last()?.split(':').next()?;
            format!("with raises({error}):\n{}", indented(code, "    "))
        }
        Some(call)
            if call.callee().is_some_and(|it| it == "print") && call.arguments().len() == 1 =>
        {
            format!("assert str({}) == {wanted:?}", call.arguments()[0].text())
        }
        Some(value) if is_literal(&like, &wanted) => {
            format!("assertEqual({}, {wanted})", value.text())
        }
        Some(value) => format!("assert repr({}) == {wanted:?}", value.text()),
        None => code.clone(),
    })
}

/// Up to the prompt that fails, if that is known. `None` for a test that is no such example.
pub fn as_statements(walk: &Walk<'_>) -> Option<String> {
    let (site, python) = (&walk.test.site, Language::named("python")?);
    let (line, text) = (site.example?, walk.project.text(&site.path));
    let lines = match site.path.ends_with(".py") {
        true => example_excerpt(python, text.as_bytes(), &site.names, line)?.steps,
        false => text.lines().map(str::to_owned).collect(),
    };
    let mut prompts = prompts(&lines);
    let failing = walk.test.failure.message.strip_prefix(">>> ").and_then(|it| it.lines().next());
    if let Some(at) = prompts.iter().position(|it| it.0.lines().next() == failing) {
        // Of the earlier prompts, only the effects matter.
        prompts.truncate(at + 1);
        prompts[..at].iter_mut().for_each(|it| it.1.retain(|it| it.starts_with("Traceback")));
        prompts.retain(|it| it.1.len() != 1 || !it.1[0].starts_with("Traceback"));
    }
    Some(Vec::from_iter(prompts.iter().filter_map(|it| statement(python, it))).join("\n"))
}
