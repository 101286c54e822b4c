//! Runs the scripts of statements, with the tools that an agent has and with no network.

use std::time::Instant;

use anyhow::Result;
use swemill_harness::Shell;
use swemill_task::{Conditions, Patience, Script, ScriptRun, ScriptRunner, Timeouts, Tree};

use crate::running_sandbox::can_turn;
use crate::{RunPlan, RunningSandbox, Testbed};

/// In a short run, Java's optimising compiler takes half of the time and saves none.
const QUICK_JAVA: &str = "-XX:TieredStopAtLevel=1";

/// One sandbox serves the trees of a task in turn, so that only the fix has to be compiled again.
pub struct Scripts<'a> {
    testbed: &'a Testbed<'a>,
    patience: Patience,
    /// Whether compilers may build on the solved tree's products.
    is_warm: bool,
    /// With the tree that is in it.
    running: Option<(RunningSandbox, Tree)>,
}

impl<'a> Testbed<'a> {
    pub fn scripts(&'a self, is_warm: bool) -> Scripts<'a> {
        Scripts {
            testbed: self,
            is_warm,
            patience: Timeouts::patience_with_examples(&self.environment.baseline),
            running: None,
        }
    }
}

impl Scripts<'_> {
    /// A sandbox, and for one that is not new, the commands that turn its files into those of `tree`.
    fn sandbox_for(&mut self, tree: &Tree) -> Result<(RunningSandbox, Option<String>)> {
        let seconds = self.testbed.environment.timeouts().unfamiliar();
        let is_usable = |(sandbox, old): &(RunningSandbox, Tree)| {
            sandbox.session.seconds() < f64::from(seconds / 2) && can_turn(old, tree)
        };
        let Some((mut sandbox, old)) = self.running.take().filter(is_usable) else {
            let plan =
                RunPlan { warm: self.is_warm, ..RunPlan::cold(Conditions::STANDARD, seconds) };
            return Ok((self.testbed.start(tree, plan)?, None));
        };
        let commands = sandbox.turning(&old, tree, &self.testbed.workspace.objects)?;
        Ok((sandbox, Some(commands)))
    }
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
        let is_plain_java = self.is_warm
            && recipe.language == "java"
            && !recipe.env.contains_key("JAVA_TOOL_OPTIONS");
        let java =
            if is_plain_java { format!("JAVA_TOOL_OPTIONS={QUICK_JAVA} ") } else { String::new() };
        let example = recipe
            .with_services(&format!("{java}PYTHONUNBUFFERED=1 exec \"$BASH\" /swemill/example.sh"));
        let step = sandbox
            .session
            .run_with_patience(&format!("exec 2>&1\n{changes}{example}"), self.patience)?;
        tracing::info!(
            cpu_seconds = format_args!("{:.3}", sandbox.session.cpu_seconds() - cpu_before),
            seconds = format_args!("{:.3}", started.elapsed().as_secs_f64()),
            passed = step.succeeded,
            "ran a script"
        );
        let notice = format!("Picked up JAVA_TOOL_OPTIONS: {QUICK_JAVA}\n");
        let output = String::from_utf8_lossy(&step.output()).replace(&notice, "");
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
