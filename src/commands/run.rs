//! `run`, the main job: set up, propose, prove, and write the tasks.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, bail};
use swemill_environment::EngineKind;
use swemill_families::{Material, find};
use swemill_gate::CHECKS;
use swemill_pipeline::cluster::ClusterRun;
use swemill_pipeline::{
    Config, Mix, Outcome, ProposedChecks, Registry, StatementOptions, Statements, Venue, upgrade,
};
use swemill_store::{Funnel, Workspace};
use swemill_task::{FamilyName, ModelStage, Rejection, Shard, counted, refuse};

use super::setup::{Repositories, each_of_list, listed};
use crate::cli::{Run, Source};
use crate::models::with_models;
use crate::output::{Output, note};
use crate::texts::{audit_text, funnel_text, reason_line};
use crate::{events, example_issues, repository_list};

pub fn run(root: &Path, options: &Run, engine: EngineKind, output: Output) -> Result<()> {
    let config = options.config();
    let shard = options.shard.unwrap_or(Shard::WHOLE);
    if shard.count > config.wanted()
        && !repository_list::is_list(options.setup.source.repo.as_ref())
    {
        refuse!("there are more shards than tasks. Pass a larger --tasks, or --candidates.");
    }
    let families = &options.selection.family;
    let count = options.statements.unwrap_or(1);
    let is_writing = count > 1 || options.example_issues.is_some() && count > 0;
    let mut needed = families
        .iter()
        .filter_map(|it| it.needs_model)
        .chain(is_writing.then_some(ModelStage::Issue));
    let settings = options.setup.models.settings(|stage| match stage {
        ModelStage::Setup | ModelStage::Checks => true,
        ModelStage::Rollout => false,
        ModelStage::Issue => count > 0,
        stage => families.is_empty() || families.iter().any(|it| it.name.as_str() == stage.name()),
    })?;
    if let Some(stage) = needed.find(|it| !settings.models.contains_key(it)) {
        refuse!("the stage `{stage}` needs a model. Name one with --model.");
    }
    let examples = options.example_issues.as_deref().map(example_issues::read).transpose()?;
    let statements = StatementOptions {
        count: count.into(),
        examples: examples.unwrap_or_default(),
        detail: options.statement_detail,
    };
    if (engine == EngineKind::Kubernetes || !options.cluster.dry_run)
        && let Venue::Cluster(cluster) = options.cluster.venue(engine)?
    {
        let workspace = &Workspace::create(root)?;
        return with_models(&options.setup.models, &settings, &workspace.database, |models| {
            let run = ClusterRun {
                resources: options.jobs.resources(workspace),
                options: &cluster,
                config: &config,
                base: options.setup.base.as_deref(),
                shard,
                statements: &statements,
                models,
            };
            on_cluster(run, options, output)
        });
    } else if options.cluster.dry_run {
        return super::estimate::estimate(options, settings, &statements, engine, output);
    }
    let has_upgraded = AtomicBool::new(false);
    Repositories { root, options: &options.setup, engine, shard }.each(&settings, output, |job| {
        // Once is enough for a list of repositories.
        if !has_upgraded.swap(true, Ordering::Relaxed) {
            job.workspace.record_config(&options.recorded)?;
            upgrade(options.jobs.resources(job.workspace), &Venue::Here(engine), CHECKS, |_| true)?;
        }
        let outcome = swemill_pipeline::run(
            job,
            &config,
            &statements,
            Registry::BUILT_IN,
            options.jobs.count(),
        )?;
        conclude(&outcome, job.workspace, &config, job.shard, output)
    })
}

fn on_cluster(run: ClusterRun<'_>, options: &Run, output: Output) -> Result<()> {
    let ClusterRun { resources, config, .. } = run;
    let (source, workspace) = (&options.setup.source, resources.workspace);
    let (list, shard) = listed(source, run.shard)?;
    let sources = list.as_deref().unwrap_or(std::slice::from_ref(source));
    if !options.cluster.dry_run {
        workspace.record_config(&options.recorded)?;
    }
    let venue = options.cluster.venue(EngineKind::Kubernetes)?;
    // Tasks that stand on the host cannot be verified there, which need not stop the run.
    if let Err(error) = upgrade(resources, &venue, CHECKS, |_| true) {
        swemill_task::check_interrupt()?;
        note(&format!("They keep their old checks: {error:#}"));
    }
    let run = ClusterRun { shard, ..run };
    let mut outcomes = run.run(sources.iter().map(Source::with_recipe).collect())?.into_iter();
    let mut tell = |_: &Source| {
        let outcome = outcomes.next().context("a repository has no end")??;
        conclude(&outcome, workspace, config, shard, output)
    };
    match &list {
        Some(list) => each_of_list(list, output, tell),
        None => tell(source),
    }
}

