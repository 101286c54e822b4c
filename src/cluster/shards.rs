//! Shares `mutate` candidates out among pods, and takes their decisions in as a local run would: in order,
//! and only as many as are needed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use swemill_cluster::parcel::Parcel;
use swemill_cluster::{Failed, Work};
use swemill_families::mutations;
use swemill_sandbox::check_interrupt;
use swemill_store::{Database, Part, Workspace};
use swemill_task::{
    Audit, Candidate, CandidateId, Environment, EnvironmentId, Family, Mismatch, Rejected,
    Rejection, Route, Shard, Task, TestId, Trail, digest,
};

use super::repositories::flags;
use super::{Coordinator, Duty};
use crate::cli::{Confirm, Run};
use crate::commands::inspect::mismatch_text;
use crate::families::Quota;
use crate::families::mix::{Deferred, Mix};
use crate::families::tally::Tally;
use crate::output::note;

/// A line of a shard's result.
#[derive(Serialize, Deserialize)]
pub enum Line {
    /// It comes first.
    Doubted(Vec<Mismatch>),
    /// The tests that the tasks after it list.
    Listed(Arc<BTreeSet<TestId>>),
    Decided(CandidateId, Box<Result<Task, Rejected>>, Option<Trail>),
}

/// One repository's. Only the one that is being taken in has its candidates in memory.
pub struct Mutants<'a> {
    share: Deferred,
    shard: Shard,
    mix: &'a mut Mix,
    /// Those that no pod could decide. A later command tries them again.
    lost: Vec<(Candidate, String)>,
    /// The orders that are out, or `None` once no more are needed.
    orders: Option<Vec<Work>>,
}

impl<'a> Mutants<'a> {
    pub fn new(share: Deferred, shard: Shard, mix: &'a mut Mix) -> Self {
        Self { share, shard, mix, lost: Vec::new(), orders: Some(Vec::new()) }
    }
}

/// What one shard's audit has found wrong is in doubt in all, so this is done for each before any is taken in.
fn take_doubts(parcel: &Parcel, database: &Database, environment: &EnvironmentId) -> Result<()> {
    if let Some(Line::Doubted(mismatches)) = parcel.lines()?.next().transpose()? {
        for mismatch in mismatches {
            database.doubt(environment, &mismatch)?.then(|| note(&mismatch_text(&mismatch)));
        }
    }
    Ok(())
}

/// A decision of a `doubted` kind that no cold run has seen is left to be made again.
fn take_in(
    parcel: &Parcel,
    workspace: &Workspace,
    candidates: &HashMap<&CandidateId, &Candidate>,
    doubted: &[Route],
    tally: &mut Tally<'_>,
) -> Result<()> {
    let mut listed = Arc::default();
    parcel.unload_trees(workspace)?;
    for line in parcel.lines()? {
        check_interrupt()?;
        let (id, decision, trail) = match line? {
            Line::Doubted(_) => continue,
            Line::Listed(tests) => {
                listed = tests;
                continue;
            }
            Line::Decided(id, decision, trail) => {
                (id, decision.map(|it| Task { listed: listed.clone(), ..it }), trail)
            }
        };
        let timeout = decision
            .as_ref()
            .is_err_and(|it| it.reason == Rejection::Timeout)
            .then_some(Route::Timeout);
        let is_doubted = |it: &Trail| {
            it.audit == Audit::NotDrawn
                && timeout.iter().chain([&it.route]).any(|it| doubted.contains(it))
        };
        if tally.is_done() {
            break;
        } else if !tally.is_decided(&id) && !trail.as_ref().is_some_and(is_doubted) {
            decision
                .iter()
                .try_for_each(|it| parcel.unload_log(it.id.as_str(), workspace).map(drop))?;
            let candidate = candidates
                .get(&id)
                .context("a pod has decided a candidate that it was not given")?;
            let _ = tally.decide(
                candidate,
                decision,
                trail.map(|it| Trail { mismatch: None, ..it }).as_ref(),
            )?;
        }
    }
    Ok(())
}

