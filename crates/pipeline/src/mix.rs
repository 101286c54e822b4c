//! Shares a run out among families.

use std::collections::BTreeMap;
use std::iter::repeat;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};
use swemill_environment::license_of;
use swemill_families::history::Changes;
use swemill_families::{Base, Inputs, Job, Material, Quota, Registration};
use swemill_gate::Gate;
use swemill_store::{Audits, Funnel};
use swemill_task::{
    Confirmation, EnvironmentId, Event, FamilyName, Shard, TaskId, check_interrupt,
};

use crate::base::SharedBase;
use crate::config::{Config, Registry};
use crate::decision_log::{DecisionLog, Made};
use crate::prepared::{Portion, Prepared};
use crate::records::{Records, Scope};
use crate::scheduler::Scheduler;
use crate::setup::rebuild_lost;
use crate::tasks_file::TasksFile;
use crate::watch::Watch;

/// About what a task of a family with no fast path takes, in runs of the suite and for the start of each.
const RUNS_FOR_A_TASK: f64 = 12.0;
const START_SECONDS: f64 = 0.5;
/// For one family, which can have far fewer candidates than the user wants tasks.
const MOST_HELPERS: usize = 32;

/// The share of a family that is left to other pods.
#[derive(Serialize, Deserialize)]
pub struct Deferred {
    pub family: FamilyName,
    pub environment: EnvironmentId,
    pub tasks: usize,
    pub candidates: usize,
}

/// What a repository's candidates came to.
#[derive(Default, Serialize, Deserialize)]
pub struct Mix {
    /// Of all the families together.
    #[serde(flatten)]
    pub funnel: Funnel,
    pub families: BTreeMap<FamilyName, Funnel>,
    /// How many were looked at for real changes, and how many environments those took.
    pub commits: usize,
    pub environments_built: usize,
    /// Of the whole environment.
    #[serde(skip_deserializing)]
    pub audit: Audits,
    #[serde(skip)]
    pub tasks: Vec<TaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deferred: Option<Deferred>,
    /// If there are any, nothing has been made yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub portions: Vec<Portion>,
}

/// How much of a run one process does.
#[derive(Clone, Serialize, Deserialize)]
pub enum Extent {
    All,
    /// The same, unless that would take over `seconds`. It then names portions for helpers.
    IfShort {
        seconds: f64,
    },
    Only(Portion),
}

pub(crate) struct Mixer<'a> {
    pub job: &'a Job<'a>,
    pub config: &'a Config,
    pub registry: Registry<'a>,
    pub jobs: usize,
    /// `None` in a pod, which also leaves a family that can be divided to other pods.
    pub tasks_file: Option<&'a TasksFile<'a>>,
    pub prepared: Option<&'a Prepared>,
}

