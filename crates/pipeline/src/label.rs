//! What one cold run of the whole suite says of each edit. No decision is stored.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_families::{Job, mutations};
use swemill_gate::{Context, Gate, label, pool};
use swemill_task::{Mutant, Rejected, Stop, TestId};

/// `choose` picks from all the rule-made edits, in the order of `seed`.
pub fn label_all(
    job: &Job<'_>,
    seed: u64,
    jobs: usize,
    choose: impl FnOnce(Vec<Mutant>) -> Vec<Mutant>,
    mut take: impl FnMut(&Mutant, Result<BTreeSet<TestId>, Rejected>) -> Result<()>,
) -> Result<()> {
    let gate = Gate::new(job.set_up()?)?;
    let Context { solved, workspace, environment, .. } = &gate.context;
    let mutants = choose(mutations(solved, &workspace.objects, &environment.recipe, seed)?);
    let work = |mutant: &Mutant| Stop::split(label(&gate.context, mutant));
    pool::in_order(&mutants, jobs, work, |mutant, label| {
        take(mutant, label).map(ControlFlow::Continue)
    })
}
