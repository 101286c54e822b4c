//! Proposes edits of the environment's tree as bugs.

use anyhow::Result;
use swemill_gate::{Changes, Check, Context, Draft, Phase, Proposal};
use swemill_statement::{Fix, Told, retell};
use swemill_task::{Layout, Mutant, Trees};

use crate::candidate::Candidate;
use crate::family::{Decisions, Family};

/// The check that gives a real change the words of the people who made it.
pub(crate) fn retelling<'a>(told: &'a Told, layout: &'a Layout) -> impl Check + 'a {
    Phase::Symptoms.check(move |draft: &mut Draft<'_>, context: &Context<'_>| {
        let Trees { start, solved, tested } = draft.trees();
        let fix = Fix { start, solved, tested, layout, blobs: &context.workspace.objects };
        draft.set_statement(retell(told, &fix, &draft.failures(), &draft.answer(context)?)?);
        Ok(())
    })
}

pub struct Bugs<'a> {
    pub base: &'a Context<'a>,
}

impl<'a> Bugs<'a> {
    pub fn new(base: &'a Context<'a>) -> Self {
        Self { base }
    }

    pub fn proposal<'s>(&'s self, mutant: &'s Mutant) -> Proposal<'s> {
        Proposal::new(self.base, mutant.origin.clone(), Changes::Edit(mutant))
    }

    pub fn candidate<'s>(&'s self, mutant: &'s Mutant) -> Candidate<'s> {
        Candidate::edit(mutant, move || self.proposal(mutant))
    }
}

/// A family whose candidates are a fixed list of edits.
pub struct Edits<'a> {
    bugs: Bugs<'a>,
    mutants: Vec<Mutant>,
}

impl<'a> Edits<'a> {
    pub fn new(base: &'a Context<'a>, mutants: Vec<Mutant>) -> Self {
        Self { bugs: Bugs::new(base), mutants }
    }
}

impl Family for Edits<'_> {
    fn propose(&mut self, decided: &dyn Decisions, most: usize) -> Result<Vec<Candidate<'_>>> {
        let next = self.mutants.iter().skip(decided.position()).take(most);
        Ok(next.map(|mutant| self.bugs.candidate(mutant)).collect())
    }
}
