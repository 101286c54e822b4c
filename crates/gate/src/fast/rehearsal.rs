//! Tries the drafts of an example in a quicker way, where the fast path has one.

use anyhow::Result;
use swemill_task::{Script, ScriptRun, ScriptRunner, Tree};

use super::Fast;

pub(crate) struct Rehearsal<'a> {
    pub fast: &'a Fast<'a>,
    /// It runs the other scripts.
    pub real: &'a mut dyn ScriptRunner,
}

impl Fast<'_> {
    /// Whether a [`Rehearsal`] of this script leaves it yet to be run as it is printed.
    pub(crate) fn rehearses(&self, script: &Script) -> bool {
        self.backend.rehearses(script)
    }
}

impl ScriptRunner for Rehearsal<'_> {
    fn run(&mut self, tree: &Tree, script: &Script) -> Result<ScriptRun> {
        let run = self.fast.backend.rehearse(tree, script)?;
        run.map_or_else(|| self.real.run(tree, script), Ok)
    }

    fn reset(&mut self) {
        self.real.reset();
    }
}
