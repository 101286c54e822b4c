//! Installs conda-forge packages into a layer that all workspaces share. No repository's code runs here.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use swemill_harness::{Shell, quote, tail};
use swemill_image::{Base, prune, seal};
use swemill_sandbox::Spec;
use swemill_store::write_atomically;
use swemill_task::{BaseImage, LayerId, Limits, digest};

use crate::{Host, Note, micromamba};

pub const TOOLCHAIN: &str = "/opt/swemill/toolchain";
pub const GIT: &str = "/opt/swemill/git";
pub const TERMINAL: &str = "/opt/swemill/terminal";
pub const CLOCK: &str = "/opt/swemill/clock";

#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    pub layer: LayerId,
    /// `name=version=build` for every package.
    pub lock: Vec<String>,
}

/// The recipe's fault, with the solver's output. Other errors are the machine's.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unsolvable(pub String, pub Vec<u8>);

fn key(prefix: &str, packages: &[String]) -> String {
    digest([prefix, &packages.join("\n")])[..32].to_owned()
}

/// git, for an image that has none, with its key in the cache.
pub fn provide_git(host: &Host, image: &BaseImage, note: Note<'_>) -> Result<(LayerId, String)> {
    let packages = ["git".to_owned()];
    Ok((provide(host, Some(image), GIT, &packages, note)?.layer, key(GIT, &packages)))
}

/// `image` is what the installer runs on, if that cannot be the host. It leaves no trace in the layer.
pub fn provide(
    host: &Host,
    image: Option<&BaseImage>,
    prefix: &str,
    packages: &[String],
    note: Note<'_>,
) -> Result<Toolchain> {
    let record = |packages: &[String]| host.cache.toolchain_record(&key(prefix, packages));
    let cached = || {
        let toolchain: Toolchain =
            serde_json::from_slice(&fs::read(record(packages)).ok()?).ok()?;
        host.cache.layers().join(toolchain.layer.as_str()).exists().then_some(toolchain)
    };
    if let Some(toolchain) = cached() {
        return Ok(toolchain);
    }
    host.supplier.iter().try_for_each(|it| it(&host.cache, &key(prefix, packages)))?;
    let _lock = host.cache.lock()?;
    if let Some(toolchain) = cached() {
        return Ok(toolchain);
    }
    let names =
        if packages.len() > 8 { "the locked toolchain".to_owned() } else { packages.join(", ") };
    note(&format!("Installing {names} from conda-forge"));
    let toolchain = install(host, image, prefix, packages)?;
    for packages in [&toolchain.lock, packages] {
        write_atomically(&record(packages), &host.cache.scratch()?, |out| {
            Ok(serde_json::to_writer(out, &toolchain)?)
        })?;
    }
    Ok(toolchain)
}

fn install(
    host: &Host,
    image: Option<&BaseImage>,
    prefix: &str,
    packages: &[String],
) -> Result<Toolchain> {
    let draft = host.cache.scratch()?;
    let spec = Spec {
        base: image
            .filter(|_| !host.can_be_base())
            .and_then(|it| Base::cached(&host.cache, &it.id)),
        env: [("HOME", "/root"), ("MAMBA_ROOT_PREFIX", "/var/mamba")]
            .map(|(a, b)| (a.into(), b.into()))
            .into(),
        network: true,
        keep: Some(draft.to_owned()),
        limits: Limits { seconds: 3600, memory_mb: 8192, disk_mb: 32768, ..Limits::default() },
        ..Spec::default()
    };
    let mut session = host.engine.start(&spec, host.cache.scratch()?)?;
    session.provide("micromamba", &fs::read(micromamba::program(&host.cache)?)?)?;
    session.provide("trim.sh", include_bytes!("../scripts/trim.sh"))?;
    let (create, words) = (
        micromamba::CREATE.join(" "),
        packages.iter().map(|it| quote(it)).collect::<Vec<_>>().join(" "),
    );
    let step = session.run(&format!(
        "/swemill/micromamba {create} --prefix {prefix} {words} >&2\n/swemill/trim.sh {prefix}"
    ))?;
    if !step.succeeded {
        let (packages, output) = (packages.join(", "), String::from_utf8_lossy(&step.stderr));
        if lacks_packages(&output) {
            return Err(Unsolvable(
                format!("conda-forge cannot supply the toolchain {packages}"),
                step.stderr,
            )
            .into());
        }
        bail!(
            "cannot install the toolchain {packages}:\n{}\nCheck the network, the free space in {}, and `toolchain` in the recipe.",
            tail(&step.stderr, 10),
            host.cache.root().display()
        );
    }
    session.finish()?;
    let (upper, inside) = (draft.join("upper"), Path::new(&prefix[1..]));
    prune(&upper, &|path, _| path.starts_with(inside) || inside.starts_with(path))?;
    let lock = String::from_utf8_lossy(&step.stdout)
        .lines()
        .filter(|line| line.contains('='))
        .map(str::to_owned)
        .collect();
    Ok(Toolchain { layer: seal(&upper, &host.cache.layers())?, lock })
}

/// Whether micromamba has read the index, and found no solution. Without an index, which a fault of the
/// network causes, no package exists. It names the index's file only if that could not be had.
fn lacks_packages(output: &str) -> bool {
    output.contains("Could not solve") && !output.contains("repodata.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_package_is_the_recipes_fault_only_if_the_index_was_read() {
        let unsolved = "error    libmamba Could not solve for environment specs";
        let read =
            "Shard Index for conda-forge/noarch not available, falling back to flat repodata";
        let lost = "Download error (7) [https://example.org/conda-forge/noarch/repodata.json]";
        assert!(lacks_packages(&[read, unsolved].join("\n")));
        assert!(!lacks_packages(&[read, lost, unsolved].join("\n")));
    }
}
