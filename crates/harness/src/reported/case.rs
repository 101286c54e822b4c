//! One test's result as a runner reports it, and its way into the run's report.

use anyhow::Result;
use swemill_task::{Outcome, Site, TestId, TestResult};

use super::failure;
use crate::Warmth;
use crate::instrumented::WARM;
use crate::{Run, Step};

/// Where runners write their reports. It is new in each sandbox.
pub const REPORTS: &str = "/tmp/reports";

#[derive(Debug, PartialEq)]
pub struct Case {
    /// From the repository's root. Empty if the runner does not say.
    pub file: String,
    /// The groups around it, then its own name.
    pub names: Vec<String>,
    pub outcome: Outcome,
    pub seconds: f64,
    /// What the runner says of a failure.
    pub text: String,
}

impl Case {
    pub(super) fn new(names: Vec<String>, outcome: Outcome) -> Self {
        Self { file: String::new(), names, outcome, seconds: 0.0, text: String::new() }
    }
}

impl Run<'_> {
    /// Runs a test command under the plan's conditions, and logs its output.
    pub(super) fn test(&mut self, command: &str) -> Result<Step> {
        let mut variables = self.plan.variables(false);
        if self.plan.warmth != Warmth::Cold {
            variables += &format!(" NODE_COMPILE_CACHE={WARM}/node");
        }
        let step = self.test_step(&format!(
            "export {variables} CI=1 NO_COLOR=1\nmkdir -p {REPORTS}\n{command}"
        ))?;
        self.log.extend(step.output());
        Ok(step)
    }

    pub(super) fn record(&mut self, cases: Vec<Case>) {
        for Case { file, mut names, outcome, seconds, text } in cases {
            let path = file
                .trim_start_matches("file://")
                .trim_start_matches("/testbed/")
                .trim_start_matches("./")
                .to_owned();
            names.retain(|name| !name.is_empty());
            let id = Vec::from_iter(
                [&path].into_iter().filter(|it| !it.is_empty()).chain(&names).map(String::as_str),
            )
            .join("::");
            let failure = outcome.is_failure().then(|| failure::read(&text, &names));
            self.report.record(
                TestId(id),
                TestResult { outcome, seconds, site: Site { path, names, example: None }, failure },
            );
        }
    }
}
