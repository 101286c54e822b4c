//! What a family is.

use anyhow::Result;
use swemill_task::{CandidateId, Stage};

use crate::candidate::Candidate;

pub trait Family {
    /// The next candidates in the family's order, starting at [`Decisions::position`]. Some of them
    /// can be decided already, and any past the first `most` are dropped. None means that it is done.
    fn propose(&mut self, decided: &dyn Decisions, most: usize) -> Result<Vec<Candidate<'_>>>;

    /// `None` if its decisions belong to the environment.
    fn history_scope(&self) -> Option<HistoryScope> {
        None
    }

    fn environments_built(&self) -> usize {
        0
    }
}

/// What a family can see of the decision log.
pub trait Decisions {
    /// How many candidates of its order are accounted for. It goes back when decisions are withdrawn.
    fn position(&self) -> usize;

    /// How many more tasks are wanted.
    fn lacking(&self) -> usize;

    /// Or is another shard's to decide.
    fn is_decided(&self, id: &CandidateId) -> bool;
}

/// For a family whose decisions belong to the commits of a repository.
#[derive(Clone)]
pub struct HistoryScope {
    /// An earlier decision stands if it was made under the same hash.
    pub hash: String,
    /// Rejections up to this stage depend on the options, and are cheap to find again.
    pub redone_up_to: Stage,
}
