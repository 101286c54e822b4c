//! Makes tasks of past fixes that are undone on the tree of today.

use std::collections::HashSet;
use std::ops::ControlFlow;

use anyhow::Result;
use swemill_families::history::Found;
use swemill_families::mirror::{revert, revert_by_model};
use swemill_gate::{Describe, Gate, pool};
use swemill_statement::{Fix, Told};

use swemill_task::{Family, ModelStage, Rejected, Rejection, Task, unless_rejected};

use super::changes::Changes;
use super::ledger::Ledger;
use super::{Made, Quota};
use crate::cli::Run;
use crate::job::Job;

pub fn make(
    job: &Job<'_>,
    gate: &Gate<'_>,
    changes: &Changes<'_>,
    quota: Quota,
    options: &Run,
) -> Result<Made> {
    let (testbed, writer) = (&gate.testbed, super::writer(gate)?);
    let (solved, layout, blobs) = (&testbed.solved, &testbed.layout, &job.workspace.objects);
    let scope = (Family::Mirror, testbed.environment.id.to_string());
    let mut ledger = Ledger::open(job, changes, scope, quota, options)?;
    let earlier = job.workspace.database.changes(Some(job.name()))?.into_iter();
    let taken = HashSet::<_>::from_iter(
        earlier
            .filter(|it| quota.is_mixed && it.family == Family::History && it.outcome.is_ok())
            .filter_map(|it| it.commit),
    );
    let decide = |found: &&Found| -> Result<Result<Task, Rejected>> {
        if taken.contains(&found.change.commit) {
            return Ok(
                Err(Rejection::NearDuplicate.because("`history` has a task of this change")),
            );
        }
        let split = unless_rejected!(found.split.as_ref().map_err(Clone::clone));
        let candidate = unless_rejected!(match revert(
            &found.change,
            split,
            changes.history,
            (solved, layout),
            blobs
        )? {
            Err(_) if job.models.of(ModelStage::Mirror).is_some() => revert_by_model(
                job.models,
                (&found.change, split),
                changes.history,
                (solved, layout),
                blobs
            )?,
            reverted => reverted,
        });
        let mut change = found.change.clone();
        let told = Told { is_dated: true, ..changes.told(found, &mut change)? };
        let describe: Describe<'_> = &|tested, failures, answer| {
            writer.retell(
                &told,
                &Fix { start: tested, solved, tested, layout, blobs },
                failures,
                answer,
            )
        };
        Ok(gate.validate(&candidate, describe)?.map(|task| Task { change: Some(change), ..task }))
    };
    while !ledger.is_done() {
        let mut next = ledger.undecided();
        // No answer is paid for that is not needed.
        if job.models.of(ModelStage::Mirror).is_some() {
            next.truncate(ledger.made.lacking(quota.tasks));
        }
        pool::in_order(&next, options.jobs.count(), decide, |found, decision| {
            ledger.decide(found, decision)?;
            Ok(if ledger.is_done() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
    }
    Ok(ledger.made)
}
