//! One task in the shape that SWE-bench's consumers read. The comments on its fields are published,
//! in its JSON Schema.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Value, json};
use swemill_task::{Effort, Environment, Task, TestId};

use crate::{Export, render};

/// The built-in parser of swebench and SWE-rebench that keeps test ids whole.
const LOG_PARSER: &str = "parse_log_jest_json";
/// The last second that a date with four digits can name.
const LAST_SECOND: u64 = 253_402_300_799;

/// A task that swemill exports. Later versions can add fields.
#[derive(Serialize, JsonSchema)]
pub struct Row<'a> {
    pub(crate) instance_id: &'a str,
    /// `owner/name`. The owner is `local` if the repository has no remote.
    repo: &'a str,
    /// With the repository, all that an agent is to get.
    pub problem_statement: &'a str,
    /// Every statement that the task has, to vary what an agent is told. The first is `problem_statement`.
    problem_statements: Vec<String>,
    /// The one commit of the agent's repository.
    base_commit: &'a str,
    /// The fix.
    pub patch: String,
    /// Adds the hidden tests.
    pub test_patch: String,
    /// The tests that the fix makes pass. Never empty.
    #[serde(rename = "FAIL_TO_PASS")]
    fail_to_pass: Vec<&'a str>,
    /// The tests that pass before and after it.
    #[serde(rename = "PASS_TO_PASS")]
    pass_to_pass: Vec<&'a str>,
    /// Null, like the next two, for a task that stands on the host and not on an image.
    pub image: Option<String>,
    /// The same as `image`.
    image_name: Option<String>,
    /// Restores the tests in the image, runs them, and prints a line for each.
    eval_script: Option<String>,
    /// The repository's nearest tag or released version, or `0`.
    version: &'a str,
    log_parser: &'static str,
    eval_type: &'static str,
    install_config: InstallConfig<'a>,
    language: &'a str,
    /// An SPDX expression, or what the repository declares where that is none.
    license: Option<&'a str>,
    /// The time of the source commit, or of a real fix, in RFC 3339.
    created_at: String,
    /// New names that the hidden tests need. It is also the last section of the statement.
    interface: &'a str,
    meta: Meta<'a>,
    family: &'a str,
    strategy: &'a str,
    confirmed: &'static str,
    labels: Vec<String>,
    /// How much work it is: `short`, `medium` or `long`.
    horizon: &'static str,
    difficulty: Difficulty,
    /// The share of near misses of the fix that grading rejects. Null if the fix has none.
    test_strength: Option<f64>,
    /// Runs the visible tests. An agent may be told it.
    test_command: String,
    /// How long the run of the fix took, where the task was proved.
    grading_seconds: f64,
    pub(crate) split: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct InstallConfig<'a> {
    /// An image has had these run already.
    install: &'a [String],
    /// With an image, the line of `eval_script` that grades. It holds the hidden tests.
    test_cmd: String,
    log_parser: &'static str,
}

#[derive(Serialize, JsonSchema)]
struct Meta<'a> {
    source_commit: Option<&'a str>,
    origin: Origin<'a>,
    /// Whose words the statement has: `template`, `issue`, `pull_request`, `commit`, `changelog`, `model` or `user`.
    statement_source: &'static str,
    /// How much of `examples` the statement shows: `symptom`, `example` or `traceback`. Null if there are none.
    statement_detail: Option<&'static str>,
    /// One for each bug. A requirements document has none.
    examples: Vec<Example<'a>>,
    /// Null for an injected bug.
    change: Option<Change<'a>>,
    /// For each of `problem_statements`, if a model wrote them.
    written: Vec<Written<'a>>,
    /// Null until `swemill judge` has seen the task.
    judgement: Option<Judgement<'a>>,
    /// The bugs of a `combine` task.
    parts: Vec<Origin<'a>>,
    /// For `ripple`: how many borders of files lie between the nearest failing test and the edit.
    distance: Option<usize>,
    /// Null but for `build`.
    hollow: Option<Hollow>,
    /// Null but for the family `feature`.
    feature: Option<Feature<'a>>,
    /// For `release`: the tests of `FAIL_TO_PASS` that each entry of the statement makes pass.
    entries: Vec<Vec<&'a str>>,
    /// For `write_tests`: how many bugs the agent's tests have to catch. `patch` is then the project's own
    /// tests, and `FAIL_TO_PASS` names them. Null for a task that asks for source.
    bugs: Option<usize>,
    /// What its tests were run in: `bubblewrap`, `docker`, `podman` or `pod`.
    isolation: &'static str,
    checks: Checks,
}

/// What grading adds to the listed tests.
#[derive(Serialize, JsonSchema)]
struct Checks {
    /// 0 for a task of the first release, which has none until it is verified.
    version: u32,
    /// Checks that fail without the fix, and whose inputs no agent can see.
    held_out: usize,
    /// Copies of tests that must not pass.
    decoys: usize,
    /// How many mutants of the fix's lines `test_strength` rests on.
    near_misses: usize,
}