impl Mixer<'_> {
    pub fn make(&self, extent: &Extent) -> Result<Mix> {
        let Self { job, config, .. } = *self;
        let has_model =
            |it: &Registration| it.needs_model.is_none_or(|it| job.models.of(it).is_some());
        let is_wanted =
            |it: &&Registration| config.allows(it) && (!config.is_mixed() || has_model(it));
        let mut families = Vec::from_iter(self.registry.families.iter().copied().filter(is_wanted));
        if let Extent::Only(portion) = extent {
            families.retain(|it| it.name == portion.family);
        }
        let is_on_this_tree = families.iter().any(|it| it.material != Material::History);
        if is_on_this_tree {
            self.check_license()?;
        }
        let note = |text: &str| job.note(text);
        let takes_history = families.iter().any(|it| it.is_real())
            && (!config.is_mixed() || Changes::can_be_found(&job.given)?);
        let find = || Changes::find(&job.given, &config.options.changes, &note);
        let changes = takes_history.then(find).transpose()?;
        let changes =
            changes.filter(|it| !config.is_mixed() || it.found.iter().any(|it| it.split.is_ok()));
        families.retain(|it| changes.is_some() || !it.is_real());

        let gate = is_on_this_tree.then(|| Gate::new(job.set_up()?)).transpose()?;
        rebuild_lost(job)?;
        let Some(gate) = &gate else {
            return self.share_out(&families, changes.as_ref(), None, None, extent);
        };
        let environment = &gate.context.environment;
        (job.events)(Event::Baseline { repository: job.name(), baseline: &environment.baseline });
        let base = SharedBase::new(gate, self.jobs, job.events);
        let watch = Watch::new(&gate.context);
        let mix = self.share_out(&families, changes.as_ref(), Some(&base), Some(&watch), extent);
        base.release_idle();
        let mix = watch.conclude(mix, base.was_used())?;
        Ok(Mix { audit: job.workspace.database.audits(&environment.id)?, ..mix })
    }

    fn check_license(&self) -> Result<()> {
        let Some(allowed) = &self.config.options.license else { return Ok(()) };
        let given = &self.job.given;
        let license = license_of(&given.imported, &given.likely_recipe()?)?;
        if !allowed.allows(license.as_deref()) {
            let license = license.as_deref().unwrap_or("not known");
            bail!(
                "the licence of {} is {license}, which --license does not allow",
                self.job.name()
            );
        }
        Ok(())
    }

    /// The families share the tasks, and the candidates, evenly. What some cannot make falls to the
    /// cheapest of the others, and in a mix to `mutate` alone, if that is among them.
    fn share_out(
        &self,
        families: &[&Registration],
        changes: Option<&Changes<'_>>,
        base: Option<&dyn Base>,
        watch: Option<&Watch<'_>>,
        extent: &Extent,
    ) -> Result<Mix> {
        let mut mix = Mix { commits: changes.map_or(0, |it| it.commits), ..Mix::default() };
        let whole = match extent {
            Extent::Only(portion) => portion.quota,
            _ => Quota {
                tasks: self.job.shard.share(self.config.wanted()),
                candidates: self.config.candidates.unwrap_or(usize::MAX),
                is_mixed: self.config.is_mixed(),
                shard: self.job.shard,
            },
        };
        let shares =
            if matches!(extent, Extent::Only(_)) { vec![whole] } else { shares(whole, families) };
        if let (&Extent::IfShort { seconds }, Some(base)) = (extent, base) {
            let each =
                RUNS_FOR_A_TASK * (base.context().environment.baseline.seconds + START_SECONDS);
            mix.portions = portions(families, &shares, seconds / each);
            if !mix.portions.is_empty() {
                return self.cover(base).map(|()| mix);
            }
        }
        let mut all = Vec::from_iter(families.iter().map(|_| Made::default()));
        let has_filler = families.iter().any(|it| it.is_divisible);
        let turns = |is_first| (0..families.len()).zip(repeat(is_first));
        for (at, is_first_turn) in turns(true).chain(turns(false)) {
            let family = families[at];
            let is_deferred = family.is_divisible && self.tasks_file.is_none();
            let quota = match is_first_turn {
                true if is_deferred => continue,
                true => shares[at],
                false if whole.is_mixed && has_filler && !family.is_divisible => continue,
                false => rest(whole, &all, at),
            };
            let has_more = quota.tasks > all[at].taken() && quota.candidates > all[at].used;
            if !has_more || !is_first_turn && quota == shares[at] && !is_deferred {
                continue;
            }
            let base = base.filter(|_| family.material != Material::History);
            let inputs = Inputs {
                job: self.job,
                options: &self.config.options,
                quota,
                jobs: self.jobs,
                base,
                changes: changes.filter(|_| family.is_real()),
            };
            if is_deferred {
                mix.deferred = Some(self.defer(family, inputs)?);
                break;
            }
            all[at] =
                self.run_family(family, inputs, watch.filter(|_| base.is_some()), &mut mix)?;
            check_interrupt()?;
        }
        for (family, made) in families.iter().zip(all) {
            mix.funnel.add(&made.funnel);
            mix.tasks.extend(made.tasks);
            if mix.deferred.as_ref().is_none_or(|it| it.family != family.name) {
                mix.families.insert(family.name.clone(), made.funnel);
            }
        }
        Ok(mix)
    }

    /// The coverage is taken once, for all the pods.
    fn cover(&self, base: &dyn Base) -> Result<()> {
        (self.config.confirm == Confirmation::Audit).then(|| base.fast()).transpose().map(drop)
    }

    fn defer(&self, family: &Registration, inputs: Inputs<'_>) -> Result<Deferred> {
        let base = inputs.base()?;
        self.cover(base)?;
        Ok(Deferred {
            family: family.name.clone(),
            environment: base.context().environment.id.clone(),
            tasks: inputs.quota.tasks,
            candidates: inputs.quota.candidates,
        })
    }

    fn run_family(
        &self,
        registration: &Registration,
        inputs: Inputs<'_>,
        watch: Option<&Watch<'_>>,
        mix: &mut Mix,
    ) -> Result<Made> {
        let Self { job, config, .. } = *self;
        let mut family = (registration.open)(inputs)?;
        let scope = match family.history_scope() {
            Some(scope) => {
                Scope::History { repository: job.name().to_owned(), scope, retry: config.retry }
            }
            None => Scope::Environment(inputs.base()?.context().environment.id.clone()),
        };
        let records =
            Records { database: &job.workspace.database, family: registration.name.clone(), scope };
        let mut log = DecisionLog::open(records, inputs.quota, job.events)?;
        config.difficulty.map_or(Ok(()), |it| log.count_only(it, &job.workspace.objects))?;
        log.tells_of_changes = !config.options.changes.pull_requests.is_empty();
        let scheduler = Scheduler {
            workspace: job.workspace,
            base: inputs.base,
            checks: self.registry.checks,
            confirm: config.confirm,
            difficulty: config.difficulty,
            jobs: self.jobs,
            model_jobs: job.models.settings.jobs,
            head_start: 0,
            watch,
            tasks_file: self.tasks_file,
            prepared: self.prepared,
        };
        scheduler.run(&mut *family, &mut log)?;
        mix.environments_built += family.environments_built();
        Ok(log.made)
    }
}