/// Prints what a repository has come to, and fails if the workspace has no task.
fn conclude(
    outcome: &Outcome,
    workspace: &Workspace,
    config: &Config,
    shard: Shard,
    output: Output,
) -> Result<()> {
    events::finish();
    output.print(outcome, || text(outcome))?;

    crate::notices::tell_of_leaks(workspace)?;
    let families = Vec::from_iter(outcome.mix.families.keys().flat_map(|it| find(it.as_str())));
    let has_changes = families.iter().all(|it| it.is_real());
    let is_open = outcome.mix.funnel.rejected.keys().any(|it| it.is_open());
    if outcome.workspace_tasks == 0 && !workspace.database.task_ids(false)?.is_empty() {
        return Ok(());
    } else if outcome.workspace_tasks == 0 && is_open {
        bail!("there is no task yet, since the model has not answered");
    } else if outcome.workspace_tasks == 0 && has_changes {
        bail!(
            "no change became a task. The reasons are above, and `swemill changes` has them for each."
        );
    } else if outcome.workspace_tasks == 0 && outcome.mix.funnel.candidates == 0 {
        let lack = if families.iter().any(|it| it.is_divisible) {
            "nothing to mutate"
        } else {
            "no candidate, which can be for want of other modules or of tests that tell bugs apart"
        };
        bail!(
            "there is {lack}. Check `paths.source` in {}.",
            workspace.recipe_file(&outcome.repo).display()
        );
    } else if outcome.workspace_tasks == 0 {
        bail!(
            "no candidate became a task. The reasons are above; more --candidates or another --seed may give some."
        );
    } else if outcome.mix.funnel.tasks < shard.share(config.wanted())
        && config.candidates.is_none()
        && !is_open
    {
        note("Every candidate has been tried.");
    }
    Ok(())
}

fn text(outcome: &Outcome) -> String {
    let Outcome { mix, statements, proposed_checks, workspace_tasks, tasks_file, .. } = outcome;
    let mut text = mix_text(mix);
    text.extend(statements.as_ref().map(|it| format!("\n\n{}", statements_text(it))));
    text.extend(proposed_checks.as_ref().map(|it| format!("\n\n{}", checks_text(it))));
    text.extend(
        (*workspace_tasks > 0)
            .then(|| format!("\n\n{} in {tasks_file}", counted(*workspace_tasks, "task"))),
    );
    text
}

fn mix_text(mix: &Mix) -> String {
    let commits = counted(mix.commits, "commit");
    let one = |(family, funnel): (&FamilyName, &Funnel)| {
        let title = match find(family.as_str()).map_or(Material::Tree, |it| it.material) {
            Material::History => {
                format!(
                    "{family}: {commits}, {} built\n",
                    counted(mix.environments_built, "environment")
                )
            }
            Material::TreeAndHistory => format!("{family}: {commits}\n"),
            Material::Tree if mix.families.len() > 1 => format!("{family}:\n"),
            Material::Tree => String::new(),
        };
        title + &funnel_text(funnel)
    };
    let shown = mix.families.iter().filter(|it| it.1.candidates > 0 || mix.families.len() == 1);
    let shares =
        Vec::from_iter(mix.families.iter().map(|(family, it)| format!("{} {family}", it.tasks)));
    let total = (shares.len() > 1).then(|| format!("\n\nMix: {}", shares.join(", ")));
    Vec::from_iter(shown.map(one)).join("\n\n")
        + &audit_text(&mix.audit)
        + &total.unwrap_or_default()
}

fn reasons_text(rejected: &BTreeMap<Rejection, usize>) -> String {
    rejected.iter().map(|(reason, count)| format!("\n{}", reason_line(*reason, *count))).collect()
}

fn statements_text(Statements { written, rejected }: &Statements) -> String {
    let asked = written + rejected.values().sum::<usize>();
    format!(
        "{asked:>7} statements asked of the model{}\n{written:>7} written",
        reasons_text(rejected)
    )
}

fn checks_text(ProposedChecks { strengthened, rejected }: &ProposedChecks) -> String {
    let asked = strengthened + rejected.values().sum::<usize>();
    format!(
        "{asked:>7} tasks for which the model was asked for inputs{}\n{strengthened:>7} have checks with its inputs",
        reasons_text(rejected)
    )
}
