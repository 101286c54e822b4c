//! Proposes edits of the environment's tree as bugs.

use anyhow::Result;
use swemill_gate::{Changes, Check, Context, Draft, Phase, Proposal};
use swemill_statement::{Fix, Told, retell};
use swemill_task::{Layout, Mutant, Trees};

use crate::candidate::Candidate;
use crate::family::{Decisions, Family};

/// The fast path plans for all the edits that it is offered, and a run seldom needs many.
const AT_ONCE: usize = 2000;

/// The check that gives a real change the words of the people who made it.
pub(crate) fn retelling<'a>(told: &'a Told, layout: &'a Layout) -> impl Check + 'a {
    Phase::Symptoms.check(move |draft: &mut Draft<'_>, context: &Context<'_>| {
        let Trees { start, solved, tested } = draft.trees();
        let fix = Fix { start, solved, tested, layout, blobs: &context.workspace.objects };
        draft.set_statement(retell(told, &fix, &draft.failures(), &draft.answer(context)?)?);
        Ok(())
    })
}

pub(crate) fn proposal<'a>(base: &'a Context<'a>, mutant: &'a Mutant) -> Proposal<'a> {
    Proposal::new(base, mutant.origin.clone(), Changes::Edit(mutant))
}

pub(crate) fn candidate<'a>(base: &'a Context<'a>, mutant: &'a Mutant) -> Candidate<'a> {
    Candidate::edit(mutant, move || proposal(base, mutant))
}

/// A family whose candidates are a fixed list of edits.
pub struct Edits<'a> {
    base: &'a Context<'a>,
    mutants: Vec<Mutant>,
}

impl<'a> Edits<'a> {
    pub fn new(base: &'a Context<'a>, mutants: Vec<Mutant>) -> Self {
        Self { base, mutants }
    }
}

impl Family for Edits<'_> {
    fn propose(&mut self, decided: &dyn Decisions, most: usize) -> Result<Vec<Candidate<'_>>> {
        let next = self.mutants.iter().skip(decided.position()).take(most.min(AT_ONCE));
        Ok(next.map(|mutant| candidate(self.base, mutant)).collect())
    }
}
