//! Takes a family's candidates through the gate on several threads, and logs the decisions in order.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Mutex;

use anyhow::Result;
use swemill_families::{Base, Candidate, Cost, Decisions, Family, Offer};
use swemill_gate::checks::HasDifficulty;
use swemill_gate::{
    Assisted, Changes, Check, Cold, Fast, Paired, Proposal, Prover, Selected, Step, Way, accept,
    pool,
};
use swemill_store::Workspace;
use swemill_task::{CandidateId, Confirmation, Difficulty, Gated, Rejected, Task, locked};

use crate::decision_log::DecisionLog;
use crate::prepared::{Key, Prepared, Taken};
use crate::round::Round;
use crate::tasks_file::TasksFile;
use crate::watch::Watch;

/// The least and the most edits that are compiled into one build.
const BATCH: (usize, usize) = (20, 500);

#[derive(Clone, Copy)]
pub struct Scheduler<'a> {
    pub workspace: &'a Workspace,
    pub base: Option<&'a dyn Base>,
    pub checks: &'a [&'a dyn Check],
    pub confirm: Confirmation,
    /// The only one that is accepted, if the user has named one.
    pub difficulty: Option<Difficulty>,
    /// How many sandboxes run at once, and how many requests to a model.
    pub jobs: usize,
    pub model_jobs: usize,
    /// How many candidates before these are other pods', and so are audited there.
    pub head_start: usize,
    /// For the base's environment.
    pub watch: Option<&'a Watch<'a>>,
    /// A pod has none.
    pub tasks_file: Option<&'a TasksFile<'a>>,
    pub prepared: Option<&'a Prepared>,
}

/// The fast path, with how each edit is to be proved on it.
struct FastPlan<'a> {
    fast: &'a Fast<'a>,
    steps: HashMap<&'a CandidateId, Step<'a>>,
}

/// Results whose turn has not come. One stands under a new plan that would get it in the same way.
type Ahead = Mutex<HashMap<CandidateId, (Option<Way>, Taken)>>;

impl<'a> Scheduler<'a> {
    /// Goes on until the log is full or the family has no more.
    pub fn run(&self, family: &mut dyn Family, log: &mut DecisionLog<'_>) -> Result<()> {
        let ahead = Ahead::default();
        while !log.is_full() {
            let mut candidates = family.propose(log, log.room())?;
            if candidates.is_empty() {
                break;
            }
            log.extend(&mut candidates)?;
            if !log.is_done() {
                log.report_progress();
                self.decide(&next(&candidates, log), log, &ahead)?;
                // What a family does between its turns can change any other candidate.
                locked(&ahead).retain(|_, it| it.0.is_some());
            }
        }
        Ok(())
    }

    /// Stops early if the log needs no more, or the family or the audit has to plan anew.
    fn decide(
        &self,
        candidates: &[&Candidate<'_>],
        log: &mut DecisionLog<'_>,
        ahead: &Ahead,
    ) -> Result<()> {
        let plan = self.plan(candidates, log)?;
        let step =
            |id: &CandidateId| plan.as_ref().and_then(|it| Some((it.fast, *it.steps.get(id)?)));
        let is_talk = candidates.iter().any(|it| it.cost == Cost::Conversation);
        let round = Round::new(self.jobs, log.lacking());
        let family = log.records.family.clone();
        let base = self.base.map(|it| &it.context().environment.id);
        let audits =
            base.filter(|_| self.prepared.is_some()).map(|it| log.records.database.audits(it));
        let is_fast_doubted = audits.transpose()?.is_some_and(|it| !it.mismatches.is_empty());
        let take = |candidate: &Candidate<'_>, step| {
            let Some(prepared) = self.prepared else {
                return self.take(candidate, step, &round);
            };
            let key = Key {
                family: family.clone(),
                base: base.cloned(),
                candidate: candidate.id.clone(),
            };
            match prepared.get(&key).filter(|it| it.1.is_none() || !is_fast_doubted) {
                Some(taken) => Ok(Some(taken.clone())),
                None => {
                    Ok(self.take(candidate, step, &round)?.inspect(|it| prepared.keep(key, it)))
                }
            }
        };
        pool::in_order(
            candidates,
            if is_talk { self.model_jobs } else { self.jobs },
            |candidate| {
                let step = step(&candidate.id);
                let way = step.map(|it| it.1.way());
                if locked(ahead).get(&candidate.id).is_none_or(|it| it.0 != way) {
                    locked(ahead).remove(&candidate.id);
                    let taken =
                        round.wants_more().then(|| take(candidate, step)).transpose()?.flatten();
                    taken.iter().filter(|it| it.0.is_ok()).for_each(|_| round.count_task());
                    locked(ahead).extend(taken.map(|it| (candidate.id.clone(), (way, it))));
                }
                Ok(())
            },
            |Candidate { id, subject, .. }, ()| {
                let Some((_, (decision, trail))) = locked(ahead).remove(id) else {
                    return Ok(ControlFlow::Break(()));
                };
                let decision = log.decide(id, subject, decision, trail.as_ref())?;
                let is_task = decision.is_ok();
                if let Some(watch) = self.watch {
                    watch.see(id, decision);
                }
                self.tasks_file.filter(|_| is_task).map_or(Ok(()), TasksFile::refresh_if_due)?;
                let is_upset =
                    step(id).zip(trail).is_some_and(|((_, step), it)| step.upsets_plan(&it));
                if log.lacking() == 0 {
                    round.end();
                }
                Ok(if is_upset || log.is_done() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            },
        )
    }

    fn plan<'p>(
        &'p self,
        candidates: &[&Candidate<'p>],
        log: &DecisionLog<'_>,
    ) -> Result<Option<FastPlan<'p>>> {
        let mutants = Vec::from_iter(candidates.iter().filter_map(|it| it.mutant));
        let is_wanted = self.confirm == Confirmation::Audit && !mutants.is_empty();
        let Some(base) = self.base.filter(|_| is_wanted) else { return Ok(None) };
        let Some(fast) = base.fast()? else { return Ok(None) };
        fast.release_idle();
        let audits = log.records.database.audits(&base.context().environment.id)?;
        let batch = log.lacking().saturating_mul(2).clamp(BATCH.0, BATCH.1);
        let steps = Step::plan(fast, &mutants, &audits, self.head_start, batch);
        let steps =
            mutants.iter().zip(steps).filter_map(|(mutant, step)| Some((&mutant.id, step?)));
        Ok(Some(FastPlan { fast, steps: steps.collect() }))
    }

