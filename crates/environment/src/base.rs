//! What an environment needs on an image that the host would have given it: system packages and git.

use std::path::Path;

use anyhow::Result;
use swemill_harness::{Shell, quote};
use swemill_image::{prune, seal};
use swemill_sandbox::Spec;
use swemill_store::Workspace;
use swemill_task::{Environment, Limits, refuse};

use crate::failed::Failed;
use crate::toolchain::provide_git;
use crate::{Host, Note, layers};

/// The programs that swemill's scripts and the consumers of its images call.
const NEEDED: &str = "env find sha256sum sort tar timeout xargs";
/// What differs between installs, or is not the package manager's.
const LEFT_OUT: &[&str] = &[
    "dev",
    "proc",
    "sys",
    "tmp",
    "swemill",
    "testbed",
    "opt/swemill",
    "var/cache/apt",
    "var/cache/dnf",
    "var/cache/ldconfig",
    "var/lib/apt/lists",
    "var/log",
];

/// Fills in the layers `system`, unless that is there, and `git`.
pub fn prepare(
    host: &Host,
    workspace: &Workspace,
    environment: &mut Environment,
    note: Note<'_>,
) -> Result<Result<(), Failed>> {
    let Some(image) = environment.base.image.clone() else {
        if !environment.recipe.system.is_empty() {
            refuse!(
                "the recipe has `system` packages, and swemill installs none on the host. Pass --base IMAGE."
            );
        }
        return Ok(Ok(()));
    };
    let spec = |environment: &Environment| -> Result<Spec> {
        Ok(Spec {
            base: layers::base(host, environment)?,
            layers: environment
                .layers
                .system
                .iter()
                .map(|id| layers::path(host, workspace, id))
                .collect(),
            env: [("PATH".into(), "/usr/sbin:/usr/bin:/sbin:/bin".into())].into(),
            limits: Limits {
                disk_mb: environment.recipe.limits.disk_mb.saturating_mul(4),
                ..environment.recipe.limits
            },
            ..Spec::default()
        })
    };
    let has = |path: &&str| {
        host.cache.layers().join(image.id.as_str()).join(path).symlink_metadata().is_ok()
    };
    if !["bin/bash", "usr/bin/bash"].iter().any(has) || ["etc/alpine-release"].iter().any(has) {
        refuse!(
            "{} cannot be a base: it needs bash and glibc, as Debian, Ubuntu and Fedora have.",
            image.reference
        );
    }

    if environment.layers.system.is_none() && !environment.recipe.system.is_empty() {
        let packages =
            Vec::from_iter(environment.recipe.system.iter().map(|it| quote(it))).join(" ");
        note(&format!("Installing {packages} on {}", image.reference));
        let draft = workspace.scratch()?;
        let spec = Spec {
            network: true,
            administers: true,
            keep: Some(draft.to_owned()),
            ..spec(environment)?
        };
        let mut session = host.engine.start(&spec, workspace.scratch()?)?;
        session.provide("system.sh", include_bytes!("../scripts/system.sh"))?;
        let step = session.run(&format!("/swemill/system.sh {packages} 2>&1"))?;
        if !step.succeeded {
            return Ok(Err(Failed::new(
                "installing the `system` packages failed".into(),
                &step.output(),
                step.output(),
            )));
        }
        session.finish()?;
        prune(&draft.join("upper"), &|path, _| !LEFT_OUT.iter().any(|it| path == Path::new(it)))?;
        environment.layers.system = Some(seal(&draft.join("upper"), &workspace.layers())?);
    }

    let mut session = host.engine.start(&spec(environment)?, workspace.scratch()?)?;
    let step = session
        .run(&format!("for it in git {NEEDED}; do command -v $it >/dev/null || echo $it; done"))?;
    let missing = String::from_utf8_lossy(&step.stdout);
    if let Some(program) = missing.lines().find(|it| *it != "git") {
        refuse!(
            "{} has no `{program:.20}`. Add its package to `system` in the recipe.",
            image.reference
        );
    }
    let git = (!missing.is_empty()).then(|| provide_git(host, &image, note));
    environment.layers.git = git.transpose()?.map(|it| it.0);
    Ok(Ok(()))
}
