//! `run`, the main job: set up, propose, validate, and write the tasks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};
use serde::Serialize;
use swemill_environment::{EngineKind, license_of};
use swemill_gate::Gate;
use swemill_store::{Audits, Funnel};
use swemill_task::Family;

use super::inspect::{audit_text, baseline_text, funnel_text};
use crate::cli::Run;
use crate::families::changes::Changes;
use crate::families::{history, mirror, mutate};
use crate::job::Job;
use crate::output::{Output, counted, note};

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
        text.extend((self.workspace_tasks > 0).then(|| {
            format!("\n\n{} in {}", counted(self.workspace_tasks, "task"), self.tasks_file)
        }));
        text
    }
}

pub fn run(root: &Path, options: &Run, engine: EngineKind, output: Output) -> Result<()> {
    super::setup::each(root, &options.setup, engine, output, |job| {
        let mut outcome = Outcome { repo: job.name(), ..Outcome::default() };
        let default =
            if options.selection.candidates.is_some() { usize::MAX } else { DEFAULT_TASKS };
        let wanted = options.tasks.map_or(default, usize::from);
        make_tasks(job, wanted, options, &mut outcome)?;
        outcome.workspace_tasks = super::refresh_tasks_file(job.workspace)?;
        outcome.tasks_file = job.workspace.tasks_file().display().to_string();
        output.print(&outcome, || outcome.text())?;

        let has_changes = outcome.families.keys().any(|it| it.is_real());
        if outcome.workspace_tasks == 0 && has_changes {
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
        } else if outcome.funnel.tasks < wanted && options.selection.candidates.is_none() {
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
) -> Result<()> {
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
    for (done, family) in families.iter().enumerate() {
        let share = wanted.saturating_sub(outcome.funnel.tasks).div_ceil(families.len() - done);
        let funnel = match (family, &gate, &changes) {
            (Family::Mutate, Some(gate), _) => mutate::make(gate, share, options)?,
            (Family::Mirror, Some(gate), Some(changes)) => {
                mirror::make(job, gate, changes, share, options)?
            }
            (Family::History, _, Some(changes)) => {
                let (funnel, built) = history::make(job, changes, share, options)?;
                outcome.environments_built = built;
                funnel
            }
            _ => continue,
        };
        outcome.funnel.add(&funnel);
        outcome.families.insert(**family, funnel);
    }
    if let Some(gate) = &gate {
        outcome.audit = job.workspace.database.audits(&gate.testbed.environment.id)?;
    }
    Ok(())
}
