//! A pod's work on a whole repository, or on one portion of its candidates.

use std::collections::HashMap;

use anyhow::Result;
use swemill_cluster::transfer_archive::TransferArchive;
use swemill_families::{Given, Job};
use swemill_model::Models;
use swemill_store::{History, Imported, Part};
use swemill_task::{BadInput, Blobs, Event, File, ModelStage, Recipe, Tree};

use super::order::{HISTORY, Origin, PreparedEntry, Report, RepositoryOrder};
use super::worker::{JOBS, Worker};
use crate::config::Registry;
use crate::mix::{Extent, Mixer};
use crate::prepared::{Key, Prepared, Taken};
use crate::source::Source;

impl Worker<'_> {
    pub(super) fn make(
        &self,
        order: RepositoryOrder,
        models: &Models<'_>,
        result: &TransferArchive,
    ) -> Result<()> {
        let RepositoryOrder { config, base, origin, recipe, pull_requests, shard, extent, helpers } =
            order;
        let (decided, environments_built) = self.take_from(&helpers)?;
        let is_helper = matches!(extent, Extent::Only(_));
        let prepared =
            if is_helper { Prepared::Making(Default::default()) } else { Prepared::Made(decided) };
        let has_agent = models.of(ModelStage::Setup).is_some();
        let made = self.given(origin, recipe, pull_requests, has_agent).and_then(|given| {
            let Self { host, workspace, events, .. } = self;
            let job =
                &Job { host, workspace, base: Some(base), given, models, shard, events: *events };
            let mixer = Mixer {
                job,
                config: &config,
                registry: Registry::BUILT_IN,
                jobs: JOBS,
                tasks_file: None,
                prepared: Some(&prepared),
            };
            Ok((job.name().to_owned(), mixer.make(&extent)?))
        });

        let prepared = if is_helper { prepared.into_entries() } else { Vec::new() };
        let tasks = prepared.iter().filter_map(|(_, (decision, _))| decision.as_ref().ok());
        let trees = Vec::from_iter(tasks.flat_map(|it| it.trees.all().map(Clone::clone)));
        result.add_lines([match made {
            Ok((repo, mut mix)) => {
                mix.environments_built += environments_built;
                Report::Made {
                    repo,
                    tasks: std::mem::take(&mut mix.tasks),
                    mix: mix.into(),
                    prepared: PreparedEntry::pack(prepared),
                }
            }
            Err(error) => Report::Failed {
                is_bad_input: error.chain().any(|it| it.is::<BadInput>()),
                error: format!("{error:#}"),
                root: self.workspace.root().display().to_string(),
            },
        }])?;
        result.add_records(&self.workspace, &trees)
    }

    /// Takes in earlier pods' environments, trees and logs. Returns their decisions, and how many environments they built.
    fn take_from(&self, results: &[String]) -> Result<(HashMap<Key, Taken>, usize)> {
        let Self { workspace, store, host, .. } = self;
        let (mut decided, mut built) = (HashMap::new(), 0);
        for key in results {
            let archive = TransferArchive::get(store, key, host.cache.scratch()?)?;
            let Some(Report::Made { repo, mix, prepared, .. }) =
                archive.lines()?.next().transpose()?
            else {
                continue;
            };
            let theirs = archive.workspace()?;
            archive.unload_trees(workspace)?;
            store.get_layers(&theirs, workspace, &host.cache)?;
            workspace.absorb_files(&theirs)?;
            workspace.absorb(&theirs, Part::Repository { name: &repo, with_tasks: false })?;
            decided.extend(PreparedEntry::unpack(prepared));
            built += mix.environments_built;
        }
        Ok((decided, built))
    }

    fn given(
        &self,
        origin: Origin,
        recipe: Option<Recipe>,
        pull_requests: Vec<u64>,
        has_agent: bool,
    ) -> Result<Given> {
        match origin {
            Origin::Url { url, rev } => {
                let source = Source { repo: url, rev, recipe, pull_requests };
                source.read(has_agent, &|text| (self.events)(Event::Note(text)))
            }
            Origin::Sent { tree: id, repository, folder } => {
                let (objects, mut tree) = (&self.workspace.objects, Tree::default());
                for (path, file) in objects.load(&id)?.files() {
                    tree.insert(path, File::new(file.mode, objects.read(file)?));
                }
                let history = Some(self.input.root.join(HISTORY))
                    .filter(|it| it.exists())
                    .map(|it| History::at(&it));
                Ok(Given {
                    imported: Imported { tree, repository, notes: Vec::new(), folder, history },
                    recipe,
                    pull_requests,
                })
            }
        }
    }
}
