//! Keeps account of one family's run over real changes, so that each ends once and a repeat takes
//! only the new ones.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use swemill_families::history::Found;
use swemill_store::{Database, Decided};
use swemill_task::{Family, Rejected, Rejection, Stage, Task, TaskId};

use super::changes::Changes;
use super::{Made, Quota};
use crate::cli::Run;
use crate::job::Job;
use crate::output::{counted, note};
use crate::progress::Progress;

pub struct Ledger<'a> {
    database: &'a Database,
    /// What every record of this run has.
    blank: Decided,
    /// Up to the last candidate that is asked for.
    found: Vec<&'a Found>,
    ends: HashMap<&'a str, Result<TaskId, Rejection>>,
    wanted: usize,
    /// Whether the user named the pull requests, and so wants to hear of each.
    is_named: bool,
    /// How many of `found` are counted in `made`.
    counted: usize,
    pub made: Made,
    progress: Progress,
}

impl<'a> Ledger<'a> {
    /// Earlier decisions count if they were made under the same `scope`.
    pub fn open(
        job: &'a Job<'_>,
        changes: &'a Changes<'_>,
        (family, scope): (Family, String),
        quota: Quota,
        options: &Run,
    ) -> Result<Self> {
        let candidates = changes.found.iter().enumerate().filter(|it| it.1.split.is_ok());
        let last = candidates.clone().nth(quota.candidates.saturating_sub(1));
        let found = &changes.found[..last.map_or(changes.found.len(), |(at, _)| at + 1)];
        let (found, others): (Vec<_>, Vec<_>) =
            found.iter().partition(|it| quota.shard.holds(&it.change.commit));
        let database = &job.workspace.database;
        let blank = Decided {
            repo: job.name().to_owned(),
            family,
            commit: None,
            pull_request: None,
            time: 0,
            scope,
            outcome: Ok(TaskId::default()),
        };
        let earlier = database.changes(Some(job.name()))?;
        let earlier = earlier.iter().filter(|it| it.family == family);
        let placed: HashSet<u64> = earlier
            .clone()
            .filter(|it| it.commit.is_some())
            .filter_map(|it| it.pull_request)
            .collect();
        // What a filter turned away depends on the flags, and is cheap to find again. So is a conflict.
        let cheap = if family == Family::Mirror { Stage::Prepared } else { Stage::Filtered };
        let stands = |it: &&Decided| {
            it.scope == blank.scope
                && it.rejection().is_none_or(|it| it.stage() > cheap && !options.setup.models.retry)
        };
        let earlier: HashMap<&str, &Decided> =
            earlier.filter(stands).filter_map(|it| Some((it.commit.as_deref()?, it))).collect();

        let is_named = !options.changes.pull_requests.is_empty();
        let mut ledger = Self {
            database,
            blank: blank.clone(),
            found: found.clone(),
            ends: HashMap::new(),
            wanted: quota.tasks,
            is_named,
            counted: 0,
            made: Made {
                passed_over: others.iter().filter(|it| it.split.is_ok()).count(),
                ..Made::default()
            },
            progress: Progress::new(),
        };
        let mut records = Vec::new();
        for (number, time, why) in
            changes.absent.iter().filter(|it| quota.shard.holds(&it.0.to_string()))
        {
            let outcome = Err(Rejection::NotInHistory.because(*why));
            records.extend((!placed.contains(number)).then(|| Decided {
                pull_request: Some(*number),
                time: *time,
                outcome,
                ..blank.clone()
            }));
            ledger.made.count(&Err(Rejection::NotInHistory));
            is_named.then(|| note(&format!("#{number}: {why}")));
        }
        for it in found {
            let known = earlier.get(&*it.change.commit).map(|it| it.outcome.clone());
            let outcome = it.split.as_ref().err().cloned().map(Err);
            records.extend(
                outcome
                    .clone()
                    .filter(|_| known.is_none())
                    .map(|outcome| ledger.record(it, outcome)),
            );
            if let Some(outcome) = outcome.or(known) {
                ledger.end(it, &outcome);
            }
        }
        database.decide_changes(&records, None)?;
        ledger.progress.skip_to(ledger.share());
        Ok(ledger)
    }

    fn record(&self, found: &Found, outcome: Result<TaskId, Rejected>) -> Decided {
        let change = &found.change;
        Decided {
            commit: Some(change.commit.clone()),
            pull_request: change.pull_request,
            time: change.time,
            outcome,
            ..self.blank.clone()
        }
    }

    fn end(&mut self, found: &'a Found, outcome: &Result<TaskId, Rejected>) {
        self.ends.insert(&found.change.commit, outcome.clone().map_err(|it| it.reason));
        if self.is_named {
            self.tell(&format!(
                "{}: {}",
                found.change.name(),
                crate::commands::inspect::outcome_text(outcome)
            ));
        }
        while !self.is_done()
            && let Some(end) = self.ends.get(&*self.found[self.counted].change.commit)
        {
            self.made.count(end);
            self.counted += 1;
        }
    }

    pub fn decide(&mut self, found: &'a Found, decision: Result<Task, Rejected>) -> Result<()> {
        let outcome = decision.as_ref().map(|it| it.id.clone()).map_err(Clone::clone);
        self.database
            .decide_changes(&[self.record(found, outcome.clone())], decision.as_ref().ok())?;
        for text in decision.iter().flat_map(|it| &it.change).flat_map(|it| &it.notes) {
            self.tell(&format!("note: {}: {text}", found.change.name()));
        }
        self.end(found, &outcome);
        let text = format!(
            "{} from {}",
            counted(self.made.tasks.len(), "task"),
            counted(self.counted, "change")
        );
        self.progress.update(self.share(), &text);
        Ok(())
    }

    pub fn tell(&self, text: &str) {
        self.progress.above(|| note(text));
    }

    pub fn is_done(&self) -> bool {
        self.made.lacking(self.wanted) == 0 || self.counted == self.found.len()
    }

    /// Newest first.
    pub fn undecided(&self) -> Vec<&'a Found> {
        self.found
            .iter()
            .copied()
            .filter(|it| !self.ends.contains_key(&*it.change.commit))
            .collect()
    }

    fn share(&self) -> f64 {
        let candidates =
            |found: &[&Found]| found.iter().filter(|it| it.split.is_ok()).count() as f64;
        (self.made.tasks.len() as f64 / self.wanted as f64)
            .max(candidates(&self.found[..self.counted]) / candidates(&self.found).max(1.0))
    }
}
