//! The statement of a `build` task: which functions are missing, and what the checkout does not say of them.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use swemill_leak::Answer;
use swemill_model::Models;
use swemill_model::agent::Outcome;
use swemill_model::answer::{shortened, tagged};
use swemill_syntax::{Item, ItemKind, Language, Outline, Span, encloses, lines};
use swemill_task::{ModelStage, Rejected, Rejection, Site, Task, Written, unless_rejected};

use crate::Fix;
use crate::documentation::docs_of;
use crate::examples::{self, HiddenTest, Shown, Wanted};
use crate::interface::CONSTRUCTORS;
use crate::markdown::render;

/// In bytes, of a statement for a part of a repository: the least that is aimed for, what each
/// function is allowed, and the most.
const USUAL: usize = 7500;
const EACH: usize = 500;
const LONGEST: usize = 20_000;
/// In bytes, of the examples for a whole repository.
const WHOLE: usize = 40_000;
/// What a model is shown of the solution and of the tests, in bytes. A larger task keeps the plain document.
const READ: usize = 60_000;
const TRIES: usize = 3;
/// The last section of the plain document.
const CHECKS: &str = "\n## Required behaviour\n";

/// A function that has a placeholder for a body, as it stands in the tree with all its tests and documentation.
pub struct Stub<'a> {
    pub path: &'a str,
    pub name: &'a str,
    pub text: &'a [u8],
    pub body: Span,
}

#[derive(Serialize)]
struct File<'a> {
    path: &'a str,
    functions: Vec<String>,
}

pub struct Requirements<'a> {
    pub project: &'a str,
    pub is_whole: bool,
    pub stubs: &'a [Stub<'a>],
    /// Whether the project defines a name.
    pub defines: &'a dyn Fn(&str) -> bool,
}

pub struct Document {
    pub text: String,
    /// The names that it had to cover.
    pub names: BTreeSet<String>,
    /// The tests that need what it does not show.
    pub unfair: BTreeSet<Site>,
}

impl<'a> Stub<'a> {
    /// Its name in Markdown, and what an example of it is known by.
    fn describe(&self, outline: Option<&Outline<'_>>) -> (String, Wanted<'a>) {
        let items = outline.into_iter().flat_map(|it| it.root.walk()).skip(1);
        let around: Vec<&Item> = items.filter(|it| encloses(&it.span, &self.body)).collect();
        let own = self.name.rsplit('.').next().unwrap_or_default();
        let is_constructor = CONSTRUCTORS.contains(&own);
        // Where a method's name lacks its type, the block around it has that.
        let owner = around.iter().rfind(|it| it.kind == ItemKind::Container);
        let name = match owner.filter(|_| own == self.name) {
            Some(owner) => {
                let header = String::from_utf8_lossy(owner.header(self.text));
                format!("`{own}` in `{}`", Vec::from_iter(header.split_whitespace()).join(" "))
            }
            None => format!("`{}`", self.name),
        };
        let docs =
            around.last().zip(outline).map(|(item, it)| docs_of(self.text, item, it.language));
        let called = self.name.rsplit('.').nth(usize::from(is_constructor)).unwrap_or(own);
        (name, Wanted { called, documented: docs.map_or(0, |it| it.len()) })
    }
}

impl Requirements<'_> {
    pub fn write(
        &self,
        fix: &Fix<'_>,
        hidden: &[HiddenTest],
        answer: &Answer,
    ) -> Result<Result<Document, Rejected>> {
        let removed = Answer::new(fix.start, fix.solved, fix.blobs)?;
        let tells = |text: &str| removed.quotes(text) || answer.quotes(text);
        let (mut files, mut wanted) = (Vec::new(), Vec::new());
        for stubs in self.stubs.chunk_by(|a, b| a.path == b.path) {
            let Stub { path, text, .. } = stubs[0];
            let outline = Language::of_path(path).and_then(|it| Outline::read(it, text));
            let (functions, own): (_, Vec<_>) =
                stubs.iter().map(|it| it.describe(outline.as_ref())).unzip();
            files.push(File { path, functions });
            wanted.extend(own);
        }

        let used = fix.used_by_tests(&Vec::from_iter(hidden.iter().map(|it| &it.site)))?;
        let added = fix.added()?;
        let mut details = fix.interface(&added, &used, &[])?.without_docs(tells);
        details.keep_members(&added, &used);
        let stubbed = BTreeSet::from_iter(self.stubs.iter().flat_map(|it| it.name.split('.')));
        let is_missing = |it: &&String| stubbed.contains(it.as_str()) && (self.defines)(it);
        let mut names = BTreeSet::from_iter(used.names.iter().filter(is_missing).cloned());
        names.extend(details.needed.iter().filter(|it| !tells(it) && !it.contains('\n')).cloned());
        let is_guide = |path: &&str| path.to_lowercase().starts_with("readme");
        let folders = ["docs/", "doc/"]
            .into_iter()
            .filter(|it| fix.start.paths().any(|path| path.starts_with(it)));
        let mut values = json!({
            "project": self.project.rsplit('/').next(),
            "is_whole": self.is_whole,
            "guides": Vec::from_iter(fix.start.paths().find(is_guide).into_iter().chain(folders).map(|it| format!("`{it}`"))),
            "has_idle_imports": files.iter().any(|it| Language::of_path(it.path).is_some_and(|it| it.manifest.unused_import.is_some())),
            "files": files,
            "examples": [""],
            "details": String::from_iter(details.text().split_inclusive('\n').filter(|it| !answer.quotes(it))),
        });
        let template = include_str!("../templates/requirements.md.j2");
        let bare = render(template, &values)?.len();
        if bare > LONGEST && !self.is_whole {
            return Ok(Err(
                Rejection::NoStatement.because("the list of what is missing is too long")
            ));
        }
        let room = match self.is_whole {
            true => WHOLE,
            false => (EACH * self.stubs.len()).clamp(USUAL, LONGEST).saturating_sub(bare),
        };
        let safe = |it: &str| Some(answer.without_secrets(it)).filter(|it| !tells(it));
        wanted.sort_by_key(|it| it.documented);
        let Shown { blocks, unfair } = examples::show(fix, hidden, &wanted, room, &safe)?;
        values["examples"] = json!(blocks);
        Ok(Ok(Document { text: render(template, &values)?, names, unfair }))
    }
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
            _ if text.len() > LONGEST && task.origin.strategy != "repository" => again(
                Rejection::NoStatement,
                format!("The document has to be under {LONGEST} bytes."),
            ),
            _ if !lacking.is_empty() => again(
                Rejection::NoStatement,
                format!("The document lacks: {}.", lacking.join(", ")),
            ),
            // The reward rests on the checks that the plain document shows.
            _ => Ok(Outcome::Done(text + plain.find(CHECKS).map_or("", |at| &plain[at..]))),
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
