//! The workspace's records, in SQLite. Every write is one transaction.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use anyhow::{Context, Result};
use rusqlite::{Connection, Params, TransactionBehavior, params};
use rusqlite_migration::{M, Migrations};

use serde::de::DeserializeOwned;
use serde_json::to_string as json;
use swemill_task::{
    Candidate, CandidateId, Environment, EnvironmentId, Rejected, Rejection, Shortfall, Task,
    TaskId, TestId, Trail, digest, locked, refuse,
};

/// The format's version is the number of these. Released ones are never edited.
const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("../migrations/1-first.sql")),
    M::up(include_str!("../migrations/2-fast-path.sql")),
    M::up(include_str!("../migrations/3-changes.sql")),
    M::up(include_str!("../migrations/4-models.sql")),
    M::up(include_str!("../migrations/5-screenings.sql")),
    M::up(include_str!("../migrations/6-attempts.sql")),
];

/// What a candidate came to.
type End = Result<Task, Rejected>;

pub struct Database {
    connection: Mutex<Connection>,
    test_lists: Mutex<HashMap<String, Arc<BTreeSet<TestId>>>>,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        if version as usize > MIGRATIONS.len() {
            refuse!(
                "it has format {version}, and this swemill reads up to {}. Use a newer swemill.",
                MIGRATIONS.len()
            );
        }
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "foreign_keys", true)?;
        if (version as usize) < MIGRATIONS.len() {
            Migrations::from_slice(MIGRATIONS).to_latest(&mut connection)?;
        }
        Ok(Self { connection: Mutex::new(connection), test_lists: Mutex::default() })
    }

    pub(crate) fn connection(&self) -> MutexGuard<'_, Connection> {
        locked(&self.connection)
    }

    pub(crate) fn rows<A: rusqlite::types::FromSql, B: rusqlite::types::FromSql>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Vec<(A, B)>> {
        let connection = self.connection();
        let mut query = connection.prepare_cached(sql)?;
        let rows = query.query_map(values, |row| Ok((row.get(0)?, row.get(1)?)))?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Reads the rows of a query for a key and a record.
    pub(crate) fn records<T: DeserializeOwned>(
        &self,
        sql: &str,
        values: impl Params,
    ) -> Result<Vec<(String, T)>> {
        let parse = |(key, record): (String, String)| {
            let record = serde_json::from_str(&record);
            record
                .with_context(|| format!("the workspace's record {key} is damaged"))
                .map(|r| (key, r))
        };
        self.rows(sql, values)?.into_iter().map(parse).collect()
    }

    /// Oldest first.
    pub fn environments(&self) -> Result<Vec<Environment>> {
        let records = self.records("SELECT id, record FROM environments ORDER BY rowid", [])?;
        Ok(records.into_iter().map(|(_, environment)| environment).collect())
    }

    pub fn environment(&self, id: &EnvironmentId) -> Result<Environment> {
        let mut found =
            self.records("SELECT id, record FROM environments WHERE id = ?1", [&id.0])?;
        Ok(found.pop().context("the task's environment is lost")?.1)
    }

    pub fn add_environment(&self, environment: &Environment) -> Result<()> {
        let sql = "INSERT INTO environments VALUES (?1, ?2) ON CONFLICT DO UPDATE SET record = ?2";
        self.connection().execute(sql, params![environment.id.0, json(environment)?])?;
        Ok(())
    }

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

    /// Waits for the disk only once, at the end. A loss of power before that can undo what `work` wrote, but not damage it.
    pub fn in_haste<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.connection().pragma_update(None, "synchronous", "NORMAL")?;
        let outcome = work();
        self.connection().execute_batch("PRAGMA synchronous = FULL; PRAGMA wal_checkpoint")?;
        outcome
    }

    /// A task that exists already, from an earlier environment, moves to this one.
    pub fn decide(
        &self,
        environment: &EnvironmentId,
        candidate: &Candidate,
        decision: &Result<Task, Rejected>,
        trail: Option<&Trail>,
    ) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if let Some(mismatch) = trail.and_then(|it| it.mismatch.as_ref()) {
            crate::audits::doubt(&change, environment, mismatch)?;
        }
        if let Ok(task) = decision {
            put_task(&change, task)?;
        }
        let (task, rejected) = (decision.as_ref().ok(), decision.as_ref().err());
        change
            .prepare_cached(
                "INSERT OR REPLACE INTO decisions VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
            )?
            .execute(params![
                environment.0,
                candidate.id.0,
                json(&candidate.origin)?,
                task.map(|task| &task.id.0),
                rejected.map(|rejected| rejected.reason.name()),
                rejected.map(|rejected| &rejected.detail),
                trail.map(|it| it.route.name()),
                trail.map(|it| it.audit.name()),
            ])?;
        Ok(change.commit()?)
    }

    /// Adds a task that was decided elsewhere, or replaces the one with its id.
    pub fn add_task(&self, task: &Task) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        put_task(&change, task)?;
        Ok(change.commit()?)
    }

    /// In order. Tasks are read one at a time, so memory does not grow with their number.
    pub fn task_ids(&self, with_set_aside: bool) -> Result<Vec<TaskId>> {
        let sql = "SELECT id, set_aside FROM tasks WHERE ?1 OR NOT set_aside ORDER BY id";
        let rows: Vec<(String, bool)> = self.rows(sql, [with_set_aside])?;
        Ok(rows.into_iter().map(|(id, _)| TaskId(id)).collect())
    }

    pub fn task(&self, id: &TaskId) -> Result<Task> {
        let Some(task) = self.find_task(id.as_str())? else {
            refuse!("the workspace has no task `{id}`. `swemill list` shows the ones that it has.");
        };
        Ok(task)
    }

    pub fn find_task(&self, id: &str) -> Result<Option<Task>> {
        let sql = "SELECT test_list, record FROM tasks WHERE id = ?1";
        let Some((list_id, mut task)) = self.records::<Task>(sql, [id])?.pop() else {
            return Ok(None);
        };
        task.scores = self.scores(&task.id)?;
        let mut lists = locked(&self.test_lists);
        if !lists.contains_key(&list_id) {
            let sql = "SELECT id, record FROM test_lists WHERE id = ?1";
            lists.extend(self.records(sql, [&list_id])?);
        }
        task.listed = lists.get(&list_id).context("the task's list of tests is lost")?.clone();
        Ok(Some(task))
    }

    /// Changes a task as it is now, whatever other commands have done to it since it was read.
    pub fn update_task(&self, id: &TaskId, update: impl FnOnce(&mut Task)) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let record: String =
            change
                .query_row("SELECT record FROM tasks WHERE id = ?1", [&id.0], |row| row.get(0))?;
        let mut task: Task = serde_json::from_str(&record)?;
        update(&mut task);
        change.execute("UPDATE tasks SET record = ?2 WHERE id = ?1", [&id.0, &json(&task)?])?;
        Ok(change.commit()?)
    }

    /// With no reason, takes the task back into use.
    pub fn set_aside(&self, id: &TaskId, reason: Option<&str>) -> Result<()> {
        let sql = "UPDATE tasks SET set_aside = ?2 IS NOT NULL, \
                   record = json_set(record, '$.set_aside', ?2) WHERE id = ?1";
        self.connection().execute(sql, params![id.0, reason])?;
        Ok(())
    }

    pub fn run(&self, key: &str) -> Result<Option<Shortfall>> {
        let mut found = self.records("SELECT key, record FROM runs WHERE key = ?1", [key])?;
        Ok(found.pop().map(|(_, shortfall)| shortfall))
    }

    pub fn add_run(&self, key: &str, environment: &EnvironmentId, run: &Shortfall) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO runs VALUES (?1, ?2, ?3)";
        self.connection().execute(sql, [key, &environment.0, &json(run)?])?;
        Ok(())
    }

    /// The logs that cached runs refer to.
    pub(crate) fn run_logs(&self) -> Result<BTreeSet<String>> {
        let rows: Vec<(String, Option<String>)> =
            self.rows("SELECT key, record ->> 'log' FROM runs", [])?;
        Ok(rows.into_iter().filter_map(|(_, log)| log).collect())
    }
}

pub(crate) fn put_task(change: &Connection, task: &Task) -> Result<()> {
    let list = json(&task.listed)?;
    let list_id = digest([&list]);
    change
        .prepare_cached("INSERT OR IGNORE INTO test_lists VALUES (?1, ?2)")?
        .execute([&list_id, &list])?;
    let values =
        params![task.id.0, task.environment.0, list_id, task.set_aside.is_some(), json(task)?];
    change
        .prepare_cached("INSERT OR REPLACE INTO tasks VALUES (?1, ?2, ?3, ?4, ?5)")?
        .execute(values)?;
    Ok(())
}
