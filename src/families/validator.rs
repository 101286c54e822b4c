//! Takes edits of an environment's own tree through the gate, on the fast path where there is one.

use std::cell::RefCell;
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_gate::{Describe, Fast, Gate, Step, pool};
use swemill_statement::Writer;
use swemill_task::{Candidate, Failure, Rejected, Screening, Site, Task, Trail};

use super::tally::Tally;
use crate::cli::{Confirm, Run};
use crate::output::note;
use crate::progress::Progress;

/// The least and the most edits that are compiled into one build.
const BATCH: (usize, usize) = (20, 500);

/// Gives the distance of a candidate's failures from its edit, or says why they are too near.
pub type Measure<'a> =
    &'a (dyn Fn(&Candidate, &[(Site, Failure)]) -> Result<usize, Rejected> + Sync);

pub struct Validator<'a> {
    gate: &'a Gate<'a>,
    pub fast: Option<Fast<'a>>,
    /// Whether tasks may rest on it.
    is_fast: bool,
    pub writer: Writer<'a>,
    jobs: usize,
    /// How many candidates before these are other pods', and so are audited there.
    pub head_start: usize,
}

impl<'a> Validator<'a> {
    pub fn open(gate: &'a Gate<'a>, options: &Run) -> Result<Self> {
        Self::with(gate, options, options.confirm == Confirm::Audit)
    }

    /// For a family whose candidates come from the coverage, whatever `--confirm` is.
    pub fn with_coverage(gate: &'a Gate<'a>, options: &Run) -> Result<Self> {
        Self::with(gate, options, true)
    }

    fn with(gate: &'a Gate<'a>, options: &Run, is_covered: bool) -> Result<Self> {
        let jobs = options.jobs.count();
        let fast = if is_covered { Fast::open(gate, jobs, &note)? } else { None };
        if fast.is_none() && is_covered {
            note("No selection of tests is safe here, so each candidate runs the whole suite");
        }
        Ok(Self {
            gate,
            fast,
            is_fast: options.confirm == Confirm::Audit,
            writer: super::writer(gate)?,
            jobs,
            head_start: 0,
        })
    }

    pub fn is_reached(&self, candidate: &Candidate) -> bool {
        self.fast.as_ref().is_none_or(|it| it.is_reached(candidate))
    }

    /// Decides candidates in their order, so that any interruption or number of jobs gives the same tasks.
    pub fn decide(
        &self,
        candidates: &[&'a Candidate],
        tally: &mut Tally<'_>,
        measure: Option<Measure<'_>>,
    ) -> Result<()> {
        let testbed = &self.gate.testbed;
        loop {
            let undecided =
                Vec::from_iter(candidates.iter().copied().filter(|it| !tally.is_decided(&it.id)));
            if undecided.is_empty() || tally.is_done() {
                return Ok(());
            }
            let batch = tally.lacking().saturating_mul(2).clamp(BATCH.0, BATCH.1);
            let steps = match self.fast.as_ref().filter(|_| self.is_fast) {
                Some(fast) => fast.plan(
                    &undecided,
                    &testbed.workspace.database.audits(&testbed.environment.id)?,
                    self.head_start,
                    batch,
                ),
                None => undecided.into_iter().map(Step::cold).collect(),
            };
            pool::in_order(
                &steps,
                self.jobs,
                |step| self.take(step, measure),
                |step, (decision, trail)| {
                    let flow = tally.decide(step.candidate, decision, trail.as_ref())?;
                    Ok(if trail.is_some_and(|it| step.upsets_plan(&it)) {
                        ControlFlow::Break(())
                    } else {
                        flow
                    })
                },
            )?;
        }
    }

    pub fn take(
        &self,
        step: &Step<'_>,
        measure: Option<Measure<'_>>,
    ) -> Result<(Result<Task, Rejected>, Option<Trail>)> {
        let (candidate, distance) = (step.candidate, RefCell::new(Ok(None)));
        let describe: Describe<'_> = &|tree, failures, answer| {
            distance.replace(measure.map(|it| it(candidate, failures)).transpose()).ok();
            match distance.borrow().is_ok() {
                true => Ok(self
                    .writer
                    .write(candidate.id.as_str(), tree, failures, answer)?
                    .map(Into::into)),
                false => Ok(None),
            }
        };
        let (decision, trail) = match &self.fast {
            Some(fast) => fast.decide(step, describe)?,
            None => (self.gate.validate(candidate, describe)?, None),
        };
        Ok((
            distance
                .into_inner()
                .and_then(|distance| decision.map(|task| Task { distance, ..task })),
            trail,
        ))
    }

    /// Which tests each edit fails, in their order.
    pub fn screen(&self, edits: &[&'a Candidate]) -> Result<Vec<Screening>> {
        let (mut screenings, mut progress) = (Vec::new(), Progress::new());
        self.fast.iter().for_each(|it| it.expect(edits));
        let screen = |edit: &&Candidate| {
            let describe: Describe<'_> = &|tree, failures, answer| {
                Ok(self.writer.write(edit.id.as_str(), tree, failures, answer)?.map(Into::into))
            };
            self.gate.screen(edit, self.fast.as_ref(), describe)
        };
        pool::in_order(edits, self.jobs, screen, |_, screening| {
            screenings.push(screening);
            progress.update(
                screenings.len() as f64 / edits.len() as f64,
                &format!("Tried {} of {} single edits", screenings.len(), edits.len()),
            );
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(screenings)
    }
}
