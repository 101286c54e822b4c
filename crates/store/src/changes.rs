//! The records of what became of each change in a repository's history.

use anyhow::Result;
use rusqlite::{TransactionBehavior, params};
use serde::{Deserialize, Serialize};
use swemill_task::{FamilyName, Rejected, Rejection, Task, TaskId};

use crate::Database;
use crate::tasks::put_task;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decided {
    pub repo: String,
    pub family: FamilyName,
    /// `None` for a pull request that is not in the history.
    pub commit: Option<String>,
    pub pull_request: Option<u64>,
    pub time: u64,
    /// A hash of what else the decision depends on.
    pub scope: String,
    pub outcome: Result<TaskId, Rejected>,
}

impl Decided {
    pub fn rejection(&self) -> Option<Rejection> {
        self.outcome.as_ref().err().map(|it| it.reason)
    }
}

impl Database {
    /// Of one repository or of all, newest first within each family.
    pub fn changes(&self, repository: Option<&str>) -> Result<Vec<Decided>> {
        let sql = "SELECT name, record FROM changes WHERE ?1 ISNULL OR repository = ?1 \
                   ORDER BY repository, family, record ->> 'time' DESC, name";
        Ok(self.records(sql, [repository])?.into_iter().map(|(_, it)| it).collect())
    }

    /// Each takes the place of what was decided before. `task` is the one that any of them names.
    pub fn decide_changes(&self, decided: &[Decided], task: Option<&Task>) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        task.map(|task| put_task(&change, task)).transpose()?;
        for it in decided {
            let number = it.pull_request.map(|number| format!("#{number}"));
            let (family, record) = (it.family.as_str(), serde_json::to_string(it)?);
            change
                .prepare_cached(
                    "DELETE FROM changes WHERE (repository, family, name) = (?1, ?2, ?3)",
                )?
                .execute(params![it.repo, family, number])?;
            change
                .prepare_cached("INSERT OR REPLACE INTO changes VALUES (?1, ?2, ?3, ?4)")?
                .execute(params![it.repo, family, it.commit.clone().or(number), record])?;
        }
        Ok(change.commit()?)
    }
}
