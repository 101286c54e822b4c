//! How a candidate was decided on the fast path, and what a cold run said of that.

use serde::{Deserialize, Serialize};

use crate::CandidateId;

crate::named_enum! {
    /// The kinds of fast result. The audit trusts or distrusts each as a whole.
    Route {
        NotReached = "not_reached",
        /// In a fork of a process that had loaded the project.
        Forked = "forked",
        /// In a fork from before the project was imported.
        Reimported = "reimported",
        /// In a build that holds many edits.
        Switched = "switched",
        /// As written, with the tests that reach it.
        Selected = "selected",
        /// Stopped by a test's own limit on time, whichever way it ran.
        Timeout = "timeout",
        /// The tests that a bug fails, whichever way it ran.
        FailingTests = "failing_tests",
    }
}

crate::named_enum! {
    Audit {
        NotDrawn = "not_drawn",
        Agreed = "agreed",
        /// The decision is that of the cold runs.
        Differed = "differed",
        /// The fast path gave no result, so cold runs decided.
        FellBack = "fell_back",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mismatch {
    pub candidate: CandidateId,
    /// The kind that runs cold from then on.
    pub kind: Route,
    pub detail: String,
}

/// What is stored beside a decision that the fast path took part in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trail {
    pub route: Route,
    pub audit: Audit,
    pub mismatch: Option<Mismatch>,
}
