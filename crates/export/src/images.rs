//! Each task's image, from the layers that were validated.

use std::collections::{BTreeMap, HashMap};
use std::fs;

use anyhow::{Context, Result};
use serde_json::json;
use swemill_grader::inventory_file;
use swemill_harness::quote;
use swemill_image::{Base, Blob, Image, PROGRAM_FOLDER, Sink, inventory, layer_blob};
use swemill_store::{Cache, Objects, Scratch};
use swemill_syntax::Language;
use swemill_task::{Blobs, Environment, EnvironmentId, LayerId, Task, Tree, digest};

use crate::Export;
use crate::repository_layer::Listing;

/// Folders that an engine or a consumer puts at an image's root.
const RESERVED: &[&str] =
    &["dev", "logs", "opt", "proc", "solution", "swemill", "sys", "testbed", "tests", "tmp"];

/// How much code a task's own layer holds. A container can tell which layer a file comes from, so the
/// changed files must not be alone there.
const OWN_CODE_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Sharing {
    /// What a task's layer does not need to hide its edit among is a shared layer.
    Source,
    /// Each task's layer holds its whole repository, and no layer holds the answer.
    Dependencies,
}

/// What the tasks of one environment share.
pub(crate) struct Shared {
    pub base: Image,
    pub layers: BTreeMap<LayerId, Blob>,
    /// Without the repository.
    image: Image,
    /// Once a task has used it.
    source: Option<Source>,
}

/// The shared part of a repository.
struct Source {
    layer: Blob,
    listing: Listing,
    /// The files of code that it holds, with their sizes.
    code: Vec<(String, usize)>,
}

impl Source {
    /// Code is left to the tasks' layers if there is little of it.
    fn new(solved: &Tree, objects: &Objects, scratch: &Scratch) -> Result<Self> {
        let mut code = Vec::new();
        for (path, file) in solved.files().filter(|it| is_code(it.0)) {
            code.push((path.to_owned(), objects.read(file)?.len()));
        }
        let is_small = code.iter().map(|it| it.1).sum::<usize>() <= OWN_CODE_BYTES;
        let listing = Listing::of_files(solved.files().filter(|it| !(is_small && is_code(it.0))));
        let none = Listing::default();
        let layer = Blob::pack(scratch, |packer| listing.pack(&none, &none, objects, packer))?;
        Ok(Self { layer, listing, code: if is_small { Vec::new() } else { code } })
    }

    /// Files that a task's layer holds though they are unchanged. The solved tree, which no agent has, draws them.
    fn cover(&self, task: &Task, start: &Tree) -> Listing {
        let mut code = Vec::from_iter(&self.code);
        code.sort_by_cached_key(|it| digest([task.trees.solved.as_str(), task.id.as_str(), &it.0]));
        let mut room = OWN_CODE_BYTES;
        code.retain(|it| room.checked_sub(it.1).map(|left| room = left).is_some());
        Listing::of_files(code.into_iter().filter_map(|it| Some((&*it.0, start.get(&it.0)?))))
    }
}

fn is_code(path: &str) -> bool {
    Language::of_path(path).is_some() || path.contains("__snapshots__/")
}

pub struct Images<'a> {
    export: &'a Export<'a>,
    cache: Cache,
    sharing: Sharing,
    scratch: Scratch,
    grader: Blob,
    pub(crate) shared: HashMap<EnvironmentId, Shared>,
}

impl<'a> Images<'a> {
    pub fn new(export: &'a Export<'a>, sharing: Sharing) -> Result<Self> {
        let (scratch, folder) = (export.workspace.scratch()?, &PROGRAM_FOLDER[1..]);
        let grader = Blob::pack(&scratch, |packer| {
            ["opt", "opt/swemill", folder].iter().try_for_each(|it| packer.folder(it))?;
            for (name, path) in &export.program()?.0.files {
                packer.file(format!("{folder}/{name}"), true, &fs::read(path)?)?;
            }
            Ok(packer.file(
                format!("{folder}/enter.sh"),
                true,
                include_bytes!("../scripts/enter.sh"),
            )?)
        })?;
        Ok(Self { export, cache: Cache::open()?, sharing, scratch, grader, shared: HashMap::new() })
    }

