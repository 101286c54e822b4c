//! `run` on a cluster: a pod sets up each repository, and many share its `mutate` candidates.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};
use swemill_cluster::{Failed, Work};
use swemill_image::{Base, DEFAULT_BASE};
use swemill_sandbox::check_interrupt;
use swemill_store::{Imported, Part, Workspace, name_of_url};
use swemill_task::{BadInput, BaseImage, Family, Shard, digest, refuse};

use super::shards::Mutants;
use super::{Coordinator, Duty, HISTORY, Origin};
use crate::cli::{Run, Source};
use crate::commands::run::{Outcome, conclude};
use crate::commands::{refresh_tasks_file, setup};
use crate::families::mix::Mix;
use crate::output::{Output, note};

/// What a repository's pod has to say.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Made {
        repo: String,
        mix: Box<Mix>,
    },
    /// The repository's fault, or the user's. `root` is the workspace that the message names.
    Failed {
        error: String,
        is_bad_input: bool,
        root: String,
    },
}

/// The command line again, with only what decides the tasks. Orders are named by their content, so
/// a repeat with other flags for the cluster finds the same ones.
pub fn flags(options: &Run) -> Vec<String> {
    let Run { selection, changes, .. } = options;
    let confirm = if options.confirm == crate::cli::Confirm::Full { "full" } else { "audit" };
    let mut flags = vec![
        format!("--seed={}", selection.seed),
        format!("--confirm={confirm}"),
        format!("--strength-mutants={}", options.strength_mutants),
        format!("--hunk-runs={}", options.hunk_runs),
    ];
    flags.extend(selection.family.iter().map(|it| format!("--family={it}")));
    flags.extend(selection.candidates.map(|it| format!("--candidates={it}")));
    flags.extend(options.tasks.map(|it| format!("--tasks={it}")));
    flags.extend(options.license.as_ref().map(|it| format!("--license={it}")));
    flags.extend(options.setup.models.retry.then(|| "--retry".to_owned()));
    flags.extend(changes.flags());
    flags
}

pub fn run(root: &Path, options: &Run, output: Output) -> Result<()> {
    let needs_model = options.selection.family.iter().any(|it| it.needs().is_some());
    if options.setup.models.are_named()
        || needs_model
        || options.statements > Some(1)
        || options.example_issues.is_some()
    {
        refuse!(
            "no model is asked from a cluster. Make the tasks there, and repeat the command here with --base and --model to add its work."
        );
    }
    options.cluster.settings()?;
    let (list, shard) =
        setup::listed(&options.setup.source, options.shard.unwrap_or(Shard::WHOLE))?;
    let sources = list.as_deref().unwrap_or(std::slice::from_ref(&options.setup.source));
    let workspace = Workspace::create(root)?;
    let _claim = workspace.claim()?;
    let purpose = digest(sources.iter().map(|it| it.repo.clone()).chain([format!("{shard:?}")]));
    let mut coordinator = Coordinator::open(&workspace, &options.cluster, &purpose)?;
    let base = Base::find(
        &coordinator.cluster.cache,
        options.setup.base.as_deref().unwrap_or(DEFAULT_BASE),
        &note,
    )?;
    coordinator.cluster.depot.put_base(&base.id, &coordinator.cluster.cache)?;
    coordinator.image(&base, None)?;

    let mut orders = Vec::new();
    for source in sources {
        orders.push(coordinator.order_repository(source, &base, shard, options)?);
    }
    let sent = Vec::from_iter(orders.iter().flatten().cloned());
    let mut ends = coordinator.wait(&sent, "set-up")?.into_iter().flatten();
    let mut made = Vec::new();
    for order in orders {
        made.push(match order {
            Ok(_) => coordinator.take_repository(ends.next().context("a set-up has no end")?)?,
            Err(error) => Err(error),
        });
    }

    let mut mutants = Vec::from_iter(
        made.iter_mut()
            .flatten()
            .filter_map(|(_, mix)| Some(Mutants::new(mix.deferred.take()?, shard, mix))),
    );
    coordinator.decide_all(&mut mutants, options)?;

    let workspace_tasks = refresh_tasks_file(&workspace)?;
    coordinator.cluster.finish()?;
    let mut made = made.into_iter();
    let mut tell = |_: &Source| {
        let (repo, mix) = made.next().context("a repository has no end")??;
        let tasks_file = workspace.tasks_file().display().to_string();
        let outcome = Outcome {
            repo: &repo,
            mix,
            statements: None,
            model_usage: Default::default(),
            workspace_tasks,
            tasks_file,
        };
        conclude(&outcome, &workspace, shard.share(options.wanted()), options, output)
    };
    match &list {
        Some(list) => setup::each_of_list(list, output, tell),
        None => tell(&options.setup.source),
    }
}

