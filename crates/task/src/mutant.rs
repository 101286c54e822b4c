//! A single edit of one file, and what a run of it showed.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Blobs, CandidateId, Origin, Rejection, TestId, Tree};

/// The solved tree with one byte range of the file `origin.path` replaced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mutant {
    pub id: CandidateId,
    pub origin: Origin,
    pub range: Range<usize>,
    pub replacement: Vec<u8>,
}

impl Mutant {
    pub fn applied_to(&self, solved: &Tree, blobs: &dyn Blobs) -> io::Result<Tree> {
        solved.with_replaced(&self.origin.path, &self.range, &self.replacement, blobs)
    }
}

/// What one run of the tests that reach a mutant showed.
pub type Screening = Result<Failures, Rejection>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Failures {
    pub tests: BTreeSet<TestId>,
    /// Some of those, whose failure a statement could tell of.
    pub tellable: BTreeSet<TestId>,
}
