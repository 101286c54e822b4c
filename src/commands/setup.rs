//! `setup`, and the walk over the user's repositories that `run` and `label` share.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_families::Job;
use swemill_model::Settings;
use swemill_pipeline::{base_image, set_up};
use swemill_store::{Workspace, redacted};
use swemill_task::{ModelStage, Shard, check_interrupt};

use super::inspect::Overview;
use crate::cli::{Setup, Source};
use crate::models::with_models;
use crate::output::{Output, note};
use crate::{events, repository_list};

pub fn setup(root: &Path, options: &Setup, engine: EngineKind, output: Output) -> Result<()> {
    let settings = options.models.settings(|it| it == ModelStage::Setup)?;
    Repositories { root, options, engine, shard: Shard::WHOLE }.each(&settings, output, |job| {
        let testbed = set_up(job)?;
        let overview = Overview::new(testbed.workspace, &testbed.environment)?;
        output.print(&overview, || overview.text())
    })
}

/// The repositories, if `source` is a list, and the part of each one's candidates to take. Shards
/// divide a list that has enough for all, so that each repository is set up once.
pub fn listed(source: &Source, shard: Shard) -> Result<(Option<Vec<Source>>, Shard)> {
    let path = Path::new(&source.repo);
    Ok(
        match repository_list::is_list(path)
            .then(|| repository_list::read(path, source))
            .transpose()?
        {
            Some(list) if list.len() >= shard.count => (
                Some(list.into_iter().skip(shard.index).step_by(shard.count).collect()),
                Shard::WHOLE,
            ),
            list => (list, shard),
        },
    )
}

/// One repository, or a list of them.
pub struct Repositories<'a> {
    /// The workspace's folder.
    pub root: &'a Path,
    pub options: &'a Setup,
    pub engine: EngineKind,
    pub shard: Shard,
}

impl Repositories<'_> {
    /// Reads each and hands it to `work`. In a list, one that fails is reported and the rest go on.
    pub fn each(
        &self,
        settings: &Settings,
        output: Output,
        work: impl Fn(&Job<'_>) -> Result<()>,
    ) -> Result<()> {
        let options = self.options;
        let (list, shard) = listed(&options.source, self.shard)?;
        let has_agent = settings.models.contains_key(&ModelStage::Setup);
        let read = |source: &Source| source.with_recipe()?.read(has_agent, &note);
        let single = list.is_none().then(|| read(&options.source)).transpose()?;
        let workspace = &Workspace::create(self.root)?;
        let _claim = workspace.claim()?;
        let host = &Host::open(self.engine, &note)?;
        let base = base_image(host, options.base.as_deref(), &note)?;
        with_models(&options.models, settings, &workspace.database, |models| {
            let one = |given| {
                work(&Job {
                    host,
                    workspace,
                    base: base.clone(),
                    given,
                    models,
                    shard,
                    events: &events::draw,
                })
            };
            match list {
                Some(list) => each_of_list(&list, output, |source| read(source).and_then(one)),
                None => single.map_or(Ok(()), one),
            }
        })
    }
}

pub fn each_of_list(
    list: &[Source],
    output: Output,
    mut work: impl FnMut(&Source) -> Result<()>,
) -> Result<()> {
    let mut failures = Vec::new();
    for (number, source) in list.iter().enumerate() {
        let name = redacted(&source.repo);
        note(&format!("[{}/{}] {name}", number + 1, list.len()));
        if let Err(error) = work(source) {
            check_interrupt()?;
            let error = format!("{error:#}");
            output
                .print(&json!({ "source": name, "error": error }), || format!("{name}: {error}"))?;
            failures.push(format!("\n  {name}: {}", error.lines().next().unwrap_or_default()));
        }
    }
    output.remark(&format!(
        "\n{} of {} succeeded{}",
        list.len() - failures.len(),
        list.len(),
        failures.concat()
    ))?;
    anyhow::ensure!(failures.len() < list.len(), "no repository of the list succeeded");
    Ok(())
}
