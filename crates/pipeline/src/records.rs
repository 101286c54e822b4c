//! Where a family's decisions are stored: with an environment, or with a repository's commits.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, anyhow};
use swemill_families::{Decision, HistoryScope, Subject};
use swemill_store::{Database, Decided};
use swemill_task::{
    CandidateId, EnvironmentId, FamilyName, Rejected, Rejection, Stage, TaskId, Trail,
};

/// What a candidate came to.
pub type End = Result<TaskId, Rejected>;

pub struct Records<'a> {
    pub database: &'a Database,
    pub family: FamilyName,
    pub scope: Scope,
}

pub enum Scope {
    Environment(EnvironmentId),
    /// With `retry`, no earlier rejection stands.
    History {
        repository: String,
        scope: HistoryScope,
        retry: bool,
    },
}

impl Records<'_> {
    /// The earlier decisions that still stand.
    pub fn standing(&self, is_mixed: bool) -> Result<HashMap<CandidateId, End>> {
        match &self.scope {
            Scope::Environment(environment) => {
                // What came before the gate depends on the options, and is cheap to find again.
                let stands = |reason: Rejection| {
                    reason.stage() >= Stage::Validated
                        || is_mixed && reason == Rejection::NearDuplicate
                };
                let all = self.database.decisions(environment)?.into_iter();
                let standing =
                    all.filter(|(_, end)| end.as_ref().err().copied().is_none_or(stands));
                Ok(standing.map(|(id, end)| (id, end.map_err(|it| it.because("")))).collect())
            }
            Scope::History { repository, scope, retry } => {
                let stands = |it: &Decided| {
                    it.family == self.family
                        && it.scope == scope.hash
                        && it.rejection().is_none_or(|it| it.stage() > scope.redone_up_to && !retry)
                };
                let standing = self.database.changes(Some(repository))?.into_iter().filter(stands);
                Ok(standing.filter_map(|it| Some((CandidateId(it.commit?), it.outcome))).collect())
            }
        }
    }

    pub fn store(
        &self,
        id: &CandidateId,
        subject: &Subject<'_>,
        decision: &Decision,
        trail: Option<&Trail>,
    ) -> Result<()> {
        match (&self.scope, subject) {
            (Scope::Environment(environment), Subject::Code(origin)) => {
                self.database.decide(environment, id, origin, decision, trail)
            }
            _ => self
                .database
                .decide_changes(&[self.change(subject, end(decision))?], decision.as_ref().ok()),
        }
    }

    /// For the candidates that a family has rejected by itself. A history has thousands of them.
    pub fn store_rejections(
        &self,
        rejected: &[(&CandidateId, &Subject<'_>, &Rejected)],
    ) -> Result<()> {
        let Scope::History { repository, .. } = &self.scope else {
            return rejected.iter().try_for_each(|&(id, subject, why)| {
                self.store(id, subject, &Err(why.clone()), None)
            });
        };
        if rejected.is_empty() {
            return Ok(());
        }
        let mut earlier = self.database.changes(Some(repository))?;
        earlier.retain(|it| it.family == self.family && it.commit.is_some());
        let placed = HashSet::<u64>::from_iter(earlier.iter().filter_map(|it| it.pull_request));
        let mut records = Vec::new();
        for (_, subject, why) in rejected {
            // A pull request that an earlier command has found is only outside this one's window.
            if !matches!(subject, Subject::Absent { number, .. } if placed.contains(number)) {
                records.push(self.change(subject, Err((*why).clone()))?);
            }
        }
        self.database.decide_changes(&records, None)
    }

    fn change(&self, subject: &Subject<'_>, outcome: End) -> Result<Decided> {
        let misfit = || anyhow!("the candidates of `{}` do not fit its scope", self.family);
        let Scope::History { repository, scope, .. } = &self.scope else { return Err(misfit()) };
        let (commit, pull_request, time) = match subject {
            Subject::Change(change) => {
                (Some(change.commit.clone()), change.pull_request, change.time)
            }
            Subject::Absent { number, time } => (None, Some(*number), *time),
            Subject::Code(_) => return Err(misfit()),
        };
        Ok(Decided {
            repo: repository.clone(),
            family: self.family.clone(),
            commit,
            pull_request,
            time,
            scope: scope.hash.clone(),
            outcome,
        })
    }
}

pub fn end(decision: &Decision) -> End {
    decision.as_ref().map(|task| task.id.clone()).map_err(Clone::clone)
}
