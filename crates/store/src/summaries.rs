//! Lists and counts of tasks, from the summaries that triggers keep of their records.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior};
use serde::{Deserialize, Serialize};
use swemill_task::{CHECKS_VERSION, Confirmation, Label, TaskId, refuse, title_of};

use crate::Database;

/// For a summary, with the labels of leaks as `?1`.
const IS_WRITTEN: &str = "NOT set_aside AND (labels = '[]' OR NOT EXISTS (SELECT 1 FROM \
                          json_each(labels) WHERE value IN (SELECT value FROM json_each(?1))))";

#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub family: String,
    pub strategy: String,
    pub path: String,
    pub line: usize,
    pub entity: String,
    pub failing_tests: usize,
    pub confirmed: Confirmation,
    /// Of its fix. `None` for a task of the first release.
    pub lines: Option<usize>,
    #[serde(default)]
    pub title: String,
    pub labels: Vec<String>,
    /// Why it is out of use.
    pub set_aside: Option<String>,
    /// Why the user has dropped it.
    pub dropped: Option<String>,
}

/// What has to be done to bring `tasks.jsonl` up to date.
pub struct Unwritten {
    /// Whether the file's rows stay, and those of `tasks` are added. Else `tasks` replace them.
    pub appends: bool,
    pub tasks: Vec<TaskId>,
    /// The number of the latest change that this covers.
    last: i64,
}

fn leaks() -> Result<String> {
    Ok(serde_json::to_string(&Vec::from_iter(Label::ALL.iter().filter(|it| it.is_leak())))?)
}

fn ids(connection: &Connection, sql: &str, values: impl Params) -> Result<Vec<TaskId>> {
    let mut query = connection.prepare_cached(sql)?;
    let rows = query.query_map(values, |row| row.get(0).map(TaskId))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn ids_without_leaks(connection: &Connection) -> Result<Vec<TaskId>> {
    ids(connection, &format!("SELECT id FROM summaries WHERE {IS_WRITTEN} ORDER BY id"), [leaks()?])
}

impl Database {
    /// In order. Tasks are read one at a time, so memory does not grow with their number.
    pub fn task_ids(&self, with_set_aside: bool) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM summaries WHERE ?1 OR NOT set_aside ORDER BY id";
        ids(&self.connection(), sql, [with_set_aside])
    }

    pub fn count_without_leaks(&self) -> Result<usize> {
        let sql = format!("SELECT count(*) FROM summaries WHERE {IS_WRITTEN}");
        let count: i64 = self.connection().query_row(&sql, [leaks()?], |row| row.get(0))?;
        Ok(count.try_into()?)
    }

    /// Those in use that lack today's held-out checks.
    pub fn outdated_task_ids(&self) -> Result<Vec<TaskId>> {
        let sql =
            "SELECT id FROM summaries WHERE NOT set_aside AND checks_version < ?1 ORDER BY id";
        ids(&self.connection(), sql, [CHECKS_VERSION])
    }

    /// The next few after an id, in order.
    pub fn summaries(
        &self,
        after: &TaskId,
        with_set_aside: bool,
    ) -> Result<Vec<(TaskId, Summary)>> {
        let sql = "SELECT id, record FROM summaries WHERE id > ?1 AND (?2 OR NOT set_aside) \
                   ORDER BY id LIMIT 1000";
        let page = self.records(sql, (after.as_str(), with_set_aside))?;
        let titled = |(id, it): (String, Summary)| {
            (TaskId(id), Summary { title: title_of(&it.title), ..it })
        };
        Ok(page.into_iter().map(titled).collect())
    }

    /// Those that the user has dropped, and that are sound.
    pub fn dropped_task_ids(&self) -> Result<Vec<TaskId>> {
        let sql = "SELECT id FROM summaries WHERE set_aside AND record ->> 'dropped' = record ->> 'set_aside' ORDER BY id";
        ids(&self.connection(), sql, [])
    }

    /// Those that some task has.
    pub fn label_names(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT value, 0 FROM summaries, json_each(labels) ORDER BY value";
        Ok(self.rows::<_, u8>(sql, [])?.into_iter().map(|it| it.0).collect())
    }

    /// The task with this id, or the only one whose id, or the hash at its end, starts or ends so.
    pub fn resolve(&self, text: &str) -> Result<Option<TaskId>> {
        let (connection, text) = (self.connection(), text.trim().to_lowercase());
        if let Some(id) = ids(&connection, "SELECT id FROM summaries WHERE id = ?1", [&text])?.pop()
        {
            return Ok(Some(id));
        }
        let sql = "SELECT id FROM summaries WHERE ?1 != '' AND (instr(id, ?1) = 1 OR instr(substr(id, -16), ?1) = 1 \
                   OR substr(id, -length(?1)) = ?1) ORDER BY id LIMIT 2";
        match &ids(&connection, sql, [&text])?[..] {
            [one, other] => refuse!(
                "`{text}` fits several tasks, such as {one} and {other}. Give more of the id."
            ),
            found => Ok(found.first().cloned()),
        }
    }

    /// `stamp` is that of the file as it is, if rows may be added to it.
    pub fn unwritten(&self, stamp: Option<&str>) -> Result<Unwritten> {
        let mut connection = self.connection();
        let snapshot = connection.transaction()?;
        let sql = "SELECT ifnull(max(number), 0), ifnull(max(task = ''), 0) FROM unwritten";
        let (last, has_changed) =
            snapshot.query_row(sql, [], |row| <(i64, bool)>::try_from(row))?;
        let stored: Option<String> =
            snapshot.query_row("SELECT stamp FROM tasks_file", [], |row| row.get(0)).optional()?;
        let appends = !has_changed && stamp.is_some() && stored.as_deref() == stamp;
        let new = format!(
            "SELECT id FROM unwritten CROSS JOIN summaries ON id = task WHERE {IS_WRITTEN} ORDER BY number"
        );
        let tasks =
            if appends { ids(&snapshot, &new, [leaks()?])? } else { ids_without_leaks(&snapshot)? };
        Ok(Unwritten { appends, tasks, last })
    }

    pub fn mark_written(&self, done: &Unwritten, stamp: &str) -> Result<()> {
        let mut connection = self.connection();
        let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        change.execute("DELETE FROM unwritten WHERE number <= ?1", [done.last])?;
        change.execute("DELETE FROM tasks_file", [])?;
        change.execute("INSERT INTO tasks_file VALUES (?1)", [stamp])?;
        Ok(change.commit()?)
    }
}
