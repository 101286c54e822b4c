//! Proves changes that are no single edit with the fast path's help. Each task still gets a cold run
//! of the whole suite, so no audit is needed.

use swemill_task::{Conditions, Gated};

use super::cold;
use super::prover::Prover;
use crate::evidence::Evidence;
use crate::fast::Fast;
use crate::proposal::{Changes, Expects, Proposal};

/// A bug's first run has only the tests that reach it. The first run of a tree that lacks code, and the
/// checks that follow, take the fast path.
pub struct Assisted<'a>(pub &'a Fast<'a>);

impl Prover for Assisted<'_> {
    fn prove(&self, proposal: &Proposal<'_>) -> Gated<Evidence<'_>> {
        let selected = match (&proposal.changes, proposal.expects) {
            (Changes::Files(tested), Expects::FewFail) => self.0.run_changes(tested, None)?,
            _ => None,
        };
        let mut evidence = match selected {
            Some(failing) => Evidence {
                unproved: vec![Conditions::VARIED],
                ..Evidence::new(proposal.base, proposal.trees()?, failing?)
            },
            None => cold::prove(proposal, Some(self.0))?,
        };
        evidence.runs.fast = Some(self.0);
        Ok(evidence)
    }
}
