//! Writes a task's statement, which says what a user does, expects and sees, and has it judged.

mod documentation;
mod examples;
mod interface;
pub mod issue;
pub mod judge;
pub mod labels;
mod markdown;
mod method;
mod published;
mod real;
mod redact;
mod reproduction;
pub mod requirements;
mod symptom;

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use serde::Serialize;
use swemill_leak::Answer;
use swemill_syntax::{ItemKind, Language, Outline, Role};
use swemill_task::{Blobs, Failure, Layout, Recipe, Site, Tree, digest};

pub use self::published::labels_of_patches;
pub use self::real::{Fix, Told};
use self::reproduction::Reproduction;
use self::symptom::Symptom;

const FORMS: [(&str, &str); 4] = [
    ("sections", include_str!("../templates/sections.md.j2")),
    ("prose", include_str!("../templates/prose.md.j2")),
    ("question", include_str!("../templates/question.md.j2")),
    ("note", include_str!("../templates/note.md.j2")),
];
/// How many of a task's failing tests are considered.
const CONSIDERED: usize = 24;
/// A second case is shown only beside a first one that is no longer than this, in bytes.
const SHORT: usize = 900;

pub struct Writer<'a> {
    project: &'a str,
    blobs: &'a dyn Blobs,
    layout: &'a Layout,
    /// What runs the tests, if they can be whole programs.
    command: Option<String>,
    /// The functions and types of the library.
    names: HashSet<String>,
    templates: minijinja::Environment<'static>,
}

/// One way to see the bug.
#[derive(Serialize)]
struct Case {
    code: String,
    /// Longer than any run of backticks inside.
    fence: String,
    language: &'static str,
    /// The library's function that the code is about.
    subject: Option<String>,
    ends_at_failure: bool,
    #[serde(flatten)]
    symptom: Symptom,
    #[serde(skip)]
    cost: usize,
}

impl Case {
    /// Whether both come to the same last line, as an example and the test made from it do.
    fn repeats(&self, other: &Self) -> bool {
        self.code.lines().last().map(str::trim) == other.code.lines().last().map(str::trim)
            && self.subject == other.subject
    }
}

#[derive(Serialize)]
struct Context<'a> {
    project: &'a str,
    case: &'a Case,
    other: Option<&'a Case>,
    has_more: bool,
    /// Picks among the wordings of a form.
    variant: usize,
}

impl<'a> Writer<'a> {
    /// `repository` is `owner/name`.
    pub fn new(
        repository: &'a str,
        recipe: &Recipe,
        solved: &Tree,
        layout: &'a Layout,
        blobs: &'a dyn Blobs,
    ) -> Result<Self> {
        let mut names = HashSet::new();
        for path in solved.paths().filter(|path| layout.is_source(path)) {
            let Some(language) = Language::of_path(path) else { continue };
            let text = solved.read(path, blobs)?.unwrap_or_default();
            let Some(outline) = Outline::read(language, &text) else { continue };
            let mut scopes = vec![&outline.root];
            while let Some(scope) = scopes.pop() {
                let items = scope.children.iter().filter(|it| it.role == Role::Ordinary);
                for item in
                    items.filter(|it| matches!(it.kind, ItemKind::Function | ItemKind::Container))
                {
                    names.insert(String::from_utf8_lossy(&item.name).into_owned());
                    scopes.extend((item.kind == ItemKind::Container).then_some(item));
                }
            }
        }
        let mut templates = minijinja::Environment::new();
        templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
        let parts = include_str!("../templates/parts.md.j2");
        for (name, form) in
            FORMS.into_iter().chain([("several", include_str!("../templates/several.md.j2"))])
        {
            templates.add_template_owned(name, format!("{parts}{form}"))?;
        }
        Ok(Self {
            project: repository.rsplit('/').next().unwrap_or(repository),
            blobs,
            layout,
            command: swemill_harness::abilities(&recipe.test)?
                .runs_whole_programs
                .then(|| recipe.visible_test_command()),
            names,
            templates,
        })
    }

    /// `None` if no failure can be told without giving `answer` away. `seed` picks the form.
    pub fn write(
        &self,
        seed: &str,
        tree: &Tree,
        failures: &[(Site, Failure)],
        answer: &Answer,
    ) -> Result<Option<String>> {
        let (cases, distinct) = self.cases(tree, failures, answer)?;
        let choice = usize::from_str_radix(&digest([seed])[..6], 16)?;
        let template = self.templates.get_template(FORMS[choice % FORMS.len()].0)?;
        for case in &cases {
            let is_other = |other: &&Case| {
                other.symptom.message != case.symptom.message && !other.repeats(case)
            };
            // With only two failing tests, the second is held out.
            let other = cases
                .iter()
                .find(is_other)
                .filter(|other| distinct > 2 && case.code.len().max(other.code.len()) <= SHORT);
            let has_more = distinct > 1 + usize::from(other.is_some());
            let context = Context {
                project: self.project,
                case,
                other,
                has_more,
                variant: choice / FORMS.len(),
            };
            let statement = format!("{}\n", template.render(Serde(&context))?.trim());
            if answer.told_by(&statement).is_none() {
                return Ok(Some(statement));
            }
        }
        Ok(None)
    }

