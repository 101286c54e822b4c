//! Brings another workspace's records, trees and files into this one. Doing so twice changes nothing.

use std::fs;

use anyhow::Result;
use rusqlite::TransactionBehavior;
use swemill_task::{EnvironmentId, Renewal, Task, TaskId, TreeId};

use crate::durable::{sync_file_system, sync_folder};
use crate::scratch::copy_tree;
use crate::tasks::{put_with_list, update};
use crate::workspace::DATABASE;
use crate::{Workspace, audits};

/// How many trees go into one pack.
const TREES: usize = 60_000;

/// How much of the other workspace.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    All,
    /// What a repeat on this repository goes by: its environments, and perhaps its tasks and decisions.
    Repository {
        name: &'a str,
        with_tasks: bool,
    },
    /// What is needed to work in one environment, and on these of its tasks.
    Environment(&'a EnvironmentId, &'a [TaskId]),
}

impl Workspace {
    /// Records come last, so that a kill leaves none without its trees and layers.
    pub fn absorb(&self, other: &Self, part: Part<'_>) -> Result<()> {
        let (name, environment, tasks) = match part {
            Part::All => (None, None, None),
            Part::Repository { name, with_tasks } => {
                (Some(name), None, (!with_tasks).then(|| "[]".to_owned()))
            }
            Part::Environment(id, tasks) => {
                (None, Some(id.as_str()), Some(serde_json::to_string(tasks)?))
            }
        };
        if matches!(part, Part::All) {
            self.absorb_files(other)?;
        }
        let mut connection = self.database.connection();
        connection.execute("ATTACH ?1 AS other", [&other.database_name])?;
        let mut absorb = || {
            connection.execute_batch("DROP TABLE IF EXISTS temp.part")?;
            connection.execute(
                "CREATE TEMP TABLE part AS SELECT ?1 AS name, ?2 AS environment, ?3 AS tasks",
                [name, environment, tasks.as_deref()],
            )?;
            connection.execute_batch(include_str!("../queries/choose.sql"))?;
            let mut query = connection.prepare("SELECT tree FROM temp.chosen_trees")?;
            let mut trees = query.query_map([], |row| row.get(0).map(TreeId))?.peekable();
            while trees.peek().is_some() {
                let (some, scratch) =
                    (trees.by_ref().take(TREES).collect::<Result<Vec<_>, _>>()?, self.scratch()?);
                other.objects.write_pack(some.iter(), None, &scratch.join("pack"))?;
                self.objects.read_pack(&scratch.join("pack"))?;
            }
            drop(trees);
            drop(query);
            let change = connection.transaction_with_behavior(TransactionBehavior::Deferred)?;
            let sql = "INSERT INTO main.mismatches SELECT * FROM other.mismatches \
           WHERE environment IN chosen_environments EXCEPT SELECT * FROM main.mismatches";
            change.execute(sql, [])?;
            // First to make room for what was decided anew, and then for what has come in.
            withdraw_doubted(&change)?;
            change.execute_batch(include_str!("../queries/merge.sql"))?;
            take_back_decided_again(&change)?;
            take_later_work(&change)?;
            withdraw_doubted(&change)?;
            anyhow::Ok(change.commit()?)
        };
        let outcome = absorb();
        connection.execute("DETACH other", [])?;
        outcome
    }

    /// Layers, logs and recipes, unless this workspace has one of the name.
    pub fn absorb_files(&self, other: &Self) -> Result<()> {
        for folder in ["layers", "logs", "recipes"] {
            for entry in fs::read_dir(other.root().join(folder))? {
                let (from, draft) = (entry?.path(), self.scratch()?);
                let to = self.root().join(from.strip_prefix(other.root())?);
                // The log of a set-up is of its latest try.
                if !to.exists()
                    || folder == "logs"
                        && from
                            .file_name()
                            .is_some_and(|it| it.as_encoded_bytes().starts_with(b"setup-"))
                {
                    copy_tree(&from, &draft.join("copy"))?;
                    // A layer that has its name is taken to be whole.
                    if folder == "layers" {
                        sync_file_system(&draft)?;
                    }
                    fs::rename(draft.join("copy"), to)?;
                }
            }
        }
        Ok(sync_folder(&self.layers())?)
    }

    /// Writes its records into `folder` as a workspace's, and returns the trees that they name.
    pub fn copy_records(&self, folder: &std::path::Path) -> Result<Vec<TreeId>> {
        self.database
            .connection()
            .execute("VACUUM INTO ?1", [folder.join(DATABASE).to_string_lossy()])?;
        let sql = "SELECT DISTINCT value, 0 FROM (
            SELECT json_extract(record, '$.source', '$.solved') AS trees FROM environments
            UNION ALL SELECT json_extract(record, '$.start', '$.solved', '$.tested') FROM tasks
        ), json_each(trees)";
        Ok(self.database.rows::<_, u8>(sql, [])?.into_iter().map(|it| TreeId(it.0)).collect())
    }
}

/// A task that the audit has withdrawn here comes back if the other workspace has it in use.
fn take_back_decided_again(change: &rusqlite::Connection) -> Result<()> {
    let mut query = change.prepare(
        "SELECT test_list, record FROM other.tasks WHERE id IN chosen_tasks AND NOT set_aside AND id IN \
         (SELECT id FROM main.tasks WHERE set_aside AND record ->> '$.set_aside.by' = 'audit')",
    )?;
    let rows = query.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (list_id, record) in rows.collect::<Result<Vec<(String, String)>, _>>()? {
        put_with_list(change, serde_json::from_str(&record)?, &list_id)?;
    }
    Ok(())
}

/// Takes the user's later decisions, and later checks with the statement that they were made for.
fn take_later_work(change: &rusqlite::Connection) -> Result<()> {
    let mut query = change.prepare(
        "SELECT it.record FROM other.tasks AS it JOIN main.tasks AS own USING (id) WHERE id IN chosen_tasks AND ( \
         it.record -> 'curation' NOTNULL AND it.record -> 'curation' IS NOT own.record -> 'curation' \
         OR it.record ->> '$.checks.version' > ifnull(own.record ->> '$.checks.version', 0))",
    )?;
    let records = query.query_map([], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()?;
    records.iter().try_for_each(|record| {
        let theirs: Task = serde_json::from_str(record)?;
        update(change, &theirs.id.clone(), |own| {
            if theirs.tests.checks.version > own.tests.checks.version {
                own.renew(Renewal {
                    checks: theirs.tests.checks.clone(),
                    problem: theirs.problem.clone(),
                });
            }
            own.join_curation_of(theirs);
        })
    })
}

/// What one run's audit found wrong is in doubt in all.
fn withdraw_doubted(change: &rusqlite::Connection) -> Result<()> {
    let mut query = change.prepare("SELECT DISTINCT environment, kind FROM main.mismatches")?;
    let doubted =
        query.query_map([], |row| Ok((EnvironmentId(row.get(0)?), row.get::<_, String>(1)?)))?;
    doubted
        .collect::<Result<Vec<_>, _>>()?
        .iter()
        .try_for_each(|(id, kind)| audits::withdraw(change, id, kind.parse()?))
}
