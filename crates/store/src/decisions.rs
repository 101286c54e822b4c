//! The records of what became of each candidate of an environment.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{TransactionBehavior, params};
use swemill_task::{CandidateId, EnvironmentId, Origin, Rejected, Rejection, Task, TaskId, Trail};

use crate::Database;
use crate::audits::doubt;
use crate::tasks::{put_task, withdraw_task};

/// What a candidate came to.
type End<T = Task> = Result<T, Rejected>;

impl Database {
    /// Each decided candidate's task or rejection.
    pub fn decisions(
        &self,
        environment: &EnvironmentId,
    ) -> Result<HashMap<CandidateId, Result<TaskId, Rejection>>> {
        let sql = "SELECT candidate, json_object(iif(task ISNULL, 'Err', 'Ok'), ifnull(task, rejection)) \
                   FROM decisions WHERE environment = ?1";
        Ok(self
            .records(sql, [&environment.0])?
            .into_iter()
            .map(|(id, end)| (CandidateId(id), end))
            .collect())
    }

    /// The decisions on the candidates whose id starts with `text`, or whose file's path ends with it.
    pub fn decisions_on(&self, text: &str) -> Result<Vec<(String, Origin, End<TaskId>)>> {
        let sql = "SELECT candidate, json_array(json(origin), iif(task ISNULL,
            json_object('Err', json_object('reason', rejection, 'detail', detail)), json_object('Ok', task)))
        FROM decisions WHERE length(?1) > 3 AND instr(candidate, ?1) = 1
            OR substr('/' || (origin ->> 'path'), -1 - length(?1)) = '/' || ?1
        ORDER BY origin ->> 'path', origin ->> 'line', candidate";
        Ok(self
            .records(sql, [text])?
            .into_iter()
            .map(|(id, (origin, end))| (id, origin, end))
            .collect())
    }

    /// One candidate's end, as [`Self::decide`] was given it.
    pub fn decision(
        &self,
        environment: &EnvironmentId,
        candidate: &CandidateId,
    ) -> Result<Option<(End, Option<Trail>)>> {
        let sql = "SELECT candidate, json_array(
        iif(task ISNULL, json_object('Err', json_object('reason', rejection, 'detail', decisions.detail)), json_object('Ok', task)),
        iif(route ISNULL, NULL, json_object('route', route, 'audit', audit, 'mismatch',
            iif(kind ISNULL, NULL, json_object('candidate', candidate, 'kind', kind, 'detail', mismatches.detail))))
    ) FROM decisions LEFT JOIN mismatches USING (environment, candidate) WHERE environment = ?1 AND candidate = ?2";
        let Some((_, (end, trail))) =
            self.records::<(Result<TaskId, _>, _)>(sql, [&environment.0, &candidate.0])?.pop()
        else {
            return Ok(None);
        };
        Ok(Some((
            match end {
                Ok(id) => Ok(self.task(&id)?),
                Err(rejected) => Err(rejected),
            },
            trail,
        )))
    }

    pub fn decide(
        &self,
        environment: &EnvironmentId,
        candidate: &CandidateId,
        origin: &Origin,
        decision: &End,
        trail: Option<&Trail>,
    ) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if let Some(mismatch) = trail.and_then(|it| it.mismatch.as_ref()) {
            doubt(&change, environment, mismatch)?;
        }
        if let Ok(task) = decision {
            put_task(&change, task)?;
        }
        let rejected = decision.as_ref().err();
        change
            .prepare_cached(
                "INSERT OR REPLACE INTO decisions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            )?
            .execute(params![
                environment.0,
                candidate.0,
                serde_json::to_string(origin)?,
                decision.as_ref().ok().map(|task| &task.id.0),
                rejected.map(|rejected| rejected.reason.name()),
                rejected.map(|rejected| &rejected.detail),
                trail.map(|it| it.route.name()),
                trail.map(|it| it.audit.name()),
            ])?;
        Ok(change.commit()?)
    }

    /// Forgets what runs on a faulty machine may have shown: the decisions on `candidates`, and those
    /// that gave `tasks`, which come back when they are made again. Of the environment's screenings
    /// it forgets those that gave no failing tests, and all if the fault `is_certain`.
    pub fn withdraw(
        &self,
        environment: &EnvironmentId,
        candidates: &[CandidateId],
        tasks: &[TaskId],
        is_certain: bool,
    ) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        change.execute(
            "DELETE FROM screenings WHERE environment = ?1 \
             AND (?2 OR record ->> 'Err' NOT IN ('not_reached', 'no_test_fails'))",
            params![environment.0, is_certain],
        )?;
        for id in candidates {
            let values = [&environment.0, &id.0];
            change.execute(
                "DELETE FROM decisions WHERE environment = ?1 AND candidate = ?2",
                values,
            )?;
            change.execute(
                "DELETE FROM changes WHERE record ->> 'scope' = ?1 AND name = ?2",
                values,
            )?;
        }
        for id in tasks {
            withdraw_task(&change, id, "the machine failed while it was made")?;
            change.execute(
                "DELETE FROM decisions WHERE environment = ?1 AND task = ?2",
                [&environment.0, &id.0],
            )?;
            change.execute("DELETE FROM changes WHERE record ->> '$.outcome.Ok' = ?1", [&id.0])?;
        }
        Ok(change.commit()?)
    }
}
