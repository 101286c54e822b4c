//! Shares a run out among families.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use swemill_environment::license_of;
use swemill_gate::Gate;
use swemill_sandbox::check_interrupt;
use swemill_store::{Audits, Funnel};
use swemill_task::{EnvironmentId, Family, Shard, Stage, TaskId};

use super::changes::Changes;
use super::validator::Validator;
use super::{Made, Quota, build, combine, functions, history, mirror, mutate, ripple};
use crate::cli::Run;
use crate::commands::inspect::{audit_text, baseline_text, funnel_text};
use crate::job::Job;
use crate::output::{counted, note};

/// The scarcest first, since what one cannot make falls to those after it. With each, how many
/// candidates it may try for a task in a mix that the user did not choose.
const ORDER: [(Family, usize); 8] = [
    (Family::History, 2),
    (Family::Build, 3),
    (Family::Mirror, 10),
    (Family::Ripple, 15),
    (Family::Rewrite, 5),
    (Family::Modify, 5),
    // It takes the bugs of the two before it.
    (Family::Combine, 2),
    (Family::Mutate, usize::MAX),
];

/// The share of `mutate`, where that is left to other pods.
#[derive(Serialize, Deserialize)]
pub struct Deferred {
    pub environment: EnvironmentId,
    pub tasks: usize,
    pub candidates: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Mix {
    /// Of all the families together.
    #[serde(flatten)]
    pub funnel: Funnel,
    pub families: BTreeMap<Family, Funnel>,
    /// How many were looked at for real changes, and how many environments those took.
    commits: usize,
    environments_built: usize,
    /// Of the whole environment.
    #[serde(skip_deserializing)]
    pub audit: Audits,
    #[serde(skip)]
    pub tasks: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred: Option<Deferred>,
}

impl Mix {
    pub fn text(&self) -> String {
        let one = |(family, funnel): (&Family, &Funnel)| {
            let commits = counted(self.commits, "commit");
            let title = match family {
                Family::History => format!(
                    "{family}: {commits}, {} built\n",
                    counted(self.environments_built, "environment")
                ),
                Family::Mirror => format!("{family}: {commits}\n"),
                _ if self.families.len() > 1 => format!("{family}:\n"),
                _ => String::new(),
            };
            title + &funnel_text(funnel)
        };
        let shown =
            self.families.iter().filter(|it| it.1.candidates > 0 || self.families.len() == 1);
        let shares = Vec::from_iter(
            self.families.iter().map(|(family, it)| format!("{} {family}", it.tasks)),
        );
        let mix = (shares.len() > 1).then(|| format!("\n\nMix: {}", shares.join(", ")));
        Vec::from_iter(shown.map(one)).join("\n\n")
            + &audit_text(&self.audit)
            + &mix.unwrap_or_default()
    }

    /// The families share `--tasks`, and `--candidates`, evenly.
    pub fn make(job: &Job<'_>, options: &Run, defers: bool) -> Result<Self> {
        let wanted = job.shard.share(options.wanted());
        let (chosen, mut mix) = (&options.selection.family, Self::default());
        let is_mixed = chosen.is_empty();
        let is_wanted = |it: Family| {
            if is_mixed {
                it.needs().is_none_or(|it| job.models.of(it).is_some())
            } else {
                chosen.contains(&it)
            }
        };
        let mut families = Vec::from_iter(ORDER.into_iter().filter(|it| is_wanted(it.0)));
        let is_on_this_tree = families.iter().any(|it| it.0 != Family::History);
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
        let takes_history = families.iter().any(|it| it.0.is_real())
            && (!is_mixed || Changes::can_be_found(&job.given)?);
        let changes =
            takes_history.then(|| Changes::find(&job.given, &options.changes)).transpose()?;
        let changes = changes.filter(|it| !is_mixed || it.found.iter().any(|it| it.split.is_ok()));
        families.retain(|it| changes.is_some() || !it.0.is_real());
        mix.commits = changes.as_ref().map_or(0, |it| it.commits);
        let gate = is_on_this_tree.then(|| Gate::new(job.set_up()?)).transpose()?;
        if let Some(gate) = &gate {
            note(&format!("{}: {}", job.name(), baseline_text(&gate.testbed.environment.baseline)));
        }

        let (mut all, mut room) = (Made::default(), options.selection.most());
        for (done, (family, patience)) in families.iter().copied().enumerate() {
            // Of a small mix, the families that are quickest get most.
            let share = |whole: usize| {
                if is_mixed {
                    whole / (families.len() - done)
                } else {
                    whole.div_ceil(families.len() - done)
                }
            };
            // Where a family's share is less than a task for each shard, other shards get those of the next.
            let (lacking, Shard { index, count }) = (all.lacking(wanted), job.shard);
            let tasks = Shard { index: (index + done * count / families.len()) % count, count }
                .share(share(lacking.saturating_mul(count)))
                .min(lacking);
            let quota = Quota {
                tasks,
                candidates: share(room).min(if is_mixed {
                    tasks.saturating_mul(patience).saturating_mul(job.shard.count)
                } else {
                    usize::MAX
                }),
                is_mixed,
                shard: job.shard,
            };
            let Made { funnel, tasks, passed_over } = match (family, &gate, &changes) {
                _ if quota.tasks.min(quota.candidates) == 0 => Made::default(),
                (family, Some(gate), _) if let Some(stage) = family.needs() => {
                    functions::make(gate, job.models, (family, stage), quota, options)?
                }
                (Family::Mutate, Some(gate), _) if defers => {
                    // The coverage is taken once, for all the pods.
                    Validator::open(gate, options)?;
                    mix.deferred = Some(Deferred {
                        environment: gate.testbed.environment.id.clone(),
                        tasks: quota.tasks,
                        candidates: quota.candidates,
                    });
                    continue;
                }
                (Family::Mutate, Some(gate), _) => mutate::make(gate, quota, options)?,
                (Family::Combine, Some(gate), _) => combine::make(gate, quota, options)?,
                (Family::Ripple, Some(gate), _) => ripple::make(gate, job.models, quota, options)?,
                (Family::Build, Some(gate), _) => build::make(gate, quota, options)?,
                (Family::Mirror, Some(gate), Some(changes)) => {
                    mirror::make(job, gate, changes, quota, options)?
                }
                (Family::History, _, Some(changes)) => {
                    let (made, built) = history::make(job, changes, quota, options)?;
                    mix.environments_built = built;
                    made
                }
                _ => continue,
            };
            check_interrupt()?;
            // A commit that changes no test or no source was never a candidate.
            room = room
                .saturating_sub(funnel.stages.get(&Stage::Filtered).unwrap_or(&0) + passed_over);
            all.funnel.add(&funnel);
            all.tasks.extend(tasks);
            mix.families.insert(family, funnel);
        }
        if let Some(gate) = &gate {
            mix.audit = job.workspace.database.audits(&gate.testbed.environment.id)?;
        }
        Ok(Self { funnel: all.funnel, tasks: all.tasks, ..mix })
    }
}
