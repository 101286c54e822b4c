//! A proposed task.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{CandidateId, File, ModelStage, Paths, Rejection, TestId, Tree};

crate::named_enum! {
    Family {
        Mutate = "mutate",
        History = "history",
        Mirror = "mirror",
        Modify = "modify",
        Rewrite = "rewrite",
 Combine = "combine",
 Ripple = "ripple",
 Build = "build",
    }
}

impl Family {
    /// The stage whose model it cannot do without.
    pub fn needs(self) -> Option<ModelStage> {
        match self {
            Self::Modify => Some(ModelStage::Modify),
            Self::Rewrite => Some(ModelStage::Rewrite),
            _ => None,
        }
    }

    /// Whether its fixes are ones that people made.
    pub fn is_real(self) -> bool {
        matches!(self, Self::History | Self::Mirror)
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
    /// The model that made the edit.
    #[serde(default)]
    pub model: Option<String>,
}

impl Origin {
    /// What the statement of a `ripple` task may not name: the changed symbol, and its file.
    pub fn telling_words(&self) -> [&str; 2] {
        [self.entity.rsplit('.').next().unwrap_or_default(), module_name(&self.path)]
    }
}

/// `b` for `a/b.py`, and for `a/b/mod.rs`.
pub fn module_name(path: &str) -> &str {
    let mut names = path.rsplit('/').map(|it| it.split('.').next().unwrap_or_default());
    let own = names.next().unwrap_or_default();
    if ["__init__", "index", "lib", "mod"].contains(&own) {
        names.next().unwrap_or(own)
    } else {
        own
    }
}

/// What one run of the tests that reach an edit showed.
pub type Screening = Result<Failures, Rejection>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failures {
    pub tests: BTreeSet<TestId>,
    /// Some of those, whose failure a statement could tell of.
    pub tellable: BTreeSet<TestId>,
}

/// One of the bugs of a `combine` task: an edit of the environment's solved tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub origin: Origin,
    pub range: std::ops::Range<usize>,
    pub replacement: Vec<u8>,
    /// Tests that fail with this bug, and with none of the others.
    pub witnesses: BTreeSet<TestId>,
}

/// What a `build` task lacks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Hollow {
    /// How many have a stub for a body, and how many private helpers are gone.
    pub functions: usize,
    pub helpers: usize,
    /// The names that its statement has to cover.
    pub names: BTreeSet<String>,
    /// Of the removed code, and how many of those its tests catch.
    pub mutants: usize,
    pub caught: usize,
}

/// The solved tree with one byte range of one file replaced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    pub id: CandidateId,
    pub origin: Origin,
    pub range: std::ops::Range<usize>,
    pub replacement: Vec<u8>,
    /// Other files that are replaced, added or removed as a whole. Only cold runs see them, and
    /// no such candidate leaves its process.
    #[serde(skip)]
    pub more: Vec<(String, Option<File>)>,
}

impl Candidate {
    /// The edited file, from the solved one.
    pub fn apply(&self, solved: &[u8]) -> Vec<u8> {
        [&solved[..self.range.start], &self.replacement, &solved[self.range.end..]].concat()
    }
}

/// A proposed task whose trees are not the environment's own, and so has no baseline to go by.
pub struct Pair {
    pub origin: Origin,
    pub start: Tree,
    /// `start` with the fix.
    pub solved: Tree,
    /// `start` with the hidden tests.
    pub tested: Tree,
    pub paths: Paths,
}
