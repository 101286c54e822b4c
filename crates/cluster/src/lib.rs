//! Runs orders as Indexed Jobs, and moves their inputs and results through a store.
//! It knows nothing of what an order asks for.

mod aws_keys;
pub mod baked;
mod cluster;
mod image;
mod jobs;
mod kubectl;
mod layers;
mod mailbox;
mod manifests;
mod object_store;
mod settings;
pub mod transfer_archive;
mod trouble;

pub use self::cluster::{Cluster, DryRun};
pub use self::image::Ready;
pub use self::jobs::{Failed, Work};
pub use self::mailbox::Mailbox;
pub use self::manifests::{SETTLED, WORK};
pub use self::object_store::{ObjectStore, Place};
pub use self::settings::{PodArguments, Settings};
