//! The coordinator's side of a command: it sends orders, and waits for their results.

use std::collections::{BTreeMap, HashMap};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use swemill_cluster::transfer_archive::TransferArchive;
use swemill_cluster::{Cluster, Failed, Ready, Work};
use swemill_model::{Delegation, Models};
use swemill_store::{Part, Workspace};
use swemill_task::{
    Activity, BaseImage, Environment, Event, Events, Grade, LayerId, Note, Task, TaskId, TreeId,
    counted, digest, refuse,
};

use super::order::{Duty, Order};
use crate::venue::{ClusterOptions, Resources};

pub struct Coordinator<'a> {
    pub cluster: Cluster<'a>,
    pub events: Events<'a>,
    images: HashMap<(LayerId, Option<LayerId>), Ready>,
    pub shard_seconds: f64,
    /// Those that the pods ask, through this command.
    pub models: Option<&'a Models<'a>>,
}

impl<'a> Coordinator<'a> {
    pub fn open(
        Resources { workspace, events, .. }: Resources<'a>,
        options: &ClusterOptions,
        purpose: &str,
        note: Note<'a>,
    ) -> Result<Self> {
        let cluster = Cluster::open(workspace, options.settings.clone(), purpose, note)?;
        Ok(Self {
            cluster,
            events,
            images: HashMap::new(),
            shard_seconds: options.shard_seconds,
            models: None,
        })
    }

    pub fn image(&mut self, base: &BaseImage, system: Option<&LayerId>) -> Result<Ready> {
        let key = (base.id.clone(), system.cloned());
        let image =
            self.images.remove(&key).map_or_else(|| self.cluster.image(base, system), Ok)?;
        Ok(self.images.entry(key).or_insert(image).clone())
    }

    pub fn image_of(&mut self, environment: &Environment) -> Result<Ready> {
        self.image(base_of(environment)?, environment.layers.system.as_ref())
    }

    /// Puts a part of the workspace into the store, with its layers, and returns the key. `name` stands for
    /// the content. `add` can add more, and name a tree of the workspace to go with it.
    pub fn send(
        &self,
        name: &str,
        part: Part<'_>,
        add: impl FnOnce(&TransferArchive, &Workspace) -> Result<Option<TreeId>>,
    ) -> Result<String> {
        let Cluster { workspace, store, cache, .. } = &self.cluster;
        let key = self.cluster.object(&format!("{name:.32}.input"))?;
        if !store.has(&key)? {
            let (place, archive) =
                (workspace.scratch()?, TransferArchive::new(workspace.scratch()?)?);
            let excerpt = Workspace::create(&place)?;
            excerpt.absorb(workspace, part)?;
            store.put_layers(&excerpt, workspace, cache)?;
            archive.add_records(&excerpt, add(&archive, &excerpt)?.as_slice())?;
            archive.put(store, &key)?;
        }
        Ok(key)
    }

    pub fn order(&self, input: &str, duty: Duty, image: &Ready) -> Result<Work> {
        let sets_up = matches!(duty, Duty::Repository(_));
        let models = self.models.map(|it| Delegation::of(it.settings)).unwrap_or_default();
        self.cluster.order(
            &serde_json::to_value(Order { input: input.to_owned(), models, duty })?,
            image,
            sets_up,
        )
    }

