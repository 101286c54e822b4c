//! The statement of a `build` task: an overview of the project, and a contract for each function.

use std::collections::BTreeSet;

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use serde::Serialize;
use serde_json::json;
use swemill_leak::Answer;
use swemill_model::Models;
use swemill_model::agent::Outcome;
use swemill_model::answer::{fenced, shortened, tagged};
use swemill_syntax::{Item, ItemKind, Language, Outline, Span, encloses, lines};
use swemill_task::{
    Failure, ModelStage, Rejected, Rejection, Site, Task, Written, unless_rejected,
};

use crate::Fix;
use crate::examples::{Example, examples};
use crate::markdown::blocks;

/// In bytes: of the overview, and of one contract's documentation.
const ABOUT: usize = 900;
const DOCS: usize = 2500;
/// Documentation with fewer bytes is thin.
const AMPLE: usize = 300;
/// What a model is shown of the solution and of the tests, in bytes. A larger task keeps the plain document.
const READ: usize = 60_000;
const TRIES: usize = 3;

/// A function that has a placeholder for a body, as it stands in the tree with all its tests and documentation.
pub struct Stub<'a> {
    pub path: &'a str,
    pub name: &'a str,
    pub text: &'a [u8],
    pub span: Span,
    pub body: Span,
}

#[derive(Serialize)]
struct Contract {
    name: String,
    signature: String,
    docs: String,
    examples: Vec<String>,
    /// What a test calls it by.
    #[serde(skip)]
    called: String,
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    about: String,
    contracts: Vec<Contract>,
}

pub struct Requirements<'a> {
    pub project: &'a str,
    pub is_whole: bool,
    pub stubs: &'a [Stub<'a>],
    /// Whether the project defines a name.
    pub defines: &'a dyn Fn(&str) -> bool,
}

/// Comments or a docstring as plain lines.
fn prose(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace("\r\n", "\n");
    let bare = text
        .trim()
        .trim_start_matches(['r', 'u'])
        .strip_prefix(['"', '\''])
        .map(|it| it.trim_matches(['"', '\'']));
    let lines = Vec::from_iter(match bare {
        Some(docstring) => Vec::from_iter(docstring.lines()),
        None => text
            .lines()
            .map(|it| it.trim().trim_end_matches("*/").trim_start_matches(['/', '*', '!', '#']))
            .collect(),
    });
    let depth = lines
        .iter()
        .skip(usize::from(bare.is_some()))
        .filter(|it| !it.trim().is_empty())
        .map(|it| it.len() - it.trim_start_matches([' ', '\t']).len())
        .min()
        .unwrap_or(0);
    let lines = lines
        .iter()
        .map(|it| it[depth.min(it.len() - it.trim_start_matches([' ', '\t']).len())..].trim_end());
    Vec::from_iter(lines).join("\n").trim().to_owned()
}

/// The comments that stand directly above the line at `at`, past any decorators.
fn comments_above(text: &[u8], at: usize, language: &Language) -> Span {
    let (mut start, mut end) = (lines::start(text, at), lines::start(text, at));
    while start > 0 {
        let above = lines::start(text, start - 1);
        let line = text[above..start].trim_ascii();
        // JSDoc can have a blank line below it.
        let is_gap =
            line.is_empty() && text[..above].ends_with(&[b"*/", lines::ending(text)].concat());
        if start == end && (line.starts_with(b"@") || line.starts_with(b"#[") || is_gap) {
            end = above;
        } else if !line.starts_with(language.manifest.comment.as_bytes())
            && !line.starts_with(b"/*")
            && !line.starts_with(b"*")
        {
            break;
        }
        start = above;
    }
    start..end
}

fn docs_of(text: &[u8], item: Option<&Item>, at: usize, language: &Language) -> String {
    let own = Vec::from_iter(
        item.into_iter().flat_map(Item::all_docs).map(|it| prose(&text[it.clone()])),
    )
    .join("\n\n");
    if own.is_empty() { prose(&text[comments_above(text, at, language)]) } else { own }
}

