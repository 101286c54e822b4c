//! `run` on a cluster: a pod sets up each repository, helpers decide ahead for it, and many share its `mutate` candidates.

use anyhow::{Context, Result, anyhow};
use swemill_cluster::{Failed, Work};
use swemill_families::FAMILIES;
use swemill_image::{Base, DEFAULT_BASE};
use swemill_model::Models;
use swemill_store::{Imported, Part, name_of_url};
use swemill_task::{BadInput, BaseImage, ModelStage, Shard, check_interrupt, digest};

use super::coordinator::Coordinator;
use super::order::{Duty, HISTORY, Origin, Report, RepositoryOrder};
use super::shards::Mutants;
use crate::config::Config;
use crate::mix::{Extent, Mix};
use crate::prepared::Portion;
use crate::run::Outcome;
use crate::source::Source;
use crate::statements::{StatementOptions, set_detail};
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
    pub statements: &'a StatementOptions,
    pub models: &'a Models<'a>,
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
        coordinator.models = Some(self.models);
        let outcome = |(repo, mix)| Outcome {
            repo,
            mix,
            statements: None,
            proposed_checks: None,
            model_usage: Default::default(),
            workspace_tasks: 0,
            tasks_file: workspace.tasks_file().display().to_string(),
        };
        let made = self.make(&mut coordinator, sources).and_then(|made| {
            let mut outcomes = Vec::from_iter(made.into_iter().map(|it| it.map(outcome)));
            let mut made = Vec::from_iter(outcomes.iter_mut().flatten());
            made.iter()
                .try_for_each(|it| set_detail(workspace, &it.mix.tasks, self.statements.detail))?;
            coordinator.write_all(&mut made, self.statements).map(|()| outcomes)
        });
        let (mut outcomes, workspace_tasks) = tasks_file::after(workspace, made)?;
        coordinator.cluster.finish()?;
        for outcome in outcomes.iter_mut().flatten() {
            outcome.workspace_tasks = workspace_tasks;
            outcome.model_usage = self.models.account();
        }
        Ok(outcomes)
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
            check_interrupt()?;
            orders.push(match source {
                Ok(source) => self.order(coordinator, &source, &base)?,
                Err(error) => Err(error),
            });
        }
        let sent = orders
            .iter()
            .flatten()
            .map(|it| coordinator.order_repository(&it.input, it.order.clone()));
        let sent = sent.collect::<Result<Vec<_>>>()?;
        let mut ends = coordinator.wait(&sent, "set-up")?.into_iter().flatten();
        let (mut made, mut large) = (Vec::new(), Vec::new());
        for order in orders {
            made.push(match order {
                Ok(mut order) => {
                    let end = ends.next().context("a set-up has no end")?;
                    order.order.helpers.extend(end.iter().map(Work::result));
                    let mut own = coordinator.take_repository(end)?;
                    let portions = own
                        .as_mut()
                        .map(|it| std::mem::take(&mut it.1.portions))
                        .unwrap_or_default();
                    large.extend((!portions.is_empty()).then_some((made.len(), order, portions)));
                    own
                }
                Err(error) => Err(error),
            });
        }
        if !large.is_empty() {
            let (places, large): (Vec<_>, _) =
                large.into_iter().map(|(at, order, portions)| (at, (order, portions))).unzip();
            for (at, end) in places.into_iter().zip(coordinator.make_with_helpers(large)?) {
                made[at] = coordinator.take_repository(end)?;
            }
        }
        let mut mutants = Vec::from_iter(
            made.iter_mut()
                .flatten()
                .filter_map(|(_, mix)| Some(Mutants::new(mix.deferred.take()?, self.shard, mix))),
        );
        coordinator.decide_all(&mut mutants, self.config)?;

        Ok(made)
    }

    /// The inner error is this repository's alone.
    fn order(
        &self,
        coordinator: &Coordinator<'_>,
        source: &Source,
        base: &BaseImage,
    ) -> Result<Result<Ordered>> {
        let has_agent = self.models.of(ModelStage::Setup).is_some();
        let (name, imported) = match name_of_url(&source.repo) {
            Some(name) => (name, None),
            None => match source.read(has_agent, &|text| self.resources.note(text)) {
                Ok(given) => (given.imported.repository.name.clone(), Some(given.imported)),
                Err(error) => return Ok(Err(error)),
            },
        };
        let origin = match &imported {
            Some(Imported { tree, repository, folder, .. }) => Origin::Sent {
                tree: self.resources.workspace.objects.save(tree)?,
                repository: repository.clone(),
                folder: folder.clone(),
            },
            None => Origin::Url { url: source.repo.clone(), rev: source.rev.clone() },
        };
        let families = || FAMILIES.iter().filter(|it| self.config.allows(it));
        let needs_history = families().any(|it| it.is_real());
        let input = coordinator.send(
            &digest([serde_json::to_string(&(&origin, self.config))?]),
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
        let order = RepositoryOrder {
            config: self.config.clone(),
            base: base.clone(),
            origin,
            recipe: source.recipe.clone(),
            pull_requests: source.pull_requests.clone(),
            shard: self.shard,
            extent: Extent::IfShort { seconds: coordinator.shard_seconds },
            helpers: Vec::new(),
        };
        Ok(Ok(Ordered { input, order }))
    }
}

/// A repository's order, with the key of its input.
struct Ordered {
    input: String,
    order: RepositoryOrder,
}

impl Coordinator<'_> {
    fn order_repository(&mut self, input: &str, order: RepositoryOrder) -> Result<Work> {
        let image = self.image(&order.base, None)?;
        self.order(input, Duty::Repository(order.into()), &image)
    }

    /// Gives the end of each repository's last pod. A helper that fails only leaves more to that one.
    fn make_with_helpers(
        &mut self,
        large: Vec<(Ordered, Vec<Portion>)>,
    ) -> Result<Vec<Result<Work, Failed>>> {
        let mut helpers = Vec::new();
        for (Ordered { input, order }, portions) in &large {
            for portion in portions {
                let extent = Extent::Only(portion.clone());
                helpers.push(
                    self.order_repository(input, RepositoryOrder { extent, ..order.clone() })?,
                );
            }
        }
        let mut ends = self.wait(&helpers, "helper")?.into_iter().flatten();
        let mut lasts = Vec::new();
        for (Ordered { input, mut order }, portions) in large {
            order
                .helpers
                .extend(ends.by_ref().take(portions.len()).flatten().map(|it| it.result()));
            lasts.push(
                self.order_repository(&input, RepositoryOrder { extent: Extent::All, ..order })?,
            );
        }
        Ok(self.wait(&lasts, "mix")?.into_iter().flatten().collect())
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
            Report::Made { repo, mix, tasks, .. } => Ok((repo, Mix { tasks, ..*mix })),
            Report::Failed { error, is_bad_input, root } => {
                let error = error.replace(&root, &workspace.root().to_string_lossy());
                Err(if is_bad_input { BadInput(error).into() } else { anyhow!(error) })
            }
        })
    }
}