impl Coordinator<'_> {
    /// In waves, each with the shards of all the repositories that lack tasks.
    pub(super) fn decide_all(&mut self, all: &mut [Mutants<'_>], options: &Run) -> Result<()> {
        let mut ends = Vec::new().into_iter();
        loop {
            for mutants in all.iter_mut() {
                if let Some(orders) = mutants.orders.take() {
                    let own = Vec::from_iter(ends.by_ref().take(orders.len()).flatten());
                    mutants.orders = self.advance(mutants, own, options)?;
                }
            }
            let wave =
                Vec::from_iter(all.iter().flat_map(|it| it.orders.iter().flatten().cloned()));
            if wave.is_empty() {
                return Ok(());
            }
            ends = self.wait(&wave, "shard")?.into_iter();
        }
    }

    /// Takes in a wave's results, and returns the orders of the next.
    fn advance(
        &mut self,
        mutants: &mut Mutants<'_>,
        ends: Vec<Result<Work, Failed>>,
        options: &Run,
    ) -> Result<Option<Vec<Work>>> {
        let (workspace, Deferred { environment, tasks, candidates: most }) =
            (self.cluster.workspace, &mutants.share);
        let (database, objects) = (&workspace.database, &workspace.objects);
        let environment = database.environment(environment)?;
        let mut candidates = mutations(
            &objects.load(&environment.solved)?,
            objects,
            &environment.recipe,
            options.selection.seed,
        )?;
        candidates.truncate(*most);
        let quota = Quota {
            tasks: *tasks,
            candidates: *most,
            is_mixed: options.selection.family.is_empty(),
            shard: mutants.shard,
        };
        let mut results = Vec::new();
        for end in ends {
            results.push(match end {
                Ok(work) => Ok(self.result(&work)?),
                Err(failed) => Err(failed),
            });
        }
        results.iter().flatten().try_for_each(|it| take_doubts(it, database, &environment.id))?;
        let doubted =
            Vec::from_iter(database.audits(&environment.id)?.mismatches.iter().map(|it| it.kind));
        let mut tally = Tally::of(database, &environment.id, quota)?;
        tally.extend(candidates.iter().map(|it| it.id.clone()));
        let lose = |tally: &mut Tally<'_>, (candidate, why): &(Candidate, String)| {
            tally.decide(candidate, Err(Rejection::WorkerFailed.because(why)), None).map(drop)
        };
        mutants.lost.iter().try_for_each(|it| lose(&mut tally, it))?;
        let by_id = HashMap::from_iter(candidates.iter().map(|it| (&it.id, it)));
        database.in_haste(|| {
            for end in results {
                match end {
                    _ if tally.is_done() => break,
                    Ok(parcel) => take_in(&parcel, workspace, &by_id, &doubted, &mut tally)?,
                    Err(Failed { item, reason }) => {
                        let lost: (Candidate, _) = (serde_json::from_value(item)?, reason);
                        let (name, Candidate { id, origin, .. }) =
                            (&environment.repository.name, &lost.0);
                        note(&format!(
                            "{name}: the candidate {id}, {} at {}:{}, fails its pods: {}",
                            origin.strategy, origin.path, origin.line, lost.1
                        ));
                        lose(&mut tally, &lost)?;
                        mutants.lost.push(lost);
                    }
                }
            }
            Ok(())
        })?;
        if !tally.is_done() {
            return self.order_shards(&environment, &candidates, &tally, quota, options).map(Some);
        }
        mutants.mix.funnel.add(&tally.made.funnel);
        mutants.mix.families.insert(Family::Mutate, tally.made.funnel.clone());
        mutants.mix.audit = database.audits(&environment.id)?;
        Ok(None)
    }

    /// A shard is a fixed stretch of the order, so that a repeat after a kill gives the same ones.
    fn order_shards(
        &mut self,
        environment: &Environment,
        candidates: &[Candidate],
        tally: &Tally<'_>,
        quota: Quota,
        options: &Run,
    ) -> Result<Vec<Work>> {
        // On the fast path, a candidate takes about a quarter of a cold run.
        let runs = if options.confirm == Confirm::Full { 2.5 } else { 0.25 };
        let seconds = (runs * environment.baseline.seconds + 0.05) / quota.shard.count as f64;
        let size = self.shard_size(
            seconds,
            candidates.len().min(quota.tasks.saturating_mul(2 * quota.shard.count)),
        );
        let funnel = &tally.made.funnel;
        let needed =
            tally.lacking().saturating_mul(funnel.candidates + 2).div_ceil(funnel.tasks + 1);
        let undecided = Vec::from_iter(tally.undecided());
        let mismatches = self.cluster.workspace.database.audits(&environment.id)?.mismatches.len();
        let name = digest([environment.id.as_str(), &mismatches.to_string()]);
        let (input, image) = (
            self.send(&name, Part::Environment(&environment.id, &[]), |_, _| Ok(None))?,
            self.image_of(environment)?,
        );
        let (mut orders, mut sent) = (Vec::new(), 0);
        for stretch in undecided.chunk_by(|a, b| a / size == b / size) {
            if sent >= needed {
                break;
            }
            let items = stretch.iter().map(|it| candidates[*it].clone()).collect();
            orders.push(self.order(
                &input,
                Duty::Candidates {
                    flags: flags(options),
                    position: stretch[0] / quota.shard.count,
                    items,
                },
                &image,
            )?);
            sent += stretch.len();
        }
        Ok(orders)
    }
}

#[cfg(test)]
mod tests;
