//! The image that pods run: an environment's base and system packages, with git and swemill itself.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use swemill_environment::{EngineKind, GIT, Host, provide_git};
use swemill_image::{Archive, Base, Blob, Program, Pusher, Reference, Sink, kept_blob, layer_blob};
use swemill_sandbox::pod::BAKED;
use swemill_store::write_atomically;
use swemill_task::{BaseImage, LayerId, digest};

use crate::Cluster;

/// Not under `/opt/swemill`, which is a slot's own.
const FOLDER: &str = "/opt/swemill-worker";

/// An image that the cluster can run.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ready {
    pub(crate) name: String,
    /// The words that start swemill in it.
    pub(crate) command: Vec<String>,
    /// What to do if a node cannot get it.
    pub(crate) advice: String,
}

impl Cluster<'_> {
    /// Pushes it, or with no registry writes it as an archive for the user to load into the nodes.
    pub fn image(&self, base: &BaseImage, system: Option<&LayerId>) -> Result<Ready> {
        let (program, scratch) = (Program::running()?, self.workspace.scratch()?);
        let tag =
            digest([base.id.as_str(), system.map_or("", LayerId::as_str), &program.checksums()?]);
        let prefix = self.settings.registry.as_deref().map(|it| it.trim_end_matches('/'));
        let name = format!("{}/swemill-worker:{tag:.24}", prefix.unwrap_or("localhost"));
        let (reference, archive) = (
            Reference::parse(&name).context("--registry is not valid")?,
            self.journal.with_file_name(format!("{tag:.24}.tar")),
        );
        let advice = match prefix {
            Some(_) => {
                "The nodes must reach that registry. --pull-secret names a login.".to_owned()
            }
            None => format!(
                "Pass --registry with a registry, or load {} into the nodes.",
                archive.display()
            ),
        };
        let ready = Ready { name, command: program.command(FOLDER), advice };
        if self.settings.is_dry && prefix.is_some() {
            return Ok(ready);
        }
        let Base { mut image, root, .. } = Base::cached(&self.cache, &base.id)
            .context("the cache has lost the base image. Repeat the `swemill run` that used it.")?;
        let (system, mut git) = (system.map(|it| self.workspace.layer(&self.cache, it)), None);
        if !system.iter().chain([&root]).any(|it| it.join("usr/bin/git").is_file()) {
            let (layer, key) =
                provide_git(&Host::open(EngineKind::Bubblewrap, self.note)?, base, self.note)
                    .context("cannot add git to the base. Pass a --base that has it")?;
            self.store.put_toolchain(&key, &self.cache)?;
            git = Some(layer);
        }
        if prefix.is_none() && archive.exists() {
            return Ok(ready);
        }
        image.layers.extend(system.map(|it| layer_blob(&it, &self.cache, &scratch)).transpose()?);
        image.layers.extend(git.map(|it| self.baked_git(&it)).transpose()?);
        image.layers.push(Blob::pack(&scratch, |packer| {
            ["opt", &FOLDER[1..]].iter().try_for_each(|it| packer.folder(it))?;
            program.files.iter().try_for_each(|(name, path)| {
                Ok(packer.file(format!("{}/{name}", &FOLDER[1..]), true, &fs::read(path)?)?)
            })
        })?);
        image.env.insert("PATH".to_owned(), format!("/usr/bin:/bin:{GIT}/bin"));
        match prefix {
            Some(_) => Pusher::connect(&reference.registry)?.add(&ready.name, &image)?,
            None => write_atomically(&archive, &scratch, |out| {
                let mut sink = Archive::new(out);
                sink.add(&ready.name, &image).and_then(|()| sink.finish())
            })?,
        }
        Ok(ready)
    }

    /// It lies where slots see it too, and has a link in its own place.
    fn baked_git(&self, id: &LayerId) -> Result<Blob> {
        kept_blob(Path::new(&format!("{id}-baked")), &self.cache, |packer| {
            let folder = format!("{BAKED}/{id}");
            ["opt", "opt/swemill", &BAKED[1..], &folder[1..]]
                .iter()
                .try_for_each(|it| packer.folder(it))?;
            packer.link(&GIT[1..], format!("{folder}{GIT}").as_bytes())?;
            packer.tree_in(&self.cache.layers().join(id.as_str()), Path::new(&folder[1..]))
        })
    }
}
