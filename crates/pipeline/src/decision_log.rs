//! Stores a family's decisions, and counts them in the family's order, up to the first that is lacking
//! or not needed. So any number of jobs, and any interruption, gives the same tasks.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use swemill_families::{Candidate, Decision, Decisions, Offer, Quota, Subject, find};
use swemill_store::{Funnel, Objects};
use swemill_task::{
    Activity, CandidateId, Difficulty, Effort, Event, Events, Rejection, Score, Stage, Task,
    TaskId, Trail, digest,
};

use crate::records::{End, Records, Scope, end};

/// What a family's candidates came to, those of earlier commands included.
#[derive(Default)]
pub struct Made {
    pub funnel: Funnel,
    pub tasks: Vec<TaskId>,
    /// How many it has used of the quota's candidates, those of other shards included.
    pub used: usize,
}

impl Made {
    /// Its tasks, and the requests with no answer, which may yet give one each.
    pub fn taken(&self) -> usize {
        let open = self.funnel.rejected.iter().filter(|(reason, _)| reason.is_open());
        self.tasks.len() + open.map(|(_, count)| count).sum::<usize>()
    }
}

pub struct DecisionLog<'a> {
    pub records: Records<'a>,
    quota: Quota,
    events: Events<'a>,
    /// Whether the outcome of each change is an event, since the user has named them.
    pub tells_of_changes: bool,
    order: Vec<Entry>,
    /// How many of `order` are counted in `made`.
    position: usize,
    decided: HashMap<CandidateId, End>,
    /// The ids of the tasks of `decided`, and in a mix their likenesses.
    known: HashSet<String>,
    pub made: Made,
}

struct Entry {
    id: CandidateId,
    /// A commit that changes no test, or no source, takes nothing of the quota.
    uses_quota: bool,
}

/// The same for two tasks that fail the same tests for a change to the same code.
fn likeness(task: &Task) -> String {
    // Writing a function, or mending several, is other work than mending one.
    // The family that pods share out comes last there and first here, so it is held only against itself.
    let is_apart = find(task.origin.family.as_str()).is_ok_and(|it| it.is_divisible);
    let work = format!("{is_apart} {} {}", task.detail.lacks_code(), task.detail.parts().len());
    let tests = task.tests.fail_to_pass.iter().map(|id| &id.0);
    digest([&work, &task.origin.path, &task.origin.entity].into_iter().chain(tests))
}

impl<'a> DecisionLog<'a> {
    pub fn open(records: Records<'a>, quota: Quota, events: Events<'a>) -> Result<Self> {
        let mut log = Self {
            decided: records.standing(quota.is_mixed)?,
            records,
            quota,
            events,
            tells_of_changes: false,
            order: Vec::new(),
            position: 0,
            known: HashSet::new(),
            made: Made::default(),
        };
        log.recount().map(|()| log)
    }

    /// The tasks of earlier commands that have another estimate stay in the workspace, and fill no quota.
    pub fn count_only(&mut self, wanted: Difficulty, objects: &Objects) -> Result<()> {
        for end in self.decided.values_mut() {
            let Ok(id) = end else { continue };
            let task = self.records.database.task(id)?;
            let effort = Effort::of(&task, &objects.patches(&task.trees)?.fix);
            if (Effort { measured: Score::default(), ..effort }).level() != wanted {
                *end = Err(Rejection::OtherDifficulty.because(""));
            }
        }
        Ok(())
    }

    /// How many more candidates the quota allows.
    pub fn room(&self) -> usize {
        self.quota.candidates - self.made.used
    }

    /// Whether it wants no further candidate.
    pub fn is_full(&self) -> bool {
        self.lacking() == 0 || self.room() == 0
    }

    /// Whether it wants no further decision on the candidates that it has.
    pub fn is_done(&self) -> bool {
        self.lacking() == 0 || self.position == self.order.len()
    }

    /// Makes these the order from the position on. Those that the quota has no room for are dropped.
    pub fn extend(&mut self, candidates: &mut Vec<Candidate<'_>>) -> Result<()> {
        let uses_quota = |candidate: &Candidate<'_>| !matches!(&candidate.offer, Offer::Rejected(it) if it.reason.stage() <= Stage::Filtered);
        let counted = candidates.iter().enumerate().filter(|(_, it)| uses_quota(it));
        let last = counted.map(|(at, _)| at).nth(self.room().saturating_sub(1));
        candidates.truncate(last.map_or(usize::MAX, |at| at + 1));
        let seen = self.order.len().saturating_sub(self.position);

        let mut rejected = Vec::new();
        for Candidate { id, subject, offer, .. } in candidates.iter().skip(seen) {
            if let Offer::Rejected(why) = offer
                && self.quota.shard.holds(id.as_str())
                && self.decided.insert(id.clone(), Err(why.clone())).is_none()
            {
                rejected.push((id, subject, why));
            }
            self.tell(id, subject);
        }
        self.records.store_rejections(&rejected)?;
        self.set_order(
            candidates.iter().map(|it| Entry { id: it.id.clone(), uses_quota: uses_quota(it) }),
        );
        Ok(())
    }

