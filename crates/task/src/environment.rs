//! A repository, set up: its layers, their lock, and its baseline.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Baseline, Clock, EnvironmentId, LayerId, Recipe, Timeouts, TreeId};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repository {
    /// `owner/name`. The owner of a repository with no remote is `local`.
    pub name: String,
    pub commit: Option<String>,
    /// The nearest tag, or a source release's version.
    pub version: Option<String>,
    /// The commit's time, or a folder's newest file's, in seconds since 1970.
    pub time: u64,
    pub license: Option<String>,
}

/// The lowest layer: the host's system folders, or an image.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Base {
    pub fingerprint: String,
    /// The host's own copies of the project, which no sandbox sees.
    pub masks: BTreeSet<String>,
    pub image: Option<BaseImage>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BaseImage {
    /// As the user named it.
    pub reference: String,
    /// A hash of its layers and variables, which is also the name of its layer in the cache.
    pub id: LayerId,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Layers {
    /// In the user's cache, like `clock` and `git`. The others are in the workspace.
    pub toolchain: LayerId,
    /// The library that shifts the clock, for those runs alone.
    pub clock: Option<LayerId>,
    pub dependencies: LayerId,
    /// What building and testing the solved tree left. No agent ever gets it.
    pub products: Option<LayerId>,
    /// The recipe's system packages, on an image.
    pub system: Option<LayerId>,
    /// git, for an image that has none.
    pub git: Option<LayerId>,
}

impl Layers {
    /// Those that an agent gets between the base and the repository, lowest first.
    pub fn visible(&self) -> impl Iterator<Item = &LayerId> {
        self.system.iter().chain(&self.git).chain([&self.toolchain, &self.dependencies])
    }
}

/// Exactly what was installed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lock {
    /// conda-forge packages, as `name=version=build`.
    pub toolchain: Vec<String>,
    /// In the package manager's own format.
    pub dependencies: String,
}

/// A file in a layer that holds much of one of the project's source files.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LayerCopy {
    pub layer: LayerId,
    pub path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Environment {
    pub id: EnvironmentId,
    pub repository: Repository,
    /// The repository as it was given.
    pub source: TreeId,
    /// `source` with what set-up edited or generated.
    pub solved: TreeId,
    pub recipe: Recipe,
    /// False if the user supplied the recipe.
    pub detected: bool,
    pub base: Base,
    pub layers: Layers,
    pub lock: Lock,
    /// Files that set-up left in the repository and that are no part of its tree.
    pub untracked: Vec<String>,
    /// The top-level modules that the environment supplies, which a patch may not shadow.
    pub modules: BTreeSet<String>,
    pub copies: Vec<LayerCopy>,
    pub clock: Clock,
    pub baseline: Baseline,
    /// The environment whose tasks were brought here to be exported.
    pub moved_from: Option<EnvironmentId>,
    /// Whether its layers are known to hold nothing of the project, so that they can serve commits
    /// before its own.
    pub is_neutral: bool,
}

impl Environment {
    pub fn timeouts(&self) -> Timeouts {
        Timeouts::new(self.baseline.seconds, &self.recipe.limits)
    }
}
