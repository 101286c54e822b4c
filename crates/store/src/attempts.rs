//! The records of agents' attempts.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rusqlite::params;
use serde_json::to_string as json;
use swemill_task::{Attempt, AttemptId, CHECKS_VERSION, Grade, Score, TaskId, Turn};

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

    pub fn regrade_attempt(&self, id: &AttemptId, grade: &Grade) -> Result<()> {
        let sql = "UPDATE attempts SET reward = ?2, record = json_set(record, '$.grade', json(?3)) WHERE id = ?1";
        self.connection().execute(sql, params![id.0, grade.reward, json(grade)?])?;
        Ok(())
    }

    /// How many at tasks in use were paid under weaker checks than today's.
    pub fn outdated_attempts(&self) -> Result<usize> {
        let sql = "SELECT count(*) FROM attempts WHERE reward AND ifnull(record ->> '$.grade.checks_version', 0) < ?1 \
                   AND task IN (SELECT id FROM tasks WHERE NOT set_aside)";
        let count: u32 = self.connection().query_row(sql, [CHECKS_VERSION], |row| row.get(0))?;
        Ok(count as usize)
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
        // Without the attempts that were paid under weaker checks, the rest of that time would give too low a rate.
        let sql = "WITH own AS (SELECT model, reward, ifnull(record ->> '$.grade.checks_version', 0) < ?2 AS is_old \
                   FROM attempts WHERE task = ?1 AND model NOTNULL AND reward NOTNULL) \
                   SELECT model, json_array(count(*), sum(reward)) FROM own \
                   WHERE NOT is_old OR model NOT IN (SELECT model FROM own WHERE is_old AND reward) GROUP BY model";
        let rows = self.records(sql, params![task.0, CHECKS_VERSION])?.into_iter();
        Ok(rows
            .map(|(model, (attempts, resolved))| (model, Score { attempts, resolved }))
            .collect())
    }
}
