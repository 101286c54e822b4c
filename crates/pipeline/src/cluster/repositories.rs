//! `run` on a cluster: a pod sets up each repository, and many share its `mutate` candidates.

use anyhow::{Context, Result, anyhow};
use swemill_cluster::{Failed, Work};
use swemill_families::FAMILIES;
use swemill_image::{Base, DEFAULT_BASE};
use swemill_store::{Imported, Part, name_of_url};
use swemill_task::{BadInput, BaseImage, Event, Shard, check_interrupt, digest};

use super::coordinator::Coordinator;
use super::order::{Duty, HISTORY, Origin, Report};
use super::shards::Mutants;
use crate::config::Config;
use crate::mix::Mix;
use crate::run::Outcome;
use crate::source::Source;
use crate::statements::set_detail;
use crate::tasks_file;
use crate::venue::{ClusterOptions, Resources};

pub struct ClusterRun<'a> {
    pub resources: Resources<'a>,
    pub options: &'a ClusterOptions,
    /// Orders are named by their content, so a repeat with other `options` finds the same ones.
    pub config: &'a Config,
    /// The image that the user has named.
    pub base: Option<&'a str>,
    pub shard: Shard,
    pub statement_detail: Option<swemill_task::StatementDetail>,
}

impl ClusterRun<'_> {
    /// Gives an outcome for each source. An inner error is that repository's alone.
    pub fn run(&self, sources: Vec<Result<Source>>) -> Result<Vec<Result<Outcome>>> {
        let workspace = self.resources.workspace;
        let note = |text: &str| self.resources.note(text);
        let _claim = workspace.claim()?;
        let names = sources.iter().flatten().map(|it| it.repo.clone());
        let purpose = digest(names.chain([format!("{:?}", self.shard)]));
        let mut coordinator = Coordinator::open(self.resources, self.options, &purpose, &note)?;
        let made = self.make(&mut coordinator, sources).and_then(|made| {
            made.iter()
                .flatten()
                .try_for_each(|it| set_detail(workspace, &it.1.tasks, self.statement_detail))?;
            Ok(made)
        });
        let (made, workspace_tasks) = tasks_file::after(workspace, made)?;
        coordinator.cluster.finish()?;
        let outcome = |(repo, mix)| Outcome {
            repo,
            mix,
            statements: None,
            proposed_checks: None,
            model_usage: Default::default(),
            workspace_tasks,
            tasks_file: workspace.tasks_file().display().to_string(),
        };
        Ok(made.into_iter().map(|made| made.map(outcome)).collect())
    }

    fn make(
        &self,
        coordinator: &mut Coordinator<'_>,
        sources: Vec<Result<Source>>,
    ) -> Result<Vec<Result<(String, Mix)>>> {
        let note = |text: &str| self.resources.note(text);
        let cache = &coordinator.cluster.cache;
        let base = Base::find(cache, self.base.unwrap_or(DEFAULT_BASE), &note)?;
        coordinator.cluster.store.put_base(&base.id, cache)?;
        coordinator.image(&base, None)?;

        let mut orders = Vec::new();
        for source in sources {
            orders.push(match source {
                Ok(source) => {
                    coordinator.order_repository(&source, &base, self.shard, self.config)?
                }
                Err(error) => Err(error),
            });
        }
        let sent = Vec::from_iter(orders.iter().flatten().cloned());
        let mut ends = coordinator.wait(&sent, "set-up")?.into_iter().flatten();
        let mut made = Vec::new();
        for order in orders {
            made.push(match order {
                Ok(_) => {
                    coordinator.take_repository(ends.next().context("a set-up has no end")?)?
                }
                Err(error) => Err(error),
            });
        }

        let mut mutants = Vec::from_iter(
            made.iter_mut()
                .flatten()
                .filter_map(|(_, mix)| Some(Mutants::new(mix.deferred.take()?, self.shard, mix))),
        );
        coordinator.decide_all(&mut mutants, self.config)?;

        Ok(made)
    }
}

impl Coordinator<'_> {
    /// The inner error is this repository's alone.
    fn order_repository(
        &mut self,
        source: &Source,
        base: &BaseImage,
        shard: Shard,
        config: &Config,
    ) -> Result<Result<Work>> {
        check_interrupt()?;
        let (name, imported) = match name_of_url(&source.repo) {
            Some(name) => (name, None),
            None => match source.read(false, &|text| (self.events)(Event::Note(text))) {
                Ok(given) => (given.imported.repository.name.clone(), Some(given.imported)),
                Err(error) => return Ok(Err(error)),
            },
        };
        let origin = match &imported {
            Some(Imported { tree, repository, folder, .. }) => Origin::Sent {
                tree: self.cluster.workspace.objects.save(tree)?,
                repository: repository.clone(),
                folder: folder.clone(),
            },
            None => Origin::Url { url: source.repo.clone(), rev: source.rev.clone() },
        };
        let families = || FAMILIES.iter().filter(|it| config.allows(it));
        let needs_history = families().any(|it| it.is_real());
        let input = self.send(
            &digest([serde_json::to_string(&(&origin, config))?]),
            Part::Repository { name: &name, with_tasks: families().any(|it| !it.is_divisible) },
            |archive, excerpt| {
                let Some(Imported { tree, history, .. }) = &imported else { return Ok(None) };
                history
                    .iter()
                    .filter(|_| needs_history)
                    .try_for_each(|it| it.copy_to(&archive.root.join(HISTORY)))?;
                excerpt.objects.save(tree).map(Some)
            },
        )?;
        let duty = Duty::Repository {
            config: config.clone().into(),
            base: base.clone(),
            origin: origin.into(),
            recipe: source.recipe.clone().map(Into::into),
            pull_requests: source.pull_requests.clone(),
            shard,
        };
        let image = self.image(base, None)?;
        self.order(&input, duty, &image).map(Ok)
    }

    fn take_repository(&self, end: Result<Work, Failed>) -> Result<Result<(String, Mix)>> {
        let (workspace, archive) = match end {
            Ok(work) => (self.cluster.workspace, self.result(&work)?),
            Err(failed) => return Ok(Err(anyhow!("its pods kept failing: {}", failed.reason))),
        };
        let theirs = archive.workspace()?;
        self.cluster.store.get_layers(&theirs, workspace, &self.cluster.cache)?;
        workspace.absorb(&theirs, Part::All)?;
        Ok(match archive.lines()?.next().context("a pod's result is empty")?? {
            Report::Made { repo, mix } => Ok((repo, *mix)),
            Report::Failed { error, is_bad_input, root } => {
                let error = error.replace(&root, &workspace.root().to_string_lossy());
                Err(if is_bad_input { BadInput(error).into() } else { anyhow!(error) })
            }
        })
    }
}
