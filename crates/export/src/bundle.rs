//! The part of an export, in `.swemill/`, from which a workspace is rebuilt: its records and trees.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use swemill_image::{Base, Blob, Deletions, Files, Image, extract, prune, seal, unpack};
use swemill_store::{Cache, Scratch, Workspace};
use swemill_task::{BadInput, Clock, Curation, Environment, LayerId, Task, TaskId, TestId, refuse};

use crate::{Division, Export, Images};

const RECORDS: &str = ".swemill/records.jsonl";
const TREES: &str = ".swemill/trees.pack";
/// Format 2 has held-out checks, which a reader of format 1 would drop.
const FORMAT: u32 = 2;

/// A line of the records. An environment comes before its tasks.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Format(u32),
    Environment(Box<Entry>),
    /// The tests that the tasks after it list.
    Listed(Arc<BTreeSet<TestId>>),
    Task(Box<Task>),
    /// One that the user has dropped, so that it stays so wherever it is made again.
    Dropped(TaskId, Curation),
    Splits(Division, BTreeMap<TaskId, String>),
}

/// What an export tells beside its tasks.
#[derive(Default)]
struct Decided {
    dropped: Vec<(TaskId, Curation)>,
    splits: Option<(Division, BTreeMap<TaskId, String>)>,
}

type Entries = Vec<(Entry, Vec<Task>)>;

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub environment: Environment,
    /// The base and the layers, if the export holds images.
    blobs: Option<(Image, BTreeMap<LayerId, Blob>)>,
}

impl Export<'_> {
    /// `images` are those that were written to the same place.
    pub fn write_bundle(&self, files: &mut dyn Files, images: Option<&Images<'_>>) -> Result<()> {
        let scratch = self.workspace.scratch()?;
        let mut out = BufWriter::new(File::create(scratch.join("records"))?);
        let mut write =
            |record: Record| anyhow::Ok(writeln!(out, "{}", serde_json::to_string(&record)?)?);
        let (mut seen, mut trees, mut listed) = (BTreeSet::new(), BTreeSet::new(), Arc::default());
        write(Record::Format(FORMAT))?;
        self.each(|task, _| {
            if seen.insert(task.environment.clone()) {
                let mut environment = self.environment(task)?.clone();
                trees.extend([environment.source.clone(), environment.solved.clone()]);
                // These name paths of this machine.
                environment.base.masks.clear();
                if let Some(image) =
                    environment.base.image.as_mut().filter(|it| Path::new(&it.reference).exists())
                {
                    image.reference = Path::new(&image.reference)
                        .file_name()
                        .unwrap_or_default()
                        .display()
                        .to_string();
                }
                let blobs = images
                    .and_then(|it| it.shared.get(&environment.id))
                    .map(|it| (it.base.clone(), it.layers.clone()));
                write(Record::Environment(Entry { environment, blobs }.into()))?;
            }
            if listed != task.tests.listed {
                listed = task.tests.listed.clone();
                write(Record::Listed(listed.clone()))?;
            }
            trees.extend(task.trees.all().map(Clone::clone));
            write(Record::Task(task.clone().into()))
        })?;
        for id in self.workspace.database.dropped_task_ids()? {
            let task = self.workspace.database.task(&id)?;
            if seen.contains(&task.environment) {
                write(Record::Dropped(id, task.review.curation.without_edit()))?;
            }
        }
        if let Some(division) = &self.division {
            write(Record::Splits(division.clone(), self.tasks.iter().cloned().collect()))?;
        }
        out.flush()?;
        self.workspace.objects.write_pack(trees.iter(), None, &scratch.join("trees"))?;
        files.put_file(RECORDS, &scratch.join("records"))?;
        files.put_file(TREES, &scratch.join("trees"))
    }
}

/// An export that is being read. It is untrusted.
pub struct Bundle {
    root: PathBuf,
    /// Each environment with its tasks.
    pub entries: Entries,
    decided: Decided,
    _scratch: Scratch,
}

impl Bundle {
    pub fn open(path: &Path, cache: &Cache) -> Result<Self> {
        let scratch = cache.scratch()?;
        let root = extract(path, &scratch).ok().filter(|root| root.join(RECORDS).is_file());
        let Some(root) = root else {
            refuse!(
                "{} is no export that can be imported. Those of the formats parquet, harbor, images and git can.",
                path.display()
            );
        };
        let (entries, decided) = read(&root.join(RECORDS))
            .map_err(|error| BadInput(format!("{} is damaged: {error:#}", path.display())))?;
        Ok(Self { root, entries, decided, _scratch: scratch })
    }

    /// Once its tasks are in the workspace.
    pub fn add_decisions(&self, workspace: &Workspace) -> Result<()> {
        let Decided { dropped, splits } = &self.decided;
        dropped.iter().try_for_each(|(id, it)| workspace.database.join_curation(id, it.clone()))?;
        splits.iter().try_for_each(|(division, splits)| division.adopt(workspace, splits))
    }

