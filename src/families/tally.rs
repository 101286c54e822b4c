//! Stores a family's decisions, and counts them in their order, up to the first that is lacking or not needed.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_gate::Gate;
use swemill_store::Database;
use swemill_task::{
    Candidate, CandidateId, EnvironmentId, Rejected, Rejection, Stage, Task, TaskId, Trail, digest,
};

use super::{Made, Quota};
use crate::commands::inspect::mismatch_text;
use crate::output::{counted, note};
use crate::progress::Progress;

pub struct Tally<'a> {
    database: &'a Database,
    environment: &'a EnvironmentId,
    quota: Quota,
    order: Vec<CandidateId>,
    decided: HashMap<CandidateId, Result<TaskId, Rejection>>,
    /// The ids of the tasks of `decided`, and in a mix their likenesses.
    known: HashSet<String>,
    pub made: Made,
    progress: Progress,
}

/// The same for two tasks that fail the same tests for a change to the same code.
fn likeness(task: &Task) -> String {
    // Writing a function, or mending several, is other work than mending one.
    let work = format!("{} {}", task.hollow.is_some(), task.parts.len());
    digest(
        [&work, &task.origin.path, &task.origin.entity]
            .into_iter()
            .chain(task.fail_to_pass.iter().map(|it| &it.0)),
    )
}

impl<'a> Tally<'a> {
    pub fn open(gate: &'a Gate<'a>, quota: Quota) -> Result<Self> {
        Self::of(&gate.testbed.workspace.database, &gate.testbed.environment.id, quota)
    }

    pub fn of(
        database: &'a Database,
        environment: &'a EnvironmentId,
        quota: Quota,
    ) -> Result<Self> {
        let mut decided = database.decisions(environment)?;
        // What came before the gate depends on the flags, and is cheap to find again.
        decided.retain(|_, end| {
            !end.as_ref().is_err_and(|it| {
                it.stage() < Stage::Validated
                    && (*it != Rejection::NearDuplicate || !quota.is_mixed)
            })
        });
        let mut tally = Self {
            database,
            environment,
            quota,
            order: Vec::new(),
            decided,
            known: HashSet::new(),
            made: Made::default(),
            progress: Progress::new(),
        };
        tally.recount().map(|()| tally)
    }

    /// Adds candidates to the order, as far as the quota has room.
    pub fn extend(&mut self, ids: impl IntoIterator<Item = CandidateId>) {
        let is_first = self.order.is_empty();
        self.order.extend(ids.into_iter().take(self.room()));
        self.advance();
        if is_first {
            self.progress.skip_to(self.share());
        }
    }

    /// How many more candidates can be added.
    pub fn room(&self) -> usize {
        self.quota.candidates - self.order.len()
    }

    /// Says whether to go on.
    pub fn decide(
        &mut self,
        candidate: &Candidate,
        mut decision: Result<Task, Rejected>,
        trail: Option<&Trail>,
    ) -> Result<ControlFlow<()>> {
        let (database, environment) = (self.database, self.environment);
        if let Ok(task) = &decision {
            if self.known.contains(task.id.as_str()) {
                decision = Err(Rejection::Duplicate.because(task.id.as_str()));
            } else if self.quota.is_mixed && !self.known.insert(likeness(task)) {
                decision = Err(Rejection::NearDuplicate.because(""));
            }
        }
        self.known.extend(decision.iter().map(|it| it.id.0.clone()));
        database.decide(environment, candidate, &decision, trail)?;
        self.decided.insert(candidate.id.clone(), decision.map(|it| it.id).map_err(|it| it.reason));
        if let Some(mismatch) = trail.and_then(|it| it.mismatch.as_ref()) {
            self.progress.above(|| note(&mismatch_text(mismatch)));
            // The results of its kind are withdrawn.
            let standing = database.decisions(environment)?;
            self.decided.retain(|id, _| standing.contains_key(id));
            self.recount()?;
        }
        self.advance();
        let (tasks, candidates) = (
            counted(self.made.tasks.len(), "task"),
            counted(self.made.funnel.candidates, "candidate"),
        );
        self.progress.update(
            self.share(),
            &format!("{}: {tasks} from {candidates}", candidate.origin.family),
        );
        Ok(if self.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    }

    fn recount(&mut self) -> Result<()> {
        (self.made, self.known) = Default::default();
        for id in self.decided.values().flatten() {
            self.known.insert(id.0.clone());
            self.known.extend(
                self.quota
                    .is_mixed
                    .then(|| self.database.task(id))
                    .transpose()?
                    .as_ref()
                    .map(likeness),
            );
        }
        self.advance();
        Ok(())
    }

    fn advance(&mut self) {
        while !self.is_done() {
            let id = &self.order[self.reached()];
            match self.decided.get(id) {
                _ if !self.quota.shard.holds(id.as_str()) => self.made.passed_over += 1,
                Some(end) => self.made.count(end),
                None => break,
            }
        }
    }

    /// How far the order is counted.
    fn reached(&self) -> usize {
        self.made.funnel.candidates + self.made.passed_over
    }

    pub fn lacking(&self) -> usize {
        self.made.lacking(self.quota.tasks)
    }

    pub fn is_done(&self) -> bool {
        self.lacking() == 0 || self.reached() == self.order.len()
    }

    /// Or is another shard's to decide.
    pub fn is_decided(&self, id: &CandidateId) -> bool {
        self.decided.contains_key(id) || !self.quota.shard.holds(id.as_str())
    }

    /// Positions in the order.
    pub fn undecided(&self) -> impl Iterator<Item = usize> {
        (self.reached()..self.order.len()).filter(|at| !self.is_decided(&self.order[*at]))
    }

    fn share(&self) -> f64 {
        let by_tasks = self.made.tasks.len() as f64 / self.quota.tasks as f64;
        by_tasks.max(self.reached() as f64 / self.order.len() as f64)
    }
}