    /// `done` is called after each image. The caller finishes `sink`.
    pub fn write(&mut self, sink: &mut dyn Sink, mut done: impl FnMut()) -> Result<()> {
        let (export, objects) = (self.export, &self.export.workspace.objects);
        export.each(|task, _| {
            let environment = export.environment(task)?;
            if !self.shared.contains_key(&environment.id) {
                self.shared.insert(environment.id.clone(), self.share(environment)?);
            }
            let shared = self.shared.get_mut(&environment.id).context("the layers are lost")?;
            let (mut image, scratch, none) =
                (shared.image.clone(), export.workspace.scratch()?, Listing::default());
            let (mut below, mut cover) = (&none, Listing::default());
            // The environment's source can be a later version than that of a task from history.
            if self.sharing == Sharing::Source && !task.is_of_past_commit() {
                let source = match &mut shared.source {
                    Some(source) => source,
                    empty => empty.insert(Source::new(
                        &objects.load(&environment.solved)?,
                        objects,
                        &self.scratch,
                    )?),
                };
                image.layers.push(source.layer.clone());
                image.settings.insert("Entrypoint", json!([format!("{PROGRAM_FOLDER}/enter.sh")]));
                cover = source.cover(task, &objects.load(&task.trees.start)?);
                below = &source.listing;
            }
            let checkout =
                Listing::of_checkout(objects, &task.trees.start, &environment.untracked)?;
            image.layers.push(Blob::pack(&scratch, |packer| {
                checkout.pack(below, &cover, objects, packer)
            })?);
            sink.add(&export.image_name(task)?.context("the task has no image")?, &image)?;
            done();
            Ok(())
        })
    }

    fn share(&self, environment: &Environment) -> Result<Shared> {
        let (workspace, setting) = (self.export.workspace, self.export.setting(environment)?);
        let lost = || {
            format!(
                "{} has lost a layer. `swemill setup` on its repository builds it again.",
                environment.repository.name
            )
        };
        let base = environment
            .base
            .image
            .as_ref()
            .and_then(|it| Base::cached(&self.cache, &it.id))
            .with_context(lost)?;
        let (mut image, mut layers) = (base.image.clone(), BTreeMap::new());
        for id in environment.layers.visible() {
            let folder = Some(workspace.layer(&self.cache, id))
                .filter(|it| it.exists())
                .with_context(lost)?;
            let blob = layer_blob(&folder, &self.cache, &self.scratch)?;
            // Below the dependencies, an engine keeps one copy of it for all repositories.
            image
                .layers
                .extend((*id == environment.layers.dependencies).then(|| self.grader.clone()));
            image.layers.push(blob.clone());
            layers.insert(id.clone(), blob);
        }

        image.layers.push(Blob::pack(&self.scratch, |packer| {
            for id in &setting.layers {
                let items = inventory(&workspace.layer(&self.cache, id))?;
                packer.file(&inventory_file(id)[1..], false, &serde_json::to_vec(&items)?)?;
            }
            // A login shell sets PATH anew.
            let path = format!("export PATH={}\n", quote(&setting.variables["PATH"]));
            packer.file("etc/profile.d/swemill.sh", false, path.as_bytes())?;
            let name = environment.repository.name.rsplit('/').next().unwrap_or_default();
            if !RESERVED.contains(&name) && base.root.join(name).symlink_metadata().is_err() {
                packer.link(name, b"/testbed")?;
            }
            Ok(())
        })?);
        image.env = setting.variables.clone();
        image.settings.extend([("WorkingDir", json!("/testbed")), ("Cmd", json!(["bash"]))]);
        Ok(Shared { base: base.image, layers, image, source: None })
    }
}