/// Measured, if models have made attempts, and else the estimate.
#[derive(Serialize, JsonSchema)]
struct Difficulty {
    /// From 0 to 1: the share of attempts that fail, or `estimate`.
    score: f64,
    /// `easy`, `medium` or `hard`.
    level: &'static str,
    /// Those of all models that have a reward.
    attempts: usize,
    /// The share of them that were resolved. Null if there is none.
    pass_rate: Option<f64>,
    /// By a fixed formula, from the rest of these fields.
    estimate: f64,
    /// Of the fix.
    files: usize,
    hunks: usize,
    lines: usize,
    distance: usize,
    /// The branches of the changed function, plus one.
    complexity: usize,
    /// 1 if a stack trace or the statement leads to the changed code, and else 0.
    located: u8,
}

#[derive(Serialize, JsonSchema)]
struct Feature<'a> {
    /// The public names that the statement asks for.
    names: &'a [String],
    /// How many of the feature's tests are no part of the reward, since they need what nothing tells.
    tests_left_out: usize,
}

#[derive(Serialize, JsonSchema)]
struct Hollow {
    /// How many have a placeholder for a body, and how many private helpers are gone.
    functions: usize,
    helpers: usize,
    /// How many mutants of the removed code were run.
    mutants: usize,
    /// The share of them that the task's tests catch.
    test_strength: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
struct Written<'a> {
    model: &'a str,
    voice: &'a str,
    evidence: &'a str,
    /// It fails without the fix and passes with it, if it is saved at `script_path` and `command` is run.
    /// Null, like the next two, for a requirements document.
    script: Option<&'a str>,
    script_path: Option<&'a str>,
    command: Option<&'a str>,
}

/// It has failed without the fix and passed with it.
#[derive(Serialize, JsonSchema)]
struct Example<'a> {
    /// `script`, `recorded_call`, `test` or `command`.
    kind: &'static str,
    /// It is saved at `script_path`. Both are null for a command that carries its own input.
    script: Option<&'a str>,
    script_path: Option<&'a str>,
    /// For bash, in the repository's root.
    command: &'a str,
    /// What it printed without the fix.
    output: &'a str,
}

/// Model-labelled. What the judges found is among `labels`.
#[derive(Serialize, JsonSchema)]
struct Judgement<'a> {
    combine: &'static str,
    /// The mean of `scores`, with a missing one as 3.
    score: f64,
    models: Vec<&'a str>,
    /// From 0, which is clear, to 3. Null where a model gave none.
    scores: Vec<Option<u8>>,
    category: Option<&'static str>,
    difficulty: Option<&'static str>,
}

/// The real change that a task was made from.
#[derive(Serialize, JsonSchema)]
struct Change<'a> {
    commit: &'a str,
    parent: &'a str,
    pull_request: Option<u64>,
    /// Those that it says it closes.
    issues: &'a [u64],
    /// The source files of the fix, and the lines that it adds to and removes from them.
    files: usize,
    lines: usize,
    /// How many hunks of the fix were left out in turn.
    hunks_tried: usize,
    /// Without how many of those the tests still passed.
    hunks_unneeded: usize,
    /// The listed tests that cannot load or compile without the fix.
    not_loaded: Vec<&'a str>,
    /// What could not be had, such as an issue that was deleted.
    notes: &'a [String],
}

/// Where the bug was put, or where most of a real fix lies.
#[derive(Serialize, JsonSchema)]
struct Origin<'a> {
    family: &'a str,
    strategy: &'a str,
    path: &'a str,
    line: usize,
    entity: &'a str,
    tags: &'a [String],
    complexity: usize,
    /// The model that made the edit.
    model: Option<&'a str>,
}

impl<'a> From<&'a swemill_task::Origin> for Origin<'a> {
    fn from(origin: &'a swemill_task::Origin) -> Self {
        let swemill_task::Origin { family, strategy, path, line, entity, tags, complexity, model } =
            origin;
        Self {
            family: family.as_str(),
            strategy,
            path,
            line: *line,
            entity,
            tags,
            complexity: *complexity,
            model: model.as_deref(),
        }
    }
}

