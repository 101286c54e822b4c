//! Where an environment's layers lie, and the sandbox that they make.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use swemill_image::Base;
use swemill_store::Workspace;
use swemill_task::{Environment, LayerId};

use crate::Host;

/// A layer's folder, in the workspace or in the cache.
pub fn path(host: &Host, workspace: &Workspace, id: &LayerId) -> PathBuf {
    workspace.layer(&host.cache, id)
}

pub fn base(host: &Host, environment: &Environment) -> Result<Option<Base>> {
    let cached = environment.base.image.as_ref().map(|image| {
        Base::cached(&host.cache, &image.id).with_context(|| {
            format!(
                "the cache has lost the base image {}. Repeat the `swemill run` that used it.",
                image.reference
            )
        })
    });
    cached.transpose()
}

pub fn missing<'a>(
    host: &Host,
    workspace: &Workspace,
    environment: &'a Environment,
) -> Option<&'a LayerId> {
    let (layers, base) = (&environment.layers, environment.base.image.iter().map(|it| &it.id));
    let mut all = base.chain(layers.visible()).chain(&layers.clock).chain(&layers.products);
    all.find(|id| !path(host, workspace, id).exists())
}

/// The environment's masks, and the user's own folders, should they lie among the system's.
pub fn masks(host: &Host, workspace: &Workspace, environment: &Environment) -> BTreeSet<String> {
    let own = [workspace.root().to_owned(), host.cache.root().to_owned()]
        .into_iter()
        .chain(std::env::home_dir());
    let own = own.filter_map(|path| path.canonicalize().ok()?.into_os_string().into_string().ok());
    // A system account's home can be a folder of programs.
    own.filter(|path| !path.ends_with("bin"))
        .chain(environment.base.masks.iter().cloned())
        .collect()
}
