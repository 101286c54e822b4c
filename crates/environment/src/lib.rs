//! Detects a recipe, builds its layers, takes the baseline, and runs trees in the result.

mod agent;
mod base;
mod baseline;
mod cargo;
mod ci;
mod copies;
mod declared;
mod detect;
mod ecosystem;
mod episode;
mod host;
mod install;
mod layers;
mod micromamba;
mod mirrors;
mod python;
mod repair;
mod search;
mod setup;
mod testbed;
mod toolchain;

pub use agent::Agent;
pub use baseline::compare;
pub use copies::in_layers as copies_in_layers;
pub use detect::{detect, inner_projects, is_manifest, license_of};
pub use ecosystem::{caches, check_recipe, variables};
pub use episode::{Episode, Ran};
pub use host::{EngineKind, Host};
pub use search::{NoEnvironment, Packages, Wishes, reopen, set_up};
pub use setup::move_to;
pub use testbed::{Sitting, TestRun, Testbed, Trial};
pub use toolchain::{GIT, Toolchain, provide_git};

/// Tells the user what is being waited for.
pub type Note<'a> = &'a (dyn Fn(&str) + Sync);
