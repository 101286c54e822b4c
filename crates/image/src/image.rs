//! An image's two documents: its configuration and its manifest.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::blob::{Blob, sha256};

pub(crate) const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub(crate) const ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Image {
    /// Lowest first.
    pub layers: Vec<Blob>,
    pub env: BTreeMap<String, String>,
    /// More fields of the configuration's `config`, such as `WorkingDir`.
    #[serde(skip)]
    pub settings: BTreeMap<&'static str, Value>,
}

/// Somewhere that images are written to.
pub trait Sink {
    /// The image's layers need to exist only during the call.
    fn add(&mut self, name: &str, image: &Image) -> Result<()>;
    fn finish(&mut self) -> Result<()>;
}

impl Image {
    /// It holds no time and no name of a machine, so the same layers give the same digest.
    pub(crate) fn config(&self) -> Vec<u8> {
        let mut config = json!(self.settings);
        config["Env"] = self.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let diff_ids: Vec<_> = self.layers.iter().map(|layer| &layer.diff_id).collect();
        let document = json!({
            "architecture": ARCHITECTURE,
            "os": "linux",
            "created": "2020-01-01T00:00:00Z",
            "config": config,
            "rootfs": { "type": "layers", "diff_ids": diff_ids },
        });
        document.to_string().into()
    }

    pub(crate) fn manifest(&self) -> Vec<u8> {
        let describe = |kind: &str, digest: &str, size: u64| json!({ "mediaType": format!("application/vnd.oci.image.{kind}"), "digest": digest, "size": size });
        let config = self.config();
        let layers =
            self.layers.iter().map(|it| describe("layer.v1.tar+gzip", &it.digest, it.size));
        let document = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": describe("config.v1+json", &sha256(&config), config.len() as u64),
            "layers": layers.collect::<Value>(),
        });
        document.to_string().into()
    }

    /// What a registry knows it by.
    pub fn digest(&self) -> String {
        sha256(&self.manifest())
    }
}

#[derive(Deserialize)]
pub(crate) struct Descriptor {
    pub digest: String,
    #[serde(default)]
    platform: Value,
}

/// Someone else's manifest, or their index of manifests.
#[derive(Deserialize)]
pub(crate) struct Manifest {
    pub config: Option<Descriptor>,
    #[serde(default)]
    pub layers: Vec<Descriptor>,
    #[serde(default)]
    manifests: Vec<Descriptor>,
}

impl Manifest {
    /// Follows indexes to the manifest for this machine. `read` gets a document by its digest.
    pub fn resolve(
        mut document: Vec<u8>,
        mut read: impl FnMut(&str) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        for _ in 0..4 {
            let manifest: Self =
                serde_json::from_slice(&document).context("its manifest is not valid")?;
            if manifest.config.is_some() {
                return Ok(manifest);
            }
            let fits = |it: &&Descriptor| {
                it.platform.is_null()
                    || it.platform["architecture"] == ARCHITECTURE && it.platform["os"] == "linux"
            };
            let mut fitting: Vec<_> = manifest.manifests.iter().filter(fits).collect();
            fitting.dedup_by_key(|it| &it.digest);
            document = match fitting[..] {
                [] => bail!("it has no image for linux/{ARCHITECTURE}"),
                [first, _, ..] if first.platform.is_null() => {
                    bail!("it holds several images. Save one by itself.")
                }
                [first, ..] => read(&first.digest)?,
            };
        }
        bail!("its indexes are nested too deeply")
    }
}
