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
mod ecosystems;
mod episode;
mod executor;
mod failed;
mod host;
mod install;
mod layers;
mod manifest;
mod micromamba;
mod python;
mod rebuild;
mod recipe_search;
mod repair;
mod scripts;
mod search;
mod services;
mod setup;
mod survey;
mod test_scripts;
mod testbed;
mod toolchain;

pub use swemill_task::Note;

pub use agent::Agent;
pub use baseline::{compare, leave_out_timed};
pub use copies::in_layers as copies_in_layers;
pub use detect::{detect, inner_projects, is_manifest, license_of};
pub use ecosystems::{caches, check_recipe, variables};
pub use episode::{Episode, Ran};
pub use executor::{Executor, RunPlan, TestRun};
pub use host::{EngineKind, Host};
pub use rebuild::{has_lost_layer, reopen};
pub use recipe_search::Packages;
pub use search::{NoEnvironment, SetupOptions, set_up};
pub use setup::move_to;
pub use testbed::{RunningSandbox, Testbed};
pub use toolchain::{GIT, Toolchain, provide_git};
