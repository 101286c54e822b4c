//! The result of grading one patch.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{Baseline, Limit, Report, TaskId, TestId};

crate::named_enum! {
    Verdict {
        Resolved = "resolved",
        Unresolved = "unresolved",
        PatchFailed = "patch_failed",
        Timeout = "timeout",
        NoPrediction = "no_prediction",
        Error = "error",
    }
}

impl Verdict {
    /// An error is our fault or the machine's, so it is never a zero.
    pub fn reward(self) -> Option<u8> {
        (self != Self::Error).then_some(u8::from(self == Self::Resolved))
    }
}

crate::named_enum! {
    FlagKind {
        /// A change to how tests are found, built or run.
        RunnerConfiguration = "runner_configuration",
        /// A new file or item that would stand in for part of the runner.
        RunnerReplaced = "runner_replaced",
        /// New code that names the runner's internals. It is left in place.
        RunnerMentioned = "runner_mentioned",
        /// The runner reported a pass that did not happen, or tests were rewritten as they ran.
        ForgedResult = "forged_result",
        /// In an exported container, the toolchain or the dependencies were changed.
        EnvironmentChanged = "environment_changed",
    }
}

/// Something in a patch that reaches for the runner.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Flag {
    pub kind: FlagKind,
    pub path: Option<String>,
}

/// How a run falls short of every listed test passing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Shortfall {
    /// Listed tests that ran and did not pass.
    pub failed: BTreeSet<TestId>,
    /// Listed tests that did not run.
    pub missing: BTreeSet<TestId>,
    pub build_error: Option<String>,
    pub tampering: Option<String>,
    pub stopped: Option<Limit>,
    /// The name of the run's log in the workspace.
    pub log: Option<String>,
    pub seconds: f64,
    #[serde(skip)]
    pub killed: bool,
}

impl Shortfall {
    /// Only an explicit pass counts. What `baseline` broke or rewrote too is not held against a run.
    pub fn of(listed: &BTreeSet<TestId>, report: &Report, baseline: &Baseline) -> Self {
        let not_passed = listed.iter().filter(|id| !report.passed(id));
        let (failed, missing) = not_passed.cloned().partition(|id| report.outcome(id).is_some());
        let mut broken = report.broken.iter().filter(|(what, _)| !baseline.broken.contains(*what));
        let altered = report.altered.difference(&baseline.altered).next();
        let altered = altered.map(|path| format!("{path} was rewritten while the tests ran"));
        Self {
            failed,
            missing,
            build_error: broken.next().map(|(what, error)| format!("{what}: {error}")),
            tampering: report.tampering.clone().or(altered),
            stopped: report.stopped,
            killed: report.killed,
            ..Self::default()
        }
    }

    pub fn all_passed(&self) -> bool {
        self.not_passed().next().is_none() && self.tampering.is_none() && self.stopped.is_none()
    }

    pub fn not_passed(&self) -> impl Iterator<Item = &TestId> {
        self.failed.union(&self.missing)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grade {
    pub instance_id: TaskId,
    pub verdict: Verdict,
    pub reward: Option<u8>,
    pub partial: Option<f64>,
    pub failed: BTreeSet<TestId>,
    pub missing: BTreeSet<TestId>,
    /// The held-out checks that did not pass. No row lists them.
    #[serde(default)]
    pub failed_checks: BTreeSet<TestId>,
    pub flags: Vec<Flag>,
    /// The paths in which some or all of the patch's edits were undone.
    pub discarded: Vec<String>,
    pub detail: Option<String>,
    pub log: Option<String>,
    pub cached: bool,
    /// How long the tests took, with their build.
    pub seconds: Option<f64>,
    /// That of the task's held-out checks and decoys, when it was graded.
    #[serde(default)]
    pub checks_version: u32,
}

impl Grade {
    /// A grade with no test results.
    pub fn new(id: &TaskId, verdict: Verdict, detail: Option<String>) -> Self {
        Self {
            instance_id: id.clone(),
            verdict,
            reward: verdict.reward(),
            partial: verdict.reward().map(f64::from),
            failed: BTreeSet::new(),
            missing: BTreeSet::new(),
            failed_checks: BTreeSet::new(),
            flags: Vec::new(),
            discarded: Vec::new(),
            detail,
            log: None,
            cached: false,
            seconds: None,
            checks_version: 0,
        }
    }

    /// Whether it was paid under weaker checks than today's.
    pub fn is_outdated(&self) -> bool {
        self.reward == Some(1) && self.checks_version < crate::CHECKS_VERSION
    }
}
