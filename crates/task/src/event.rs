//! What a long command tells its caller while it works.

use crate::{Baseline, FamilyName, Mismatch, Rejected, TaskId};

/// Any thread can send an event.
pub type Events<'a> = &'a (dyn Fn(Event<'_>) + Sync);

/// Tells the user something in a sentence, such as what is being waited for.
pub type Note<'a> = &'a (dyn Fn(&str) + Sync);

pub enum Event<'a> {
    /// A sentence for people, such as what is being waited for.
    Note(&'a str),
    /// A repository is set up.
    Baseline { repository: &'a str, baseline: &'a Baseline },
    /// The audit has found a wrong result of the fast path.
    Mismatch(&'a Mismatch),
    /// A pull request that the user has named has its outcome.
    ChangeDecided { name: &'a str, outcome: &'a Result<TaskId, Rejected> },
    /// `share` is how much of the activity is done, from 0 to 1. It is first sent as the activity begins.
    Progress { activity: Activity<'a>, share: f64 },
}

#[derive(Clone, Copy)]
pub enum Activity<'a> {
    Deciding {
        family: &'a FamilyName,
        tasks: usize,
        candidates: usize,
    },
    /// Tests are run to find the code that they reach.
    Covering {
        done: usize,
        total: usize,
    },
    /// Single edits are run once, for a family to choose from.
    Screening {
        done: usize,
        total: usize,
    },
    WritingStatements {
        written: usize,
    },
    /// Tasks are proved again in another environment.
    Proving {
        done: usize,
        total: usize,
    },
    Grading {
        done: usize,
        total: usize,
    },
    Verifying {
        done: usize,
        total: usize,
    },
    Judging {
        done: usize,
        total: usize,
    },
    Attempting {
        done: usize,
        total: usize,
    },
    /// Pods carry out orders. `noun` says what an order is, such as `shard`.
    Cluster {
        done: usize,
        total: usize,
        noun: &'a str,
    },
}

impl<'a> Activity<'a> {
    /// For an activity that has done so many of its items.
    pub fn at(self, done: usize, total: usize) -> Event<'a> {
        Event::Progress { activity: self, share: done as f64 / total.max(1) as f64 }
    }
}
