//! The records of agents' attempts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rusqlite::params;
use serde_json::to_string as json;
use swemill_task::{Attempt, AttemptId, Score, TaskId, Turn};

use crate::Database;

impl Database {
    /// It takes the place of one with its id.
    pub fn add_attempt(&self, attempt: &Attempt, turns: &[Turn]) -> Result<()> {
        let Attempt { id, model, grade, .. } = attempt;
        let values =
            params![id.0, grade.instance_id.0, model, grade.reward, json(attempt)?, json(turns)?];
        self.connection()
            .execute("INSERT OR REPLACE INTO attempts VALUES (?1, ?2, ?3, ?4, ?5, ?6)", values)?;
        Ok(())
    }

    pub fn attempt(&self, id: &AttemptId) -> Result<Option<Attempt>> {
        Ok(self
            .records("SELECT id, record FROM attempts WHERE id = ?1", [&id.0])?
            .pop()
            .map(|it| it.1))
    }

    /// By id, which does not depend on the order in which they ended.
    pub fn attempts(&self, task: &TaskId) -> Result<Vec<Attempt>> {
        let sql = "SELECT id, record FROM attempts WHERE task = ?1 ORDER BY id";
        Ok(self.records(sql, [&task.0])?.into_iter().map(|it| it.1).collect())
    }

    pub fn turns(&self, id: &AttemptId) -> Result<Vec<Turn>> {
        let mut found = self.records("SELECT id, turns FROM attempts WHERE id = ?1", [&id.0])?;
        Ok(found.pop().context("the attempt is lost")?.1)
    }

    pub(crate) fn scores(&self, task: &TaskId) -> Result<BTreeMap<String, Score>> {
        let sql = "SELECT model, json_array(count(*), sum(reward)) FROM attempts \
                   WHERE task = ?1 AND model NOTNULL AND reward NOTNULL GROUP BY model";
        let rows = self.records(sql, [&task.0])?.into_iter();
        Ok(rows
            .map(|(model, (attempts, resolved))| (model, Score { attempts, resolved }))
            .collect())
    }
}
