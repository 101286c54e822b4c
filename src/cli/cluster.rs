//! The flags for Kubernetes.

use std::time::Duration;

use clap::{Args, value_parser};
use swemill_cluster::{Place, Settings};
use swemill_environment::EngineKind;
use swemill_pipeline::{ClusterOptions, Venue};
use swemill_task::{BadInput, refuse};

pub const HEADING: &str = "With --engine kubernetes";

#[derive(Args)]
#[command(next_help_heading = HEADING)]
pub struct Cluster {
    /// What inputs and results move through: s3://BUCKET/PREFIX, or the folder at which --store-claim is mounted here
    #[arg(long, value_name = "PLACE")]
    store: Option<Place>,
    /// The PersistentVolumeClaim of a folder that all nodes share
    #[arg(long, value_name = "NAME")]
    store_claim: Option<String>,
    /// Where the pods' image is pushed, as in registry.example/team [default: it is written as an archive, to load into the nodes]
    #[arg(long, value_name = "PREFIX")]
    registry: Option<String>,
    /// Secrets whose entries become variables of the workers, such as the store's keys. The code under test gets none
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    secret: Vec<String>,
    /// Secrets with which the nodes log in to the registry
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pull_secret: Vec<String>,
    /// [default: the kubeconfig's]
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// [default: the kubeconfig's]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// How many pods run at once
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u16).range(1..=10_000))]
    parallelism: u16,
    /// The cores that a pod requests
    #[arg(long, value_name = "QUANTITY", default_value = "1")]
    cpu: String,
    /// The memory that a pod requests
    #[arg(long, value_name = "QUANTITY", default_value = "2Gi")]
    memory: String,
    /// The most memory of any one of its containers
    #[arg(long, value_name = "QUANTITY", default_value = "8Gi")]
    memory_limit: String,
    /// Only nodes with these labels
    #[arg(long, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = label)]
    node_selector: Vec<(String, String)>,
    /// Also nodes with taints of these keys
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    tolerate: Vec<String>,
    /// The pods' RuntimeClass
    #[arg(long, value_name = "NAME")]
    runtime_class: Option<String>,
    /// The pods' ServiceAccount, if its cloud role is to reach the store
    #[arg(long, value_name = "NAME")]
    service_account: Option<String>,
    /// How long a shard should take, going by the baseline
    #[arg(long, value_name = "N", default_value_t = 600, value_parser = value_parser!(u32).range(1..))]
    shard_seconds: u32,
    /// How long pods may wait for a node while none runs
    #[arg(long, value_name = "N", default_value_t = 120)]
    pending_seconds: u32,
    /// Also work on nodes that cannot keep the code under test off the network. Your NetworkPolicy then has to
    #[arg(long)]
    trust_network_policy: bool,
    /// For `run`: say what would be made, and estimate its cost from a sample. With --engine kubernetes: print the first Jobs, and touch neither cluster nor store
    #[arg(long, help_heading = None::<&str>)]
    pub dry_run: bool,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned()))
        .ok_or("give KEY=VALUE")
}

impl Cluster {
    pub fn venue(&self, engine: EngineKind) -> Result<Venue, BadInput> {
        if engine == EngineKind::Kubernetes {
            let options = ClusterOptions {
                settings: self.settings()?,
                shard_seconds: self.shard_seconds.into(),
            };
            return Ok(Venue::Cluster(options.into()));
        }
        // So that a forgotten `--engine` does not run it all on this machine.
        if self.store.is_some() || self.namespace.is_some() || self.dry_run {
            refuse!("--store, --namespace and --dry-run are for --engine kubernetes");
        }
        Ok(Venue::Here(engine))
    }

    fn settings(&self) -> Result<Settings, BadInput> {
        let place = match (&self.store, &self.store_claim) {
            (Some(place @ Place::Bucket { .. }), None)
            | (Some(place @ Place::Folder(_)), Some(_)) => place.clone(),
            _ => refuse!(
                "--engine kubernetes needs --store s3://BUCKET/PREFIX, or --store FOLDER with --store-claim NAME"
            ),
        };
        Ok(Settings {
            namespace: self.namespace.clone(),
            context: self.context.clone(),
            parallelism: self.parallelism.into(),
            cpu: self.cpu.clone(),
            memory: self.memory.clone(),
            memory_limit: self.memory_limit.clone(),
            node_selector: self.node_selector.iter().cloned().collect(),
            tolerations: self.tolerate.clone(),
            runtime_class: self.runtime_class.clone(),
            service_account: self.service_account.clone(),
            secrets: self.secret.clone(),
            pull_secrets: self.pull_secret.clone(),
            place,
            claim: self.store_claim.clone(),
            registry: self.registry.clone(),
            patience: Duration::from_secs(self.pending_seconds.into()),
            trusts_network_policy: self.trust_network_policy,
            is_dry: self.dry_run,
        })
    }
}
