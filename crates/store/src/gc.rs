//! Frees what no task or current environment uses. It can be killed at any point: records go
//! first, and the new pack is whole before any object is removed.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::durable::sync_folder;
use crate::git::Git;
use crate::{Workspace, folder_bytes};

#[derive(Debug, Serialize)]
pub struct Freed {
    pub environments: usize,
    pub layers: usize,
    pub bytes: u64,
}

/// An environment goes when it has no task and its repository has a newer one. One whose tasks
/// were moved stays, since it holds the decisions about their candidates.
const UNUSED: &str = "SELECT id FROM environments AS old
    WHERE id NOT IN (SELECT environment FROM tasks)
    AND NOT EXISTS (SELECT 1 FROM environments AS moved WHERE moved.record ->> 'moved_from' = old.id) AND EXISTS (
        SELECT 1 FROM environments AS new WHERE new.rowid > old.rowid
        AND new.record ->> '$.repository.name' = old.record ->> '$.repository.name')";

impl Workspace {
    pub fn collect_garbage(&self) -> Result<Freed> {
        self.check_writable()?;
        if self.in_use.as_ref().is_some_and(|lock| lock.try_lock().is_err()) {
            bail!("another swemill command is using the workspace. Repeat `gc` when it has ended.");
        }
        let before = folder_bytes(self.root());
        let environments = self.forget_unused_records()?;

        let (mut trees, mut layers, mut logs) =
            (String::new(), BTreeSet::new(), self.database.run_logs()?);
        for environment in self.database.environments()? {
            trees += &format!("{}\n{}\n", environment.source, environment.solved);
            let base = environment.base.image.iter().map(|it| &it.id);
            let own = environment.layers.visible().chain(&environment.layers.products).chain(base);
            layers.extend(own.map(|layer| layer.0.clone()));
        }
        for id in self.database.task_ids(true)? {
            let task = self.database.task(&id)?;
            trees += &task.trees.all().map(|id| format!("{id}\n")).concat();
            logs.insert(id.0);
        }
        let layers = self.keep_only(&self.layers(), |name| layers.contains(name))?;
        self.keep_only(&self.root().join("logs"), |name| {
            name.starts_with("setup-") || logs.contains(name.trim_end_matches(".log"))
        })?;

        let objects = self.objects.path.join("objects");
        let mut pack = self.objects.git();
        pack.args(["pack-objects", "--revs", "--quiet"]).arg(objects.join("pack/pack"));
        let pack = String::from_utf8(pack.feed(trees.as_bytes())?)?;
        sync_folder(&objects.join("pack"))?;
        self.keep_only(&objects.join("pack"), |name| name.contains(pack.trim()))?;
        self.keep_only(&objects, |name| name == "pack")?;
        Ok(Freed { environments, layers, bytes: before.saturating_sub(folder_bytes(self.root())) })
    }

    fn forget_unused_records(&self) -> Result<usize> {
        let mut connection = self.database.connection();
        let change = connection.transaction()?;
        for table in ["coverage", "decisions", "mismatches", "runs", "screenings", "traced_parts"] {
            change.execute(&format!("DELETE FROM {table} WHERE environment IN ({UNUSED})"), [])?;
        }
        let environments =
            change.execute(&format!("DELETE FROM environments WHERE id IN ({UNUSED})"), [])?;
        change
            .execute("DELETE FROM test_lists WHERE id NOT IN (SELECT test_list FROM tasks)", [])?;
        change.commit()?;
        Ok(environments)
    }

    /// Entries are moved away before they are removed, so that half a layer never has its name.
    fn keep_only(&self, folder: &Path, keep: impl Fn(&str) -> bool) -> Result<usize> {
        let (bin, mut removed) = (self.scratch()?, 0);
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if !keep(&entry.file_name().to_string_lossy()) {
                fs::rename(entry.path(), bin.join(entry.file_name()))?;
                removed += 1;
            }
        }
        Ok(removed)
    }
}
