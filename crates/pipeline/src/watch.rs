//! Checks now and then that the solved tree still passes. If it does not, the machine has a fault, and
//! the decisions that the fault can explain are taken back.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Context as _, Result};
use swemill_families::Decision;
use swemill_gate::Context;
use swemill_grader::GoldFails;
use swemill_task::{CandidateId, TaskId, TestId, check_interrupt, locked};

/// Threads share it.
pub struct Watch<'a> {
    context: &'a Context<'a>,
    state: Mutex<State>,
}

struct State {
    last_check: Instant,
    /// The decisions that no check has vouched for.
    unchecked: Vec<Seen>,
    /// The tests that ran and failed, once a check has failed.
    fault: Option<BTreeSet<TestId>>,
}

enum Seen {
    Task(TaskId, BTreeSet<TestId>),
    /// A faulty machine would give this rejection too.
    Doubtful(CandidateId),
    Certain,
}

impl<'a> Watch<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let state = State { last_check: Instant::now(), unchecked: Vec::new(), fault: None };
        Self { context, state: Mutex::new(state) }
    }

    /// Takes note of a decision that has been stored.
    pub fn see(&self, id: &CandidateId, decision: Decision) {
        locked(&self.state).unchecked.push(match decision {
            Ok(task) => Seen::Task(task.id, task.tests.fail_to_pass),
            Err(rejected) if rejected.reason.can_be_the_machines() => Seen::Doubtful(id.clone()),
            Err(_) => Seen::Certain,
        });
    }

    pub fn check_if_due(&self) -> Result<()> {
        let mut state = locked(&self.state);
        if state.last_check.elapsed() < self.context.environment.timeouts().between_controls() {
            return Ok(());
        }
        state.last_check = Instant::now();
        drop(state);
        self.check()
    }

    /// After an `Err`, the work has to end, and [`Self::conclude`] has to be called.
    pub fn check(&self) -> Result<()> {
        let earlier = std::mem::take(&mut locked(&self.state).unchecked);
        let checked =
            check_interrupt().map_err(Into::into).and_then(|()| self.context.check_machine());
        let Err(error) = checked else { return Ok(()) };
        let failed = error.downcast_ref().map(|GoldFails(control)| control.failed.clone());
        let mut state = locked(&self.state);
        state.unchecked.extend(earlier);
        check_interrupt()?;
        state.fault.get_or_insert_default().extend(failed.unwrap_or_default());
        Err(error).with_context(|| {
            format!(
                "the tests of {} no longer pass as they did at set-up. Mend the machine and repeat the \
                 command, which decides again what the fault may have decided. The cause",
                self.context.environment.repository.name
            )
        })
    }

    /// For the end of the work, whether that has failed or not. `has_screened` says that a family may
    /// have run tests without deciding anything.
    pub fn conclude<T>(&self, outcome: Result<T>, has_screened: bool) -> Result<T> {
        let is_due = {
            let state = locked(&self.state);
            state.fault.is_none() && (has_screened || !state.unchecked.is_empty())
        };
        let checked = if is_due { self.check() } else { Ok(()) };
        let withdrawn = self.withdraw();
        outcome.and_then(|value| checked.and(withdrawn).map(|()| value))
    }

    /// After an interruption there is no time for a check, so the rejections in doubt are dropped too.
    fn withdraw(&self) -> Result<()> {
        let state = locked(&self.state);
        if state.fault.is_none() && check_interrupt().is_ok() {
            return Ok(());
        }
        let failed = &state.fault.clone().unwrap_or_default();
        let mut candidates = Vec::new();
        let mut tasks = Vec::new();
        for seen in &state.unchecked {
            match seen {
                // A fault can pass for a bug only in the tests that it makes fail.
                Seen::Task(id, failing) if !failing.is_disjoint(failed) => tasks.push(id.clone()),
                Seen::Doubtful(id) => candidates.push(id.clone()),
                Seen::Task(..) | Seen::Certain => {}
            }
        }
        let Context { workspace, environment, .. } = self.context;
        workspace.database.withdraw(&environment.id, &candidates, &tasks, state.fault.is_some())
    }
}
