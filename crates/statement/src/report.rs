//! Writes a bug report around examples that have been run, in one of several forms.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Value};
use regex::Regex;
use serde::Serialize;
use swemill_example::COMMENT_MARKS;
use swemill_example::output::without_frames;
use swemill_model::answer::fenced;
use swemill_syntax::Language;
use swemill_task::{Claim, Example, Problem, Recipe, Script, StatementDetail, TreeId, digest};

use crate::markdown::{blocks, pattern};

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../templates/report/", $name, ".md.j2")))),*] };
}

const PARTS: &str = include_str!("../templates/report/parts.md.j2");
const TEMPLATES: [(&str, &str); 9] = templates!(
    "headings",
    "fields",
    "prose",
    "terse",
    "question",
    "symptom",
    "several",
    "after_words",
    "after_request"
);
/// Each as often as real issues have its like.
const FORMS: [&str; 8] =
    ["headings", "headings", "fields", "prose", "prose", "prose", "terse", "question"];
/// What stands between people's words on a real change and its example.
const AFTER_WORDS: &str = "\n\n## What happens now";

static MEMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[\w)]\.([a-z]\w{2,})$"));
/// How the first release began a report.
static OLD_FORM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\A# .*\n\n(?s:.*)\bI (?:would )?expect(?:ed)? (?:it to|the last check|every check)")
});
static SILENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"no exception|DID NOT RAISE|no panic|Missing expected|got <nil>|is_err\(\)|did not (?:throw|panic)",
    )
});

#[derive(Serialize)]
struct Case<'a> {
    #[serde(flatten)]
    claim: &'a Claim,
    is_call: bool,
    /// The field of a result that is checked, as `status` is of `response.status`.
    member: &'a str,
    /// Whether an error that is due is missing altogether.
    is_silent: bool,
    code: String,
    output: String,
}

/// The block that holds a script. Its first line says where to save it.
pub(crate) fn script_block(script: &Script) -> String {
    match script.path.is_empty() {
        true => fenced(&script.command, "bash"),
        false => fenced(&script.code, Language::of_path(&script.path).map_or("", |it| it.name)),
    }
}

/// The block that holds its output, after the command if the script is a file.
pub(crate) fn output_block(script: &Script, output: &str, detail: StatementDetail) -> String {
    let output = if detail == StatementDetail::Traceback {
        output.to_owned()
    } else {
        without_frames(output)
    };
    match script.path.is_empty() {
        true => fenced(&output, "text"),
        false => fenced(format!("$ {}\n{output}", script.command).trim_end(), "console"),
    }
}

fn case(example: &Example, detail: StatementDetail) -> Case<'_> {
    let Example { script, output, claim, .. } = example;
    Case {
        claim,
        is_call: claim.actual.ends_with(')')
            && (claim.stands_alone || detail != StatementDetail::Symptom),
        member: MEMBER
            .captures(&claim.actual)
            .and_then(|it| it.get(1))
            .map_or("", |it| it.as_str()),
        is_silent: SILENT.is_match(&without_frames(output)),
        code: script_block(script),
        output: output_block(script, output, detail),
    }
}

fn inline_code(text: &str) -> String {
    let ticks = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let gap = if text.starts_with('`') || text.ends_with('`') { " " } else { "" };
    format!("{ticks}{gap}{text}{gap}{ticks}")
}

fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    let is_word = ["the ", "it ", "what "].iter().any(|it| text.starts_with(it));
    letters
        .next()
        .filter(|_| is_word)
        .map_or(text.to_owned(), |it| it.to_uppercase().chain(letters).collect())
}

fn draw(seed: &str, key: &str) -> usize {
    usize::from_str_radix(&digest([seed, key])[..6], 16).unwrap_or_default()
}

