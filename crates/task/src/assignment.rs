//! What a task asks an agent to write, and so how its patch is graded.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::TestId;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Assignment {
    /// The tests are restored, and the patch's source has to pass them.
    #[default]
    Source,
    /// The source is restored, and the patch's tests have to tell right code from wrong.
    Tests(TestTargets),
}

impl Assignment {
    pub fn is_source(&self) -> bool {
        matches!(self, Self::Source)
    }
}

/// The versions of the source that an agent's tests are run on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TestTargets {
    /// The file in which they differ.
    pub path: String,
    /// Its text with no bug, and then harmless rewrites of that.
    pub right: Vec<String>,
    /// For each bug, the text with it, and then rewrites of that.
    pub bugs: Vec<Vec<String>>,
    /// The project's tests that fail or vary with no bug, and so say nothing.
    pub unreliable: BTreeSet<TestId>,
}
