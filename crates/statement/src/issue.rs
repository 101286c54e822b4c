//! The issue writer: a model tells the symptoms, and its script is run to prove them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use serde_json::{Value, json};
use swemill_example::{as_printed, output};
use swemill_leak::Answer;
use swemill_model::Models;
use swemill_model::agent::Outcome;
use swemill_model::answer::{fenced, shortened, tagged, unfenced};
use swemill_syntax::Language;
use swemill_task::{
    Blobs, Failure, Layout, ModelStage, Recipe, Rejected, Rejection, Script, ScriptRun, Site,
    StatementDetail, Task, Tree, Trees, Written, digest, unless_rejected,
};

use crate::markdown::pattern;
use crate::report::{output_block, script_block};
use crate::reproduction;

const VOICES: [&str; 4] = ["confused", "expert", "terse", "annoyed"];
const TRIES: usize = 3;
/// How many tests, example issues and files the model is shown.
const SHOWN: (usize, usize, usize) = (5, 3, 60);
/// In bytes.
const LONGEST_SCRIPT: usize = 8000;
const LONGEST_OUTPUT: usize = 3000;
const LONGEST_ISSUE: usize = 12_000;
/// With fewer letters, an issue says nothing of its own.
const SHORTEST_ISSUE: usize = 40;

static MARK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)(?:^```\w*\n)?`?\[(SCRIPT|OUTPUT)\]`?(?:\n```$)?"));

/// Runs a script on each of some trees in turn, each time in a new sandbox.
pub type Run<'a> = &'a dyn Fn(&[&Tree], &Script) -> Result<Vec<ScriptRun>>;

/// A task, with all that writing about it takes.
pub struct Subject<'a> {
    pub task: &'a Task,
    pub project: &'a str,
    pub recipe: &'a Recipe,
    pub layout: &'a Layout,
    pub trees: &'a Trees,
    /// For a task of several bugs, each of them alone.
    pub parts: &'a [Tree],
    pub failures: &'a [(Site, Failure)],
    pub answer: &'a Answer,
    pub examples: &'a [String],
    pub blobs: &'a dyn Blobs,
    pub run: Run<'a>,
}

