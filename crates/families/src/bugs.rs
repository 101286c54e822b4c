//! Proposes edits of the environment's tree as bugs, each with a statement of one of its failures.

use anyhow::Result;
use swemill_gate::{Changes, Check, Context, Draft, Phase, Proposal, Screener};
use swemill_leak::Answer;
use swemill_statement::Writer;
use swemill_task::{Failure, Mutant, Rejection, Screening, Site, Statement, Trees, some_of};

use crate::candidate::Candidate;
use crate::family::{Decisions, Family};

/// The check that gives a task its statement. `write` gives `None` if no failure can be told of.
pub(crate) fn statement_check<F>(write: F) -> impl Check
where
    F: Fn(&Trees, &[(Site, Failure)], &Answer) -> Result<Option<Statement>> + Sync,
{
    Phase::Symptoms.check(move |draft: &mut Draft<'_>, context: &Context<'_>| {
        let statement = write(draft.trees(), &draft.failures(), &draft.answer(context)?)?;
        let untold = || Rejection::NoStatement.because(some_of(&draft.tests.fail_to_pass));
        draft.set_statement(statement.ok_or_else(untold)?);
        Ok(())
    })
}

pub struct Bugs<'a> {
    pub base: &'a Context<'a>,
    pub(crate) writer: Writer<'a>,
}

impl<'a> Bugs<'a> {
    pub fn new(base: &'a Context<'a>) -> Result<Self> {
        let Context { environment, solved, layout, workspace, .. } = base;
        let name = &environment.repository.name;
        let writer = Writer::new(name, &environment.recipe, solved, layout, &workspace.objects)?;
        Ok(Self { base, writer })
    }

    pub fn proposal<'s>(&'s self, mutant: &'s Mutant) -> Proposal<'s> {
        Proposal::new(self.base, mutant.origin.clone(), Changes::Edit(mutant)).with_check(
            statement_check(|trees, failures, answer| {
                let text =
                    self.writer.write(mutant.id.as_str(), &trees.tested, failures, answer)?;
                Ok(text.map(Into::into))
            }),
        )
    }

    pub fn candidate<'s>(&'s self, mutant: &'s Mutant) -> Candidate<'s> {
        Candidate::edit(mutant, move || self.proposal(mutant))
    }

    /// Which tests an edit fails, and which of those a statement could tell of.
    pub(crate) fn screen(&self, screener: &Screener<'_>, mutant: &Mutant) -> Result<Screening> {
        screener.screen(mutant, &|mutant, tree, failures, answer| {
            self.writer.write(mutant.id.as_str(), tree, failures, answer)
        })
    }
}

/// A family whose candidates are a fixed list of edits.
pub struct Edits<'a> {
    bugs: Bugs<'a>,
    mutants: Vec<Mutant>,
}

impl<'a> Edits<'a> {
    pub fn new(base: &'a Context<'a>, mutants: Vec<Mutant>) -> Result<Self> {
        Ok(Self { bugs: Bugs::new(base)?, mutants })
    }
}

impl Family for Edits<'_> {
    fn propose(&mut self, decided: &dyn Decisions, most: usize) -> Result<Vec<Candidate<'_>>> {
        let next = self.mutants.iter().skip(decided.position()).take(most);
        Ok(next.map(|mutant| self.bugs.candidate(mutant)).collect())
    }
}
