//! Pulls from and pushes to an OCI registry.

mod client;
mod reference;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use swemill_task::limits::IMAGE_BYTES;

use self::client::{Client, Payload, expect};
pub use self::reference::Reference;
use crate::archive::read_document;
use crate::blob::{digits, sha256};
use crate::image::{Image, Manifest, Sink};

/// The configuration, and the layers' files in `folder`. The caller checks those.
pub(crate) fn pull(name: &Reference, folder: &Path) -> Result<(Vec<u8>, Vec<PathBuf>)> {
    let mut client = Client::connect(&name.registry)?;
    let get = |client: &mut Client, kind: &str, key: &str| -> Result<_> {
        let response =
            client.send("GET", &format!("/v2/{}/{kind}/{key}", name.repository), Payload::None)?;
        Ok(expect(response)?.into_body().into_reader())
    };
    let mut document = |kind: &str, key: &str, is_digest: bool| {
        is_digest.then(|| digits(key)).transpose()?;
        let document = read_document(get(&mut client, kind, key)?)?;
        ensure!(
            !is_digest || sha256(&document) == key,
            "the registry sent another document than {key}"
        );
        Ok(document)
    };
    let first = document("manifests", &name.version, name.version.contains(':'))?;
    let manifest = Manifest::resolve(first, |digest| document("manifests", digest, true))?;
    let config =
        document("blobs", &manifest.config.context("it has no configuration")?.digest, true)?;
    let download = |digest: &str| {
        let path = folder.join(digits(digest)?);
        io::copy(
            &mut get(&mut client, "blobs", digest)?.take(IMAGE_BYTES),
            &mut File::create(&path)?,
        )?;
        Ok(path)
    };
    Ok((config, manifest.layers.iter().map(|it| &*it.digest).map(download).collect::<Result<_>>()?))
}

pub struct Pusher {
    client: Client,
    /// For each blob, the last repository that was seen to have it.
    holders: HashMap<String, String>,
}

impl Pusher {
    pub fn connect(registry: &str) -> Result<Self> {
        Ok(Self { client: Client::connect(registry)?, holders: HashMap::new() })
    }

    fn upload(&mut self, repository: &str, digest: &str, content: Payload<'_>) -> Result<()> {
        let blobs = format!("/v2/{repository}/blobs");
        let holder = self.holders.insert(digest.to_owned(), repository.to_owned());
        if holder.as_deref() == Some(repository)
            || self
                .client
                .send("HEAD", &format!("{blobs}/{digest}"), Payload::None)?
                .status()
                .is_success()
        {
            return Ok(());
        }
        // A registry that cannot link a blob from another repository starts an upload instead.
        let link = holder.map_or(String::new(), |holder| format!("?mount={digest}&from={holder}"));
        let started = expect(self.client.send(
            "POST",
            &format!("{blobs}/uploads/{link}"),
            Payload::Bytes(&[]),
        )?)?;
        if started.status() != 201 {
            let location = started
                .headers()
                .get("location")
                .context("the registry named no upload")?
                .to_str()?;
            let url = format!(
                "{location}{}digest={digest}",
                if location.contains('?') { '&' } else { '?' }
            );
            expect(self.client.send("PUT", &url, content)?)?;
        }
        Ok(())
    }
}

impl Sink for Pusher {
    fn add(&mut self, name: &str, image: &Image) -> Result<()> {
        let (Reference { repository, version, .. }, config) =
            (Reference::parse(name)?, image.config());
        let mut push = || {
            for layer in &image.layers {
                self.upload(&repository, &layer.digest, Payload::File(&layer.path))?;
            }
            self.upload(&repository, &sha256(&config), Payload::Bytes(&config))?;
            let url = format!("/v2/{repository}/manifests/{version}");
            expect(self.client.send("PUT", &url, Payload::Manifest(&image.manifest()))?)
        };
        push().map(drop).with_context(|| format!("cannot push {name}"))
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
