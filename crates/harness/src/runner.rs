//! What each test runner has to provide.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_task::{Blobs, Layout, Site, Tree};

use crate::Abilities;
use crate::restore::{Restoration, Rule};
use crate::run::{Attempt, Run};

pub(crate) trait Runner: Sync {
    fn abilities(&self) -> Abilities;

    /// Builds the suite, and returns its parts: each runs in a process of its own.
    fn prepare(&self, run: &mut Run<'_>) -> Result<Vec<Part>>;

    /// Runs one part, but for what `skip` names.
    fn attempt(&self, run: &mut Run<'_>, part: &Part, skip: &BTreeSet<String>) -> Result<Attempt>;

    /// What becomes of a patch's change to `path`, if the runner has a stake in it.
    fn rule(&self, path: &str, patched: &Tree, restoration: &Restoration<'_>) -> Option<Rule>;

    /// `patched` with files put back where the task has their tests, if the patch has moved any in a
    /// way that means nothing to the compiler.
    fn move_back(&self, _patched: &Tree, _: &Restoration<'_>) -> Result<Option<Tree>> {
        Ok(None)
    }

    /// Text that only code which reaches for the runner would hold.
    fn internals(&self) -> &'static [&'static str];

    /// The file and item that each reported site stands for.
    fn locate(&self, sites: Vec<Site>, _: &Tree, _: &Layout, _: &dyn Blobs) -> Result<Vec<Site>> {
        Ok(sites)
    }
}

#[derive(Default)]
pub(crate) struct Part {
    /// What the ids of its tests start with.
    pub name: String,
    pub program: String,
}