    /// The fast path for the checks of changes that are no single edit.
    fn fast_for_files(&self, proposal: &Proposal<'_>) -> Result<Option<&'a Fast<'a>>> {
        let is_wanted = self.confirm == Confirmation::Audit
            && matches!(proposal.changes, Changes::Files(_) | Changes::Removal(_));
        Ok(self.base.filter(|_| is_wanted).map(Base::fast).transpose()?.flatten())
    }

    /// `None` if the family has to do something first.
    fn take(
        &self,
        candidate: &Candidate<'_>,
        step: Option<(&Fast<'_>, Step<'_>)>,
        round: &Round,
    ) -> Result<Option<Taken>> {
        self.watch.map_or(Ok(()), Watch::check_if_due)?;
        let _span = tracing::info_span!("candidate", id = %candidate.id).entered();
        let selected = step.map(|(fast, step)| Selected::new(fast, step));
        let submit = |proposal: Proposal<'_>| -> Gated<Task> {
            let _turn = round.sandboxes.take();
            let origin = &proposal.origin;
            tracing::info!(family = %origin.family, strategy = origin.strategy, path = origin.path, line = origin.line, "proposed");
            let of_files = self.fast_for_files(&proposal)?.map(Assisted);
            let prover: &dyn Prover = match (&selected, &of_files, &proposal.changes) {
                (Some(selected), ..) => selected,
                (_, Some(prover), _) => prover,
                (.., Changes::Pair(_)) => &Paired,
                _ => &Cold,
            };
            let evidence = prover.prove(&proposal)?;
            let wanted = self.difficulty.map(HasDifficulty);
            let wanted = wanted.iter().map(|it| it as &dyn Check);
            let checks = wanted.chain(self.checks.iter().copied());
            let checks = Vec::from_iter(checks.map(|check| round.until_its_end(check)));
            accept(proposal, evidence, &Vec::from_iter(checks.iter().map(|it| it as &dyn Check)))
        };
        let decision = match &candidate.offer {
            Offer::Rejected(rejected) => Some(Err(rejected.clone())),
            Offer::Open(offer) => offer(&submit)?,
        };
        let Some(mut decision) = decision else { return Ok(None) };
        if let Err(Rejected { log, .. }) = &mut decision
            && !log.is_empty()
        {
            self.workspace.write_log(candidate.id.as_str(), &std::mem::take(log))?;
        }
        match &decision {
            Ok(task) => tracing::info!(task = %task.id, "accepted"),
            Err(it) => tracing::info!(reason = %it.reason, detail = it.detail, "rejected"),
        }
        let trail = selected.as_ref().and_then(|it| it.trail(&decision));
        // A fault that begins between a fast run and its audit looks like a mismatch.
        if trail.as_ref().is_some_and(|it| it.mismatch.is_some()) {
            self.watch.map_or(Ok(()), Watch::check)?;
        }
        Ok(Some((decision, trail)))
    }
}

/// The undecided candidates that can be started now.
fn next<'c, 'f>(candidates: &'c [Candidate<'f>], log: &DecisionLog<'_>) -> Vec<&'c Candidate<'f>> {
    let mut undecided = candidates.iter().filter(|it| !log.is_decided(&it.id)).peekable();
    let cost = undecided.peek().map(|it| it.cost);
    let most = if cost == Some(Cost::Low) { usize::MAX } else { log.lacking() };
    undecided.take_while(|it| Some(it.cost) == cost).take(most).collect()
}
