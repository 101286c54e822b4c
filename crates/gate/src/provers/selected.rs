//! Proves an edit by the tests that reach it. A sample of the results is run again, cold and whole,
//! and those that differ are repaired.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use swemill_store::Audits;
use swemill_task::{
    Audit, Confirmation, Gated, Mismatch, Mutant, Rejected, Rejection, Route, Stop, Task, TestId,
    Trail, some_of,
};

use super::cold::{Cold, label};
use super::prover::Prover;
use crate::evidence::Evidence;
use crate::fast::{Batching, Fast};
use crate::proposal::Proposal;

const AT_LEAST: usize = 10;
const ONE_IN: usize = 50;
/// For a suite of more seconds than this, those ten are spread out, so that the first tasks do not wait for them.
const SLOW: f64 = 2.0;
const SLOW_ONE_IN: usize = 8;

/// How many of the first `seen` results are to have been audited.
fn sample(seen: usize, suite_seconds: f64) -> usize {
    let early = if suite_seconds > SLOW { 1 + seen / SLOW_ONE_IN } else { seen };
    early.min(AT_LEAST).max(seen.div_ceil(ONE_IN))
}

/// How one edit is to be proved on the fast path.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    mutant: &'a Mutant,
    way: Way,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Way {
    route: Route,
    is_drawn: bool,
    trusts_timeouts: bool,
    /// If not, each edit that fails tests gets the audit's run.
    trusts_failures: bool,
}

impl<'a> Step<'a> {
    /// One for each of `mutants`, or `None` where the audit has found its kind wrong.
    ///
    /// The edits come in a random order. So the sample is ten early ones, the first of each kind, and
    /// then one in fifty: it is large enough at whatever point a run ends. `elsewhere` of them come
    /// before these, and other processes draw from those. `batch` of them go into one build.
    pub fn plan(
        fast: &Fast<'_>,
        mutants: &[&'a Mutant],
        audits: &Audits,
        elsewhere: usize,
        batch: usize,
    ) -> Vec<Option<Self>> {
        let doubted = BTreeSet::from_iter(audits.mismatches.iter().map(|it| it.kind));
        let trusts_timeouts = !doubted.contains(&Route::Timeout);
        let trusts_failures = !doubted.contains(&Route::FailingTests) && !fast.is_lenient();
        let sample = |seen| sample(seen, fast.suite_seconds());
        // Edits that nothing reaches take no time, and can be most. Their audits would use up the sample,
        // and all come before the first task.
        let counts_all = !fast.is_of_cut_suite() && fast.suite_seconds() <= SLOW;
        let uncounted = if counts_all { 0 } else { audits.not_reached };
        let mut seen = audits.fast + audits.fell_back + elsewhere - uncounted;
        let mut audited = audits.audited + sample(elsewhere).min(elsewhere);
        let mut kinds = audits.kinds.clone();
        let step = |mutant: &&'a Mutant| {
            let route = Some(fast.route(mutant)).filter(|route| !doubted.contains(route))?;
            let is_telling = counts_all || route != Route::NotReached;
            seen += usize::from(is_telling);
            // The runs that every bug then gets must not use up the sample of the rejections.
            let is_due =
                if trusts_failures { audited < sample(seen) } else { seen.is_multiple_of(ONE_IN) };
            let is_drawn = kinds.insert(route) || is_telling && is_due;
            audited += usize::from(is_drawn);
            Some(Self { mutant, way: Way { route, is_drawn, trusts_timeouts, trusts_failures } })
        };
        let steps = Vec::from_iter(mutants.iter().map(step));
        let batching = Batching { size: batch.max(1), with_near_misses: true };
        fast.expect_as(&Vec::from_iter(steps.iter().flatten().map(|step| step.mutant)), batching);
        steps
    }

    pub fn way(&self) -> Way {
        self.way
    }

    /// Whether the steps after this one were planned on something that `trail` has made untrue.
    pub fn upsets_plan(&self, trail: &Trail) -> bool {
        trail.mismatch.is_some() || self.way.is_drawn && trail.audit == Audit::FellBack
    }
}

/// It proves the one edit of its step.
pub struct Selected<'a> {
    fast: &'a Fast<'a>,
    step: Step<'a>,
    outcome: OnceLock<Outcome>,
}