    /// The same, for candidates that are decided elsewhere.
    pub fn extend_with_ids(&mut self, ids: impl IntoIterator<Item = CandidateId>) {
        self.set_order(ids.into_iter().take(self.room()).map(|id| Entry { id, uses_quota: true }));
    }

    fn set_order(&mut self, entries: impl Iterator<Item = Entry>) {
        self.order.truncate(self.position);
        self.order.extend(entries);
        self.advance();
    }

    /// Stores a decision, and returns it as it was stored.
    pub fn decide(
        &mut self,
        id: &CandidateId,
        subject: &Subject<'_>,
        decision: Decision,
        trail: Option<&Trail>,
    ) -> Result<Decision> {
        let decision = match decision {
            Ok(task) => self.admit(task)?,
            rejected => rejected,
        };
        self.records.store(id, subject, &decision, trail)?;
        self.decided.insert(id.clone(), end(&decision));
        if let Some(mismatch) = trail.and_then(|it| it.mismatch.as_ref()) {
            (self.events)(Event::Mismatch(mismatch));
            self.forget_withdrawn()?;
        }
        if let Some(change) = decision.as_ref().ok().and_then(|task| task.detail.change()) {
            let note =
                |text| (self.events)(Event::Note(&format!("note: {}: {text}", change.name())));
            change.notes.iter().for_each(note);
        }
        self.tell(id, subject);
        self.advance();
        self.report_progress();
        Ok(decision)
    }

    /// Rejects a task that is there already, and in a mix one that is much like another.
    fn admit(&mut self, task: Task) -> Result<Decision> {
        if self.known.contains(task.id.as_str()) || self.is_stored_otherwise(&task)? {
            return Ok(Err(Rejection::Duplicate.because(task.id.as_str())));
        } else if !matches!(self.records.scope, Scope::Environment(_)) {
            return Ok(Ok(task));
        } else if self.quota.is_mixed && !self.known.insert(likeness(&task)) {
            return Ok(Err(Rejection::NearDuplicate.because("")));
        }
        self.known.insert(task.id.0.clone());
        Ok(Ok(task))
    }

    /// Whether an edit gives the trees of a stored real change, or the other way round. Their decisions
    /// are kept apart.
    fn is_stored_otherwise(&self, task: &Task) -> Result<bool> {
        let stored = self.records.database.find_task(task.id.as_str())?;
        Ok(stored.is_some_and(|it| it.detail.change().is_some() != task.detail.change().is_some()))
    }

    /// The store has withdrawn the unaudited results of a mismatch's kind.
    fn forget_withdrawn(&mut self) -> Result<()> {
        if let Scope::Environment(environment) = &self.records.scope {
            let standing = self.records.database.decisions(environment)?;
            self.decided.retain(|id, _| standing.contains_key(id));
        }
        self.recount()
    }

    fn recount(&mut self) -> Result<()> {
        self.made = Made::default();
        self.position = 0;
        self.known.clear();
        if matches!(self.records.scope, Scope::Environment(_)) {
            for id in self.decided.values().flatten() {
                self.known.insert(id.0.clone());
                if self.quota.is_mixed {
                    self.known.insert(likeness(&self.records.database.task(id)?));
                }
            }
        }
        self.advance();
        Ok(())
    }

    fn advance(&mut self) {
        while !self.is_done() {
            let Entry { id, uses_quota } = &self.order[self.position];
            if self.quota.shard.holds(id.as_str()) {
                let Some(end) = self.decided.get(id) else { break };
                self.made.funnel.count(end.as_ref().err().map(|it| it.reason));
                self.made.tasks.extend(end.as_ref().ok().cloned());
            }
            self.made.used += usize::from(*uses_quota);
            self.position += 1;
        }
    }

    /// Positions in the order.
    pub fn undecided(&self) -> impl Iterator<Item = usize> {
        (self.position..self.order.len()).filter(|at| !self.is_decided(&self.order[*at].id))
    }

    fn tell(&self, id: &CandidateId, subject: &Subject<'_>) {
        let Some(outcome) = self.decided.get(id).filter(|_| self.tells_of_changes) else { return };
        let name = match subject {
            Subject::Change(change) => change.name(),
            Subject::Absent { number, .. } => format!("#{number}"),
            Subject::Code(_) => return,
        };
        (self.events)(Event::ChangeDecided { name: &name, outcome });
    }

    pub fn report_progress(&self) {
        let tasks = self.made.tasks.len();
        let candidates = self.made.funnel.candidates;
        let by_tasks = tasks as f64 / self.quota.tasks as f64;
        let by_candidates = self.made.used as f64 / self.quota.candidates.max(1) as f64;
        let activity = Activity::Deciding { family: &self.records.family, tasks, candidates };
        (self.events)(Event::Progress { activity, share: by_tasks.max(by_candidates).min(1.0) });
    }
}

impl Decisions for DecisionLog<'_> {
    fn position(&self) -> usize {
        self.position
    }

    fn lacking(&self) -> usize {
        self.quota.tasks.saturating_sub(self.made.taken())
    }

    fn is_decided(&self, id: &CandidateId) -> bool {
        self.decided.contains_key(id) || !self.quota.shard.holds(id.as_str())
    }
}