    /// One symptom of each of several bugs. `None` unless each has one that can be told.
    pub fn write_several(
        &self,
        tree: &Tree,
        bugs: &[Vec<(Site, Failure)>],
        answer: &Answer,
    ) -> Result<Option<String>> {
        let mut cases = Vec::new();
        for failures in bugs {
            cases.extend(self.cases(tree, failures, answer)?.0.into_iter().next());
        }
        // Their order says nothing about where they are.
        cases.sort_by_cached_key(|it| digest([&it.code]));
        let values = serde_json::json!({ "project": self.project, "cases": cases, "variant": cases.iter().map(|it| it.cost).sum::<usize>() });
        let statement =
            format!("{}\n", self.templates.get_template("several")?.render(Serde(&values))?.trim());
        Ok((cases.len() == bugs.len() && answer.told_by(&statement).is_none()).then_some(statement))
    }

    /// The best first, and how many distinct tests fail.
    fn cases(
        &self,
        tree: &Tree,
        failures: &[(Site, Failure)],
        answer: &Answer,
    ) -> Result<(Vec<Case>, usize)> {
        let (mut cases, mut sites) = (Vec::new(), BTreeSet::new());
        // A test whose subtest fails says nothing itself.
        let (silent, telling): (Vec<_>, Vec<_>) =
            failures.iter().partition(|(_, failure)| failure.message.trim().is_empty());
        let distinct: Vec<_> =
            telling.into_iter().chain(silent).filter(|(site, _)| sites.insert(site)).collect();
        for (site, failure) in distinct.iter().step_by(distinct.len().div_ceil(CONSIDERED).max(1)) {
            let found = reproduction::find(tree, self.blobs, site, failure)?;
            cases.extend(found.map(|found| self.case(found, site, failure, &sites)));
        }
        if let (Some(command), Some((site, failure)), []) =
            (&self.command, distinct.first(), &cases[..])
            && !failure.message.trim().is_empty()
            && !is_written(tree, self.blobs, site)?
        {
            cases.push(self.case(reproduction::by_command(command), site, failure, &sites));
        }
        cases.retain(|case| {
            answer.told_by(&format!("{}\n{}", case.code, case.symptom.message)).is_none()
        });
        cases.sort_by_key(|case| case.cost);

        Ok((cases, distinct.len()))
    }

    fn case(
        &self,
        found: Reproduction,
        site: &Site,
        failure: &Failure,
        hidden: &BTreeSet<&Site>,
    ) -> Case {
        let symptom = Symptom::of(failure, &found.attributes, hidden);
        let calls = found
            .steps
            .iter()
            .rev()
            .flat_map(|step| step.match_indices('(').map(|(at, _)| &step[..at]));
        let called = calls.map(|before| {
            before
                .split_at(before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len())
        });
        // A method of a literal is the language's own, whatever the library calls its functions.
        let mut called = called
            .filter(|(before, _)| !["'.", "\".", "].", "}."].iter().any(|it| before.ends_with(it)))
            .map(|(_, name)| name);
        let subject = called.find(|name| {
            self.names.contains(*name) && !["new", "from", "default", "len"].contains(name)
        });
        let runs =
            [&found.code, &symptom.message].into_iter().flat_map(|text| text.split(|c| c != '`'));
        // A user calls the library from outside, and wants to know which line goes wrong.
        let is_internal = site.example.is_none() && self.layout.is_source(&site.path);
        let penalties = [
            is_internal,
            !found.ends_at_failure,
            subject.is_none(),
            found.has_gaps,
            found.has_gaps,
            symptom.message.is_empty(),
        ];
        Case {
            fence: "`".repeat(runs.map(str::len).max().unwrap_or(0).max(2) + 1),
            language: found.language,
            subject: subject.map(str::to_owned),
            ends_at_failure: found.ends_at_failure,
            cost: found.code.len() + 400 * penalties.iter().filter(|it| **it).count(),
            code: found.code,
            symptom,
        }
    }
}

/// Whether the site is a test in a file. Hiding removes it, and no command then shows its failure.
fn is_written(tree: &Tree, blobs: &dyn Blobs, site: &Site) -> Result<bool> {
    let text = tree.read(&site.path, blobs)?.unwrap_or_default();
    let outline = Language::of_path(&site.path).and_then(|it| Outline::read(it, &text));
    Ok(outline.is_some_and(|it| it.tests().iter().any(|(names, _)| *names == site.names)))
}
