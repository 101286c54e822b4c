//! A proposed bug, and the reasons for which the gate turns one down.

use serde::{Deserialize, Serialize};

use crate::CandidateId;

crate::named_enum! {
    Family {
        Mutate = "mutate",
    }
}

/// Where a candidate came from. It gives the answer away, so it stays on the trainer's side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub family: Family,
    pub strategy: String,
    pub path: String,
    pub line: usize,
    pub entity: String,
    pub tags: Vec<String>,
    pub complexity: usize,
}

/// The solved tree with one byte range of one file replaced.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: CandidateId,
    pub origin: Origin,
    pub range: std::ops::Range<usize>,
    pub replacement: Vec<u8>,
}

impl Candidate {
    /// The edited file, from the solved one.
    pub fn apply(&self, solved: &[u8]) -> Vec<u8> {
        [&solved[..self.range.start], &self.replacement, &solved[self.range.end..]].concat()
    }
}

crate::named_enum! {
    Rejection {
        NoTestFails = "no_test_fails",
        BuildFailed = "build_failed",
        NewWarning = "new_warning",
        Timeout = "timeout",
        ResourceLimit = "resource_limit",
        MostlyBroken = "mostly_broken",
        TestsNotRun = "tests_not_run",
        Flaky = "flaky",
        GoldFails = "gold_fails",
        NoStatement = "no_statement",
        Leak = "leak",
        NotReached = "not_reached",
    }
}

impl Rejection {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::NoTestFails => "every stable test still passes",
            Self::BuildFailed => "the code or a test file no longer builds or loads",
            Self::NewWarning => "a compiler warning points at the edit",
            Self::Timeout => "the tests ran past their time limit",
            Self::ResourceLimit => "the tests ran past a limit on memory, disk or the like",
            Self::MostlyBroken => "more than half of the tests fail",
            Self::TestsNotRun => "a stable test is skipped or missing",
            Self::Flaky => "the failures did not repeat with another clock and seed",
            Self::GoldFails => "the grader does not resolve the gold patch",
            Self::NoStatement => "no failure can be described without giving the answer",
            Self::NotReached => "no test reaches the edit",
            Self::Leak => "the agent could read the answer",
        }
    }

    pub fn because(self, detail: impl Into<String>) -> Rejected {
        Rejected { reason: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    pub reason: Rejection,
    pub detail: String,
}