    /// Orders for work on stored tasks, each in one environment. `seconds` is about what an item takes.
    pub fn order_for_tasks<T: Clone>(
        &mut self,
        items: impl IntoIterator<Item = (TaskId, T)>,
        seconds: impl Fn(&Task, &T) -> f64,
        duty: impl Fn(Vec<(TaskId, T)>) -> Duty,
    ) -> Result<Vec<Work>> {
        let database = &self.cluster.workspace.database;
        let mut groups = BTreeMap::<_, (f64, Vec<_>)>::new();
        for (id, item) in items {
            let task = database.task(&id)?;
            let (time, group) = groups.entry(task.environment.clone()).or_default();
            *time += seconds(&task, &item);
            group.push((id, item));
        }
        let total = groups.values().map(|it| it.1.len()).sum();
        let mut orders = Vec::new();
        for (environment, (seconds, items)) in groups {
            let image = self.image_of(&database.environment(&environment)?)?;
            for shard in items.chunks(self.shard_size(seconds / items.len() as f64, total)) {
                let mut tasks = Vec::from_iter(shard.iter().map(|it| it.0.clone()));
                tasks.dedup();
                let name = digest(tasks.iter().map(TaskId::as_str));
                let input =
                    self.send(&name, Part::Environment(&environment, &tasks), |_, _| Ok(None))?;
                orders.push(self.order(&input, duty(shard.to_vec()), &image)?);
            }
        }
        Ok(orders)
    }

    pub fn wait(&self, orders: &[Work], noun: &str) -> Result<Vec<Vec<Result<Work, Failed>>>> {
        let is_over = AtomicBool::new(false);
        let mailbox = self.cluster.mailbox();
        let models = self.models.filter(|it| !it.settings.models.is_empty());
        let ends = std::thread::scope(|scope| {
            let server = models
                .map(|models| scope.spawn(|| mailbox.serve(|it| models.answer(it), &is_over)));
            let ends = self.cluster.run(orders, |done, open| {
                let total = done + open;
                (self.events)(Activity::Cluster { done, total, noun }.at(done, total));
                ensure!(server.as_ref().is_none_or(|it| !it.is_finished()), "pods get no answers");
                Ok(())
            });
            is_over.store(true, Ordering::SeqCst);
            server.map_or(Ok(()), |it| it.join().unwrap_or_else(|it| resume_unwind(it))).and(ends)
        })?;
        let done = ends.iter().flatten().filter(|it| it.is_ok()).count();
        (self.events)(Event::Note(&format!("The cluster has finished {}", counted(done, noun))));
        Ok(ends)
    }

    pub fn result(&self, work: &Work) -> Result<TransferArchive> {
        TransferArchive::get(&self.cluster.store, &work.result(), self.cluster.workspace.scratch()?)
    }

    /// How many items of `seconds` each make a shard: its time's worth, or fewer if pods would stay idle,
    /// but enough to be worth a pod's start.
    pub fn shard_size(&self, seconds: f64, items: usize) -> usize {
        const WORTH_A_POD: f64 = 60.0;
        const MOST: usize = 5000;
        let fitting = |time: f64| ((time / seconds) as usize).clamp(1, MOST);
        fitting(self.shard_seconds)
            .min(items.div_ceil(self.cluster.parallelism()).max(fitting(WORTH_A_POD)))
            .min(items.max(1))
    }
}

/// Refuses tasks that no pod can run, before anything is sent.
pub fn check_bases<'a>(workspace: &Workspace, ids: impl Iterator<Item = &'a TaskId>) -> Result<()> {
    let database = &workspace.database;
    let environments = ids.map(|it| Ok(database.task(it)?.environment));
    let environments = environments.collect::<Result<std::collections::BTreeSet<_>>>()?;
    environments.iter().try_for_each(|it| base_of(&database.environment(it)?).map(drop))
}

/// Moves a grade's log from a pod's result into the workspace.
pub fn take_log(grade: &mut Grade, archive: &TransferArchive, workspace: &Workspace) -> Result<()> {
    let log = grade.log.take().map(|it| archive.unload_log(&it, workspace)).transpose()?;
    grade.log = log.flatten().map(|it| it.display().to_string());
    Ok(())
}

fn base_of(environment: &Environment) -> Result<&BaseImage> {
    let Some(base) = &environment.base.image else {
        refuse!(
            "the tasks of {} stand on this host, which a cluster does not have. `swemill export --base IMAGE --out tasks.jsonl` moves them.",
            environment.repository.name
        );
    };
    Ok(base)
}
