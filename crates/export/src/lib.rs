//! Writes tasks for other tools, and reads an export back into a workspace.

mod atif;
mod bundle;
mod card;
mod chats;
mod folder;
mod harbor;
mod images;
mod jsonl;
mod parquet;
mod repository_layer;
mod row;
mod selection;
mod splits;
mod summary;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use swemill_grader::{ExportedSpec, Setting};
use swemill_image::{PROGRAM_FOLDER, Program};
use swemill_store::Workspace;
use swemill_task::{Environment, EnvironmentId, Task, TaskId, check_interrupt, digest, locked};

pub use self::bundle::Bundle;
pub use self::chats::{Chats, Style};
pub use self::folder::{check_folder, write_folder};
pub use self::images::{Images, Sharing};
pub use self::parquet::read_parquet;
pub use self::row::{Row, schema};
pub use self::selection::{Filter, Repositories, Share};
pub use self::splits::{Division, Grouping, Shares};
pub use self::summary::TaskSummary;

pub const DEFAULT_PREFIX: &str = "swemill";
pub const DEFAULT_SPLIT: &str = "test";

/// Starts a grading script, which would tell the code under test the checks from the decoys. A script in a
/// folder that the user has mounted is the user's own file, and stays.
const FORGET: &str = r#"[ -f "${BASH_SOURCE[0]}" ] && [ "$(stat --format=%m "${BASH_SOURCE[0]}")" = / ] && rm -f "${BASH_SOURCE[0]}""#;

/// Some tasks of a workspace, on their way out. They are read one at a time.
pub struct Export<'a> {
    workspace: &'a Workspace,
    environments: Vec<Environment>,
    /// In order, each with its split.
    tasks: Vec<(TaskId, String)>,
    /// What gave them their splits.
    division: Option<Division>,
    /// What the names of images start with.
    prefix: String,
    /// The grader that goes into images, and its checksums, if any task has an image.
    program: Option<(Program, String)>,
    settings: Mutex<HashMap<EnvironmentId, Arc<Setting>>>,
}

impl<'a> Export<'a> {
    pub fn new(workspace: &'a Workspace, ids: Vec<TaskId>, prefix: &str) -> Result<Self> {
        let environments = workspace.database.environments()?;
        let program = environments
            .iter()
            .any(|it| it.base.image.is_some())
            .then(Program::running)
            .transpose()?;
        Ok(Self {
            workspace,
            environments,
            tasks: ids.into_iter().map(|id| (id, DEFAULT_SPLIT.to_owned())).collect(),
            division: None,
            prefix: prefix.trim_end_matches('/').to_owned(),
            program: program
                .map(|it| it.checksums().map(|checksums| (it, checksums)))
                .transpose()?,
            settings: Mutex::default(),
        })
    }

    pub fn count(&self) -> usize {
        self.tasks.len()
    }

    /// Each task with its split.
    fn each(&self, mut take: impl FnMut(&Task, &str) -> Result<()>) -> Result<()> {
        self.tasks.iter().try_for_each(|(id, split)| {
            check_interrupt()?;
            take(&self.workspace.database.task(id)?, split)
        })
    }

    fn environment(&self, task: &Task) -> Result<&Environment> {
        self.environments
            .iter()
            .find(|it| it.id == task.environment)
            .context("the task's environment is lost")
    }

    fn setting(&self, environment: &Environment) -> Result<Arc<Setting>> {
        let mut settings = locked(&self.settings);
        if !settings.contains_key(&environment.id) {
            settings.insert(
                environment.id.clone(),
                Arc::new(Setting::of(environment, None, &self.workspace.objects)?),
            );
        }
        Ok(settings[&environment.id].clone())
    }

    fn program(&self) -> Result<&(Program, String)> {
        self.program.as_ref().context("no task stands on an image")
    }

    /// `None` for a task that stands on the host. The tag changes with the layers and the grader,
    /// so a script never meets an image that it was not written for.
    pub fn image_name(&self, task: &Task) -> Result<Option<String>> {
        let environment = self.environment(task)?;
        if environment.base.image.is_none() {
            return Ok(None);
        }
        let name = environment.repository.name.to_lowercase();
        let words: Vec<_> =
            name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
        let own = task.id.as_str().rsplit('-').next().unwrap_or_default();
        let shared =
            digest([&environment.id.0, &environment.layers.dependencies.0, &self.program()?.1]);
        Ok(Some(format!("{}/{}:{own}-{}", self.prefix, words.join("-"), &shared[..8])))
    }

    /// One line of shell that grades `/testbed` in the task's image.
    fn grading_command(&self, task: &Task, test_patch: &str) -> Result<String> {
        let environment = self.environment(task)?;
        let setting = match &task.tests.suite {
            Some(own) => Arc::new(Setting::of(environment, Some(own), &self.workspace.objects)?),
            None => self.setting(environment)?,
        };
        let spec = ExportedSpec::new(task, test_patch, setting);
        let path = swemill_harness::quote(&spec.path());
        Ok(format!(
            "echo {} | PATH={path} {} grade-here",
            spec.encode()?,
            self.program()?.0.command(PROGRAM_FOLDER).join(" ")
        ))
    }

    /// Makes the empty folder `root` a bare repository with a branch for each task.
    pub fn write_git(&self, root: &std::path::Path) -> Result<()> {
        let mut branches = Vec::new();
        self.each(|task, _| {
            branches.push((task.id.0.replace("..", "._"), task.trees.start.clone()));
            Ok(())
        })?;
        self.workspace.objects.write_branches(&branches, root)
    }
}

fn render(template: &str, values: impl serde::Serialize) -> Result<String> {
    let mut templates = minijinja::Environment::new();
    templates.set_syntax(SyntaxConfig::builder().trim_blocks(true).build()?);
    Ok(templates.render_str(template, Serde(values))? + "\n")
}
