//! Detects a recipe, builds its layers, takes the baseline, and runs trees in the result.

mod base;
mod baseline;
mod cargo;
mod copies;
mod ecosystem;
mod host;
mod install;
mod layers;
mod micromamba;
mod python;
mod setup;
mod testbed;
mod toolchain;

pub use copies::in_layers as copies_in_layers;
pub use ecosystem::{caches, check_recipe, detect, variables};
pub use host::{EngineKind, Host};
pub use setup::{move_to, set_up};
pub use testbed::{TestRun, Testbed, Trial};

/// Tells the user what is being waited for.
pub type Note<'a> = &'a (dyn Fn(&str) + Sync);
