//! The records of the fast path: coverage, and what the audit has drawn and found.

use std::collections::BTreeSet;

use anyhow::Result;
use rusqlite::{Connection, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use swemill_task::{
    Audit, CandidateId, Coverage, EnvironmentId, Mismatch, Route, Screening, TaskId,
};

use crate::Database;
use crate::tasks::withdraw_task;

/// After this many candidates with no result, the audit stops waiting for the first of their kind.
const TRIES: usize = 3;

/// One environment's fast results.
#[derive(Debug, Default, Serialize)]
pub struct Audits {
    pub fast: usize,
    /// How many of those were run again, cold and whole.
    pub audited: usize,
    /// Candidates for which the fast path gave no result.
    pub fell_back: usize,
    pub mismatches: Vec<Mismatch>,
    /// The kinds of which at least one was audited, or that keep giving no result.
    #[serde(skip)]
    pub kinds: BTreeSet<Route>,
    /// How many of the fast results say that no test reaches the edit.
    #[serde(skip)]
    pub not_reached: usize,
}

impl Database {
    pub fn coverage(&self, environment: &EnvironmentId, key: &str) -> Result<Option<Coverage>> {
        let sql = "SELECT environment, record FROM coverage WHERE environment = ?1 AND key = ?2";
        Ok(self.records(sql, [environment.as_str(), key])?.pop().map(|(_, coverage)| coverage))
    }

    pub fn add_coverage(
        &self,
        environment: &EnvironmentId,
        key: &str,
        coverage: &Coverage,
    ) -> Result<()> {
        let values = [environment.as_str(), key, &serde_json::to_string(coverage)?];
        self.connection().execute("INSERT OR REPLACE INTO coverage VALUES (?1, ?2, ?3)", values)?;
        self.forget_traced_parts(environment)
    }

    pub fn traced_part<T: DeserializeOwned>(
        &self,
        environment: &EnvironmentId,
        key: &str,
    ) -> Result<Option<T>> {
        let sql = "SELECT key, record FROM traced_parts WHERE environment = ?1 AND key = ?2";
        Ok(self.records(sql, [environment.as_str(), key])?.pop().map(|(_, part)| part))
    }

    pub fn add_traced_part(
        &self,
        environment: &EnvironmentId,
        key: &str,
        part: &impl Serialize,
    ) -> Result<()> {
        let values = [environment.as_str(), key, &serde_json::to_string(part)?];
        self.connection()
            .execute("INSERT OR REPLACE INTO traced_parts VALUES (?1, ?2, ?3)", values)?;
        Ok(())
    }

    pub fn forget_traced_parts(&self, environment: &EnvironmentId) -> Result<()> {
        let sql = "DELETE FROM traced_parts WHERE environment = ?1";
        Ok(self.connection().execute(sql, [environment.as_str()]).map(drop)?)
    }

    pub fn screening(
        &self,
        environment: &EnvironmentId,
        candidate: &CandidateId,
    ) -> Result<Option<Screening>> {
        let sql =
            "SELECT candidate, record FROM screenings WHERE environment = ?1 AND candidate = ?2";
        Ok(self.records(sql, [environment.as_str(), candidate.as_str()])?.pop().map(|(_, it)| it))
    }

    pub fn add_screening(
        &self,
        environment: &EnvironmentId,
        candidate: &CandidateId,
        screening: &Screening,
    ) -> Result<()> {
        let values = [environment.as_str(), candidate.as_str(), &serde_json::to_string(screening)?];
        self.connection()
            .execute("INSERT OR REPLACE INTO screenings VALUES (?1, ?2, ?3)", values)?;
        Ok(())
    }

    /// Records what an audit elsewhere has found, and says whether that is news.
    pub fn doubt(&self, environment: &EnvironmentId, mismatch: &Mismatch) -> Result<bool> {
        let mut connection = self.connection();
        let change =
            connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        let is_new = doubt(&change, environment, mismatch)?;
        change.commit()?;
        Ok(is_new)
    }

    pub fn audits(&self, environment: &EnvironmentId) -> Result<Audits> {
        let mut audits = Audits::default();
        let sql = "SELECT route, json_array(audit, count(*)) FROM decisions \
                   WHERE environment = ?1 AND route NOTNULL GROUP BY route, audit";
        for (route, (audit, count)) in self.records::<(Audit, usize)>(sql, [&environment.0])? {
            let is_drawn = matches!(audit, Audit::Agreed | Audit::Differed);
            match audit {
                Audit::FellBack => audits.fell_back += count,
                _ => audits.fast += count,
            }
            audits.audited += if is_drawn { count } else { 0 };
            let route = route.parse()?;
            audits.not_reached += if route == Route::NotReached { count } else { 0 };
            if is_drawn || audit == Audit::FellBack && count >= TRIES {
                audits.kinds.insert(route);
            }
        }
        let sql = "SELECT candidate, json_array(kind, detail) FROM mismatches \
                   WHERE environment = ?1 ORDER BY rowid";
        for (candidate, (kind, detail)) in self.records(sql, [&environment.0])? {
            audits.mismatches.push(Mismatch { candidate: CandidateId(candidate), kind, detail });
        }
        Ok(audits)
    }
}

pub(crate) fn doubt(
    change: &Connection,
    environment: &EnvironmentId,
    Mismatch { candidate, kind, detail }: &Mismatch,
) -> Result<bool> {
    withdraw(change, environment, *kind)?;
    let sql = "INSERT INTO mismatches SELECT ?1, ?2, ?3, ?4 EXCEPT SELECT * FROM mismatches";
    Ok(change.execute(sql, params![environment.0, candidate.0, kind.name(), detail])? > 0)
}

/// Forgets the unaudited decisions of a kind, so that they are made again.
pub(crate) fn withdraw(
    change: &Connection,
    environment: &EnvironmentId,
    kind: Route,
) -> Result<()> {
    const DOUBTED: &str = "FROM decisions WHERE environment = ?1 AND audit = 'not_drawn' \
                           AND (route = ?2 OR ?2 = 'timeout' AND rejection = ?2 \
                           OR ?2 = 'failing_tests' AND task NOTNULL)";
    let reason = format!("the audit found a wrong result of the kind `{kind}`");
    let mut query = change.prepare(&format!(
        "SELECT id FROM main.tasks WHERE environment = ?1 AND id IN (SELECT task {DOUBTED})"
    ))?;
    let tasks =
        query.query_map([environment.as_str(), kind.name()], |row| row.get(0).map(TaskId))?;
    for id in tasks.collect::<Result<Vec<_>, _>>()? {
        withdraw_task(change, &id, &reason)?;
    }
    change.execute(&format!("DELETE {DOUBTED}"), [environment.as_str(), kind.name()])?;

    Ok(())
}
