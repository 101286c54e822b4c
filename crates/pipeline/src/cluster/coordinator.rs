//! The coordinator's side of a command: it sends orders, and waits for their results.

use std::collections::HashMap;

use anyhow::Result;
use swemill_cluster::transfer_archive::TransferArchive;
use swemill_cluster::{Cluster, Failed, Ready, Work};
use swemill_store::{Part, Workspace};
use swemill_task::{
    Activity, BaseImage, Environment, Event, Events, LayerId, Note, TreeId, counted, refuse,
};

use super::order::{Duty, Order};
use crate::venue::{ClusterOptions, Resources};

pub struct Coordinator<'a> {
    pub cluster: Cluster<'a>,
    pub events: Events<'a>,
    images: HashMap<(LayerId, Option<LayerId>), Ready>,
    shard_seconds: f64,
}

impl<'a> Coordinator<'a> {
    pub fn open(
        Resources { workspace, events, .. }: Resources<'a>,
        options: &ClusterOptions,
        purpose: &str,
        note: Note<'a>,
    ) -> Result<Self> {
        let cluster = Cluster::open(workspace, options.settings.clone(), purpose, note)?;
        Ok(Self { cluster, events, images: HashMap::new(), shard_seconds: options.shard_seconds })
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
            archive.add_records(&excerpt, add(&archive, &excerpt)?.as_ref())?;
            archive.put(store, &key)?;
        }
        Ok(key)
    }

    pub fn order(&self, input: &str, duty: Duty, image: &Ready) -> Result<Work> {
        let sets_up = matches!(duty, Duty::Repository { .. });
        self.cluster.order(
            &serde_json::to_value(Order { input: input.to_owned(), duty })?,
            image,
            sets_up,
        )
    }

    pub fn wait(&self, orders: &[Work], noun: &str) -> Result<Vec<Vec<Result<Work, Failed>>>> {
        let ends = self.cluster.run(orders, |done, open| {
            let total = done + open;
            (self.events)(Activity::Cluster { done, total, noun }.at(done, total));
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

pub fn base_of(environment: &Environment) -> Result<&BaseImage> {
    let Some(base) = &environment.base.image else {
        refuse!(
            "the tasks of {} stand on this host, which a cluster does not have. `swemill export --base IMAGE --out tasks.jsonl` moves them.",
            environment.repository.name
        );
    };
    Ok(base)
}
