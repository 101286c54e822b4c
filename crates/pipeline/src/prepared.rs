//! Decisions that helper pods make ahead for a repository's own pod. That one takes each when its turn
//! comes and makes any that is lacking, so the tasks are those of a run with no helpers.

use std::collections::HashMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use swemill_families::{Decision, Quota};
use swemill_task::{CandidateId, EnvironmentId, FamilyName, Trail, locked};

/// The candidates that one helper decides.
#[derive(Clone, Serialize, Deserialize)]
pub struct Portion {
    pub family: FamilyName,
    pub quota: Quota,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key {
    pub family: FamilyName,
    /// The one that the family edits, if it edits any. A helper can have cloned a later commit.
    pub base: Option<EnvironmentId>,
    pub candidate: CandidateId,
}

/// As the gate gave it, before it was held against other tasks.
pub type Taken = (Decision, Option<Trail>);

pub enum Prepared {
    /// A helper's, which it adds to.
    Making(Mutex<Vec<(Key, Taken)>>),
    Made(HashMap<Key, Taken>),
}

impl Prepared {
    pub fn get(&self, key: &Key) -> Option<&Taken> {
        let Self::Made(all) = self else { return None };
        all.get(key)
    }

    pub fn keep(&self, key: Key, taken: &Taken) {
        if let Self::Making(all) = self {
            locked(all).push((key, taken.clone()));
        }
    }

    pub fn into_entries(self) -> Vec<(Key, Taken)> {
        match self {
            Self::Making(all) => std::mem::take(&mut *locked(&all)),
            Self::Made(all) => all.into_iter().collect(),
        }
    }
}
