//! How each test behaves on the solved tree, and the conditions that runs are varied by.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Outcome, Selection, Site, TestId};

crate::named_enum! {
    /// How an environment's clock is varied.
    #[derive(Default)]
    Clock {
        /// Only the time zone changes: no probe showed that a shift is safe.
        #[default]
        TimeZone = "time_zone",
        /// The date and the monotonic clock move.
        Shifted = "shifted",
        /// The date moves and the monotonic clock does not.
        ShiftedDate = "shifted_date",
    }
}

/// What differs between repeats of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Conditions {
    pub hash_seed: u32,
    pub time_zone: &'static str,
    pub shift_clock: bool,
}

impl Conditions {
    /// What grading uses.
    pub const STANDARD: Self = Self { hash_seed: 0, time_zone: "UTC", shift_clock: false };
    // POSIX zones need no zone database. Between them, these two always change the date.
    pub const VARIED: Self = Self { hash_seed: 1, time_zone: "EAST-13", shift_clock: true };
    pub const THIRD: Self = Self { hash_seed: 2, time_zone: "WEST+11", shift_clock: false };
    pub const ALL: [Self; 3] = [Self::STANDARD, Self::VARIED, Self::THIRD];

    /// How they differ from the standard ones, as the end of a sentence.
    pub fn difference(self) -> &'static str {
        match self {
            Self::STANDARD => "",
            Self { shift_clock: true, .. } => " with another clock and seed",
            _ => " with another time zone and seed",
        }
    }
}

crate::named_enum! {
    /// Why a test is left out of every task.
    Instability {
        IdVaries = "id_varies",
        OutcomeVaries = "outcome_varies",
        /// It stopped passing under an edit that changes nothing.
        FailsControl = "fails_control",
        /// It failed when the suite was slowed down, as on a busy machine.
        DependsOnTiming = "depends_on_timing",
        Hangs = "hangs",
        NeedsNetwork = "needs_network",
        /// It is one of the few that take most of a slow suite's time.
        Slow = "slow",
        /// It is a linter's or a type checker's, which a right fix can fail.
        Lints = "lints",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaselineTest {
    pub outcome: Outcome,
    pub seconds: f64,
    pub site: Site,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    /// The tests with one outcome in every run.
    pub tests: BTreeMap<TestId, BaselineTest>,
    pub left_out: BTreeMap<TestId, Instability>,
    /// The files or targets that do not load or build on the solved tree.
    pub broken: BTreeSet<String>,
    /// The files of tests that the suite itself writes to.
    pub altered: BTreeSet<String>,
    pub warnings: usize,
    /// The slowest whole run, with its build.
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Selection::is_whole")]
    pub selection: Selection,
}

impl Baseline {
    pub fn passing(&self) -> impl Iterator<Item = (&TestId, &BaselineTest)> {
        self.tests.iter().filter(|(_, test)| test.outcome == Outcome::Passed)
    }

    pub fn leave_out(&mut self, id: TestId, why: Instability) {
        self.tests.remove(&id);
        self.left_out.insert(id, why);
    }

    /// What a run is judged against.
    pub fn without_tests(&self) -> Self {
        let (broken, altered) = (self.broken.clone(), self.altered.clone());
        let selection = self.selection.clone();
        Self { broken, altered, selection, seconds: self.seconds, ..Self::default() }
    }

    /// Whether examples in documentation run as tests.
    pub fn has_examples(&self) -> bool {
        self.tests.values().any(|test| test.site.example.is_some())
    }
}
