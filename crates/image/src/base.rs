//! Base images: found wherever the user has them, and kept in the cache both packed and unpacked.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use swemill_store::{Cache, write_atomically};
use swemill_task::{BadInput, BaseImage, LayerId, digest};

use crate::blob::Blob;
use crate::image::{ARCHITECTURE, Image};
use crate::registry::{Reference, pull};
use crate::unpack::{Deletions, unpack};
use crate::{archive, engine, prune};

/// For what needs an image when the user has named none.
pub const DEFAULT_BASE: &str = "debian:12-slim";

pub struct Base {
    pub id: LayerId,
    /// Its layers, merged.
    pub root: PathBuf,
    pub image: Image,
}

impl Base {
    pub fn cached(cache: &Cache, id: &LayerId) -> Option<Self> {
        let record = fs::read(cache.image_record(id.as_str())).ok()?;
        let mut image: Image = serde_json::from_slice(&record).ok()?;
        let layers = image.layers.into_iter().map(|it| it.in_folder(&cache.blobs()).ok());
        image.layers = layers.collect::<Option<_>>()?;
        let root = cache.layers().join(id.as_str());
        let is_whole = root.exists() && image.layers.iter().all(|it| it.path.exists());
        is_whole.then(|| Self { id: id.clone(), root, image })
    }

    /// `reference` is an archive or a layout, else an image of Docker or Podman, else one to pull.
    /// As with those programs, a tag that was pulled once is not pulled again.
    pub fn find(cache: &Cache, reference: &str, note: &dyn Fn(&str)) -> Result<BaseImage> {
        let find = || {
            let (path, scratch) = (Path::new(reference), cache.scratch()?);
            let from_files = |path: &Path| {
                let (config, layers) = archive::read(&archive::extract(path, &scratch)?)?;
                Self::store(cache, &config, &layers)
            };
            if path.exists() {
                return from_files(path).map_err(|error| {
                    match error.downcast_ref::<std::io::Error>() {
                        Some(cause) if cause.raw_os_error().is_some() => error,
                        _ => BadInput(format!("{error:#}")).into(),
                    }
                });
            }
            let name = Reference::parse(reference)?;
            let local = ["docker", "podman"]
                .into_iter()
                .find_map(|it| Some((it, engine::has_image(it, reference)?)));
            let alias = cache.image_record(&digest([local.as_ref().map_or(reference, |it| &it.1)]));
            if let Some(base) =
                fs::read_to_string(&alias).ok().and_then(|id| Self::cached(cache, &LayerId(id)))
            {
                return Ok(base);
            }
            note(&format!(
                "Getting {reference} from {}",
                local.as_ref().map_or(&*name.registry, |it| it.0)
            ));
            let download = cache.scratch()?;
            let base = match local {
                Some((program, id)) => {
                    engine::save(program, &id, &download.join("image.tar"))?;
                    from_files(&download.join("image.tar"))?
                }
                None => {
                    let (config, layers) = pull(&name, &download)?;
                    Self::store(cache, &config, &layers)?
                }
            };
            write_atomically(&alias, &download, |out| Ok(out.write_all(base.id.0.as_bytes())?))?;
            Ok(base)
        };
        let Self { id, image, .. } =
            find().with_context(|| format!("cannot use the base image {reference}"))?;
        Ok(BaseImage { reference: reference.to_owned(), id, env: image.env })
    }

    fn store(cache: &Cache, config: &[u8], files: &[PathBuf]) -> Result<Self> {
        let config: Value =
            serde_json::from_slice(config).context("its configuration is not valid")?;
        let (os, architecture) = (&config["os"], &config["architecture"]);
        ensure!(
            os == "linux" && architecture == ARCHITECTURE,
            "it is for {os} on {architecture}, and this is linux/{ARCHITECTURE}"
        );
        let texts = |list: &Value| -> Vec<String> {
            serde_json::from_value(list.clone()).unwrap_or_default()
        };
        let (diff_ids, variables) =
            (texts(&config["rootfs"]["diff_ids"]), texts(&config["config"]["Env"]));
        ensure!(
            diff_ids.len() == files.len(),
            "its manifest and configuration list different layers"
        );
        let blob = |(diff_id, path): (String, &PathBuf)| Blob {
            digest: String::new(),
            diff_id,
            size: 0,
            path: path.clone(),
        };
        let variables = variables.iter().filter_map(|it| it.split_once('='));
        let image = Image {
            layers: diff_ids.into_iter().zip(files).map(blob).collect(),
            env: variables.map(|(name, value)| (name.into(), value.into())).collect(),
            settings: Default::default(),
        };
        Self::add(cache, image)
    }

    /// Checks an image's layers against their hashes, and keeps it under a hash of those.
    pub fn add(cache: &Cache, mut image: Image) -> Result<Self> {
        // These names are written into a script.
        image.env.retain(|name, _| {
            name.starts_with(|c: char| !c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        });
        let diff_ids: Vec<_> = image.layers.iter().map(|it| &it.diff_id).collect();
        let id = LayerId(digest([serde_json::to_vec(&(diff_ids, &image.env))?])[..32].to_owned());
        let _lock = cache.lock()?;
        if let Some(base) = Self::cached(cache, &id) {
            return Ok(base);
        }
        let scratch = cache.scratch()?;
        let (draft, root) = (scratch.join("root"), cache.layers().join(id.as_str()));
        fs::create_dir(&draft)?;
        for layer in &mut image.layers {
            *layer = Blob::copy(&layer.path, &layer.diff_id, &scratch)?.move_to(&cache.blobs())?;
            unpack(layer.open()?, &draft, Deletions::Apply)?;
        }
        prune(&draft, &|_, _| true)?;
        if !root.exists() {
            fs::rename(draft, &root)?;
        }
        write_atomically(&cache.image_record(id.as_str()), &scratch, |out| {
            Ok(serde_json::to_writer(out, &image)?)
        })?;
        Ok(Self { id, root, image })
    }
}