impl Stub<'_> {
    fn contract(&self, language: &'static Language, outline: Option<&Outline<'_>>) -> Contract {
        let around = Vec::from_iter(
            outline
                .iter()
                .flat_map(|it| it.root.walk())
                .skip(1)
                .filter(|it| encloses(&it.span, &self.body)),
        );
        let (item, owner) = (
            around.last().copied().filter(|it| it.kind != ItemKind::Container),
            around.iter().rfind(|it| it.kind == ItemKind::Container),
        );
        let (start, own) = (
            lines::start(self.text, self.span.start),
            self.name.rsplit('.').next().unwrap_or_default(),
        );
        let end = item
            .and_then(|it| it.inner_docs.first())
            .map_or(self.body.start, |it| it.start)
            .max(start);
        let signature = lines::dedent(
            self.text[start..end].trim_ascii(),
            lines::indentation(self.text, start).len(),
        );
        let signature = String::from_utf8_lossy(&signature).replace("\r\n", "\n");
        let is_constructor = ["__init__", "constructor", "initialize"].contains(&own);
        let mut docs = docs_of(self.text, item, self.span.start, language);
        if let Some(owner) = owner.filter(|_| is_constructor) {
            docs = format!(
                "{}\n\n{docs}",
                docs_of(self.text, Some(owner), owner.span.start, language)
            )
            .trim()
            .to_owned();
        }
        // Where a method's name lacks its type, the block around it has that.
        let block = owner.filter(|_| own == self.name).map(|it| {
            Vec::from_iter(String::from_utf8_lossy(it.header(self.text)).split_whitespace())
                .join(" ")
        });
        Contract {
            name: block.map_or(self.name.to_owned(), |it| format!("{own}` in `{it}")),
            signature: fenced(signature.trim_end_matches([' ', '{', '\n']), language.name),
            docs,
            examples: Vec::new(),
            called: self
                .name
                .rsplit('.')
                .nth(usize::from(is_constructor))
                .unwrap_or(own)
                .to_owned(),
        }
    }
}

impl Requirements<'_> {
    /// Also returns the names that it had to cover. `hidden` has one case of each hidden test.
    pub fn write(
        &self,
        fix: &Fix<'_>,
        hidden: &[(Site, Failure)],
        answer: &Answer,
    ) -> Result<(String, BTreeSet<String>)> {
        let removed = Answer::new(fix.start, fix.solved, fix.blobs)?;
        let tells = |text: &str| removed.quotes(text) || answer.quotes(text);
        let safe = |text: &str, most| {
            let kept = Vec::from_iter(text.lines().filter(|it| !tells(it))).join("\n");
            Some(shortened(&answer.without_secrets(&kept), most))
                .filter(|it| !tells(it))
                .unwrap_or_default()
        };
        let mut files = Vec::new();
        for stubs in self.stubs.chunk_by(|a, b| a.path == b.path) {
            let Stub { path, text, .. } = stubs[0];
            let Some(language) = Language::of_path(path) else { continue };
            let outline = Outline::read(language, text);
            let about = outline
                .as_ref()
                .and_then(|it| it.root.inner_docs.first())
                .map_or(String::new(), |it| prose(&text[it.clone()]));
            let contracts = stubs
                .iter()
                .map(|it| it.contract(language, outline.as_ref()))
                .map(|it| Contract { docs: quoted(&safe(&it.docs, DOCS)), ..it });
            files.push(File {
                path,
                about: safe(about.split("\n\n").next().unwrap_or_default(), ABOUT)
                    .replace('\n', " "),
                contracts: contracts.collect(),
            });
        }

        let mut examples =
            examples(fix, hidden, &|it| Some(answer.without_secrets(it)).filter(|it| !tells(it)))?;
        for _ in 0..2 {
            for contract in
                files.iter_mut().flat_map(|it| &mut it.contracts).filter(|it| it.docs.len() < AMPLE)
            {
                let calls = |it: &Example| {
                    lines::words(it.steps.as_bytes()).any(|it| it == contract.called.as_bytes())
                };
                contract
                    .examples
                    .extend(examples.iter().position(calls).map(|at| examples.remove(at).text));
            }
        }
        let examples = Vec::from_iter(examples.into_iter().map(|it| it.text));

        let used = fix.used_by_tests(&Vec::from_iter(hidden.iter().map(|it| &it.0)))?;
        let added = fix.added()?;
        let mut details = fix.interface(&added, &used)?;
        details.keep_members(&added, &used);
        let stubbed = BTreeSet::from_iter(self.stubs.iter().flat_map(|it| it.name.split('.')));
        let mut names =
            BTreeSet::from_iter(used.names.iter().filter(|it| (self.defines)(it)).cloned());
        let others = Vec::from_iter(
            names.iter().filter(|it| !stubbed.contains(it.as_str())).map(|it| format!("`{it}`")),
        );
        names.extend(details.needed.iter().filter(|it| !tells(it) && !it.contains('\n')).cloned());
        let values = json!({
            "project": self.project.rsplit('/').next(),
            "is_whole": self.is_whole,
            "about": safe(&self.about(fix)?, 2 * ABOUT),
            "has_idle_imports": files.iter().any(|it| Language::of_path(it.path).is_some_and(|it| it.manifest.unused_import.is_some())),
            "files": files,
            "examples": examples,
            "details": String::from_iter(details.text().split_inclusive('\n').filter(|it| !answer.quotes(it))),
            "others": others.join(", "),
        });
        let mut templates = minijinja::Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        let text = templates
            .render_str(include_str!("../templates/requirements.md.j2"), Serde(&values))?;
        Ok((format!("{}\n", text.trim()), names))
    }

    /// The first paragraphs of the README that are prose.
    fn about(&self, fix: &Fix<'_>) -> Result<String> {
        let readme = fix
            .start
            .paths()
            .find(|it| it.to_lowercase().starts_with("readme"))
            .unwrap_or_default();
        let text = String::from_utf8_lossy(&fix.start.read(readme, fix.blobs)?.unwrap_or_default())
            .replace("\r\n", "\n");
        let is_prose = |it: &&str| {
            it.starts_with(|c: char| c.is_alphabetic() || "*`_".contains(c))
                && it.split_whitespace().count() >= 6
                && !["![", "===", "---", "://"].iter().any(|sign| it.contains(sign))
                && !it.ends_with(':')
        };
        let mut length = 0;
        let paragraphs = blocks(&text)
            .into_iter()
            .filter(|it| !it.is_code)
            .map(|it| it.text.trim())
            .filter(is_prose)
            .take(3);
        Ok(Vec::from_iter(paragraphs.take_while(|it| {
            std::mem::replace(&mut length, it.len()) == 0 || it.len() < ABOUT / 2
        }))
        .join("\n\n"))
    }
}

