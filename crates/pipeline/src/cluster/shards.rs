//! Shares a family's edits out among pods, and takes their decisions in as a local run would: in order,
//! and only as many as are needed.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use swemill_cluster::transfer_archive::TransferArchive;
use swemill_cluster::{Failed, Work};
use swemill_families::{Decisions, Quota, Subject, find};
use swemill_store::{Database, Part, Workspace};
use swemill_task::{
    Audit, CandidateId, Confirmation, Environment, EnvironmentId, Event, Events, Mutant, Rejection,
    Route, Shard, Task, Trail, check_interrupt, digest,
};

use super::coordinator::Coordinator;
use super::order::{Duty, Line};
use crate::config::Config;
use crate::decision_log::DecisionLog;
use crate::mix::{Deferred, Mix};
use crate::records::{Records, Scope};

/// One repository's. Only the one that is being taken in has its candidates in memory.
pub struct Mutants<'a> {
    share: Deferred,
    shard: Shard,
    mix: &'a mut Mix,
    /// Those that no pod could decide. A later command tries them again.
    lost: Vec<(Mutant, String)>,
    /// The orders that are out, or `None` once no more are needed.
    orders: Option<Vec<Work>>,
}

impl<'a> Mutants<'a> {
    pub fn new(share: Deferred, shard: Shard, mix: &'a mut Mix) -> Self {
        Self { share, shard, mix, lost: Vec::new(), orders: Some(Vec::new()) }
    }
}

/// What one shard's audit has found wrong is in doubt in all, so this is done for each before any is taken in.
fn take_doubts(
    archive: &TransferArchive,
    database: &Database,
    environment: &EnvironmentId,
    events: Events<'_>,
) -> Result<()> {
    if let Some(Line::Doubted(mismatches)) = archive.lines()?.next().transpose()? {
        for mismatch in mismatches {
            database.doubt(environment, &mismatch)?.then(|| events(Event::Mismatch(&mismatch)));
        }
    }
    Ok(())
}

/// A decision of a `doubted` kind that no cold run has seen is left to be made again.
fn take_in(
    archive: &TransferArchive,
    workspace: &Workspace,
    candidates: &HashMap<&CandidateId, &Mutant>,
    doubted: &[Route],
    log: &mut DecisionLog<'_>,
) -> Result<()> {
    let mut listed = Arc::default();
    archive.unload_trees(workspace)?;
    for line in archive.lines()? {
        check_interrupt()?;
        let (id, decision, trail) = match line? {
            Line::Doubted(_) => continue,
            Line::Listed(tests) => {
                listed = tests;
                continue;
            }
            Line::Decided(id, decision, trail) => {
                let with_list = |mut task: Task| {
                    task.tests.listed = Arc::clone(&listed);
                    task
                };
                (id, decision.map(with_list), trail)
            }
        };
        let of_end = match &decision {
            Ok(_) => Some(Route::FailingTests),
            Err(it) => (it.reason == Rejection::Timeout).then_some(Route::Timeout),
        };
        let is_doubted = |it: &Trail| {
            it.audit == Audit::NotDrawn
                && of_end.iter().chain([&it.route]).any(|it| doubted.contains(it))
        };
        if log.is_done() {
            break;
        } else if !log.is_decided(&id) && !trail.as_ref().is_some_and(is_doubted) {
            archive.unload_log(
                decision.as_ref().map_or(id.as_str(), |it| it.id.as_str()),
                workspace,
            )?;
            let candidate = candidates
                .get(&id)
                .context("a pod has decided a candidate that it was not given")?;
            let trail = trail.map(|it| Trail { mismatch: None, ..it });
            let _stored = log.decide(&id, &Subject::of(candidate), decision, trail.as_ref())?;
        }
    }
    Ok(())
}

