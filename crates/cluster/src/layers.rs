//! Layers, bases and toolchains in the store. They are named by their content, and outlast a command.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use swemill_environment::Toolchain;
use swemill_image::{Base, Blob, Deletions, Image, Packer, prune, seal, unpack};
use swemill_store::{Cache, Workspace, write_atomically};
use swemill_task::limits::IMAGE_BYTES;
use swemill_task::{Environment, LayerId};

use crate::ObjectStore;

/// What comes from a pod becomes part of a path.
fn key(kind: &str, id: &str) -> Result<String> {
    ensure!(!id.is_empty() && id.bytes().all(|it| it.is_ascii_hexdigit()), "`{id:.80}` is no hash");
    Ok(format!("{kind}/{id}"))
}

fn blob_key(blob: &Blob) -> Result<String> {
    key("blobs", blob.digest.trim_start_matches("sha256:"))
}

/// Each with whether it belongs in the cache.
fn layers_of(environment: &Environment) -> impl Iterator<Item = (&LayerId, bool)> {
    let layers = &environment.layers;
    let shared = [&layers.toolchain].into_iter().chain(&layers.git).chain(&layers.clock);
    let own = [&layers.dependencies].into_iter().chain(&layers.system).chain(&layers.products);
    shared.map(|it| (it, true)).chain(own.map(|it| (it, false)))
}

impl ObjectStore {
    /// Every pod unpacks a toolchain, which with gzip is a large part of what its start costs.
    pub(crate) fn put_folder(&self, key: &str, folder: &Path, scratch: &Path) -> Result<()> {
        if matches!(self, Self::Nowhere) {
            return Ok(());
        }
        let file = scratch.join("packed");
        let mut packer = Packer::with_times(snap::write::FrameEncoder::new(File::create(&file)?));
        packer.tree(folder)?;
        packer.finish()?;
        self.put(key, &file)
    }

    pub(crate) fn get_folder(
        &self,
        key: &str,
        folder: &Path,
        deletions: Deletions,
        scratch: &Path,
    ) -> Result<()> {
        let file = scratch.join("packed");
        self.get(key, &file)?;
        let tar = snap::read::FrameDecoder::new(File::open(&file)?).take(IMAGE_BYTES);
        unpack(tar, folder, deletions)
            .with_context(|| format!("cannot unpack the store's {key}"))?;
        Ok(fs::remove_file(file)?)
    }

    fn put_layer(&self, folder: &Path, id: &LayerId, cache: &Cache) -> Result<()> {
        let key = key("layers", id.as_str())?;
        if !self.has(&key)? {
            ensure!(
                folder.exists(),
                "the layer {id} is lost. Repeat the `swemill run` that made it."
            );
            self.put_folder(&key, folder, &cache.scratch()?)?;
        }
        Ok(())
    }

    /// `scratch` is on the file system of `layers`.
    fn get_layer(&self, id: &LayerId, layers: &Path, scratch: &Path) -> Result<()> {
        let draft = scratch.join("layer");
        fs::create_dir(&draft)?;
        self.get_folder(&key("layers", id.as_str())?, &draft, Deletions::Keep, scratch)?;
        prune(&draft, &|_, _| true)?;
        ensure!(
            seal(&draft, layers)? == *id,
            "the store's layer {id} is damaged. Delete it there."
        );
        Ok(())
    }

    pub fn put_base(&self, id: &LayerId, cache: &Cache) -> Result<()> {
        let record = key("bases", id.as_str())?;
        if !self.has(&record)? {
            let base = Base::cached(cache, id).context(
                "the cache has lost the base image. Repeat the `swemill run` that used it.",
            )?;
            base.image.layers.iter().try_for_each(|it| self.put(&blob_key(it)?, &it.path))?;
            self.put_bytes(&record, &serde_json::to_vec(&base.image)?)?;
        }
        Ok(())
    }

    pub fn get_base(&self, id: &LayerId, cache: &Cache) -> Result<()> {
        if Base::cached(cache, id).is_none() {
            let record = self
                .get_bytes(&key("bases", id.as_str())?)?
                .context("the store has lost the base image")?;
            let (mut image, scratch): (Image, _) =
                (serde_json::from_slice(&record)?, cache.scratch()?);
            for blob in &mut image.layers {
                *blob = blob.clone().in_folder(&scratch)?;
                self.get(&blob_key(blob)?, &blob.path)?;
            }
            ensure!(Base::add(cache, image)?.id == *id, "the store's base image is damaged");
        }
        Ok(())
    }

    /// Those of every environment of `records`, from `workspace` and the cache.
    pub fn put_layers(
        &self,
        records: &Workspace,
        workspace: &Workspace,
        cache: &Cache,
    ) -> Result<()> {
        for environment in records.database.environments()? {
            if let Some(image) = &environment.base.image {
                self.put_base(&image.id, cache)?;
                layers_of(&environment).try_for_each(|(id, _)| {
                    self.put_layer(&workspace.layer(cache, id), id, cache)
                })?;
            }
        }
        Ok(())
    }

    /// The other way. An environment that stands on a host has none there.
    pub fn get_layers(
        &self,
        records: &Workspace,
        workspace: &Workspace,
        cache: &Cache,
    ) -> Result<()> {
        for environment in records.database.environments()? {
            let Some(image) = &environment.base.image else { continue };
            self.get_base(&image.id, cache)?;
            for (id, is_shared) in
                layers_of(&environment).filter(|it| !workspace.layer(cache, it.0).exists())
            {
                match is_shared {
                    true => self.get_layer(id, &cache.layers(), &cache.scratch()?)?,
                    false => self.get_layer(id, &workspace.layers(), &workspace.scratch()?)?,
                }
            }
        }
        Ok(())
    }

    /// Offers a toolchain of the cache to every pod that would install the same packages.
    pub fn put_toolchain(&self, name: &str, cache: &Cache) -> Result<()> {
        let (key, record) = (key("toolchains", name)?, fs::read(cache.toolchain_record(name))?);
        if !self.has(&key)? {
            let Toolchain { layer, .. } = serde_json::from_slice(&record)?;
            self.put_layer(&cache.layers().join(layer.as_str()), &layer, cache)?;
            self.put_bytes(&key, &record)?;
        }
        Ok(())
    }

    /// It does nothing if the store has no such toolchain.
    pub fn get_toolchain(&self, name: &str, cache: &Cache) -> Result<()> {
        let Some(record) = self.get_bytes(&key("toolchains", name)?)? else { return Ok(()) };
        let Toolchain { layer, .. } = serde_json::from_slice(&record)?;
        if !cache.layers().join(layer.as_str()).exists() {
            self.get_layer(&layer, &cache.layers(), &cache.scratch()?)?;
        }
        write_atomically(&cache.toolchain_record(name), &cache.scratch()?, |out| {
            Ok(out.write_all(&record)?)
        })
    }
}