/// An even share for each family. Of a small run, the cheapest get most.
fn shares(whole: Quota, families: &[&Registration]) -> Vec<Quota> {
    let (Shard { index, count }, mut left) = (whole.shard, whole);
    let share = |(done, family): (usize, &&Registration)| {
        let share = |left: usize| left.div_ceil(families.len() - done);
        // Where a family's share is less than a task for each shard, other shards get those of the next.
        let turned = Shard { index: (index + done * count / families.len()) % count, count };
        let tasks = turned.share(share(left.tasks.saturating_mul(count))).min(left.tasks);
        let candidates = share(left.candidates);
        (left.tasks, left.candidates) = (left.tasks - tasks, left.candidates - candidates);
        let patience = match whole.is_mixed {
            true => tasks.saturating_mul(family.patience).saturating_mul(count),
            false => usize::MAX,
        };
        Quota { tasks, candidates: candidates.min(patience), ..whole }
    };
    families.iter().enumerate().map(share).collect()
}

/// All that the other families have left for the one at `at`.
fn rest(whole: Quota, all: &[Made], at: usize) -> Quota {
    let others = || all.iter().enumerate().filter(|it| it.0 != at).map(|it| it.1);
    Quota {
        tasks: whole.tasks.saturating_sub(others().map(Made::taken).sum()),
        candidates: whole.candidates.saturating_sub(others().map(|it| it.used).sum()),
        ..whole
    }
}

/// Each has about `size` tasks. There are none if one pod can make them all.
fn portions(families: &[&Registration], shares: &[Quota], size: f64) -> Vec<Portion> {
    let tasks = |it: &Quota| it.tasks.min(it.candidates) as f64;
    let all = || families.iter().zip(shares).filter(|it| !it.0.is_divisible && tasks(it.1) > 0.0);
    let divide = |(family, share): (&&Registration, &Quota)| {
        let most = if family.is_one_piece { 1 } else { MOST_HELPERS.min(tasks(share) as usize) };
        let count = ((tasks(share) / size).ceil() as usize).clamp(1, most.max(1));
        let Shard { index, count: shards } = share.shard;
        let portion = |at: usize| Portion {
            family: family.name.clone(),
            quota: Quota {
                tasks: share.tasks.div_ceil(count),
                shard: Shard { index: index + at * shards, count: shards * count },
                ..*share
            },
        };
        Vec::from_iter((0..count).map(portion))
    };
    let portions = Vec::from_iter(all().flat_map(divide));
    let is_long = all().map(|it| tasks(it.1)).sum::<f64>() > size;
    if is_long && portions.len() > 1 { portions } else { Vec::new() }
}
