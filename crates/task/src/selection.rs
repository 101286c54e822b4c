//! Which tests of a suite are run, and what the run that decides this has seen.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Instability, TestId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Selection {
    /// For a suite that was too slow, the parts that are run. Most are the paths of files of tests.
    pub only: Option<BTreeSet<String>>,
    /// Tests that would only waste time. Where a runner cannot skip one test, this names its part.
    pub skip: BTreeMap<TestId, Instability>,
}

impl Selection {
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_cut(&self) -> bool {
        self.only.is_some()
    }

    pub fn skips_slow_tests(&self) -> bool {
        self.skip.values().any(|it| *it == Instability::Slow)
    }

    pub fn skipped(&self) -> impl Iterator<Item = &str> {
        self.skip.keys().map(TestId::as_str)
    }

    /// With these files of tests too, however slow they are.
    pub fn with_files(&self, files: impl IntoIterator<Item = String>) -> Self {
        let only = self.only.as_ref().map(|it| it.iter().cloned().chain(files).collect());
        Self { only, skip: self.skip.clone() }
    }
}

/// When a command that runs tests is ended, while its sandbox goes on.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// With no output, and next to no use of a processor.
    pub idle: Duration,
    /// With no output.
    pub silent: Duration,
    /// With no output, both by the clock and in the processor's time.
    pub looping: Duration,
    /// For all such commands of a run together.
    pub total: Duration,
}

impl Patience {
    /// Whether the run is of a suite that is cut if it is slow.
    pub fn may_cut(&self) -> bool {
        self.total < Duration::MAX
    }
}

/// What a run with [`Patience`] has seen beside its results.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The tests or parts during which a command was ended.
    pub hung: BTreeSet<TestId>,
    /// The tests that a linter has added. They were not run.
    pub linting: BTreeSet<TestId>,
    /// Whether one was ended with nothing to blame.
    pub is_stuck: bool,
    pub is_out_of_time: bool,
    /// The parts that were not run to their end.
    pub unfinished: BTreeSet<String>,
    /// Why tests were skipped, and how many were for each reason.
    pub skips: BTreeMap<String, usize>,
    /// Among how many tests those were.
    pub tests_seen: usize,
    /// The most tests that have passed in a run, before the suite was cut or after.
    pub most_passes: usize,
    /// The classes in the order in which they ran, where that follows the order of the modules.
    pub order: Vec<String>,
    /// Each file's share of the time of the build, where files are compiled one by one.
    pub compiling: BTreeMap<String, f64>,
}

impl Survey {
    /// Whether some tests were not run for want of time.
    pub fn is_cut_short(&self) -> bool {
        self.is_out_of_time || !self.unfinished.is_empty()
    }
}
