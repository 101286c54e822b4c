//! A model's statements and inputs for checks, on a cluster: pods run its scripts.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use swemill_task::{ModelStage, Rejection, Task, TaskId};

use super::coordinator::Coordinator;
use super::order::{Duty, Rewritten};
use crate::run::Outcome;
use crate::statements::StatementOptions;

/// About what a statement takes, most of it for the model.
const SECONDS: f64 = 30.0;

fn add(to: &mut BTreeMap<Rejection, usize>, more: BTreeMap<Rejection, usize>) {
    more.into_iter().for_each(|(reason, count)| *to.entry(reason).or_default() += count);
}

impl Coordinator<'_> {
    pub(super) fn write_all(
        &mut self,
        outcomes: &mut [&mut Outcome],
        options: &StatementOptions,
    ) -> Result<()> {
        let Some(models) = self.models else { return Ok(()) };
        let writes = options.asks(models);
        let proposes = models.of(ModelStage::Checks).is_some();
        if !writes && !proposes {
            return Ok(());
        }
        let database = &self.cluster.workspace.database;
        let (mut owners, mut items) = (HashMap::new(), Vec::new());
        for (at, outcome) in outcomes.iter_mut().enumerate() {
            outcome.statements = writes.then(Default::default);
            outcome.proposed_checks = proposes.then(Default::default);
            for id in &outcome.mix.tasks {
                owners.insert(id.clone(), at);
                items.push((id.clone(), !database.attempts(id)?.is_empty()));
            }
        }
        let seconds = |_: &Task, _: &bool| SECONDS * options.count.max(1) as f64;
        let orders = self.order_for_tasks(items, seconds, |items| Duty::Writing {
            items,
            options: options.clone(),
        })?;
        for end in self.wait(&orders, "shard")?.into_iter().flatten() {
            let work = match end {
                Ok(work) => work,
                Err(failed) => {
                    let (id, _): (TaskId, bool) = serde_json::from_value(failed.item)?;
                    let outcome = owners.get(&id).and_then(|at| outcomes[*at].statements.as_mut());
                    outcome.into_iter().for_each(|it| {
                        add(&mut it.rejected, [(Rejection::WorkerFailed, 1)].into())
                    });
                    continue;
                }
            };
            for line in self.result(&work)?.lines()? {
                let Rewritten { id, renewal, labels, statements, proposed_checks } = line?;
                database.update_task(&id, |task| {
                    task.review.labels = labels;
                    task.renew(renewal);
                })?;
                let Some(outcome) = owners.get(&id).map(|at| &mut *outcomes[*at]) else { continue };
                if let Some((all, own)) = outcome.statements.as_mut().zip(statements) {
                    all.written += own.written;
                    add(&mut all.rejected, own.rejected);
                }
                if let Some((all, own)) = outcome.proposed_checks.as_mut().zip(proposed_checks) {
                    all.strengthened += own.strengthened;
                    add(&mut all.rejected, own.rejected);
                }
            }
        }
        Ok(())
    }
}
