//! An agent's sandbox that takes one command after another, and keeps its files between them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use swemill_harness::Shell;
use swemill_sandbox::{Session, Spec, Stopper};
use swemill_store::{Scratch, Worktree};
use swemill_task::limits::{COMMAND_BYTES, MIB, PATCH_BYTES};
use swemill_task::{Layout, Limit, Task, TreeId, check_interrupt, locked};

use crate::Testbed;

/// How many checkouts of an environment are kept. A trainer starts many episodes of one task.
const CHECKOUTS: usize = 8;
const CONTROL_TIME: Duration = Duration::from_secs(60);
/// Nobody is there to page or to type.
const UNATTENDED: [(&str, &str); 4] =
    [("PAGER", "cat"), ("GIT_PAGER", "cat"), ("GIT_EDITOR", "true"), ("PYTHONUNBUFFERED", "1")];

/// It ends with the thread that started it, at the latest.
pub struct Episode<'a> {
    testbed: &'a Testbed<'a>,
    task: &'a Task,
    session: Session,
    _files: Arc<Scratch>,
}

pub struct Ran {
    /// Standard output and standard error, as they were written.
    pub output: String,
    /// `None` if it was stopped.
    pub status: Option<u8>,
    pub stopped: Option<Limit>,
    pub seconds: f64,
}

impl<'a> Testbed<'a> {
    /// The sandbox that an agent gets, with the folder that must last as long as it does.
    fn for_agent(&self, task: &Task) -> Result<(Spec, Arc<Scratch>)> {
        let (mut spec, files) = (self.spec(false)?, self.checkout(&task.trees.start)?);
        spec.files.push(files.to_path_buf());
        Ok((spec, files))
    }

    fn checkout(&self, tree: &TreeId) -> Result<Arc<Scratch>> {
        let recent = || locked(&self.checkouts);
        if let Some((_, files)) = recent().iter().find(|it| it.0 == *tree) {
            return Ok(files.clone());
        }
        let files = Arc::new(self.workspace.scratch()?);
        self.workspace.objects.checkout(
            tree,
            &self.environment.untracked,
            &files.join("testbed"),
        )?;
        let mut recent = recent();
        recent.push_front((tree.clone(), files.clone()));
        recent.truncate(CHECKOUTS);
        Ok(files)
    }

    /// Runs a command, or a shell, in the sandbox that an agent gets. Returns its exit status.
    pub fn attach(&self, task: &Task, words: &[String]) -> Result<u8> {
        let (mut spec, _files) = self.for_agent(task)?;
        spec.env.extend(std::env::var("TERM").map(|terminal| ("TERM".to_owned(), terminal)));
        // It is bash that starts the services, as it reads BASH_ENV.
        let needs_bash = !words.is_empty() && !self.environment.recipe.services.is_empty();
        let bash = ["bash", "-c", r#"exec "$@""#, "-"].into_iter().filter(|_| needs_bash);
        let words = Vec::from_iter(bash.map(str::to_owned).chain(words.iter().cloned()));
        self.host.engine.attach(&spec, self.workspace.scratch()?, &words)
    }

    pub fn episode(&'a self, task: &'a Task) -> Result<Episode<'a>> {
        self.check_layers()?;
        let (mut spec, files) = self.for_agent(task)?;
        spec.env.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let session = self.host.engine.start(&spec, self.workspace.scratch()?)?;
        Ok(Episode { testbed: self, task, session, _files: files })
    }
}

impl Episode<'_> {
    pub fn stopper(&self) -> Stopper {
        self.session.stopper.clone()
    }

    /// Each command has a shell of its own, and no process outlives it. An `Err` is a lost sandbox.
    pub fn run(&mut self, command: &str, time: Duration) -> Result<Ran> {
        let started = Instant::now();
        self.session.provide("action.sh", command.as_bytes())?;
        let step =
            self.session.run_within(include_str!("../scripts/action.sh"), time, COMMAND_BYTES)?;
        let status =
            String::from_utf8_lossy(&step.report).lines().last().and_then(|it| it.parse().ok());
        Ok(Ran {
            output: String::from_utf8_lossy(&step.stdout).into_owned(),
            // A command can kill the shell that waits for it.
            status: step.stopped.is_none().then_some(status.unwrap_or(137)),
            stopped: step.stopped,
            seconds: started.elapsed().as_secs_f64(),
        })
    }

    /// Whether the sandbox has ended, and takes no more commands.
    pub fn is_lost(&self) -> bool {
        self.session.has_ended()
    }

    /// The agent's work as a patch of the start tree, or why none can hold it. If the work cannot be
    /// read, and that of a fresh episode can, then the agent has wrecked its sandbox.
    pub fn diff(&mut self) -> Result<Result<String, String>> {
        let error = match self.read_work() {
            Err(error) if !self.session.stopper.is_stopped() => error,
            read => return read,
        };
        let mut control = self.testbed.episode(self.task)?;
        control.run("echo >.control", CONTROL_TIME)?;
        if control.read_work()?.is_err() {
            return Err(error);
        }
        self.read_work().or_else(|error| {
            check_interrupt()?;
            Ok(Err(format!("the work cannot be read from its sandbox: {error:#}")))
        })
    }

    fn read_work(&mut self) -> Result<Result<String, String>> {
        let Testbed { workspace, environment, layout, .. } = self.testbed;
        let (objects, spare) = (&workspace.objects, workspace.scratch()?);
        let own = self.task.tests.suite.as_ref().map(|it| Layout::new(&it.paths)).transpose()?;
        let worktree = Worktree {
            start: &objects.load(&self.task.trees.start)?,
            blobs: objects,
            untracked: &BTreeSet::from_iter(environment.untracked.iter().cloned()),
            sifted_by: Some((
                own.as_ref().unwrap_or(layout),
                &objects.load(&self.task.trees.solved)?,
            )),
        };
        Ok(match self.session.with_testbed(&spare, |root| worktree.read(root))? {
            Ok(tree) if tree == *worktree.start => Ok(String::new()),
            Ok(tree) => Some(objects.diff_to(&self.task.trees.start, &tree)?)
                .filter(|it| it.len() as u64 <= PATCH_BYTES)
                .ok_or(format!("the patch is over {} MiB", PATCH_BYTES / MIB)),
            Err(objection) => Err(objection),
        })
    }
}
