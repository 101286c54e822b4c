//! Runs the scripts of statements, with the tools that an agent has and with no network.

use std::time::Instant;

use anyhow::Result;
use swemill_harness::{Shell, quote};
use swemill_task::{
    Conditions, File, Mode, Patience, Script, ScriptRun, ScriptRunner, Timeouts, Tree,
};

use crate::{RunPlan, RunningSandbox, Testbed};

/// With more changed files than this, a new sandbox is quicker than writing them.
const MOST_CHANGES: usize = 20;

/// One sandbox serves the trees of a task in turn, so that only the fix has to be compiled again.
pub struct Scripts<'a> {
    testbed: &'a Testbed<'a>,
    patience: Patience,
    /// With the tree that is in it.
    running: Option<(RunningSandbox, Tree)>,
}

impl<'a> Testbed<'a> {
    pub fn scripts(&'a self) -> Scripts<'a> {
        Scripts {
            testbed: self,
            patience: Timeouts::patience_with_copies(&self.environment.baseline),
            running: None,
        }
    }
}

impl Scripts<'_> {
    /// A sandbox, and for one that is not new, the commands that turn its files into those of `tree`.
    fn sandbox_for(&mut self, tree: &Tree) -> Result<(RunningSandbox, Option<String>)> {
        let seconds = self.testbed.environment.timeouts().unfamiliar();
        let is_plain = |file: Option<&File>| file.is_none_or(|it| it.mode == Mode::Plain);
        let is_usable = |(sandbox, old): &(RunningSandbox, Tree)| {
            let changed = old.differences(tree);
            sandbox.session.seconds() < f64::from(seconds / 2)
                && changed.len() <= MOST_CHANGES
                && changed.iter().all(|it| is_plain(old.get(it)) && is_plain(tree.get(it)))
        };
        let Some((mut sandbox, old)) = self.running.take().filter(is_usable) else {
            let plan = RunPlan::cold(Conditions::STANDARD, seconds);
            return Ok((self.testbed.start(tree, plan)?, None));
        };
        let mut commands = String::new();
        for (number, path) in old.differences(tree).iter().enumerate() {
            let content = tree.read(path, &self.testbed.workspace.objects)?;
            commands += &write(&mut sandbox, &format!("file{number}"), path, content.as_deref())?;
        }
        Ok((sandbox, Some(commands)))
    }
}

/// The commands that put `content` at `path`, or remove that file.
fn write(
    sandbox: &mut RunningSandbox,
    name: &str,
    path: &str,
    content: Option<&[u8]>,
) -> Result<String> {
    let (folder, file) = path.rsplit_once('/').unwrap_or((".", path));
    let (folder, path) = (quote(&format!("./{folder}")), quote(&format!("./{path}")));
    // Python takes bytecode for current if its source has the same size and the same second.
    let bytecode = file
        .strip_suffix(".py")
        .map(|stem| format!("rm -f {folder}/__pycache__/{}.*\n", quote(stem)));
    let command = match content {
        Some(content) => {
            sandbox.session.provide(name, content)?;
            format!("[ -d {folder} ] || mkdir -p {folder}\ncat /swemill/{name} >{path}\n")
        }
        None => format!("rm -f {path}\n"),
    };
    Ok(command + &bytecode.unwrap_or_default())
}

impl ScriptRunner for Scripts<'_> {
    fn run(&mut self, tree: &Tree, script: &Script) -> Result<ScriptRun> {
        let is_reused = self.running.is_some() && !script.path.is_empty();
        let run = self.run_once(tree, script)?;
        // Earlier scripts have used up a part of the sandbox's time.
        let is_used_up = run.passed.is_none() && is_reused && self.running.is_none();
        if is_used_up { self.run_once(tree, script) } else { Ok(run) }
    }

    fn reset(&mut self) {
        self.running = None;
    }
}

impl Scripts<'_> {
    fn run_once(&mut self, tree: &Tree, script: &Script) -> Result<ScriptRun> {
        let mut tree = tree.clone();
        if script.path.is_empty() {
            // Such a command changes files that are not known here.
            self.reset();
        } else {
            tree.write(&script.path, script.code.clone().into_bytes());
        }
        let started = Instant::now();
        let (mut sandbox, changes) = self.sandbox_for(&tree)?;
        let cpu_before = changes.as_ref().map_or(0.0, |_| sandbox.session.cpu_seconds());
        let changes = changes.unwrap_or_default();
        sandbox.session.provide("example.sh", script.command.as_bytes())?;
        let recipe = &self.testbed.environment.recipe;
        let example = recipe.with_services("PYTHONUNBUFFERED=1 exec \"$BASH\" /swemill/example.sh");
        let step = sandbox
            .session
            .run_with_patience(&format!("exec 2>&1\n{changes}{example}"), self.patience)?;
        tracing::info!(
            cpu_seconds = format_args!("{:.3}", sandbox.session.cpu_seconds() - cpu_before),
            seconds = format_args!("{:.3}", started.elapsed().as_secs_f64()),
            passed = step.succeeded,
            "ran a script"
        );
        let output = String::from_utf8_lossy(&step.output()).into_owned();
        tracing::debug!(code = ?script.code, command = ?script.command, ?output);
        // What a script leaves in a database is not known here.
        let is_known = !script.path.is_empty() && recipe.services.is_empty();
        self.running = (step.stopped.is_none() && is_known).then_some((sandbox, tree));
        Ok(ScriptRun {
            passed: (step.stopped.is_none() && step.ended.is_none()).then_some(step.succeeded),
            output,
        })
    }
}
