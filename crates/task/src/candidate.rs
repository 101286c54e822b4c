//! A proposed task.

use serde::{Deserialize, Serialize};

use crate::{CandidateId, File, ModelStage, Paths, Tree};

crate::named_enum! {
    Family {
        Mutate = "mutate",
        History = "history",
        Mirror = "mirror",
        Modify = "modify",
        Rewrite = "rewrite",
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

/// The solved tree with one byte range of one file replaced.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub id: CandidateId,
    pub origin: Origin,
    pub range: std::ops::Range<usize>,
    pub replacement: Vec<u8>,
    /// Other files that are replaced, added or removed as a whole. Only cold runs see them.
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