    pub fn add_trees(&self, workspace: &Workspace) -> Result<()> {
        workspace.objects.read_pack(&self.root.join(TREES))
    }

    /// The environment with its very layers in place, if the export holds them. They go into the
    /// workspace, and only the base, which is named by its content, into the shared cache.
    pub fn add_layers(
        &self,
        entry: &Entry,
        workspace: &Workspace,
        cache: &Cache,
    ) -> Result<Option<Environment>> {
        let Some((base, layers)) = &entry.blobs else { return Ok(None) };
        let (mut environment, mut base) = (entry.environment.clone(), base.clone());
        let placed = |blob: &Blob| blob.clone().in_folder(&self.root.join("blobs/sha256"));
        base.layers = base.layers.iter().map(placed).collect::<Result<_>>()?;
        let id = Base::add(cache, base)?.id;
        ensure!(
            environment.base.image.as_ref().is_some_and(|it| it.id == id),
            "the export holds another base than its own"
        );
        for id in environment.layers.visible().filter(|id| !workspace.layer(cache, id).exists()) {
            let scratch = workspace.scratch()?;
            let draft = scratch.join("layer");
            fs::create_dir(&draft)?;
            let blob = placed(layers.get(id).context("the export lacks a layer")?)?;
            unpack(blob.open().context("the export lacks a layer")?, &draft, Deletions::Keep)?;
            prune(&draft, &|_, _| true)?;
            ensure!(
                seal(&draft, &workspace.layers())? == *id,
                "the export's layer {id} is damaged"
            );
        }
        environment.layers.products = None;
        if environment.layers.clock.take_if(|id| !workspace.layer(cache, id).exists()).is_some() {
            environment.clock = Clock::TimeZone;
        }
        Ok(Some(environment))
    }
}

fn read(path: &Path) -> Result<(Entries, Decided)> {
    let (mut entries, mut listed, mut decided) =
        (Entries::new(), Arc::default(), Decided::default());
    for line in BufReader::new(File::open(path)?).lines() {
        match serde_json::from_str(&line?)? {
            Record::Format(format) => {
                ensure!(format <= FORMAT, "it has format {format}. Use a newer swemill.")
            }
            Record::Environment(entry) => {
                check_environment(&entry.environment)?;
                entries.push((*entry, Vec::new()));
            }
            Record::Listed(tests) => listed = tests,
            Record::Dropped(id, curation) => decided.dropped.push((id, curation)),
            Record::Splits(division, splits) => {
                division.check(&splits)?;
                decided.splits = Some((division, splits));
            }
            Record::Task(mut task) => {
                let (entry, tasks) = entries
                    .iter_mut()
                    .find(|it| it.0.environment.id == task.environment)
                    .context("a task has no environment")?;
                let trees = task.trees.all();
                ensure!(trees.iter().all(|id| is_hash(&id.0)), "a tree's id is no hash");
                ensure!(
                    task.id == task.trees.task_id(&entry.environment.repository.name),
                    "a task's id is not that of its trees"
                );
                ensure!(
                    !task.tests.fail_to_pass.is_empty()
                        && task.tests.fail_to_pass.is_subset(&listed),
                    "{} lists no test that it makes pass",
                    task.id
                );
                ensure!(
                    task.tests.checks.copied.iter().all(|it| !it.ids.is_empty()),
                    "{} has checks of no test",
                    task.id
                );
                task.tests.listed = listed.clone();
                task.label_checks();
                tasks.push(*task);
            }
        }
    }
    Ok((entries, decided))
}

fn is_hash(text: &str) -> bool {
    text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// What becomes part of a path or a command must be what swemill would have written.
fn check_environment(environment: &Environment) -> Result<()> {
    let Environment { id, source, solved, layers, base, repository, .. } = environment;
    let layers = layers
        .visible()
        .chain(&layers.clock)
        .chain(&layers.products)
        .chain(base.image.iter().map(|it| &it.id));
    ensure!(
        layers.map(|it| &it.0).chain([&id.0, &source.0, &solved.0]).all(|it| is_hash(it)),
        "an id is no hash"
    );
    let is_inside =
        |path: &str| path.split('/').all(|part| !matches!(part, "" | "." | ".." | ".git"));
    let is_name = repository.name.split('/').count() == 2
        && repository.name.chars().all(|c| c.is_ascii_alphanumeric() || "._-/".contains(c));
    let paths = environment
        .untracked
        .iter()
        .chain(environment.copies.iter().map(|it| &it.path))
        .chain([&repository.name]);
    ensure!(
        is_name
            && paths.into_iter().all(|path| is_inside(path))
            && environment.copies.iter().all(|it| is_hash(&it.layer.0)),
        "a path leads outside"
    );
    let mut recipe = environment.recipe.clone();
    recipe.toolchain.extend(environment.lock.toolchain.iter().cloned());
    recipe.env.extend(base.image.iter().flat_map(|it| it.env.clone()));
    Ok(recipe.check().and_then(|()| swemill_environment::check_recipe(&recipe))?)
}