pub fn schema() -> Value {
    let settings =
        SchemaSettings::draft2020_12().for_serialize().with(|it| it.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Row<'_>>().to_value()
}

impl Export<'_> {
    pub fn row<'a>(&'a self, task: &'a Task, split: &'a str) -> Result<Row<'a>> {
        let Environment { repository, recipe, .. } = self.environment(task)?;
        let (patches, image) =
            (self.workspace.objects.patches(&task.trees)?, self.image_name(task)?);
        let grade =
            image.as_ref().map(|_| self.grading_command(task, &patches.tests)).transpose()?;
        let script = grade.as_ref().map(|grade| {
            render(
                include_str!("../templates/eval.sh.j2"),
                json!({ "grade": grade, "forget": crate::FORGET }),
            )
        });
        let repository = task.repository(repository);
        let time = UNIX_EPOCH + Duration::from_secs(repository.time.min(LAST_SECOND));
        let change = task.detail.change().map(|it| Change {
            commit: &it.commit,
            parent: &it.parent,
            pull_request: it.pull_request,
            issues: &it.issues,
            files: it.files,
            lines: it.lines,
            hunks_tried: it.hunks_tried,
            hunks_unneeded: it.hunks_unneeded,
            not_loaded: task
                .tests
                .suite
                .iter()
                .flat_map(|it| &it.not_loaded)
                .map(TestId::as_str)
                .collect(),
            notes: &it.notes,
        });
        let (swemill_task::Origin { family, strategy, .. }, effort) =
            (&task.origin, Effort::of(task, &patches.fix));
        let Effort { files, hunks, lines, distance, complexity, is_located, measured } = effort;
        let difficulty = Difficulty {
            score: effort.score(),
            level: effort.level().name(),
            attempts: measured.attempts,
            pass_rate: measured.rate(),
            estimate: effort.estimate(),
            files,
            hunks,
            lines,
            distance,
            complexity,
            located: is_located.into(),
        };
        let hollow = task.detail.hollow().map(|it| Hollow {
            functions: it.functions,
            helpers: it.helpers,
            mutants: it.mutants,
            test_strength: (it.mutants > 0).then(|| it.caught as f64 / it.mutants as f64),
        });
        let written = task.problem.written.iter().map(|it| Written {
            model: &it.model,
            voice: &it.voice,
            evidence: &it.evidence,
            script: it.script.as_ref().map(|it| &*it.code),
            script_path: it.script.as_ref().map(|it| &*it.path),
            command: it.script.as_ref().map(|it| &*it.command),
        });
        let examples = task.problem.examples.iter().map(|it| Example {
            kind: it.kind.name(),
            script: Some(&*it.script.code).filter(|it| !it.is_empty()),
            script_path: Some(&*it.script.path).filter(|it| !it.is_empty()),
            command: &it.script.command,
            output: &it.output,
        });
        let judgement = task.review.judgement.as_ref().map(|it| Judgement {
            combine: it.combine.name(),
            score: it.score,
            models: it.votes.iter().map(|it| &*it.model).collect(),
            scores: it.votes.iter().map(|it| it.score).collect(),
            category: it.category.map(|it| it.name()),
            difficulty: it.difficulty.map(|it| it.name()),
        });
        let checks = &task.tests.checks;
        Ok(Row {
            instance_id: task.id.as_str(),
            repo: repository.name,
            problem_statement: &task.problem.statement,
            problem_statements: task.problem.statements().collect(),
            base_commit: &task.base_commit,
            patch: patches.fix,
            test_patch: patches.tests,
            fail_to_pass: task.tests.fail_to_pass.iter().map(TestId::as_str).collect(),
            pass_to_pass: task.tests.pass_to_pass().map(TestId::as_str).collect(),
            image_name: image.clone(),
            image,
            eval_script: script.transpose()?,
            version: repository.version.unwrap_or("0"),
            log_parser: LOG_PARSER,
            eval_type: "pass_and_fail",
            install_config: InstallConfig {
                install: &recipe.install,
                test_cmd: grade.unwrap_or_else(|| recipe.test.command.clone()),
                log_parser: LOG_PARSER,
            },
            language: &recipe.language,
            license: repository.license,
            created_at: humantime::format_rfc3339_seconds(time).to_string(),
            interface: &task.problem.interface,
            meta: Meta {
                source_commit: repository.commit,
                origin: (&task.origin).into(),
                parts: task.detail.parts().iter().map(|it| (&it.origin).into()).collect(),
                distance: task.detail.distance(),
                hollow,
                feature: task
                    .detail
                    .feature()
                    .map(|it| Feature { names: &it.names, tests_left_out: it.tests_left_out }),
                entries: task
                    .tests
                    .suite
                    .iter()
                    .flat_map(|it| &it.entries)
                    .map(|it| it.iter().map(TestId::as_str).collect())
                    .collect(),
                bugs: task.tests.targets().map(|it| it.bugs.len()),
                isolation: task.proof.isolation.name(),
                checks: Checks {
                    version: checks.version,
                    held_out: checks.held_out(),
                    decoys: checks.decoys(),
                    near_misses: checks.near_misses.tried,
                },
                statement_source: task.problem.source.name(),
                statement_detail: (examples.len() > 0).then(|| task.problem.shown_detail().name()),
                examples: examples.collect(),
                change,
                written: written.collect(),
                judgement,
            },
            family: family.as_str(),
            strategy,
            confirmed: task.proof.confirmed.name(),
            labels: task.review.label_names(),
            horizon: effort.horizon().name(),
            difficulty,
            test_strength: checks.near_misses.strength(),
            test_command: recipe.visible_test_command(),
            grading_seconds: task.proof.grading_seconds,
            split,
        })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn published_schema_is_that_of_the_row() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/row.schema.json");
        let schema = format!("{:#}\n", super::schema());
        if std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
            std::fs::write(path, &schema).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), schema);
    }
}
