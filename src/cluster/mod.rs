//! `--engine kubernetes`: what pods are ordered to do, and the coordinator's and the worker's sides of it.

mod checks;
mod repositories;
mod shards;
mod worker;

use std::collections::HashMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use swemill_cluster::parcel::Parcel;
use swemill_cluster::{Cluster, Failed, Ready, Work};
use swemill_store::{Part, Workspace};
use swemill_task::{
    BaseImage, Candidate, Environment, LayerId, Recipe, Repository, TaskId, TreeId, refuse,
};

pub use self::checks::{Check, Remote};
pub use self::repositories::run;
pub use self::worker::work_here;
use crate::output::counted;
use crate::progress::Progress;

/// What one pod does. It finds the records that it needs in the parcel at `input`.
#[derive(Serialize, Deserialize)]
struct Order {
    input: String,
    #[serde(flatten)]
    duty: Duty,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "duty")]
enum Duty {
    /// Sets a repository up, and makes its tasks of every family but `mutate`.
    Repository {
        flags: Vec<String>,
        base: BaseImage,
        origin: Box<Origin>,
        recipe: Option<Box<Recipe>>,
        pull_requests: Vec<u64>,
        shard: (usize, usize),
    },
    /// `position` is that of the first in the order of all.
    Candidates {
        flags: Vec<String>,
        position: usize,
        items: Vec<Candidate>,
    },
    Checks {
        items: Vec<(TaskId, Check)>,
    },
}

#[derive(Serialize, Deserialize)]
enum Origin {
    /// The pod clones it.
    Url { url: String, rev: Option<String> },
    /// The input has its tree, and perhaps its history.
    Sent { tree: TreeId, repository: Repository, folder: Option<String> },
}

/// The folder of an input that holds a repository's history.
const HISTORY: &str = "history.git";

/// The coordinator's side of a command.
struct Coordinator<'a> {
    cluster: Cluster<'a>,
    images: HashMap<(LayerId, Option<LayerId>), Ready>,
    shard_seconds: f64,
}

impl<'a> Coordinator<'a> {
    fn open(
        workspace: &'a Workspace,
        options: &crate::cli::Cluster,
        purpose: &str,
    ) -> Result<Self> {
        let cluster = Cluster::open(workspace, options.settings()?, purpose, &crate::output::note)?;
        Ok(Self { cluster, images: HashMap::new(), shard_seconds: options.shard_seconds.into() })
    }

    fn image(&mut self, base: &BaseImage, system: Option<&LayerId>) -> Result<Ready> {
        let key = (base.id.clone(), system.cloned());
        let image =
            self.images.remove(&key).map_or_else(|| self.cluster.image(base, system), Ok)?;
        Ok(self.images.entry(key).or_insert(image).clone())
    }

    fn image_of(&mut self, environment: &Environment) -> Result<Ready> {
        self.image(base_of(environment)?, environment.layers.system.as_ref())
    }

    /// Puts a part of the workspace into the store, with its layers, and returns the key. `name` stands for
    /// the content. `add` can add more, and name a tree of the workspace to go with it.
    fn send(
        &self,
        name: &str,
        part: Part<'_>,
        add: impl FnOnce(&Parcel, &Workspace) -> Result<Option<TreeId>>,
    ) -> Result<String> {
        let Cluster { workspace, depot, cache, .. } = &self.cluster;
        let key = self.cluster.object(&format!("{name:.32}.input"))?;
        if !depot.has(&key)? {
            let (place, parcel) = (workspace.scratch()?, Parcel::new(workspace.scratch()?)?);
            let excerpt = Workspace::create(&place)?;
            excerpt.absorb(workspace, part)?;
            depot.put_layers(&excerpt, workspace, cache)?;
            parcel.add_records(&excerpt, add(&parcel, &excerpt)?.as_ref())?;
            parcel.put(depot, &key)?;
        }
        Ok(key)
    }

    fn order(&self, input: &str, duty: Duty, image: &Ready) -> Result<Work> {
        let sets_up = matches!(duty, Duty::Repository { .. });
        self.cluster.order(
            &serde_json::to_value(Order { input: input.to_owned(), duty })?,
            image,
            sets_up,
        )
    }

    fn wait(&self, orders: &[Work], noun: &str) -> Result<Vec<Vec<Result<Work, Failed>>>> {
        let mut progress = Progress::new();
        self.cluster.run(orders, |done, open| {
            progress.update(
                done as f64 / (done + open).max(1) as f64,
                &format!("The cluster has done {done} of {}", counted(done + open, noun)),
            );
        })
    }

    fn result(&self, work: &Work) -> Result<Parcel> {
        Parcel::get(&self.cluster.depot, &work.result(), self.cluster.workspace.scratch()?)
    }

    /// How many items of `seconds` each make a shard: its time's worth, or fewer if pods would stay idle,
    /// but enough to be worth a pod's start.
    fn shard_size(&self, seconds: f64, items: usize) -> usize {
        const WORTH_A_POD: f64 = 60.0;
        const MOST: usize = 5000;
        let fitting = |time: f64| ((time / seconds) as usize).clamp(1, MOST);
        fitting(self.shard_seconds)
            .min(items.div_ceil(self.cluster.parallelism()).max(fitting(WORTH_A_POD)))
            .min(items.max(1))
    }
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