/// The failing tests, or why there is no task in the edit.
type Label = Result<BTreeSet<TestId>, Rejected>;

enum Outcome {
    FellBack,
    /// The audit's run gave another result.
    Disputed {
        fast: Label,
        cold: Label,
    },
    Used(Audit),
}

impl<'a> Selected<'a> {
    pub fn new(fast: &'a Fast<'a>, step: Step<'a>) -> Self {
        Self { fast, step, outcome: OnceLock::new() }
    }

    /// What is stored beside the decision that came of its evidence.
    pub fn trail(&self, decision: &Result<Task, Rejected>) -> Option<Trail> {
        let Step { mutant, way: Way { route, .. } } = self.step;
        let trail = |audit| Trail { route, audit, mismatch: None };
        let (fast, cold) = match self.outcome.get()? {
            Outcome::FellBack => return Some(trail(Audit::FellBack)),
            Outcome::Used(audit) => return Some(trail(*audit)),
            Outcome::Disputed { fast, cold } => (fast, cold),
        };
        // If the full path sides with the fast one, it was the audit's run that went astray.
        let is_upheld = match decision {
            Ok(task) => fast.as_ref().is_ok_and(|tests| *tests == task.tests.fail_to_pass),
            Err(it) => {
                fast.is_err() && [Rejection::NoTestFails, Rejection::Flaky].contains(&it.reason)
            }
        };
        if is_upheld {
            return Some(trail(Audit::Agreed));
        }
        let mismatch = Mismatch {
            candidate: mutant.id.clone(),
            kind: match fast {
                Ok(_) => Route::FailingTests,
                _ if is_timeout(fast) => Route::Timeout,
                _ => route,
            },
            detail: format!(
                "{}:{}: {}",
                mutant.origin.path,
                mutant.origin.line,
                difference(fast, cold)
            ),
        };
        Some(Trail { mismatch: Some(mismatch), ..trail(Audit::Differed) })
    }
}

impl Prover for Selected<'_> {
    fn prove(&self, proposal: &Proposal<'_>) -> Gated<Evidence<'_>> {
        let Step { mutant, way: Way { is_drawn, trusts_timeouts, trusts_failures, .. } } =
            self.step;
        let trees = proposal.trees()?;
        let result = self.fast.run_twice(mutant, &trees.tested)?;
        let Some(result) = result.filter(|it| trusts_timeouts || !is_timeout(it)) else {
            self.outcome.get_or_init(|| Outcome::FellBack);
            return Cold.prove(proposal);
        };
        let is_doubted = result.is_ok() && !trusts_failures;
        let is_drawn = is_drawn || is_doubted;
        if is_drawn {
            let fast = result.as_ref().map(|failing| failing.tests.clone()).map_err(Clone::clone);
            let cold = Stop::split(label(proposal.base, mutant))?;
            if !agree(&fast, &cold) {
                self.outcome.get_or_init(|| match is_doubted {
                    true => Outcome::FellBack,
                    false => Outcome::Disputed { fast, cold: cold.clone() },
                });
                return match cold {
                    Err(rejected) if is_doubted => Err(rejected.into()),
                    _ => Cold.prove(proposal),
                };
            }
        }
        self.outcome
            .get_or_init(|| Outcome::Used(if is_drawn { Audit::Agreed } else { Audit::NotDrawn }));
        let mut evidence = Evidence::new(proposal.base, trees, result?);
        evidence.runs.confirmed = if is_drawn { Confirmation::Full } else { Confirmation::Audit };
        evidence.runs.fast = Some(self.fast);
        evidence.runs.edit = Some(mutant);
        Ok(evidence)
    }
}

impl Drop for Selected<'_> {
    fn drop(&mut self) {
        self.fast.forget(self.step.mutant);
    }
}

/// A cold run compiles only tests, which can be the last users of code that an edit has left unused.
fn agree(fast: &Label, cold: &Label) -> bool {
    let has_warned = fast.as_ref().is_err_and(|it| it.reason == Rejection::NewWarning);
    has_warned || fast.as_ref().ok() == cold.as_ref().ok()
}

fn is_timeout<T>(result: &Result<T, Rejected>) -> bool {
    result.as_ref().is_err_and(|rejected| rejected.reason == Rejection::Timeout)
}

fn difference(fast: &Label, cold: &Label) -> String {
    let told = |label: &Label| match label {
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
