//! The workspace's records, in SQLite. Every write is one transaction.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result};
use rusqlite::{Connection, Params, params};
use serde::de::DeserializeOwned;
use serde_json::to_string as json;
use swemill_task::{Environment, EnvironmentId, Shortfall, TestId, locked};

pub struct Database {
    connection: Mutex<Connection>,
    pub(crate) test_lists: Mutex<HashMap<String, Arc<BTreeSet<TestId>>>>,
}

impl Database {
    pub(crate) fn new(connection: Connection) -> Self {
        Self { connection: Mutex::new(connection), test_lists: Mutex::default() }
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

    /// Waits for the disk only once, at the end. A loss of power before that can undo what `work` wrote, but not damage it.
    pub fn with_deferred_sync<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.connection().pragma_update(None, "synchronous", "NORMAL")?;
        let outcome = work();
        self.connection().execute_batch("PRAGMA synchronous = FULL; PRAGMA wal_checkpoint")?;
        outcome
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
