//! Takes edits of an environment's own tree through the gate, on the fast path where there is one.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_gate::{Describe, Fast, Gate, Step, pool};
use swemill_statement::Writer;
use swemill_task::{Candidate, CandidateId, Rejected, Rejection, Stage, Task, TaskId, Trail};

use super::Made;
use crate::cli::{Confirm, Run};
use crate::commands::inspect::mismatch_text;
use crate::output::{counted, note};
use crate::progress::Progress;

/// The least and the most edits that are compiled into one build.
const BATCH: (usize, usize) = (20, 500);

pub struct Validator<'a> {
    gate: &'a Gate<'a>,
    pub fast: Option<Fast<'a>>,
    writer: Writer<'a>,
    jobs: usize,
}

impl<'a> Validator<'a> {
    pub fn open(gate: &'a Gate<'a>, options: &Run) -> Result<Self> {
        let jobs = options.jobs.count();
        let fast = match options.confirm {
            Confirm::Audit => Fast::open(gate, jobs, &note)?,
            Confirm::Full => None,
        };
        if fast.is_none() && options.confirm == Confirm::Audit {
            note("No selection of tests is safe here, so each candidate runs the whole suite");
        }
        Ok(Self { gate, fast, writer: super::writer(gate)?, jobs })
    }

    /// Decides candidates in their order, so that any interruption or number of jobs gives the same tasks.
    pub fn decide(&self, candidates: &[&'a Candidate], tally: &mut Tally<'_>) -> Result<()> {
        let (testbed, gate) = (&self.gate.testbed, self.gate);
        let decide = |step: &Step<'_>| {
            let seed = step.candidate.id.as_str();
            let describe: Describe<'_> = &|tree, failures, answer| {
                Ok(self.writer.write(seed, tree, failures, answer)?.map(Into::into))
            };
            match &self.fast {
                Some(fast) => fast.decide(step, describe),
                None => Ok((gate.validate(step.candidate, describe)?, None)),
            }
        };
        loop {
            let undecided = Vec::from_iter(
                candidates.iter().copied().filter(|it| !tally.decided.contains_key(&it.id)),
            );
            if undecided.is_empty() || tally.is_done() {
                return Ok(());
            }
            let batch = tally.lacking().saturating_mul(2).clamp(BATCH.0, BATCH.1);
            let steps = match &self.fast {
                Some(fast) => fast.plan(
                    &undecided,
                    &testbed.workspace.database.audits(&testbed.environment.id)?,
                    batch,
                ),
                None => undecided.into_iter().map(Step::cold).collect(),
            };
            pool::in_order(&steps, self.jobs, decide, |step, (decision, trail)| {
                tally.decide(step.candidate, decision, trail.as_ref())?;
                let stops = tally.is_done() || trail.is_some_and(|it| step.upsets_plan(&it));
                Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })?;
        }
    }
}

/// Stores a run's decisions, and counts them in their order, up to the first that is lacking or not needed.
pub struct Tally<'a> {
    gate: &'a Gate<'a>,
    order: Vec<CandidateId>,
    wanted: usize,
    decided: HashMap<CandidateId, Result<TaskId, Rejection>>,
    /// The tasks of `decided`.
    known: HashSet<TaskId>,
    pub made: Made,
    progress: Progress,
}

impl<'a> Tally<'a> {
    pub fn open(gate: &'a Gate<'a>, order: Vec<CandidateId>, wanted: usize) -> Result<Self> {
        let mut decided =
            gate.testbed.workspace.database.decisions(&gate.testbed.environment.id)?;
        // What came before the gate depends on the flags, and is cheap to find again.
        decided.retain(|_, end| !end.as_ref().is_err_and(|it| it.stage() < Stage::Validated));
        let mut tally = Self {
            gate,
            order,
            wanted,
            decided,
            known: HashSet::new(),
            made: Made::default(),
            progress: Progress::new(),
        };
        tally.recount();
        tally.progress.skip_to(tally.share());
        Ok(tally)
    }

    pub fn decide(
        &mut self,
        candidate: &Candidate,
        mut decision: Result<Task, Rejected>,
        trail: Option<&Trail>,
    ) -> Result<()> {
        let (database, environment) =
            (&self.gate.testbed.workspace.database, &self.gate.testbed.environment.id);
        if let Ok(task) = &decision
            && !self.known.insert(task.id.clone())
        {
            decision = Err(Rejection::Duplicate.because(task.id.as_str()));
        }
        database.decide(environment, candidate, &decision, trail)?;
        self.decided.insert(candidate.id.clone(), decision.map(|it| it.id).map_err(|it| it.reason));
        if let Some(mismatch) = trail.and_then(|it| it.mismatch.as_ref()) {
            self.progress.above(|| note(&mismatch_text(mismatch)));
            // The results of its kind are withdrawn.
            let standing = database.decisions(environment)?;
            self.decided.retain(|id, _| standing.contains_key(id));
            self.recount();
        }
        self.advance();
        let text = format!(
            "{} from {}",
            counted(self.made.tasks.len(), "task"),
            counted(self.made.funnel.candidates, "candidate")
        );
        self.progress.update(self.share(), &text);
        Ok(())
    }

    fn recount(&mut self) {
        (self.made, self.known) =
            (Made::default(), self.decided.values().flatten().cloned().collect());
        self.advance();
    }

    fn advance(&mut self) {
        while !self.is_done()
            && let Some(end) = self.decided.get(&self.order[self.made.funnel.candidates])
        {
            self.made.count(end);
        }
    }

    pub fn lacking(&self) -> usize {
        self.made.lacking(self.wanted)
    }

    pub fn is_done(&self) -> bool {
        self.lacking() == 0 || self.made.funnel.candidates == self.order.len()
    }

    /// Positions in the order, with their ids.
    pub fn undecided(&self) -> impl Iterator<Item = (usize, &CandidateId)> {
        self.order
            .iter()
            .enumerate()
            .skip(self.made.funnel.candidates)
            .filter(|it| !self.decided.contains_key(it.1))
    }

    fn share(&self) -> f64 {
        (self.made.tasks.len() as f64 / self.wanted as f64)
            .max(self.made.funnel.candidates as f64 / self.order.len() as f64)
    }
}
