//! A real change in a repository's history.

use serde::{Deserialize, Serialize};

crate::named_enum! {
    /// How a change reached its branch.
    Landing {
        Merge = "merge",
        Squash = "squash",
        /// The commits of one pull request, in a row.
        Rebase = "rebase",
        Commit = "commit",
        /// All the changes from one tag to the next.
        Tag = "tag",
        /// Several changes in a row.
        Series = "series",
    }
}

/// Like [`crate::Origin`], it gives the answer away.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub commit: String,
    /// The commit that it is measured from. Empty if the history has none.
    pub parent: String,
    pub landing: Landing,
    /// When it landed, in seconds since 1970.
    pub time: u64,
    pub pull_request: Option<u64>,
    /// Those that it says it closes.
    pub issues: Vec<u64>,
    /// The source files of the fix, and the lines that it adds to and removes from them.
    pub files: usize,
    pub lines: usize,
    /// The nearest tag and the licence at the time.
    pub version: Option<String>,
    pub license: Option<String>,
    /// How many hunks of the fix were left out in turn, and without how many the tests still passed.
    pub hunks_tried: usize,
    pub hunks_unneeded: usize,
    /// What could not be had, such as an issue that was deleted.
    pub notes: Vec<String>,
}

impl Change {
    /// `#12`, or the start of the commit's hash.
    pub fn name(&self) -> String {
        self.pull_request.map_or_else(|| format!("{:.10}", self.commit), |it| format!("#{it}"))
    }
}
