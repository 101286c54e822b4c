//! What a family hands to the gate.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_task::{Detail, Mutant, Origin, Paths, TestId, Tree, Trees};

use crate::check::Check;
use crate::context::Context;
use crate::evidence::Built;

pub struct Proposal<'a> {
    /// The environment that it is proved in, with the tree that its changes are made to.
    pub base: &'a Context<'a>,
    pub origin: Origin,
    pub changes: Changes<'a>,
    pub expects: Expects,
    pub detail: Detail,
    /// The family's own. One of them writes the statement.
    pub checks: Vec<Box<dyn Check + 'a>>,
}

pub enum Changes<'a> {
    /// One edit, which the fast path can take.
    Edit(&'a Mutant),
    /// The base's tree with any files changed.
    Files(Tree),
    /// The base's tree without a feature and its tests.
    Removal(Box<Removal>),
    /// The trees of another commit, with their first run in this environment.
    Pair(Box<(Pair, Tryout)>),
}

/// What the changes should do to the tests.
#[derive(Clone, Copy, PartialEq)]
pub enum Expects {
    /// Some fail, and the rest still build, run and pass, as with an injected bug.
    FewFail,
    /// Most may fail or not get to run, as when the code is yet to be written.
    ManyFail,
}

#[derive(Clone)]
pub struct Pair {
    pub trees: Trees,
    /// Where those trees have their source and their tests.
    pub paths: Paths,
}

#[derive(Clone)]
pub struct Removal {
    pub trees: Trees,
    /// The tests that only the tested tree has.
    pub hidden: BTreeSet<TestId>,
    /// The tests that have passed on the start tree. Those in neither set are no part of the task.
    pub staying: BTreeSet<TestId>,
}

/// A pair's first run with its fix, which shows whether the environment serves it.
pub struct Tryout {
    /// What fails that did not fail on the environment's own tree, if that is a sign of a mismatch.
    pub complaint: Option<String>,
    pub passes: usize,
    pub(crate) with_fix: Built,
}

impl<'a> Proposal<'a> {
    /// An injected bug, with no checks of its own yet.
    pub fn new(base: &'a Context<'a>, origin: Origin, changes: Changes<'a>) -> Self {
        Self {
            base,
            origin,
            changes,
            expects: Expects::FewFail,
            detail: Detail::Bug,
            checks: Vec::new(),
        }
    }

    pub fn with_check(mut self, check: impl Check + 'a) -> Self {
        self.checks.push(Box::new(check));
        self
    }

    /// Unless it is a pair or a removal, the start tree still has the tests that will be hidden.
    pub(crate) fn trees(&self) -> Result<Trees> {
        let Context { solved, workspace, .. } = self.base;
        let tested = match &self.changes {
            Changes::Edit(mutant) => mutant.applied_to(solved, &workspace.objects)?,
            Changes::Files(tree) => tree.clone(),
            Changes::Removal(removal) => return Ok(removal.trees.clone()),
            Changes::Pair(pair) => return Ok(pair.0.trees.clone()),
        };
        Ok(Trees { start: tested.clone(), solved: solved.clone(), tested })
    }
}
