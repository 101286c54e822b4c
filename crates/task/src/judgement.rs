//! What models make of a task's statement and tests.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Label, Rejection};

crate::named_enum! {
    /// How several judges' scores give one answer.
    Combine {
        Consensus = "consensus",
        Majority = "majority",
        Mean = "mean",
    }
}

crate::named_enum! {
    Category {
        Bug = "bug",
        EdgeCase = "edge_case",
        Regression = "regression",
        Feature = "feature",
        Performance = "performance",
        Security = "security",
        Refactoring = "refactoring",
        Other = "other",
    }
}

crate::named_enum! {
    Difficulty {
        Easy = "easy",
        Medium = "medium",
        Hard = "hard",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Vote {
    pub model: String,
    /// From 0, which is clear, to 3. Null if there is no answer that can be read.
    pub score: Option<u8>,
    pub labels: BTreeSet<Label>,
    pub category: Option<Category>,
    pub difficulty: Option<Difficulty>,
    pub reason: String,
    /// Why there is no score.
    pub rejection: Option<Rejection>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judgement {
    pub combine: Combine,
    pub clear: bool,
    /// The mean, with a missing answer as 3.
    pub score: f64,
    /// Those that the judges add to what rules have found.
    pub labels: BTreeSet<Label>,
    pub category: Option<Category>,
    pub difficulty: Option<Difficulty>,
    pub votes: Vec<Vote>,
}
