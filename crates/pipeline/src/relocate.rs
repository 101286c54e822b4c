//! Brings tasks into another environment and proves them there: for `export`, and for `import`.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use swemill_environment::{EngineKind, Host, move_to};
use swemill_export::Bundle;
use swemill_gate::{Check, Context, Gate, NoSandbox, adopt, check_import, pool};
use swemill_image::{Base, DEFAULT_BASE};
use swemill_store::Cache;
use swemill_task::{Activity, BaseImage, Environment, Outcome, Task, TaskId, counted};

use crate::setup::base_image;
use crate::tasks_file;
use crate::venue::Resources;

pub struct Relocator<'a> {
    pub resources: Resources<'a>,
    pub engine: EngineKind,
    /// The image that the user has named.
    pub base: Option<&'a str>,
    pub checks: &'a [&'a dyn Check],
}

#[derive(Default, Serialize)]
pub struct Imported {
    pub tasks: usize,
    pub left_out: usize,
}

impl Relocator<'_> {
    /// Moves the tasks that stand on the host, or on another image than the named one. Returns all
    /// that now stand on an image.
    pub fn onto_images(&self, ids: Vec<TaskId>) -> Result<Vec<TaskId>> {
        let workspace = self.resources.workspace;
        let note = |text: &str| self.resources.note(text);
        let cache = Cache::open()?;
        let environments = workspace.database.environments()?;
        let named = self.base.map(|reference| Base::find(&cache, reference, &note)).transpose()?;
        let fits = |image: &BaseImage| named.as_ref().is_none_or(|named| named.id == image.id);
        let mut ready = Vec::new();
        let mut moving = BTreeMap::<usize, Vec<Task>>::new();
        for id in ids {
            let task = workspace.database.task(&id)?;
            let is_unfit = |it: &Environment| {
                it.id == task.environment && !it.base.image.as_ref().is_some_and(fits)
            };
            match environments.iter().position(is_unfit) {
                Some(index) => moving.entry(index).or_default().push(task),
                None => ready.push(id),
            }
        }
        if !moving.is_empty() {
            let _claim = workspace.claim()?;
            let host = Host::open(self.engine, &note)?;
            let image = named.map_or_else(|| Base::find(&cache, DEFAULT_BASE, &note), Ok)?;
            let moved = moving.iter().try_for_each(|(index, tasks)| {
                ready.extend(self.adopt(
                    &host,
                    &environments[*index],
                    Some(image.clone()),
                    tasks,
                )?);
                Ok(())
            });
            tasks_file::after(workspace, moved)?;
        }
        ready.sort();
        Ok(ready)
    }

    pub fn import(&self, bundle: &Bundle, cache: &Cache) -> Result<Imported> {
        let workspace = self.resources.workspace;
        let _claim = workspace.claim()?;
        bundle.add_trees(workspace)?;
        let mut imported = Imported::default();
        let outcome = bundle.entries.iter().try_for_each(|(entry, tasks)| {
            let whole = self.base.is_none().then(|| bundle.add_layers(entry, workspace, cache));
            let kept = match whole.transpose()?.flatten() {
                Some(environment) => self.take_with_layers(environment, tasks)?,
                None => self.take_without_layers(&entry.environment, tasks, cache)?,
            };
            imported.tasks += kept.len();
            imported.left_out += tasks.len() - kept.len();
            Ok(())
        });
        let outcome = outcome.and_then(|()| bundle.add_decisions(workspace));
        tasks_file::after(workspace, outcome).map(|_| imported)
    }

    fn take_with_layers(&self, environment: Environment, tasks: &[Task]) -> Result<Vec<TaskId>> {
        let workspace = self.resources.workspace;
        if workspace.database.environments()?.iter().all(|it| it.id != environment.id) {
            workspace.database.add_environment(&environment)?;
        }
        let solved = workspace.objects.load(&environment.solved)?;
        let context = Context::new(workspace, environment, solved, Arc::new(NoSandbox))?;
        self.add(tasks, |task| {
            Ok(check_import(task, &context, self.checks)?.map_or_else(|| Ok(task.clone()), Err))
        })
    }

    fn take_without_layers(
        &self,
        old: &Environment,
        tasks: &[Task],
        cache: &Cache,
    ) -> Result<Vec<TaskId>> {
        let note = |text: &str| self.resources.note(text);
        let host = Host::open(self.engine, &note)?;
        let own = old.base.image.as_ref();
        let image =
            match own.filter(|it| self.base.is_none() && Base::cached(cache, &it.id).is_some()) {
                Some(image) => Some(image.clone()),
                None => base_image(&host, self.base.or(own.map(|it| &*it.reference)), &note)?,
            };
        self.adopt(&host, old, image, tasks)
    }

    fn adopt(
        &self,
        host: &Host,
        old: &Environment,
        image: Option<BaseImage>,
        tasks: &[Task],
    ) -> Result<Vec<TaskId>> {
        let workspace = self.resources.workspace;
        let note = |text: &str| self.resources.note(text);
        let gate = Gate::new(move_to(host, workspace, old, image, &note)?)?;
        let new = &gate.context.environment;
        let passes =
            |id: &_| new.baseline.tests.get(id).is_some_and(|it| it.outcome == Outcome::Passed);
        let lost = old.baseline.passing().filter(|(id, _)| !passes(*id)).count();
        if lost > 0 {
            let (name, tests) = (&old.repository.name, counted(lost, "test"));
            note(&format!("{name}: {tests} that passed before will no longer be listed"));
        }
        self.add(tasks, |task| match workspace.database.find_task(task.id.as_str())? {
            Some(mut stored) if stored.environment == new.id => {
                stored.join_curation_of(task.clone());
                Ok(Ok(stored))
            }
            _ => adopt(task, &gate.context, self.checks),
        })
    }

    /// Stores the tasks that hold, and returns them. The others stay as they were.
    fn add(
        &self,
        tasks: &[Task],
        prove: impl Fn(&Task) -> Result<Result<Task, String>> + Sync,
    ) -> Result<Vec<TaskId>> {
        let Resources { workspace, jobs, events } = self.resources;
        let total = tasks.len();
        let mut done = 0;
        let mut added = Vec::new();
        events(Activity::Proving { done, total }.at(done, total));
        pool::in_order(tasks, jobs, prove, |task, outcome| {
            match outcome {
                Ok(task) => {
                    workspace.database.add_task(&task)?;
                    added.push(task.id);
                }
                Err(reason) => self.resources.note(&format!("Left out {}: {reason}", task.id)),
            }
            done += 1;
            events(Activity::Proving { done, total }.at(done, total));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(added)
    }
}
