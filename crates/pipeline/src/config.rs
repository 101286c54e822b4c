//! All that decides which tasks a run makes of a repository.

use serde::{Deserialize, Serialize};
use swemill_families::{FAMILIES, Options, Registration};
use swemill_gate::{CHECKS, Check};
use swemill_task::{Confirmation, Difficulty, FamilyName};

const DEFAULT_TASKS: usize = 100;

/// A pod gets it in its order. The number of jobs is not in it, since no task depends on that.
#[derive(Clone, Serialize, Deserialize)]
pub struct Config {
    /// With none, the run is a mix of all that can be had.
    pub families: Vec<FamilyName>,
    pub tasks: Option<usize>,
    pub candidates: Option<usize>,
    /// With one, only tasks of that estimate are made.
    pub difficulty: Option<Difficulty>,
    /// The least proof that a task needs.
    pub confirm: Confirmation,
    /// Whether the real changes that were rejected before are tried again.
    pub retry: bool,
    pub options: Options,
}

impl Config {
    /// How many tasks are wanted of each repository.
    pub fn wanted(&self) -> usize {
        self.tasks.unwrap_or(if self.candidates.is_some() { usize::MAX } else { DEFAULT_TASKS })
    }

    pub fn is_mixed(&self) -> bool {
        self.families.is_empty()
    }

    /// Whether the user has named the family, or none at all.
    pub fn allows(&self, family: &Registration) -> bool {
        let is_likely = self.difficulty.is_none_or(|it| family.difficulties.contains(&it));
        self.is_mixed() && family.is_in_mix && is_likely || self.families.contains(&family.name)
    }
}

/// The families that a run can use, and the checks that each of its tasks passes.
#[derive(Clone, Copy)]
pub struct Registry<'a> {
    pub families: &'a [&'a Registration],
    pub checks: &'a [&'a dyn Check],
}

impl Registry<'_> {
    pub const BUILT_IN: Registry<'static> = Registry { families: FAMILIES, checks: CHECKS };
}