/// A block of code that people have left open would take in all that follows.
fn closed(words: &str) -> String {
    let followed = format!("{words}\n\nmore");
    let open = blocks(&followed).pop().filter(|it| it.is_code).map(|it| it.text.trim_start());
    let fence = open.map(|it| &it[..it.len() - it.trim_start_matches(['`', '~']).len()]);
    fence.map_or(words.to_owned(), |fence| format!("{words}\n{fence}"))
}

/// Parts that a form leaves out must leave no gap.
fn tidied(text: &str) -> String {
    let tidy = |block: crate::markdown::Block<'_>| match block.is_code {
        true => block.text.trim().to_owned(),
        false => Vec::from_iter(block.text.trim().lines().map(str::trim)).join("\n"),
    };
    Vec::from_iter(blocks(text).into_iter().map(tidy).filter(|it| !it.is_empty())).join("\n\n")
}

/// Writes the statement that needs no model from a task's words and examples. Its start tree picks the form.
pub fn write(
    problem: &mut Problem,
    environment: &swemill_task::Environment,
    start: &TreeId,
) -> Result<()> {
    problem.set_plain(&text(
        problem,
        &environment.repository.name,
        &environment.recipe,
        start.as_str(),
    )?);
    Ok(())
}

fn text(problem: &Problem, repository: &str, recipe: &Recipe, seed: &str) -> Result<String> {
    let detail = problem.shown_detail();
    let (words, shows_code) = (closed(problem.words.trim()), detail != StatementDetail::Symptom);
    let cases = Vec::from_iter(problem.examples.iter().map(|it| case(it, detail)));
    let form = match cases.len() {
        0 => return Ok(format!("{words}\n")),
        _ if problem.words_suffice && !shows_code => return Ok(format!("{words}\n")),
        _ if !words.is_empty() && problem.source == swemill_task::Voice::Template => {
            "after_request"
        }
        _ if !words.is_empty() => "after_words",
        1 if shows_code => FORMS[draw(seed, "form") % FORMS.len()],
        1 => "symptom",
        _ => "several",
    };
    let mut templates = Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    templates.add_filter("code", inline_code);
    templates.add_filter("sentence", sentence);
    let seed = seed.to_owned();
    templates.add_function("pick", move |key: &str, options: Vec<Value>| {
        options.get(draw(&seed, key) % options.len().max(1)).cloned().unwrap_or_default()
    });
    let template = TEMPLATES.iter().find(|it| it.0 == form).map_or("", |it| it.1);
    let subjects =
        BTreeSet::from_iter(cases.iter().map(|it| &it.claim.subject).filter(|it| !it.is_empty()));
    let tools = recipe.toolchain.first().filter(|it| it.contains('='));
    let values = serde_json::json!({
        "project": repository.rsplit('/').next(),
        "tools": tools.map(|it| it.replace("-nocgo", "").replace(['=', '*'], " ").trim().to_owned()),
        "raise": match &*recipe.language {
            "go" | "rust" => "return",
            "python" => "raise",
            _ => "throw",
        },
        "shows_code": shows_code,
        "subjects": Vec::from_iter(subjects.into_iter().take(3)),
        "case": cases.first(),
        "cases": cases,
    });
    let report = tidied(&templates.render_str(&format!("{PARTS}{template}"), Serde(&values))?);
    Ok(format!("{}\n", format!("{words}\n\n{report}").trim()))
}

/// For a task of an earlier version, which has kept only its statement: what people wrote in it.
pub fn words_of(problem: &Problem) -> &str {
    let plain = problem.plain.as_deref().unwrap_or(problem.told());
    match plain.split_once(AFTER_WORDS) {
        Some((words, _)) => words,
        None if problem.source == swemill_task::Voice::Template
            || problem.plain.is_some() && OLD_FORM.is_match(plain) =>
        {
            ""
        }
        None => plain,
    }
}

/// Each fenced block's language and content.
fn code_in(text: &str) -> Vec<(String, String)> {
    let fenced = |block: &crate::markdown::Block<'_>| {
        let (head, rest) = block.text.trim().split_once('\n')?;
        let code = rest.rsplit_once('\n').map_or("", |it| it.0);
        Some((head.trim_matches(['`', '~', ' ']).to_lowercase(), code.to_owned()))
    };
    blocks(text).iter().filter(|it| it.is_code).filter_map(fenced).collect()
}