impl Coordinator<'_> {
    /// The inner error is this repository's alone.
    fn order_repository(
        &mut self,
        source: &Source,
        base: &BaseImage,
        shard: Shard,
        options: &Run,
    ) -> Result<Result<Work>> {
        check_interrupt()?;
        let (flags, families) = (flags(options), &options.selection.family);
        let read = || match name_of_url(&source.repo) {
            Some(name) => anyhow::Ok((
                name,
                source.recipe.as_deref().map(setup::read_recipe).transpose()?,
                None,
            )),
            None => setup::read(source, false)
                .map(|it| (it.imported.repository.name.clone(), it.recipe, Some(it.imported))),
        };
        let (name, recipe, imported) = match read() {
            Ok(found) => found,
            Err(error) => return Ok(Err(error)),
        };
        let origin = match &imported {
            Some(Imported { tree, repository, folder, .. }) => Origin::Sent {
                tree: self.cluster.workspace.objects.save(tree)?,
                repository: repository.clone(),
                folder: folder.clone(),
            },
            None => Origin::Url { url: source.repo.clone(), rev: source.rev.clone() },
        };
        let needs_history = families.is_empty() || families.iter().any(|it: &Family| it.is_real());
        let input = self.send(
            &digest([serde_json::to_string(&(&origin, &flags))?]),
            Part::Repository { name: &name, with_tasks: *families != [Family::Mutate] },
            |parcel, excerpt| {
                let Some(Imported { tree, history, .. }) = &imported else { return Ok(None) };
                history
                    .iter()
                    .filter(|_| needs_history)
                    .try_for_each(|it| it.copy_to(&parcel.root.join(HISTORY)))?;
                excerpt.objects.save(tree).map(Some)
            },
        )?;
        let duty = Duty::Repository {
            flags,
            base: base.clone(),
            origin: origin.into(),
            recipe: recipe.map(Into::into),
            pull_requests: source.pull_requests.clone(),
            shard: (shard.index, shard.count),
        };
        let image = self.image(base, None)?;
        self.order(&input, duty, &image).map(Ok)
    }

    fn take_repository(&self, end: Result<Work, Failed>) -> Result<Result<(String, Mix)>> {
        let (workspace, parcel) = match end {
            Ok(work) => (self.cluster.workspace, self.result(&work)?),
            Err(failed) => return Ok(Err(anyhow!("its pods kept failing: {}", failed.reason))),
        };
        let theirs = parcel.workspace()?;
        self.cluster.depot.get_layers(&theirs, workspace, &self.cluster.cache)?;
        workspace.absorb(&theirs, Part::All)?;
        Ok(match parcel.lines()?.next().context("a pod's result is empty")?? {
            Report::Made { repo, mix } => Ok((repo, *mix)),
            Report::Failed { error, is_bad_input, root } => {
                let error = error.replace(&root, &workspace.root().to_string_lossy());
                Err(if is_bad_input { BadInput(error).into() } else { anyhow!(error) })
            }
        })
    }
}
