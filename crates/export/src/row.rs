//! One task in the shape that SWE-bench's consumers read. Nothing in it varies between runs.

use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use serde::Serialize;
use swemill_store::Workspace;
use swemill_task::{Confirmation, Environment, Family, Label, Origin, Task, TaskId, TestId};

/// The built-in parser of swebench and SWE-rebench that keeps test ids whole.
const LOG_PARSER: &str = "parse_log_jest_json";
/// The last second that a date with four digits can name.
const LAST_SECOND: u64 = 253_402_300_799;

#[derive(Serialize)]
pub struct Row<'a> {
    instance_id: &'a TaskId,
    repo: &'a str,
    problem_statement: &'a str,
    base_commit: &'a str,
    pub patch: String,
    pub test_patch: String,
    #[serde(rename = "FAIL_TO_PASS")]
    fail_to_pass: &'a BTreeSet<TestId>,
    #[serde(rename = "PASS_TO_PASS")]
    pass_to_pass: Vec<&'a TestId>,
    /// Null, like the next two, for a task that has no image.
    image: Option<String>,
    image_name: Option<String>,
    eval_script: Option<String>,
    version: &'a str,
    log_parser: &'static str,
    eval_type: &'static str,
    install_config: InstallConfig<'a>,
    language: &'a str,
    license: Option<&'a str>,
    created_at: String,
    interface: &'static str,
    meta: Meta<'a>,
    family: Family,
    strategy: &'a str,
    confirmed: Confirmation,
    labels: &'a BTreeSet<Label>,
}

#[derive(Serialize)]
struct InstallConfig<'a> {
    install: &'a [String],
    test_cmd: &'a str,
    log_parser: &'static str,
}

#[derive(Serialize)]
struct Meta<'a> {
    source_commit: Option<&'a str>,
    origin: &'a Origin,
}

impl<'a> Row<'a> {
    pub fn new(
        workspace: &Workspace,
        environments: &'a [Environment],
        task: &'a Task,
    ) -> Result<Self> {
        let environment = environments.iter().find(|it| it.id == task.environment);
        let Environment { repository, recipe, .. } =
            environment.context("the task's environment is lost")?;
        let patches = workspace.objects.patches(task)?;
        let time = UNIX_EPOCH + Duration::from_secs(repository.time.min(LAST_SECOND));
        Ok(Self {
            instance_id: &task.id,
            repo: &repository.name,
            problem_statement: &task.statement,
            base_commit: &task.base_commit,
            patch: patches.fix,
            test_patch: patches.tests,
            fail_to_pass: &task.fail_to_pass,
            pass_to_pass: task.pass_to_pass().collect(),
            image: None,
            image_name: None,
            eval_script: None,
            version: repository.version.as_deref().unwrap_or("0"),
            log_parser: LOG_PARSER,
            eval_type: "pass_and_fail",
            install_config: InstallConfig {
                install: &recipe.install,
                test_cmd: &recipe.test.command,
                log_parser: LOG_PARSER,
            },
            language: &recipe.language,
            license: repository.license.as_deref(),
            created_at: humantime::format_rfc3339_seconds(time).to_string(),
            interface: "",
            meta: Meta { source_commit: repository.commit.as_deref(), origin: &task.origin },
            family: task.origin.family,
            strategy: &task.origin.strategy,
            confirmed: task.confirmed,
            labels: &task.labels,
        })
    }
}
