//! Makes tasks of rule-made edits, on the fast path where there is one.

use std::collections::HashMap;
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_families::mutations;
use swemill_gate::{Describe, Fast, Gate, Step, pool};
use swemill_store::Funnel;
use swemill_task::{Blobs, Candidate, CandidateId, Recipe, Rejection, Tree};

use crate::cli::{Confirm, Run, Selection};
use crate::commands::inspect::mismatch_text;
use crate::output::{counted, note};
use crate::progress::Progress;

/// The least and the most edits that are compiled into one build.
const BATCH: (usize, usize) = (20, 500);

pub fn select(
    selection: &Selection,
    tree: &Tree,
    blobs: &dyn Blobs,
    recipe: &Recipe,
) -> Result<Vec<Candidate>> {
    let mut candidates = mutations(tree, blobs, recipe, selection.seed)?;
    candidates.truncate(selection.candidates.map_or(usize::MAX, usize::from));
    Ok(candidates)
}

pub fn make(gate: &Gate<'_>, wanted: usize, options: &Run) -> Result<Funnel> {
    let testbed = &gate.testbed;
    let candidates = select(
        &options.selection,
        &testbed.solved,
        &testbed.workspace.objects,
        &testbed.environment.recipe,
    )?;
    validate(gate, &candidates, wanted, options)
}

/// Decides candidates in their order, so that any interruption or number of jobs gives the same tasks.
fn validate(
    gate: &Gate<'_>,
    candidates: &[Candidate],
    wanted: usize,
    options: &Run,
) -> Result<Funnel> {
    let (testbed, workspace) = (&gate.testbed, gate.testbed.workspace);
    let (environment, database, jobs) =
        (&testbed.environment, &workspace.database, options.jobs.count());
    let mut tally = Tally::new(candidates, wanted, database.decisions(&environment.id)?);
    if tally.is_done() {
        return Ok(tally.funnel);
    }
    let fast = match options.confirm {
        Confirm::Audit => Fast::open(gate, jobs, &note)?,
        Confirm::Full => None,
    };
    if fast.is_none() && options.confirm == Confirm::Audit {
        note("No selection of tests is safe here, so each candidate runs the whole suite");
    }
    let writer = super::writer(gate)?;
    let decide = |step: &Step<'_>| {
        let seed = step.candidate.id.as_str();
        let describe: Describe<'_> = &|tree, failures, answer| {
            Ok(writer.write(seed, tree, failures, answer)?.map(Into::into))
        };
        match &fast {
            Some(fast) => fast.decide(step, describe),
            None => Ok((gate.validate(step.candidate, describe)?, None)),
        }
    };
    let mut progress = Progress::new();
    progress.skip_to(tally.share());
    while !tally.is_done() {
        let undecided = tally.undecided();
        let batch =
            wanted.saturating_sub(tally.funnel.tasks).saturating_mul(2).clamp(BATCH.0, BATCH.1);
        let steps = match &fast {
            Some(fast) => fast.plan(&undecided, &database.audits(&environment.id)?, batch),
            None => undecided.into_iter().map(Step::cold).collect(),
        };
        pool::in_order(&steps, jobs, decide, |step, (decision, trail)| {
            database.decide(&environment.id, step.candidate, &decision, trail.as_ref())?;
            if let Some(mismatch) = trail.as_ref().and_then(|it| it.mismatch.as_ref()) {
                progress.above(|| note(&mismatch_text(mismatch)));
                // The results of its kind are withdrawn.
                tally = Tally::new(candidates, wanted, database.decisions(&environment.id)?);
            } else {
                tally.add(step.candidate, decision.err().map(|rejected| rejected.reason));
            }
            let Funnel { tasks, candidates, .. } = tally.funnel;
            let text =
                format!("{} from {}", counted(tasks, "task"), counted(candidates, "candidate"));
            progress.update(tally.share(), &text);
            let stops = tally.is_done() || trail.is_some_and(|it| step.upsets_plan(&it));
            Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    }
    Ok(tally.funnel)
}

/// Counts a run's candidates in their order, up to the first that is undecided or not needed.
struct Tally<'a> {
    candidates: &'a [Candidate],
    wanted: usize,
    decided: HashMap<CandidateId, Option<Rejection>>,
    funnel: Funnel,
}

impl<'a> Tally<'a> {
    fn new(
        candidates: &'a [Candidate],
        wanted: usize,
        decided: HashMap<CandidateId, Option<Rejection>>,
    ) -> Self {
        let mut tally = Self { candidates, wanted, decided, funnel: Funnel::default() };
        tally.advance();
        tally
    }

    fn add(&mut self, candidate: &Candidate, rejection: Option<Rejection>) {
        self.decided.insert(candidate.id.clone(), rejection);
        self.advance();
    }

    fn advance(&mut self) {
        while !self.is_done()
            && let Some(rejection) = self.decided.get(&self.candidates[self.funnel.candidates].id)
        {
            self.funnel.count(*rejection);
        }
    }

    fn is_done(&self) -> bool {
        self.funnel.tasks == self.wanted || self.funnel.candidates == self.candidates.len()
    }

    fn undecided(&self) -> Vec<&'a Candidate> {
        self.candidates.iter().filter(|it| !self.decided.contains_key(&it.id)).collect()
    }

    fn share(&self) -> f64 {
        (self.funnel.tasks as f64 / self.wanted as f64)
            .max(self.funnel.candidates as f64 / self.candidates.len() as f64)
    }
}
