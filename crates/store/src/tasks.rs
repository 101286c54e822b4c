//! The records of tasks.

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde_json::to_string as json;
use swemill_task::{
    Curation, EnvironmentId, Mark, Renewal, SetAside, SetAsideBy, Task, TaskId, digest, locked,
    refuse,
};

use crate::Database;

impl Database {
    /// Adds a task that was decided elsewhere. If it is set aside here, it stays so, whoever did that.
    pub fn add_task(&self, task: &Task) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut task = task.clone();
        let set_aside = stored(&change, &task.id)?.and_then(|it| it.review.set_aside);
        task.review.set_aside = set_aside.or(task.review.set_aside);
        put_task(&change, &task)?;
        Ok(change.commit()?)
    }

    pub fn has_tasks(&self, environment: &EnvironmentId) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM tasks WHERE environment = ?1)";
        Ok(self.connection().query_row(sql, [&environment.0], |row| row.get(0))?)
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
        task.review.scores = self.scores(&task.id)?;
        let mut lists = locked(&self.test_lists);
        if !lists.contains_key(&list_id) {
            let sql = "SELECT id, record FROM test_lists WHERE id = ?1";
            lists.extend(self.records(sql, [&list_id])?);
        }
        task.tests.listed =
            lists.get(&list_id).context("the task's list of tests is lost")?.clone();
        Ok(Some(task))
    }

    /// Changes a task as it is now, whatever other commands have done to it since it was read.
    pub fn update_task(&self, id: &TaskId, edit: impl FnOnce(&mut Task)) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        update(&change, id, edit)?;
        Ok(change.commit()?)
    }

    /// Stores all of them, or none.
    pub fn mark(&self, marks: &[(TaskId, Mark)]) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for (id, mark) in marks {
            update(&change, id, |task| task.review.curation.mark(mark))?;
        }
        Ok(change.commit()?)
    }

    /// Takes in what was decided elsewhere, also about a task that has yet to be made here.
    pub fn join_curation(&self, id: &TaskId, theirs: Curation) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if stored(&change, id)?.is_some() {
            update(&change, id, |task| task.review.curation.join(theirs))?;
        } else {
            let mut joined = curation_ahead(&change, id)?;
            joined.join(theirs);
            change.execute(
                "INSERT OR REPLACE INTO curation_ahead VALUES (?1, ?2)",
                [&id.0, &json(&joined)?],
            )?;
        }
        Ok(change.commit()?)
    }

    /// Stores what `verify` has found. A task that is sound is taken back into use.
    pub fn record_finding(&self, id: &TaskId, finding: &Result<Renewal, String>) -> Result<()> {
        self.update_task(id, |task| {
            let reason = finding.as_ref().err().cloned();
            task.review.set_aside =
                reason.map(|reason| SetAside { by: SetAsideBy::Verify, reason });
            finding.iter().for_each(|it| task.renew(it.clone()));
            task.label_checks();
        })
    }
}

/// A task that is stored already moves to this one's environment, and keeps its review.
pub(crate) fn put_task(change: &Connection, task: &Task) -> Result<()> {
    // A task is serialised without its list, and with none every patch would be paid.
    let has_list = !task.tests.listed.is_empty() || task.tests.fail_to_pass.is_empty();
    anyhow::ensure!(has_list, "the task {} has lost its list of tests", task.id);
    let list = json(&task.tests.listed)?;
    let list_id = digest([&list]);
    change
        .prepare_cached("INSERT OR IGNORE INTO test_lists VALUES (?1, ?2)")?
        .execute([&list_id, &list])?;
    put_with_list(change, task.clone(), &list_id)
}

pub(crate) fn put_with_list(change: &Connection, mut task: Task, list_id: &str) -> Result<()> {
    if let Some(stored) = stored(change, &task.id)? {
        task.keep_review_of(stored);
    }
    task.review.curation.join(curation_ahead(change, &task.id)?);
    let is_set_aside = task.review.set_aside_for().is_some();
    change
        .prepare_cached("INSERT OR REPLACE INTO tasks VALUES (?1, ?2, ?3, ?4, ?5)")?
        .execute(params![task.id.0, task.environment.0, list_id, is_set_aside, json(&task)?])?;
    Ok(())
}

/// Sets a task aside until its candidate is decided again. It may have been exported, so it is not deleted.
pub(crate) fn withdraw_task(change: &Connection, id: &TaskId, reason: &str) -> Result<()> {
    let set_aside = SetAside { by: SetAsideBy::Audit, reason: reason.to_owned() };
    update(change, id, |task| {
        task.review.set_aside.get_or_insert(set_aside);
    })
}

pub(crate) fn update(change: &Connection, id: &TaskId, edit: impl FnOnce(&mut Task)) -> Result<()> {
    let mut task = stored(change, id)?.with_context(|| format!("the task {id} is lost"))?;
    edit(&mut task);
    change
        .prepare_cached("UPDATE tasks SET set_aside = ?2, record = ?3 WHERE id = ?1")?
        .execute(params![id.0, task.review.set_aside_for().is_some(), json(&task)?])?;
    Ok(())
}

fn curation_ahead(change: &Connection, id: &TaskId) -> Result<Curation> {
    let mut query =
        change.prepare_cached("SELECT record FROM main.curation_ahead WHERE task = ?1")?;
    let record: Option<String> = query.query_row([&id.0], |row| row.get(0)).optional()?;
    Ok(record.map(|it| serde_json::from_str(&it)).transpose()?.unwrap_or_default())
}

/// Without its list of tests and its scores.
fn stored(change: &Connection, id: &TaskId) -> Result<Option<Task>> {
    let mut query = change.prepare_cached("SELECT record FROM main.tasks WHERE id = ?1")?;
    let record: Option<String> = query.query_row([&id.0], |row| row.get(0)).optional()?;
    Ok(record.map(|it| serde_json::from_str(&it)).transpose()?)
}
