//! `run`, the main job: set up, propose, validate, and write the tasks.

use std::ops::ControlFlow;
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;
use swemill_environment::EngineKind;
use swemill_gate::Gate;
use swemill_statement::Writer;
use swemill_store::Funnel;
use swemill_task::{Candidate, Environment};

use super::inspect::{baseline_text, funnel_text};
use crate::cli::Run;
use crate::output::{Output, counted, note};
use crate::pool;
use crate::progress::Progress;

const DEFAULT_TASKS: usize = 100;

#[derive(Serialize)]
struct Outcome<'a> {
    repo: &'a str,
    #[serde(flatten)]
    funnel: &'a Funnel,
    workspace_tasks: usize,
    tasks_file: &'a str,
}

pub fn run(root: &Path, options: &Run, engine: EngineKind, output: Output) -> Result<()> {
    super::setup::each(root, &options.setup, engine, output, |testbed| {
        make_tasks(&Gate::new(testbed)?, options, output)
    })
}

fn make_tasks(gate: &Gate<'_>, options: &Run, output: Output) -> Result<()> {
    let workspace = gate.testbed.workspace;
    let Environment { repository, recipe, baseline, .. } = &gate.testbed.environment;
    note(&format!("{}: {}", repository.name, baseline_text(baseline)));

    let candidates = super::candidates::select(
        &options.selection,
        &gate.testbed.solved,
        &workspace.objects,
        recipe,
    )?;
    let default = if options.selection.candidates.is_some() { usize::MAX } else { DEFAULT_TASKS };
    let wanted = options.tasks.map_or(default, usize::from);
    let funnel = validate(gate, &candidates, wanted, options.jobs.count())?;

    let workspace_tasks = super::refresh_tasks_file(workspace)?;
    let file = workspace.tasks_file().display().to_string();
    let outcome =
        Outcome { repo: &repository.name, funnel: &funnel, workspace_tasks, tasks_file: &file };
    output.print(&outcome, || match workspace_tasks {
        0 => funnel_text(&funnel),
        count => format!("{}\n\n{} in {file}", funnel_text(&funnel), counted(count, "task")),
    })?;
    if workspace_tasks == 0 && candidates.is_empty() {
        bail!(
            "there is nothing to mutate. Check `paths.source` in {}.",
            workspace.recipe_file(&repository.name).display()
        );
    } else if workspace_tasks == 0 {
        bail!(
            "no candidate became a task. The reasons are above; more --candidates or another --seed may give some."
        );
    } else if funnel.tasks < wanted && options.selection.candidates.is_none() {
        note("Every candidate has been tried.");
    }
    Ok(())
}

/// Decides candidates in their order, so that any interruption or number of jobs gives the same tasks.
fn validate(
    gate: &Gate<'_>,
    candidates: &[Candidate],
    wanted: usize,
    jobs: usize,
) -> Result<Funnel> {
    let (testbed, workspace) = (&gate.testbed, gate.testbed.workspace);
    let environment = &testbed.environment;
    let decided = workspace.database.decisions(&environment.id)?;
    let mut funnel = Funnel::default();
    for rejection in candidates.iter().map_while(|candidate| decided.get(&candidate.id)) {
        funnel.count(*rejection);
        if funnel.tasks == wanted {
            return Ok(funnel);
        }
    }
    let share = |funnel: &Funnel| {
        (funnel.tasks as f64 / wanted as f64)
            .max(funnel.candidates as f64 / candidates.len() as f64)
    };
    let writer = Writer::new(
        &environment.repository.name,
        &environment.recipe,
        &testbed.solved,
        &testbed.layout,
        &workspace.objects,
    )?;
    let mut progress = Progress::new();
    progress.skip_to(share(&funnel));
    pool::in_order(
        &candidates[funnel.candidates..],
        jobs,
        |candidate| {
            let is_new = !decided.contains_key(&candidate.id);
            let validate = || {
                gate.validate(candidate, &|tree, failures, answer| {
                    writer.write(candidate.id.as_str(), tree, failures, answer)
                })
            };
            is_new.then(validate).transpose()
        },
        |candidate, decision| {
            if let Some(decision) = &decision {
                workspace.database.decide(&environment.id, candidate, decision)?;
            }
            funnel.count(decision.map_or_else(
                || decided[&candidate.id],
                |it| it.err().map(|rejected| rejected.reason),
            ));
            progress.update(
                share(&funnel),
                &format!(
                    "{} from {}",
                    counted(funnel.tasks, "task"),
                    counted(funnel.candidates, "candidate")
                ),
            );
            Ok(if funnel.tasks == wanted {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        },
    )?;
    Ok(funnel)
}
