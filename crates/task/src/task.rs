//! An accepted candidate.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{EnvironmentId, Failure, Origin, TaskId, TestId, TreeId, digest};

crate::named_enum! {
    Confirmation {
        /// By cold runs of the whole suite.
        Full = "full",
        /// By the tests that reach the edit, in an environment whose results are audited.
        Audit = "audit",
    }
}

crate::named_enum! {
    /// Something that a user may want to filter a task by.
    Label {
        /// Some failing tests could not be removed from the start tree.
        TestsVisible = "tests_visible",
        /// Some hidden tests belong in a file that the fix changes.
        TestsInSolutionFile = "tests_in_solution_file",
        /// A dependency or the toolchain holds a copy of the fixed code.
        AnswerInDependency = "answer_in_dependency",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub environment: EnvironmentId,
    pub origin: Origin,
    /// What the agent gets.
    pub start: TreeId,
    /// `start` with the fix.
    pub solved: TreeId,
    /// `start` with the hidden tests.
    pub tested: TreeId,
    /// The one commit of the agent's repository.
    pub base_commit: String,
    pub fail_to_pass: BTreeSet<TestId>,
    /// `FAIL_TO_PASS` and `PASS_TO_PASS` together. Tasks share it, so the store keeps it apart.
    #[serde(skip)]
    pub listed: Arc<BTreeSet<TestId>>,
    pub statement: String,
    pub labels: BTreeSet<Label>,
    pub confirmed: Confirmation,
    /// How the first few tests of `fail_to_pass` failed.
    pub evidence: BTreeMap<TestId, Failure>,
    /// Why `verify` found it unsound. Such a task is not exported.
    pub set_aside: Option<String>,
    /// How long the run of its gold patch took.
    #[serde(default)]
    pub grading_seconds: f64,
}

impl Task {
    pub fn pass_to_pass(&self) -> impl Iterator<Item = &TestId> {
        self.listed.difference(&self.fail_to_pass)
    }
}

impl TaskId {
    /// Lower case, so that it can be part of a container's name.
    pub fn of(repository: &str, [start, solved, tested]: [&TreeId; 3]) -> Self {
        let hash = digest([&start.0, &solved.0, &tested.0]);
        Self(format!("{}-{}", repository.replace('/', "__").to_lowercase(), &hash[..16]))
    }
}