fn named_file(code: &str) -> Option<&str> {
    Some(code.lines().next()?.split_once(' ').filter(|it| COMMENT_MARKS.contains(&it.0))?.1.trim())
}

/// Those of [`scripts_in`], and each block with no command that names a file of the same type as a
/// `known` example, which is then run as that one is.
pub fn scripts_like(text: &str, known: &[Example]) -> Vec<Script> {
    let mut scripts = scripts_in(text);
    let like = |code: &str| {
        let path = named_file(code)
            .filter(|it| it.chars().all(|it| it.is_alphanumeric() || "._-/".contains(it)))?;
        let ending = &path[path.rfind('.')?..];
        let own = &known.iter().find(|it| it.script.path.ends_with(ending))?.script;
        let command = own.command.replace(&own.path, path);
        let is_run = own.path == path || command != own.command;
        is_run.then(|| Script { path: path.to_owned(), code: format!("{code}\n"), command })
    };
    for script in code_in(text).iter().filter_map(|it| like(&it.1)) {
        if scripts.iter().all(|it| it.code != script.code) {
            scripts.push(script);
        }
    }
    scripts
}

/// The examples that a text prints in the form of [`script_block`] and [`output_block`].
pub fn scripts_in(text: &str) -> Vec<Script> {
    let blocks = code_in(text);
    let script = |pair: &[(String, String)]| {
        let [(kind, code), (next_kind, output)] = pair else { return None };
        if kind == "bash" && next_kind == "text" {
            return Some(Script { command: code.clone(), ..Script::default() });
        }
        let command =
            output.strip_prefix("$ ").filter(|_| next_kind == "console")?.lines().next()?;
        Some(Script {
            path: named_file(code)?.to_owned(),
            code: format!("{code}\n"),
            command: command.to_owned(),
        })
    };
    blocks.windows(2).filter_map(script).collect()
}

#[cfg(test)]
mod tests {
    use swemill_task::{ExampleKind, Relation};

    use super::*;

    fn report(words: &str, seed: usize) -> String {
        let script = Script {
            path: "a.py".into(),
            code: "# a.py\nf('```')\n".into(),
            command: "python a.py".into(),
        };
        let text = |it: &str| it.to_owned();
        let claim = Claim {
            relation: Relation::Equals,
            actual: text("f('`')"),
            stands_alone: true,
            expected: text("1"),
            seen: text("2"),
            subject: text("f"),
            ..Claim::default()
        };
        let examples = vec![Example {
            kind: ExampleKind::Script,
            script: script.clone(),
            output: text("got 2"),
            claim,
        }];
        let recipe = "language='python'\ntoolchain=[]\ntest={runner='pytest',command='x'}\npaths={source=[],tests=[]}";
        let problem = Problem {
            words: text(words),
            examples,
            source: swemill_task::Voice::Commit,
            ..Problem::default()
        };
        let report =
            super::text(&problem, "a/b", &Recipe::parse(recipe).unwrap(), &seed.to_string())
                .unwrap();
        assert_eq!(scripts_in(&report), [script], "{report}");
        report
    }

    #[test]
    fn every_form_prints_the_script_whole_and_says_what_was_expected_and_seen() {
        let reports = BTreeSet::from_iter((0..60).map(|seed| report("", seed)));
        assert!(reports.len() > 50);
        for report in reports {
            assert!(
                report.starts_with("# ")
                    && ["``f('`')``", "`1`", "`2`"].iter().all(|it| report.contains(it)),
                "{report}"
            );
        }
        assert!(
            report("It fails:\n\n~~~\nopen", 0)
                .starts_with("It fails:\n\n~~~\nopen\n~~~\n\n## What")
        );
    }
}
