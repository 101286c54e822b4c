//! One command's use of a cluster and its store.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;
use swemill_environment::Note;
use swemill_store::{Cache, Workspace};
use swemill_task::{BadInput, digest};

use crate::kubectl::Kubectl;
use crate::mailbox::Mailbox;
use crate::object_store::ObjectStore;
use crate::settings::Settings;

/// A dry run ends with the manifests that would be the first to be created.
#[derive(Debug, thiserror::Error)]
#[error("this was a dry run")]
pub struct DryRun(pub Vec<Value>);

pub struct Cluster<'a> {
    pub workspace: &'a Workspace,
    pub store: ObjectStore,
    pub cache: Cache,
    pub(crate) settings: Settings,
    pub(crate) kubectl: Kubectl,
    /// It names this command's Jobs and objects, and is the same when a killed command is repeated.
    pub(crate) run: String,
    /// The keys of those objects, one on each line, after `run`.
    pub(crate) journal: PathBuf,
    pub(crate) note: Note<'a>,
    pub(crate) _claim: fs::File,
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

    pub fn mailbox(&self) -> Mailbox<'_> {
        Mailbox::beside(&self.store, &self.key(""))
    }

    pub(crate) fn selector(&self) -> String {
        format!("{}={}", crate::settings::RUN, self.run)
    }

    /// The key of an object that lasts as long as this command.
    pub fn object(&self, name: &str) -> Result<String> {
        let mut journal = fs::File::options().append(true).open(&self.journal)?;
        std::io::Write::write_all(&mut journal, format!("{name}\n").as_bytes())?;
        Ok(self.key(name))
    }

    pub(crate) fn key(&self, name: &str) -> String {
        format!("runs/{}/{name}", self.run)
    }

    /// Removes what the command has left in the cluster and the store, but for layers. Call it once all results are taken in.
    pub fn finish(self) -> Result<()> {
        if !self.settings.is_dry {
            self.kubectl.delete(&["jobs,configmaps", "--selector", &self.selector()])?;
        }
        self.mailbox().clear()?;
        let journal = fs::read_to_string(&self.journal)?;
        // A repeat must not find half of them.
        fs::remove_file(&self.journal)?;
        std::collections::BTreeSet::from_iter(journal.lines().skip(1))
            .iter()
            .try_for_each(|it| self.store.delete(&self.key(it)))?;
        self.store.delete(&self.key(""))
    }
}
