//! Runs orders as Indexed Jobs, and moves their inputs and results through a store.
//! It knows nothing of what an order asks for.

pub mod baked;
mod image;
mod jobs;
mod kubectl;
mod layers;
mod manifests;
mod object_store;
pub mod transfer_archive;
mod trouble;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use swemill_environment::Note;
use swemill_store::{Cache, Workspace};
use swemill_task::{BadInput, digest};

pub use self::image::Ready;
pub use self::jobs::{Failed, Work};
use self::kubectl::Kubectl;
pub use self::manifests::{SETTLED, WORK};
pub use self::object_store::{ObjectStore, Place};

/// What the user has asked for.
#[derive(Clone)]
pub struct Settings {
    pub namespace: Option<String>,
    pub context: Option<String>,
    pub parallelism: usize,
    /// As Kubernetes writes quantities.
    pub cpu: String,
    pub memory: String,
    pub memory_limit: String,
    pub node_selector: BTreeMap<String, String>,
    /// The keys of the taints that pods put up with.
    pub tolerations: Vec<String>,
    pub runtime_class: Option<String>,
    /// Their entries become the worker's variables.
    pub secrets: Vec<String>,
    pub pull_secrets: Vec<String>,
    pub place: Place,
    /// The claim that holds the store, if that is a folder.
    pub claim: Option<String>,
    /// Where images are pushed.
    pub registry: Option<String>,
    /// How long pods may wait for a node while none runs.
    pub patience: Duration,
    pub is_dry: bool,
}

/// A dry run ends with the manifests that would be the first to be created.
#[derive(Debug, thiserror::Error)]
#[error("this was a dry run")]
pub struct DryRun(pub Vec<Value>);

/// What a pod is told on its command line.
#[derive(Serialize, Deserialize)]
pub struct PodArguments {
    pub place: Place,
    /// The key of the list of its Job's orders.
    pub batch: String,
}

pub struct Cluster<'a> {
    pub workspace: &'a Workspace,
    pub store: ObjectStore,
    pub cache: Cache,
    settings: Settings,
    kubectl: Kubectl,
    /// It names this command's Jobs and objects, and is the same when a killed command is repeated.
    run: String,
    /// The keys of those objects, one on each line, after `run`.
    journal: PathBuf,
    note: Note<'a>,
    _claim: fs::File,
}

impl<'a> Cluster<'a> {
    /// `purpose` stands for what the command asks, so that different ones can work side by side.
    pub fn open(
        workspace: &'a Workspace,
        settings: Settings,
        purpose: &str,
        note: Note<'a>,
    ) -> Result<Self> {
        let journal = workspace.root().join("cluster").join(&digest([purpose])[..16]);
        fs::create_dir_all(workspace.root().join("cluster"))?;
        let claim = fs::File::options().create(true).append(true).open(&journal)?;
        claim.try_lock().map_err(|_| BadInput("the same command is running already".to_owned()))?;
        let earlier = fs::read_to_string(&journal)?.lines().next().map(str::to_owned);
        let run =
            earlier.clone().map_or_else(|| getrandom::u64().map(|it| format!("{it:016x}")), Ok)?;
        if earlier.is_none() {
            fs::write(&journal, format!("{run}\n"))?;
        }
        let cluster = Self {
            workspace,
            store: if settings.is_dry {
                ObjectStore::Nowhere
            } else {
                ObjectStore::open(&settings.place)?
            },
            cache: Cache::open()?,
            kubectl: Kubectl::new(&settings),
            settings,
            run,
            journal,
            note,
            _claim: claim,
        };
        if !cluster.settings.is_dry {
            cluster.kubectl.list("jobs", &cluster.selector())?;
            cluster.store.put_bytes(&cluster.object("probe")?, b"")?;
        }
        Ok(cluster)
    }

    pub fn parallelism(&self) -> usize {
        self.settings.parallelism
    }

    fn selector(&self) -> String {
        format!("{}={}", manifests::RUN, self.run)
    }

    /// The key of an object that lasts as long as this command.
    pub fn object(&self, name: &str) -> Result<String> {
        let mut journal = fs::File::options().append(true).open(&self.journal)?;
        std::io::Write::write_all(&mut journal, format!("{name}\n").as_bytes())?;
        Ok(self.key(name))
    }

    fn key(&self, name: &str) -> String {
        format!("runs/{}/{name}", self.run)
    }

    /// Removes what the command has left in the cluster and the store, but for layers. Call it once all results are taken in.
    pub fn finish(self) -> Result<()> {
        if !self.settings.is_dry {
            self.kubectl.delete(&["jobs,configmaps", "--selector", &self.selector()])?;
        }
        let journal = fs::read_to_string(&self.journal)?;
        // A repeat must not find half of them.
        fs::remove_file(&self.journal)?;
        std::collections::BTreeSet::from_iter(journal.lines().skip(1))
            .iter()
            .try_for_each(|it| self.store.delete(&self.key(it)))?;
        self.store.delete(&self.key(""))
    }
}
