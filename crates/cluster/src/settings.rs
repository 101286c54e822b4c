//! What the user has asked of the cluster, and what a pod is started with.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::object_store::Place;

pub const RUN: &str = "swemill/run";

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
    pub service_account: Option<String>,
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
    /// Whether pods may work on a node that cannot keep a slot off the network.
    pub trusts_network_policy: bool,
    pub is_dry: bool,
}

/// What a pod is told on its command line.
#[derive(Serialize, Deserialize)]
pub struct PodArguments {
    pub place: Place,
    /// The key of the list of its Job's orders.
    pub batch: String,
}
