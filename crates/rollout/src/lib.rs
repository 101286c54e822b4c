//! Attempts at tasks: made by a model in an episode, or read from other agents' files.

mod foreign;
mod opening;
mod play;

pub use foreign::{Foreign, Work};
pub use opening::{Opening, stands};
pub use play::{Rollouts, told};
