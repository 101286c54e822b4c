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
use swemill_store::{Part, Workspace};
use swemill_task::{
    Candidate, CandidateId, Environment, Family, Rejected, Rejection, Shard, Task, TestId, Trail,
    digest,
};

use super::repositories::flags;
use super::{Coordinator, Duty};
use crate::cli::{Confirm, Run};
use crate::families::Quota;
use crate::families::mix::{Deferred, Mix};
use crate::families::tally::Tally;
use crate::output::note;

/// A line of a shard's result.
#[derive(Serialize, Deserialize)]
pub enum Line {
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

/// Says whether later results still count. After a mismatch they do not, since they trusted what the audit has found wrong.
fn take_in(
    parcel: &Parcel,
    workspace: &Workspace,
    candidates: &HashMap<&CandidateId, &Candidate>,
    tally: &mut Tally<'_>,
) -> Result<bool> {
    let mut listed = Arc::default();
    parcel.unload_trees(workspace)?;
    for line in parcel.lines()? {
        check_interrupt()?;
        let (id, decision, trail) = match line? {
            Line::Listed(tests) => {
                listed = tests;
                continue;
            }
            Line::Decided(id, decision, trail) => {
                (id, decision.map(|it| Task { listed: listed.clone(), ..it }), trail)
            }
        };
        if tally.is_decided(&id) {
            continue;
        }
        decision
            .iter()
            .try_for_each(|it| parcel.unload_log(it.id.as_str(), workspace).map(drop))?;
        let candidate =
            candidates.get(&id).context("a pod has decided a candidate that it was not given")?;
        if tally.decide(candidate, decision, trail.as_ref())?.is_break()
            || trail.is_some_and(|it| it.mismatch.is_some())
        {
            return Ok(false);
        }
    }
    Ok(true)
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
        let mut tally = Tally::of(database, &environment.id, quota)?;
        tally.extend(candidates.iter().map(|it| it.id.clone()));
        let lose = |tally: &mut Tally<'_>, (candidate, why): &(Candidate, String)| {
            tally.decide(candidate, Err(Rejection::WorkerFailed.because(why)), None).map(drop)
        };
        mutants.lost.iter().try_for_each(|it| lose(&mut tally, it))?;
        let by_id = HashMap::from_iter(candidates.iter().map(|it| (&it.id, it)));
        database.in_haste(|| {
            for end in ends {
                match end {
                    _ if tally.is_done() => break,
                    Ok(work) if take_in(&self.result(&work)?, workspace, &by_id, &mut tally)? => {}
                    Ok(_) => break,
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