impl Subject<'_> {
    /// Each `number` has another voice than the one before.
    pub fn write(&self, models: &Models<'_>, number: usize) -> Result<Result<Written, Rejected>> {
        let choice = usize::from_str_radix(&digest([self.task.id.as_str()])[..6], 16)? + number;
        let voice = VOICES[choice % VOICES.len()];
        let evidence = match self.task.problem.shown_detail() {
            StatementDetail::Symptom => "symptom",
            StatementDetail::Example => "script",
            StatementDetail::Traceback => "trace",
        };
        let mut values = self.values(choice)?;
        (values["voice"], values["evidence"]) = (json!(voice), json!(evidence));
        let mut request = models.request(ModelStage::Issue, values)?;
        request.draw = number / VOICES.len();
        let (model, scope) =
            (request.model.name.clone(), format!("{} {}", self.task.id, self.task.environment));
        let mut check =
            |answer: &str| Ok(self.check(answer)?.map_or_else(Outcome::Again, Outcome::Done));
        let (text, script) = unless_rejected!(models.converse(request, &scope, TRIES, &mut check)?);
        Ok(Ok(Written {
            number,
            text,
            model,
            voice: voice.to_owned(),
            evidence: evidence.to_owned(),
            script: Some(script),
        }))
    }

    /// The fix is not among them.
    fn values(&self, choice: usize) -> Result<Value> {
        let Trees { start, tested, .. } = self.trees;
        let mut tests = Vec::new();
        let mut seen = BTreeSet::new();
        for (site, failure) in self.failures.iter().filter(|it| seen.insert(&it.0)).take(SHOWN.0) {
            let code = reproduction::find(tested, self.blobs, site, failure)?
                .map_or(String::new(), |it| it.code);
            let code = format!(
                "{} In {}\n{code}",
                Language::of_path(&site.path).map_or("#", |it| &it.manifest.comment),
                site.path
            );
            tests.push(
                json!({ "code": code, "failure": self.answer.without_secrets(&output::cleaned(&failure.message, self.answer)) }),
            );
        }
        let mut files =
            Vec::from_iter(start.paths().filter(|it| {
                self.layout.is_source(it) || !it.contains('/') && !it.starts_with('.')
            }));
        files.sort_by_key(|it| it.matches('/').count());
        files.truncate(SHOWN.2);
        let manifest = ["go.mod", "Cargo.toml", "package.json"]
            .into_iter()
            .find(|it| start.contains(it))
            .unwrap_or_default();
        let manifest = start.read(manifest, self.blobs)?.unwrap_or_default();
        let examples = self
            .examples
            .iter()
            .cycle()
            .skip(choice % self.examples.len().max(1))
            .take(SHOWN.1.min(self.examples.len()));
        Ok(json!({
            "project": self.project.rsplit('/').next(),
            "language": self.recipe.language,
            "test_command": self.recipe.visible_test_command(),
            "report": shortened(self.task.problem.plain.as_deref().unwrap_or(self.task.problem.told()), LONGEST_SCRIPT),
            "interface": self.task.problem.interface,
            "tests": tests,
            "files": files.join("\n"),
            "manifest": String::from_utf8_lossy(&manifest[..manifest.len().min(1200)]),
            "examples": Vec::from_iter(examples.map(|it| shortened(it, LONGEST_OUTPUT))),
        }))
    }

    /// The detail of a rejection is what the model is told.
    fn check(&self, answer: &str) -> Result<Result<(String, Script), Rejected>> {
        let part =
            |name| tagged(answer, name).pop().map(unfenced).filter(|it| !it.trim().is_empty());
        let letters = |text: &&str| {
            MARK.replace_all(text, "").chars().filter(|it| it.is_alphabetic()).count()
                >= SHORTEST_ISSUE
        };
        let (Some(path), Some(command), Some(code), Some(issue)) =
            (part("path"), part("command"), part("script"), part("issue").filter(letters))
        else {
            return Ok(Err(Rejection::NoAnswer.because("Your answer needs <path>, <command>, <script> and <issue>, each filled in and closed. Give all four again.")));
        };
        let [path, command] = [path, command].map(|it| it.trim().trim_matches('`'));
        let script = Script {
            path: path.trim_start_matches("./").to_owned(),
            code: format!("{}\n", code.trim_end()),
            command: command.to_owned(),
        };
        let again = |reason: Rejection, why: String| {
            Ok(Err(reason.because(format!("{why}\n\nGive all four parts again."))))
        };
        if script.code.len() > LONGEST_SCRIPT || issue.len() > LONGEST_ISSUE {
            return again(Rejection::NoAnswer, "The script or the issue is too long.".to_owned());
        } else if let Some(leak) = self.leak(issue, &script.code) {
            return again(
                Rejection::Leak,
                format!(
                    "The issue may give symptoms only, but {leak}. Show the problem in another way."
                ),
            );
        }
        let is_new = |tree: &&Tree| {
            let mut with_script = (*tree).clone();
            with_script.write(&script.path, Vec::new());
            with_script.differences(tree) == [script.path.clone()] && !tree.contains(&script.path)
        };
        let trees =
            Vec::from_iter([&self.trees.start, &self.trees.solved].into_iter().chain(self.parts));
        if !trees.iter().all(is_new) {
            return again(
                Rejection::BadScript,
                "The script's path must be that of a new file inside the project.".to_owned(),
            );
        }
        let (written, script) = (script.clone(), as_printed(script, self.recipe));
        let runs = (self.run)(&trees, &script)?;
        for (at, run) in runs.iter().enumerate() {
            let complaint = match (run.passed, at) {
                (None, _) => "The script ran past a limit.",
                (Some(true), 0) => "The script passes although the problem is there.",
                (Some(false), 1) => "The script still fails after the fix.",
                (Some(true), 2..) => {
                    "The script passes although one of the problems is still there. It and the issue must cover them all."
                }
                _ => continue,
            };
            let printed = shortened(&output::cleaned(&run.output, self.answer), LONGEST_OUTPUT);
            return again(
                Rejection::BadScript,
                format!("{complaint} It printed:\n\n{}", fenced(&printed, "text")),
            );
        }
        let printed = output::cleaned(runs.first().map_or("", |it| &it.output), self.answer);
        let printed = shortened(&self.answer.without_secrets(&printed), LONGEST_OUTPUT);
        let detail = self.task.problem.shown_detail();
        let is_shown = detail != StatementDetail::Symptom;
        let lacking =
            ["[SCRIPT]", "[OUTPUT]"].into_iter().filter(|mark| is_shown && !issue.contains(mark));
        let issue = lacking.fold(issue.trim().to_owned(), |text, mark| format!("{text}\n\n{mark}"));
        let text = MARK.replace_all(&issue, |found: &regex::Captures<'_>| {
            // A fence has to stand on a line of its own.
            let (before, after) =
                (&issue[..found.get_match().start()], &issue[found.get_match().end()..]);
            let gap = |is_apart: bool| if is_apart { "" } else { "\n\n" };
            let block = match &found[1] {
                _ if !is_shown => return String::new(),
                "OUTPUT" => output_block(&script, &printed, detail),
                _ => script_block(&script),
            };
            format!(
                "{}{block}{}",
                gap(before.ends_with('\n')),
                gap(after.is_empty() || after.starts_with('\n'))
            )
        });
        match self.answer.told_by(&text) {
            Some(_) => again(
                Rejection::Leak,
                "What the script prints gives the cause away. Have it print less.".to_owned(),
            ),
            // A row gives the file even where the statement has it inside the command.
            None if script.path.is_empty() => Ok(Ok((
                format!("{}\n", text.trim()),
                Script { command: script.command, ..written },
            ))),
            None => Ok(Ok((format!("{}\n", text.trim()), script))),
        }
    }

    fn leak(&self, issue: &str, code: &str) -> Option<String> {
        let is_named = |path: &&String| {
            Language::of_path(path).is_some()
                && issue.contains(path.rsplit('/').next().unwrap_or(path))
        };
        let told = self.answer.told_by(&format!("{issue}\n{code}"));
        told.or_else(|| {
            self.answer
                .paths
                .iter()
                .find(is_named)
                .map(|_| "it names a file of the project's source".to_owned())
        })
    }
}
