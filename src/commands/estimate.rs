//! `run --dry-run` on this machine: what the run would make and cost.

use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{HumanBytes, HumanDuration};
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_families::Job;
use swemill_model::{Models, Settings};
use swemill_pipeline::{Estimate, StatementOptions, base_image};
use swemill_store::Workspace;
use swemill_task::{Shard, counted};

use super::setup::listed;
use crate::cli::Run;
use crate::events;
use crate::models::usage_text;
use crate::output::{Output, note};

/// Of a list, the first repository stands for all.
pub fn estimate(
    options: &Run,
    settings: Settings,
    statements: &StatementOptions,
    engine: EngineKind,
    output: Output,
) -> Result<()> {
    let (list, shard) = listed(&options.setup.source, options.shard.unwrap_or(Shard::WHOLE))?;
    let sources = list.as_deref().unwrap_or(std::slice::from_ref(&options.setup.source));
    let given = sources.first().context("the list is empty")?.with_recipe()?.read(false, &note)?;
    let (host, settings) = (&Host::open(engine, &note)?, Settings { is_batch: true, ..settings });
    let folder = host.cache.scratch()?;
    let workspace = &Workspace::create(&folder.join("sample"))?;
    let base = base_image(host, options.setup.base.as_deref(), &note)?;
    let models = &Models::new(&settings, &workspace.database, &note);
    note("Making a few tasks to go by. They are not kept, and nothing is sent to a model.");
    let job = Job { host, workspace, base, given, models, shard, events: &events::draw };
    let one =
        swemill_pipeline::estimate(&job, &options.config(), statements, options.jobs.count())?;
    events::finish();
    let mut row = serde_json::to_value(&one)?;
    row["repositories"] = json!(sources.len());
    output.print(&row, || text(&one, sources.len()))
}

fn text(one: &Estimate, repositories: usize) -> String {
    let mut text = format!("A sample of {}:\n", one.repo);
    for (family, funnel) in &one.sample {
        let all = one.listed.get(family).map_or(String::new(), |it| format!(", of {it} in all"));
        text += &format!(
            "  {family:<8} {} from {}{all}\n",
            counted(funnel.tasks, "task"),
            counted(funnel.candidates, "candidate")
        );
    }
    let (time, disk) = (
        Duration::from_secs_f64(one.seconds * repositories as f64),
        one.bytes * repositories as u64,
    );
    let whole = if repositories > 1 {
        format!("{repositories} such repositories")
    } else {
        "The run".to_owned()
    };
    text += &format!(
        "{whole} would give about {}, in about {}, and take about {} beside the shared toolchains.",
        counted(one.tasks.saturating_mul(repositories), "task"),
        HumanDuration(time),
        HumanBytes(disk)
    );
    if one.model_usage.requests > 0 {
        let usage = usage_text(&one.model_usage);
        text += &format!(
            "\nModels, for each repository, if each answer is as long as --max-tokens allows and none is asked for twice: {usage}"
        );
    }
    text
}
