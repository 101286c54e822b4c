//! What grading adds to a task's tests: copies of them, changed by syntax and sorted by running them.

use std::collections::BTreeSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Site, TestId};

/// Goes up whenever a patch that was paid before could lose its reward. The tasks and grades of the
/// first release have 0.
pub const CHECKS_VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct HiddenChecks {
    pub version: u32,
    pub copied: Vec<CopiedTest>,
    /// How many failing cases of the hidden tests themselves were found that no statement shows.
    pub unshown_cases: usize,
    /// An input of each of those, unless its test makes up its own.
    pub unshown_inputs: Vec<String>,
    pub near_misses: NearMisses,
    /// How many of the checks have an input that a model has proposed, once one has answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposed: Option<usize>,
}

/// Mutants of the gold patch's lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NearMisses {
    pub tried: usize,
    pub rejected: usize,
}

/// One failing test, with its copies.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopiedTest {
    pub site: Site,
    /// Those of its ids that are in `FAIL_TO_PASS`, without their parameters unless it is one case
    /// of data. Never empty.
    pub ids: BTreeSet<TestId>,
    /// The test itself comes first.
    pub pieces: Vec<Piece>,
    pub groups: Vec<CopyGroup>,
}

/// Text of the tested tree that each copy needs its own version of: the test, a table or a snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub path: String,
    pub span: Range<usize>,
    /// Where its names end. A copy's own suffix goes there.
    pub name_ends: Vec<usize>,
    /// What stands between two copies.
    pub separator: String,
    #[serde(default)]
    pub place: CopyPlace,
}

/// Where the copies of a piece go.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyPlace {
    #[default]
    Beside,
    /// For an example in documentation: each gets an item at the end of the file. This text is that of
    /// an item named `NAME` that holds `DOCS`.
    Holder(String),
    /// For a test that is a whole program: each gets a file, which the build files name too.
    Program,
    /// For a case that a test makes of files of data: each gets files whose paths have its suffix
    /// after this name.
    Data(String),
    /// For a file that a test finds by its own name, which is this one: the same.
    Named(String),
}

crate::named_enum! {
    Purpose {
        /// The hidden test as it is written. It gives up its name and its place, like its decoys.
        Original = "original",
        /// One of its cases, where the test itself has to stay as it is.
        Case = "case",
        /// Another input, with the author's own expectation.
        ChangedInput = "changed_input",
        /// Another input, with the result that the solved tree gives.
        Recorded = "recorded",
        /// It passes without the fix too, and fails for a near miss.
        NearMiss = "near_miss",
        /// Another input, with an expectation that is wrong with and without the fix.
        Counterexample = "counterexample",
    }
}

/// Copies with one input. At most one of them can be right.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyGroup {
    pub purpose: Purpose,
    /// The one that must pass. A counterexample needs none, and its check is only there to look like one.
    pub check: Option<TestCopy>,
    /// How many cases of it pass on the solved tree.
    pub cases: usize,
    pub decoys: Vec<TestCopy>,
}

/// How a copy differs from its pieces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TestCopy(pub Vec<CopyEdit>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CopyEdit {
    pub piece: usize,
    /// In the piece's file.
    pub span: Range<usize>,
    pub text: String,
}

impl Purpose {
    /// Whether its check is one that the start tree fails, and that no statement shows.
    pub fn is_held_out(self) -> bool {
        matches!(self, Self::ChangedInput | Self::Recorded)
    }
}

impl CopiedTest {
    /// The name of its files, if it is one case of data.
    pub fn data_name(&self) -> Option<&str> {
        match &self.pieces.first()?.place {
            CopyPlace::Data(name) => Some(name),
            _ => None,
        }
    }

    /// The id under which a grade tells of a group's check.
    pub fn id_of(&self, group: usize) -> TestId {
        let own = self.ids.first().map_or("", TestId::as_str);
        TestId(format!("{own} (held out {})", group + 1))
    }
}

impl HiddenChecks {
    pub fn is_current(&self) -> bool {
        self.version >= CHECKS_VERSION
    }

    pub fn groups(&self) -> impl Iterator<Item = &CopyGroup> {
        self.copied.iter().flat_map(|it| &it.groups)
    }

    pub fn held_out(&self) -> usize {
        self.unshown_cases + self.groups().filter(|it| it.purpose.is_held_out()).count()
    }

    /// Whether a new statement would leave nothing held out.
    pub fn are_shown_by(&self, statement: &str) -> bool {
        self.held_out() > 0
            && self.held_out() == self.unshown_inputs.len()
            && self.unshown_inputs.iter().all(|it| statement.contains(it))
    }

    pub fn decoys(&self) -> usize {
        self.groups().map(|it| it.decoys.len()).sum()
    }

    /// The ids that grades add to `FAIL_TO_PASS`.
    pub fn targets(&self) -> BTreeSet<TestId> {
        self.ids(|it| it.is_held_out() || it == Purpose::Case)
    }

    /// Those, and the ids that grades add to `PASS_TO_PASS`.
    pub fn required(&self) -> BTreeSet<TestId> {
        self.ids(|it| ![Purpose::Original, Purpose::Counterexample].contains(&it))
    }

    /// The ids of the checks that are copies of any of `tests`.
    pub fn copies_of(&self, tests: &BTreeSet<TestId>) -> BTreeSet<TestId> {
        let bare = &BTreeSet::from_iter(tests.iter().map(TestId::without_parameters)) | tests;
        let own = self.copied.iter().filter(|it| !it.ids.is_disjoint(&bare));
        own.flat_map(|test| (0..test.groups.len()).map(|it| test.id_of(it))).collect()
    }

    fn ids(&self, is_wanted: impl Fn(Purpose) -> bool) -> BTreeSet<TestId> {
        let mut ids = BTreeSet::new();
        for test in &self.copied {
            let groups = test.groups.iter().enumerate().filter(|(_, it)| is_wanted(it.purpose));
            ids.extend(groups.map(|(index, _)| test.id_of(index)));
        }
        ids
    }
}

impl NearMisses {
    /// The share that is rejected, if any was tried.
    pub fn strength(self) -> Option<f64> {
        (self.tried > 0).then(|| self.rejected as f64 / self.tried as f64)
    }
}
