//! What a run would make and cost, going by a small one.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use swemill_families::{FAMILIES, Job};
use swemill_store::{Funnel, folder_bytes};
use swemill_task::{FamilyName, InMemory, Usage};

use crate::config::{Config, Registry};
use crate::statements::StatementOptions;
use crate::{run, set_up};

/// How many tasks the sample has after its first, and how many candidates it tries for each at most.
const SAMPLE: (usize, usize) = (7, 10);

#[derive(Serialize)]
pub struct Estimate {
    pub repo: String,
    pub sample: BTreeMap<FamilyName, Funnel>,
    /// How many candidates the families have that can list theirs.
    pub listed: BTreeMap<FamilyName, usize>,
    pub tasks: usize,
    /// With the set-up.
    pub seconds: f64,
    pub bytes: u64,
    /// The output is the most that the answers may have.
    pub model_usage: Usage,
}

/// `job` has a workspace that is thrown away, and models that send nothing.
pub fn estimate(
    job: &Job<'_>,
    config: &Config,
    statements: &StatementOptions,
    jobs: usize,
) -> Result<Estimate> {
    let started = Instant::now();
    let recipe = set_up(job)?.environment.recipe.clone();
    let sample = |tasks: usize| {
        let candidates = config.candidates.unwrap_or(usize::MAX).min(SAMPLE.0 * SAMPLE.1);
        let (tasks, candidates) = (Some(tasks.min(config.wanted())), Some(candidates));
        let config = Config { tasks, candidates, ..config.clone() };
        let mix = run(job, &config, statements, Registry::BUILT_IN, jobs)?.mix;
        anyhow::Ok((
            mix,
            started.elapsed().as_secs_f64(),
            folder_bytes(job.workspace.root()) as f64,
        ))
    };
    // The first task pays for the coverage, which no later one does.
    let (first, all) = (sample(1)?, sample(1 + SAMPLE.0)?);
    let Funnel { tasks: made, candidates: tried, .. } = all.0.funnel;
    let mut listed = BTreeMap::new();
    for family in FAMILIES.iter().filter(|it| config.allows(it) && it.is_divisible) {
        let list = family
            .preview
            .map(|it| it(&job.given.imported.tree, &InMemory, &recipe, config.options.seed));
        listed.extend(list.transpose()?.map(|it| (family.name.clone(), it.len())));
    }
    let yielded = |candidates: usize| candidates.saturating_mul(made) / tried.max(1);
    let supply = Some(listed.values().sum()).filter(|_| !listed.is_empty());
    let most = config.candidates.into_iter().chain(supply).min().map_or(usize::MAX, yielded);
    let tasks = if made == 0 { 0 } else { config.wanted().min(most).max(made) };
    let more = (tasks - made) as f64 / made.saturating_sub(first.0.funnel.tasks).max(1) as f64;
    let (asked, times) = (job.models.pending_usage(), tasks.max(1) as f64 / made.max(1) as f64);
    let scaled = |count: u64| (count as f64 * times) as u64;
    Ok(Estimate {
        repo: job.name().to_owned(),
        sample: all.0.families,
        listed,
        tasks,
        seconds: (all.1 + (all.1 - first.1) * more).round(),
        bytes: (all.2 + (all.2 - first.2).max(0.0) * more) as u64,
        model_usage: Usage {
            requests: scaled(asked.requests),
            input_tokens: scaled(asked.input_tokens),
            output_tokens: scaled(asked.output_tokens),
            cost: asked.cost.map(|it| it * times),
            ..asked
        },
    })
}
