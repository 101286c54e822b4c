//! One entry in a family's order. It becomes a proposal only when its turn comes.

use std::borrow::Cow;

use anyhow::Result;
use swemill_gate::Proposal;
use swemill_task::{CandidateId, Change, Gated, Mutant, Origin, Rejected, Stop, Task};

pub type Decision = Result<Task, Rejected>;

/// Hands a proposal to the gate.
pub type Submit<'a> = &'a dyn Fn(Proposal<'_>) -> Gated<Task>;

pub struct Candidate<'a> {
    pub id: CandidateId,
    pub subject: Subject<'a>,
    /// Set if the fast path may prove it.
    pub mutant: Option<&'a Mutant>,
    pub cost: Cost,
    pub offer: Offer<'a>,
}

/// What a decision is recorded against.
pub enum Subject<'a> {
    Code(Cow<'a, Origin>),
    Change(&'a Change),
    /// A pull request that has no commit in the history.
    Absent {
        number: u64,
        time: u64,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    /// It can be started ahead of need.
    Low,
    /// No more are started than there are tasks lacking.
    High,
    /// The same, and most of its time goes on waiting for a model.
    Conversation,
}

/// It gives `None` if the family has to do something first, and is to be asked for candidates again.
type Work<'a> = Box<dyn Fn(Submit<'_>) -> Result<Option<Decision>> + Sync + 'a>;

pub enum Offer<'a> {
    /// There is nothing to propose.
    Rejected(Rejected),
    Open(Work<'a>),
}

impl<'a> Candidate<'a> {
    /// `offer` submits a proposal. It may revise one that is rejected, and submit again.
    pub fn new(
        id: CandidateId,
        subject: Subject<'a>,
        offer: impl Fn(Submit<'_>) -> Gated<Task> + Sync + 'a,
    ) -> Self {
        Self::with(
            id,
            subject,
            Offer::Open(Box::new(move |submit| Stop::split(offer(submit)).map(Some))),
        )
    }

    /// One edit, of which `propose` makes the proposal.
    pub fn edit(mutant: &'a Mutant, propose: impl Fn() -> Proposal<'a> + Sync + 'a) -> Self {
        let candidate =
            Self::new(mutant.id.clone(), Subject::of(mutant), move |submit| submit(propose()));
        Self { mutant: Some(mutant), ..candidate }
    }

    pub fn with(id: CandidateId, subject: Subject<'a>, offer: Offer<'a>) -> Self {
        Self { id, subject, mutant: None, cost: Cost::Low, offer }
    }
}

impl<'a> Subject<'a> {
    pub fn of(mutant: &'a Mutant) -> Self {
        Self::Code(Cow::Borrowed(&mutant.origin))
    }
}
