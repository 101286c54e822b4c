//! Counts of how candidates ended.

use std::collections::BTreeMap;

use serde::Serialize;
use swemill_task::{Rejection, Stage};

/// `candidates` is `tasks` plus all of `rejected`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Funnel {
    pub candidates: usize,
    pub rejected: BTreeMap<Rejection, usize>,
    /// How many got past each stage.
    pub stages: BTreeMap<Stage, usize>,
    pub tasks: usize,
}

impl Funnel {
    pub fn count(&mut self, rejection: Option<Rejection>) {
        self.count_many(rejection, 1);
    }

    fn count_many(&mut self, rejection: Option<Rejection>, count: usize) {
        self.candidates += count;
        for stage in Stage::ALL {
            let is_past = rejection.is_none_or(|it| it.stage() > *stage);
            *self.stages.entry(*stage).or_default() += if is_past { count } else { 0 };
        }
        match rejection {
            Some(reason) => *self.rejected.entry(reason).or_default() += count,
            None => self.tasks += count,
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.rejected.iter().for_each(|(reason, count)| self.count_many(Some(*reason), *count));
        self.count_many(None, other.tasks);
    }
}

impl FromIterator<Option<Rejection>> for Funnel {
    fn from_iter<T: IntoIterator<Item = Option<Rejection>>>(ends: T) -> Self {
        let mut funnel = Self::default();
        ends.into_iter().for_each(|it| funnel.count(it));
        funnel
    }
}