impl Coordinator<'_> {
    /// In waves, each with the shards of all the repositories that lack tasks.
    pub(super) fn decide_all(&mut self, all: &mut [Mutants<'_>], config: &Config) -> Result<()> {
        let mut ends = Vec::new().into_iter();
        loop {
            for mutants in all.iter_mut() {
                if let Some(orders) = mutants.orders.take() {
                    let own = Vec::from_iter(ends.by_ref().take(orders.len()).flatten());
                    mutants.orders = self.advance(mutants, own, config)?;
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
        config: &Config,
    ) -> Result<Option<Vec<Work>>> {
        let workspace = self.cluster.workspace;
        let Deferred { family, environment, tasks, candidates: most } = &mutants.share;
        let (database, objects) = (&workspace.database, &workspace.objects);
        let environment = database.environment(environment)?;
        let edits = find(family.as_str())?.preview.context("the family cannot be divided")?;
        let solved = objects.load(&environment.solved)?;
        let mut candidates = edits(&solved, objects, &environment.recipe, config.options.seed)?;
        candidates.truncate(*most);
        let quota = Quota {
            tasks: *tasks,
            candidates: *most,
            is_mixed: config.is_mixed(),
            shard: mutants.shard,
        };
        let mut results = Vec::new();
        for end in ends {
            results.push(match end {
                Ok(work) => Ok(self.result(&work)?),
                Err(failed) => Err(failed),
            });
        }
        results
            .iter()
            .flatten()
            .try_for_each(|it| take_doubts(it, database, &environment.id, self.events))?;
        let doubted =
            Vec::from_iter(database.audits(&environment.id)?.mismatches.iter().map(|it| it.kind));
        let scope = Scope::Environment(environment.id.clone());
        let records = Records { database, family: family.clone(), scope };
        // Taking results in is no measure of the work.
        let events = |event: Event<'_>| {
            if !matches!(event, Event::Progress { .. }) {
                (self.events)(event);
            }
        };
        let mut log = DecisionLog::open(records, quota, &events)?;
        log.extend_with_ids(candidates.iter().map(|it| it.id.clone()));
        let lose = |log: &mut DecisionLog<'_>, (candidate, why): &(Mutant, String)| {
            let decision = Err(Rejection::WorkerFailed.because(why));
            log.decide(&candidate.id, &Subject::of(candidate), decision, None).map(drop)
        };
        mutants.lost.iter().try_for_each(|it| lose(&mut log, it))?;
        let by_id = HashMap::from_iter(candidates.iter().map(|it| (&it.id, it)));
        database.with_deferred_sync(|| {
            for end in results {
                match end {
                    _ if log.is_done() => break,
                    Ok(archive) => take_in(&archive, workspace, &by_id, &doubted, &mut log)?,
                    Err(Failed { item, reason }) => {
                        let lost: (Mutant, _) = (serde_json::from_value(item)?, reason);
                        let (name, Mutant { id, origin, .. }) =
                            (&environment.repository.name, &lost.0);
                        (self.events)(Event::Note(&format!(
                            "{name}: the candidate {id}, {} at {}:{}, fails its pods: {}",
                            origin.strategy, origin.path, origin.line, lost.1
                        )));
                        lose(&mut log, &lost)?;
                        mutants.lost.push(lost);
                    }
                }
            }
            Ok(())
        })?;
        if !log.is_done() {
            return self.order_shards(&environment, &candidates, &log, quota, config).map(Some);
        }
        mutants.mix.tasks.append(&mut log.made.tasks);
        mutants.mix.funnel.add(&log.made.funnel);
        mutants.mix.families.insert(family.clone(), log.made.funnel.clone());
        mutants.mix.audit = database.audits(&environment.id)?;
        Ok(None)
    }

    /// A shard is a fixed stretch of the order, so that a repeat after a kill gives the same ones.
    fn order_shards(
        &mut self,
        environment: &Environment,
        candidates: &[Mutant],
        log: &DecisionLog<'_>,
        quota: Quota,
        config: &Config,
    ) -> Result<Vec<Work>> {
        // On the fast path, a candidate takes about a quarter of a cold run.
        let runs = if config.confirm == Confirmation::Full { 2.5 } else { 0.25 };
        let seconds = (runs * environment.baseline.seconds + 0.05) / quota.shard.count as f64;
        let size = self.shard_size(
            seconds,
            candidates.len().min(quota.tasks.saturating_mul(2 * quota.shard.count)),
        );
        let funnel = &log.made.funnel;
        let needed = log.lacking().saturating_mul(funnel.candidates + 2).div_ceil(funnel.tasks + 1);
        let undecided = Vec::from_iter(log.undecided());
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
                    family: log.records.family.clone(),
                    confirm: config.confirm,
                    difficulty: config.difficulty,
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
