//! `run`, the main job: set up, propose, validate, and write the tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;
use swemill_environment::{EngineKind, license_of};
use swemill_gate::Gate;
use swemill_model::Account;
use swemill_store::{Audits, Funnel};
use swemill_task::{Family, ModelStage, TaskId, refuse};

use super::inspect::{audit_text, baseline_text, funnel_text};
use crate::cli::Run;
use crate::families::changes::Changes;
use crate::families::{Made, functions, history, mirror, mutate};
use crate::job::Job;
use crate::output::{Output, counted, note};
use crate::statements::{self, Statements};

const DEFAULT_TASKS: usize = 100;

#[derive(Default, Serialize)]
struct Outcome<'a> {
    repo: &'a str,
    /// Of all the families together.
    #[serde(flatten)]
    funnel: Funnel,
    families: BTreeMap<Family, Funnel>,
    /// How many were looked at for real changes, and how many environments those took.
    commits: usize,
    environments_built: usize,
    /// Of the whole environment.
    audit: Audits,
    /// Null with no model.
    statements: Option<Statements>,
    /// Of the whole command so far.
    model_usage: Account,
    workspace_tasks: usize,
    tasks_file: String,
}

impl Outcome<'_> {
    fn text(&self) -> String {
        let one = |(family, funnel): (&Family, &Funnel)| {
            let title = match family {
                Family::History => format!(
                    "{family}: {}, {} built\n",
                    counted(self.commits, "commit"),
                    counted(self.environments_built, "environment")
                ),
                Family::Mirror => format!("{family}: {}\n", counted(self.commits, "commit")),
                _ if self.families.len() > 1 => format!("{family}:\n"),
                _ => String::new(),
            };
            title + &funnel_text(funnel)
        };
        let mut text =
            Vec::from_iter(self.families.iter().map(one)).join("\n\n") + &audit_text(&self.audit);
        text.extend(self.statements.as_ref().map(|it| format!("\n\n{}", it.text())));
        text.extend((self.workspace_tasks > 0).then(|| {
            format!("\n\n{} in {}", counted(self.workspace_tasks, "task"), self.tasks_file)
        }));
        text
    }
}

pub fn run(root: &Path, options: &Run, engine: EngineKind, output: Output) -> Result<()> {
    let (families, count) = (&options.selection.family, options.statements.unwrap_or(1));
    let settings = options.setup.models.settings(|stage| match stage {
        ModelStage::Setup => true,
        ModelStage::Issue => count > 0,
        stage => families.iter().any(|it| it.name() == stage.name()),
    })?;
    let is_writing = options.statements.is_some_and(|it| it > 1)
        || options.example_issues.is_some() && count > 0;
    let mut needed =
        families.iter().filter_map(|it| it.needs()).chain(is_writing.then_some(ModelStage::Issue));
    if let Some(stage) = needed.find(|it| !settings.models.contains_key(it)) {
        refuse!("the stage `{stage}` needs a model. Name one with --model.");
    }
    let examples = options
        .example_issues
        .as_deref()
        .map(statements::examples)
        .transpose()?
        .unwrap_or_default();
    super::setup::each(root, (&options.setup, &settings), engine, output, |job| {
        let mut outcome = Outcome { repo: job.name(), ..Outcome::default() };
        let default =
            if options.selection.candidates.is_some() { usize::MAX } else { DEFAULT_TASKS };
        let wanted = options.tasks.map_or(default, usize::from);
        let tasks = make_tasks(job, wanted, options, &mut outcome)?;
        let write =
            |_| statements::write(job, &tasks, count.into(), &examples, options.jobs.count());
        outcome.statements = job.models.of(ModelStage::Issue).map(write).transpose()?;
        outcome.model_usage = job.models.account();
        outcome.workspace_tasks = super::refresh_tasks_file(job.workspace)?;
        outcome.tasks_file = job.workspace.tasks_file().display().to_string();
        output.print(&outcome, || outcome.text())?;

        let has_changes = outcome.families.keys().any(|it| it.is_real());
        let is_open = outcome.funnel.rejected.keys().any(|it| it.is_open());
        if outcome.workspace_tasks == 0 && is_open {
            bail!("there is no task yet, since the model has not answered");
        } else if outcome.workspace_tasks == 0 && has_changes {
            bail!(
                "no change became a task. The reasons are above, and `swemill changes` has them for each."
            );
        } else if outcome.workspace_tasks == 0 && outcome.funnel.candidates == 0 {
            bail!(
                "there is nothing to mutate. Check `paths.source` in {}.",
                job.workspace.recipe_file(job.name()).display()
            );
        } else if outcome.workspace_tasks == 0 {
            bail!(
                "no candidate became a task. The reasons are above; more --candidates or another --seed may give some."
            );
        } else if outcome.funnel.tasks < wanted
            && options.selection.candidates.is_none()
            && !is_open
        {
            note("Every candidate has been tried.");
        }
        Ok(())
    })
}

/// The families share `wanted` evenly, and what one cannot make falls to those after it.
fn make_tasks(
    job: &Job<'_>,
    wanted: usize,
    options: &Run,
    outcome: &mut Outcome<'_>,
) -> Result<Vec<TaskId>> {
    // The family that has most to give comes last.
    let families = Vec::from_iter(BTreeSet::from_iter(&options.selection.family).into_iter().rev());
    let is_on_this_tree = families.iter().any(|it| **it != Family::History);
    if let Some(allowed) = options.license.as_ref().filter(|_| is_on_this_tree) {
        let license = license_of(&job.given.imported, &job.given.likely_recipe()?)?;
        if !allowed.allows(license.as_deref()) {
            bail!(
                "the licence of {} is {}, which --license does not allow",
                job.name(),
                license.as_deref().unwrap_or("not known")
            );
        }
    }
    let changes = families
        .iter()
        .any(|it| it.is_real())
        .then(|| Changes::find(&job.given, &options.changes))
        .transpose()?;
    outcome.commits = changes.as_ref().map_or(0, |it| it.commits);
    let gate = is_on_this_tree.then(|| Gate::new(job.set_up()?)).transpose()?;
    if let Some(gate) = &gate {
        note(&format!("{}: {}", job.name(), baseline_text(&gate.testbed.environment.baseline)));
    }
    let mut all = Made::default();
    for (done, family) in families.iter().enumerate() {
        let share = all.lacking(wanted).div_ceil(families.len() - done);
        let Made { funnel, tasks } = match (family, &gate, &changes) {
            (family, Some(gate), _) if let Some(stage) = family.needs() => {
                functions::make(gate, job.models, (**family, stage), share, options)?
            }
            (Family::Mutate, Some(gate), _) => mutate::make(gate, share, options)?,
            (Family::Mirror, Some(gate), Some(changes)) => {
                mirror::make(job, gate, changes, share, options)?
            }
            (Family::History, _, Some(changes)) => {
                let (made, built) = history::make(job, changes, share, options)?;
                outcome.environments_built = built;
                made
            }
            _ => continue,
        };
        all.funnel.add(&funnel);
        all.tasks.extend(tasks);
        outcome.families.insert(**family, funnel);
    }
    if let Some(gate) = &gate {
        outcome.audit = job.workspace.database.audits(&gate.testbed.environment.id)?;
    }
    outcome.funnel = all.funnel;
    Ok(all.tasks)
}