/// Documentation has headings and fences of its own.
fn quoted(docs: &str) -> String {
    Vec::from_iter(docs.lines().map(|it| format!("> {it}").trim_end().to_owned())).join("\n")
}

/// Has a model, which sees the solution and the tests, write the document anew.
pub fn by_model(
    models: &Models<'_>,
    task: &Task,
    [patch, tests]: [&str; 2],
    answers: [&Answer; 2],
    number: usize,
) -> Result<Result<Written, Rejected>> {
    let (plain, names) = (
        task.problem.plain.as_deref().unwrap_or(task.problem.told()),
        task.detail.hollow().into_iter().flat_map(|it| &it.names),
    );
    if patch.len() > READ {
        return Ok(Err(Rejection::TooLarge.because("")));
    }
    let values = json!({ "document": shortened(plain, READ), "patch": patch, "tests": shortened(tests, READ), "names": Vec::from_iter(names.clone()) });
    let mut request = models.request(ModelStage::Build, values)?;
    request.draw = number;
    let mut check = |text: &str| {
        let again = |reason: Rejection, why: String| {
            Ok(Outcome::Again(reason.because(format!("{why} Give both parts again."))))
        };
        let (Some(overview), Some(contracts)) =
            (tagged(text, "overview").pop(), tagged(text, "contracts").pop())
        else {
            return again(
                Rejection::NoAnswer,
                "Your answer needs <overview> and <contracts>, each closed.".to_owned(),
            );
        };
        let text = format!(
            "{}\n\n## Overview\n\n{}\n\n## Interface contracts\n\n{}\n",
            plain.lines().next().unwrap_or_default(),
            overview.trim(),
            contracts.trim()
        );
        let words = BTreeSet::from_iter(lines::words(text.as_bytes()));
        let lacking = Vec::from_iter(
            names
                .clone()
                .filter(|it| {
                    if lines::words(it.as_bytes()).eq([it.as_bytes()]) {
                        !words.contains(it.as_bytes())
                    } else {
                        !text.contains(*it)
                    }
                })
                .map(String::as_str),
        );
        let quote = text
            .lines()
            .find(|line| answers.iter().any(|it| it.quotes(line)) && !plain.contains(line.trim()));
        match (quote, answers[0].told_by(&text)) {
            (Some(line), _) => again(
                Rejection::Leak,
                format!(
                    "This has a line of the solution in it: {line}\n\nSay what it achieves, in words."
                ),
            ),
            (_, Some(leak)) => {
                again(Rejection::Leak, format!("The document cannot be used, since {leak}."))
            }
            _ if !lacking.is_empty() => again(
                Rejection::NoStatement,
                format!("The document lacks: {}.", lacking.join(", ")),
            ),
            _ => Ok(Outcome::Done(text)),
        }
    };
    let model = request.model.name.clone();
    let text = unless_rejected!(models.converse(request, task.id.as_str(), TRIES, &mut check)?);
    Ok(Ok(Written {
        number,
        text,
        model,
        voice: "requirements".to_owned(),
        evidence: "none".to_owned(),
        script: None,
    }))
}
