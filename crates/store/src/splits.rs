//! The split that each task has been put into, for each way of dividing them.

use std::collections::HashMap;

use anyhow::Result;
use rusqlite::{TransactionBehavior, params};
use swemill_task::TaskId;

use crate::Database;

/// `None` for a task that can be in no split.
pub type Splits = HashMap<TaskId, Option<String>>;

impl Database {
    pub fn splits(&self, division: &str) -> Result<Splits> {
        let rows = self.rows("SELECT task, split FROM splits WHERE division = ?1", [division])?;
        Ok(rows.into_iter().map(|(task, split)| (TaskId(task), split)).collect())
    }

    /// Adds `new`, unless another command has added some since `known` were read.
    pub fn add_splits(&self, division: &str, known: usize, new: &Splits) -> Result<bool> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let sql = "SELECT count(*) FROM splits WHERE division = ?1";
        if change.query_row(sql, [division], |row| row.get::<_, i64>(0))? != known as i64 {
            return Ok(false);
        }
        for (task, split) in new {
            let sql = "INSERT INTO splits VALUES (?1, ?2, ?3)";
            change.prepare_cached(sql)?.execute(params![division, task.0, split])?;
        }
        change.execute("INSERT OR REPLACE INTO divisions (name) VALUES (?1)", [division])?;
        change.commit()?;
        Ok(true)
    }

    pub fn last_division(&self) -> Result<Option<String>> {
        let sql = "SELECT number, name FROM divisions ORDER BY number DESC LIMIT 1";
        Ok(self.rows::<i64, String>(sql, [])?.pop().map(|it| it.1))
    }
}
