//! What one run of a test suite showed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Survey, TestId};

crate::named_enum! {
    /// Ordered from best to worst: a test that is reported twice takes the greater.
    Outcome {
        Passed = "passed",
        UnexpectedPass = "unexpected_pass",
        ExpectedFailure = "expected_failure",
        Skipped = "skipped",
        Failed = "failed",
        /// A fixture failed before or after the test.
        Error = "error",
        /// The process died during the test.
        Crashed = "crashed",
    }
}

impl Outcome {
    pub fn is_failure(self) -> bool {
        self >= Self::Failed
    }
}

crate::named_enum! {
    /// Why a sandbox was stopped.
    Limit {
        Time = "time",
        Memory = "memory",
        Processes = "processes",
        Disk = "disk",
        Output = "output",
        /// It ended by itself, as when the kernel kills it for want of memory.
        Lost = "sandbox lifetime",
    }
}

/// Where a test is written. Several tests can share a site: the cases of one function.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub path: String,
    /// The enclosing classes or modules, then the function.
    pub names: Vec<String>,
    /// For an example in documentation, a line of it, counted from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example: Option<usize>,
}

impl Site {
    /// Whether it is a spec of Ginkgo. Any other Go test has a name, and no title.
    pub fn is_spec(&self) -> bool {
        self.path.ends_with(".go") && self.names.last().is_some_and(|it| it.starts_with(['"', '`']))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Failure {
    /// What a user would see, with no stack trace.
    pub message: String,
    /// The repository's files and lines on the stack, outermost first.
    pub frames: Vec<(String, usize)>,
    /// The names and values of a parametrised case.
    pub parameters: Vec<(String, String)>,
    /// The same for those of the test's fixtures that have plain values.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixtures: Vec<(String, String)>,
    /// The two values of a check of equality, where the runner has them. A message can cut them short.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<[String; 2]>,
}

impl Failure {
    /// For a test whose process died, perhaps with some last words.
    pub fn crash(last_words: &str) -> Self {
        let message = format!("The process ends abruptly.\n{last_words}").trim_end().to_owned();
        Self { message, ..Self::default() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct TestResult {
    pub outcome: Outcome,
    pub seconds: f64,
    pub site: Site,
    pub failure: Option<Failure>,
}

/// A test that did not run is absent.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub tests: BTreeMap<TestId, TestResult>,
    /// The files or targets that did not load or build, each with its error.
    pub broken: BTreeMap<String, String>,
    /// What the compiler warned of.
    pub warnings: BTreeSet<String>,
    /// Set if the runner was seen to report a pass that did not happen.
    pub tampering: Option<String>,
    /// The files of tests that were written to or removed while the tests ran.
    pub altered: BTreeSet<String>,
    pub stopped: Option<Limit>,
    /// Whether a process was killed outright, which the machine may have done.
    pub killed: bool,
    /// How often a part was started again by a command that, in a cold run, builds it again too.
    pub rebuilds: usize,
    pub survey: Box<Survey>,
}

impl Report {
    pub fn record(&mut self, id: TestId, result: TestResult) {
        if self.outcome(&id).is_none_or(|earlier| earlier < result.outcome) {
            self.tests.insert(id, result);
        }
    }

    pub fn outcome(&self, id: &TestId) -> Option<Outcome> {
        self.tests.get(id).map(|result| result.outcome)
    }

    pub fn passes(&self) -> usize {
        self.tests.values().filter(|it| it.outcome == Outcome::Passed).count()
    }

    pub fn passed(&self, id: &TestId) -> bool {
        self.outcome(id) == Some(Outcome::Passed)
    }
}

/// The first of some tests, and how many more there are.
pub fn some_of<'a>(tests: impl IntoIterator<Item = &'a TestId>) -> String {
    let mut tests = tests.into_iter();
    match (tests.next(), tests.count()) {
        (None, _) => "no test".to_owned(),
        (Some(first), 0) => first.to_string(),
        (Some(first), more) => format!("{first} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn true_duplicates_take_the_worse_outcome() {
        let (mut report, id) = (Report::default(), TestId("twice".into()));
        for outcome in [Outcome::Passed, Outcome::Failed, Outcome::Passed] {
            report.record(
                id.clone(),
                TestResult { outcome, seconds: 0.0, site: Site::default(), failure: None },
            );
        }
        assert_eq!(report.outcome(&id), Some(Outcome::Failed));
    }
}
