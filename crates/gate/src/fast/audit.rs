//! Draws the fast results that are run again, cold and whole, and repairs those that differ.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_store::Audits;
use swemill_task::{
    Audit, Candidate, Confirmation, Mismatch, Rejected, Rejection, Route, Task, TestId, Trail,
};

use super::Fast;
use crate::{Describe, some_of};

const AT_LEAST: usize = 10;
const ONE_IN: usize = 50;

fn sample(seen: usize) -> usize {
    AT_LEAST.max(seen.div_ceil(ONE_IN))
}

/// How one candidate is to be decided.
pub struct Step<'a> {
    pub candidate: &'a Candidate,
    /// `None` for cold runs.
    route: Option<Route>,
    is_drawn: bool,
    trusts_timeouts: bool,
}

impl<'a> Step<'a> {
    pub fn cold(candidate: &'a Candidate) -> Self {
        Self { candidate, route: None, is_drawn: false, trusts_timeouts: false }
    }

    /// Whether the steps after this one were planned on something that `trail` has made untrue.
    pub fn upsets_plan(&self, trail: &Trail) -> bool {
        trail.mismatch.is_some() || self.is_drawn && trail.audit == Audit::FellBack
    }
}

impl<'a> Fast<'a> {
    /// The candidates come in a random order. So the sample is the first ten, the first of each
    /// kind, and then one in fifty: it is large enough at whatever point a run ends. `elsewhere` of
    /// them come before these, and other processes draw from those.
    pub fn plan(
        &self,
        candidates: &[&'a Candidate],
        audits: &Audits,
        elsewhere: usize,
        batch: usize,
    ) -> Vec<Step<'a>> {
        let doubted = BTreeSet::from_iter(audits.mismatches.iter().map(|it| it.kind));
        let (mut seen, mut audited) = (
            audits.fast + audits.fell_back + elsewhere,
            audits.audited + sample(elsewhere).min(elsewhere),
        );
        let mut kinds = audits.kinds.clone();
        let step = |candidate: &&'a Candidate| {
            let route = self.route(candidate);
            if doubted.contains(&route) {
                return Step::cold(candidate);
            }
            seen += 1;
            let is_drawn = kinds.insert(route) || audited < sample(seen);
            audited += usize::from(is_drawn);
            let trusts_timeouts = !doubted.contains(&Route::Timeout);
            Step { candidate, route: Some(route), is_drawn, trusts_timeouts }
        };
        let steps: Vec<_> = candidates.iter().map(step).collect();
        let switched = steps.iter().filter(|it| it.route == Some(Route::Switched));
        self.lane.expect(&Vec::from_iter(switched.map(|it| it.candidate)), batch);
        steps
    }

    pub fn decide(
        &self,
        step: &Step<'_>,
        describe: Describe<'_>,
    ) -> Result<(Result<Task, Rejected>, Option<Trail>)> {
        let (gate, candidate) = (self.gate, step.candidate);
        let Some(route) = step.route else {
            return Ok((gate.validate(candidate, describe)?, None));
        };
        let trail = |audit, mismatch| Some(Trail { route, audit, mismatch });
        let tested = gate.tested(candidate)?;
        let is_timeout = |result: &Result<_, Rejected>| {
            result.as_ref().is_err_and(|it| it.reason == Rejection::Timeout)
        };
        let result = self.screen(candidate, route, &tested)?;
        self.lane.forget(candidate);
        let Some(result) = result.filter(|it| step.trusts_timeouts || !is_timeout(it)) else {
            return Ok((gate.validate(candidate, describe)?, trail(Audit::FellBack, None)));
        };
        if step.is_drawn {
            let (fast, cold) = (result.as_ref().map(|it| &it.tests), gate.label(candidate)?);
            if fast.ok() != cold.as_ref().ok() {
                let (decision, origin) = (gate.validate(candidate, describe)?, &candidate.origin);
                // If the full path sides with the fast one, it was the audit's run that went astray.
                let is_upheld = match &decision {
                    Ok(task) => Some(&task.fail_to_pass) == fast.ok(),
                    Err(it) => fast.is_err() && it.reason == Rejection::NoTestFails,
                };
                if is_upheld {
                    return Ok((decision, trail(Audit::Agreed, None)));
                }
                let mismatch = Mismatch {
                    candidate: candidate.id.clone(),
                    kind: if is_timeout(&result) { Route::Timeout } else { route },
                    detail: format!(
                        "{}:{}: {}",
                        origin.path,
                        origin.line,
                        difference(fast, cold.as_ref())
                    ),
                };
                return Ok((decision, trail(Audit::Differed, Some(mismatch))));
            }
        }
        let (audit, confirmed) = match step.is_drawn {
            true => (Audit::Agreed, Confirmation::Full),
            false => (Audit::NotDrawn, Confirmation::Audit),
        };
        let decision = match result {
            Ok(failing) => match gate.statement(candidate, &tested, &failing, describe)? {
                Ok(statement) => {
                    gate.accept(candidate, &tested, failing, statement, confirmed, Some(self))?
                }
                Err(rejected) => Err(rejected),
            },
            Err(rejected) => Err(rejected),
        };
        Ok((decision, trail(audit, None)))
    }
}

type Label<'a> = Result<&'a BTreeSet<TestId>, &'a Rejected>;

fn difference(fast: Label<'_>, cold: Label<'_>) -> String {
    let told = |label: Label<'_>| match label {
        Ok(tests) => format!("fails {}", some_of(tests)),
        Err(rejected) => format!("gives `{}`", rejected.reason),
    };
    match (fast, cold) {
        (Ok(fast), Ok(cold)) => {
            format!(
                "the fast run and the cold one differ on {}",
                some_of(fast.symmetric_difference(cold))
            )
        }
        _ => format!("the fast run {}, and the cold one {}", told(fast), told(cold)),
    }
}
