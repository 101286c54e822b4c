//! What a sandbox is made of.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use swemill_image::Base;
use swemill_task::Limits;

#[derive(Default)]
pub struct Spec {
    /// Without an image, the host's system folders.
    pub base: Option<Base>,
    /// Sealed layers that many sandboxes share, lowest first. Each is a root folder.
    pub layers: Vec<PathBuf>,
    /// Smaller layers above those.
    pub files: Vec<PathBuf>,
    /// Paths of the host's base to hide.
    pub masks: BTreeSet<String>,
    /// All the variables that there are.
    pub env: BTreeMap<String, String>,
    /// Gives it HTTP and HTTPS to other machines, through a proxy.
    pub network: bool,
    /// A folder that gets everything written, in `upper`. Without one, writes go to memory.
    pub keep: Option<PathBuf>,
    /// Lets a system's package manager believe that it can give files to other users.
    pub administers: bool,
    pub limits: Limits,
}
