//! An agent's sandbox that takes one command after another, and keeps its files and processes between them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use swemill_sandbox::{Command, Interactive, Refusal, Spec};
use swemill_store::{Scratch, Worktree};
use swemill_task::limits::{MIB, PATCH_BYTES};
use swemill_task::{Layout, Task, TreeId, check_interrupt, locked};

use crate::Testbed;
use crate::toolchain::{self, TERMINAL};

const AGENT_FOLDER: &str = "/opt/agent";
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
    pub sandbox: Interactive,
    _files: Arc<Scratch>,
}

/// What the owner of an episode adds to the agent's sandbox.
#[derive(Default)]
pub struct Additions {
    /// A port on its loopback, at which the owner answers.
    pub listens: bool,
    pub variables: Vec<(String, String)>,
    /// A folder to be read at `/opt/agent`.
    pub agent_folder: Option<PathBuf>,
    /// Whether tmux is installed if the base lacks it.
    pub needs_terminal: bool,
}

/// The files that have changed in an episode.
pub struct Snapshot(Scratch);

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

    pub fn episode(&'a self, task: &'a Task, additions: &Additions) -> Result<Episode<'a>> {
        self.check_layers()?;
        let (mut spec, files) = self.for_agent(task)?;
        spec.env.extend(UNATTENDED.map(|(name, value)| (name.to_owned(), value.to_owned())));
        spec.env.extend(additions.variables.iter().cloned());
        spec.mounts
            .extend(additions.agent_folder.iter().map(|it| (it.clone(), AGENT_FOLDER.into())));
        spec.listens = additions.listens;
        spec.program = Some(self.host.program(self.workspace)?);
        if additions.needs_terminal {
            self.add_terminal(&mut spec);
        }
        let session = self.host.engine.start(&spec, self.workspace.scratch()?)?;
        Ok(Episode { testbed: self, task, sandbox: Interactive::new(session), _files: files })
    }

    /// Many agents work in tmux. Those that do not can do without, if it cannot be had.
    fn add_terminal(&self, spec: &mut Spec) {
        let root = spec.base.as_ref().map_or(std::path::Path::new("/"), |it| &it.root);
        if root.join("usr/bin/tmux").exists() {
            return;
        }
        let layer = self.host.terminal.get_or_init(|| {
            let image = self.environment.base.image.as_ref();
            let found =
                toolchain::provide(self.host, image, TERMINAL, &["tmux".to_owned()], &|_| {});
            found
                .inspect_err(|it| tracing::warn!("episodes have no tmux: {it:#}"))
                .ok()
                .map(|it| it.layer)
        });
        if let Some(layer) = layer {
            spec.layers.push(self.layer(layer));
            *spec.env.entry("PATH".to_owned()).or_default() += &format!(":{TERMINAL}/bin");
        }
    }
}

impl Episode<'_> {
    pub fn snapshot(&mut self) -> Result<Result<Snapshot, Refusal>> {
        let folder = self.testbed.workspace.scratch()?;
        // Its root, `/tmp` and `/dev/shm` can each hold as much.
        let most = 3 * MIB * u64::from(self.testbed.environment.recipe.limits.disk_mb);
        Ok(self.sandbox.snapshot(&folder.join("files"), most)?.map(|()| Snapshot(folder)))
    }

    /// For an episode that has just started.
    pub fn restore(&mut self, snapshot: Snapshot) -> Result<Result<(), Refusal>> {
        self.sandbox.restore(&snapshot.0.join("files"))
    }

    /// The agent's work as a patch of the start tree, or why none can hold it. If the work cannot be
    /// read, and that of a fresh episode can, then the agent has wrecked its sandbox.
    pub fn diff(&mut self) -> Result<Result<String, String>> {
        let error = match self.read_work() {
            Err(error) if !self.sandbox.stopper().is_stopped() => error,
            read => return read,
        };
        let mut control = self.testbed.episode(self.task, &Additions::default())?;
        let script = "echo >.control".to_owned();
        let _ran =
            control.sandbox.run(&Command { script, time: CONTROL_TIME, ..Command::default() })?;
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
        Ok(match self.sandbox.with_testbed(&spare, |root| worktree.read(root))? {
            Ok(tree) if tree == *worktree.start => Ok(String::new()),
            Ok(tree) => Some(objects.diff_to(&self.task.trees.start, &tree)?)
                .filter(|it| it.len() as u64 <= PATCH_BYTES)
                .ok_or(format!("the patch is over {} MiB", PATCH_BYTES / MIB)),
            Err(objection) => Err(objection),
        })
    }
}
