//! What a prover is.

use swemill_task::Gated;

use crate::evidence::Evidence;
use crate::proposal::Proposal;

pub trait Prover {
    fn prove(&self, proposal: &Proposal<'_>) -> Gated<Evidence<'_>>;
}
