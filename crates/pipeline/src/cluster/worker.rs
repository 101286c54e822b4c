//! What a pod does: it takes one order and its input from the store, and leaves one result there.

use anyhow::{Context, Result, bail};
use swemill_cluster::transfer_archive::TransferArchive;
use swemill_cluster::{Mailbox, ObjectStore, PodArguments, Work, baked};
use swemill_environment::{Host, Testbed};
use swemill_families::{Edits, Quota};
use swemill_gate::{CHECKS, Gate, Gates, verify};
use swemill_model::{Models, Settings};
use swemill_rollout::Rollouts;
use swemill_sandbox::Engine;
use swemill_sandbox::pod::Slots;
use swemill_store::{Cache, Workspace};
use swemill_task::{Confirmation, Event, Events, FamilyName, Mutant, Permits, Renewal, TaskId};

use super::order::{Attempted, Checked, Duty, Line, Order, Request, Rewritten};
use crate::base::SharedBase;
use crate::decision_log::DecisionLog;
use crate::proposed_checks;
use crate::records::{Records, Scope};
use crate::scheduler::Scheduler;
use crate::statements::{self, StatementOptions, Writer};
use crate::watch::Watch;

/// The runs of a pod share its loopback interface, so it has one at a time.
pub(super) const JOBS: usize = 1;

pub(super) struct Worker<'a> {
    pub events: Events<'a>,
    pub workspace: Workspace,
    pub input: TransferArchive,
    pub host: Host,
    pub store: ObjectStore,
    key: String,
    models: Settings,
}

/// No pod would get its slots or its order, so this one's order is not to be blamed.
#[derive(Debug, thiserror::Error)]
#[error("it cannot begin")]
pub struct Unreachable;

pub fn work_here(arguments: &str, events: Events<'_>) -> Result<()> {
    let (worker, duty) = Worker::start(arguments, events)?;
    let is_set_up = matches!(duty, Duty::Repository(_));
    worker.deliver(&worker.work(duty)?, is_set_up)
}

impl<'a> Worker<'a> {
    fn start(arguments: &str, events: Events<'a>) -> Result<(Self, Duty)> {
        // The slots end once this process has, but only if they have met it.
        let slots = Slots::open()?;
        slots.check().context(Unreachable)?;
        let mut host = Host::with(Cache::open()?, Engine::Pod(slots));
        let PodArguments { place, batch } = serde_json::from_str(arguments)?;
        let (store, toolchains) =
            (ObjectStore::open(&place).context(Unreachable)?, ObjectStore::open(&place)?);
        let read = |key: &str| {
            store.get_bytes(key)?.with_context(|| {
                format!("the pod's store has no {key}. Is it the one that --store names?")
            })
        };
        let index: usize = std::env::var("JOB_COMPLETION_INDEX")?.parse()?;
        let key = serde_json::from_slice::<Vec<String>>(&read(&batch).context(Unreachable)?)?
            .into_iter()
            .nth(index)
            .context("the Job has no such order")?;
        let Order { input, models, duty } = serde_json::from_slice(&read(&key)?)?;
        let input = TransferArchive::get(&store, &input, host.cache.scratch()?)?;
        let workspace = input.workspace()?;
        baked::link_layers(&host.cache)?;
        if matches!(duty, Duty::Candidates { .. }) {
            let bases =
                workspace.database.environments()?.into_iter().filter_map(|it| it.base.image);
            bases.take(1).try_for_each(|it| baked::sketch_base(&it.id, &host.cache))?;
        }
        store.get_layers(&workspace, &workspace, &host.cache)?;
        if let Duty::Repository(order) = &duty {
            store.get_base(&order.base.id, &host.cache)?;
        }
        host.supplier = Some(Box::new(move |cache, name| toolchains.get_toolchain(name, cache)));
        Ok((Self { events, workspace, input, host, store, key, models: models.settings()? }, duty))
    }

    fn work(&self, duty: Duty) -> Result<TransferArchive> {
        let result = TransferArchive::new(self.workspace.scratch()?)?;
        let note = |text: &str| (self.events)(Event::Note(text));
        let mailbox = Mailbox::beside(&self.store, &self.key);
        // What a faulty pod has seen must not be stored.
        let relay =
            |question: &[u8]| self.slots()?.check_so_far().and_then(|()| mailbox.ask(question));
        let models = &Models::new(&self.models, &self.workspace.database, &note).through(&relay);
        let outcome = match duty {
            Duty::Repository(order) => self.make(*order, models, &result),
            Duty::Writing { items, options } => self.write(&items, &options, models, &result),
            Duty::Attempts { items, without_tools, time } => {
                // An agent runs the tests just before they grade its work.
                self.slots()?.be_patient();
                let gates = &Gates::new(Ok(&self.host), &self.workspace);
                let rollouts = Rollouts { gates, cores: Permits::new(JOBS), time, without_tools };
                self.attempt(&items, &rollouts, models, &result)
            }
            Duty::Candidates { family, confirm, difficulty, position, items } => {
                self.decide(family, confirm, difficulty, &items, position, &result)
            }
            Duty::Checks { items, stops_early } => self.check(&items, stops_early, &result),
        };
        self.slots()?.check()?;
        outcome.and_then(|()| result.add_logs(&self.workspace)).map(|()| result)
    }

    fn slots(&self) -> Result<&Slots> {
        let Engine::Pod(slots) = &self.host.engine else { bail!("this is no pod") };
        Ok(slots)
    }

    /// The result comes last, and the first that was written stands.
    fn deliver(&self, result: &TransferArchive, is_set_up: bool) -> Result<()> {
        let (cache, key) = (&self.host.cache, Work::result_of(&self.key));
        if is_set_up {
            self.store.put_layers(&self.workspace, &self.workspace, cache)?;
            cache.toolchains()?.iter().try_for_each(|it| self.store.put_toolchain(it, cache))?;
        }
        if self.store.has(&key)? { Ok(()) } else { result.put(&self.store, &key) }
    }

    fn decide(
        &self,
        family: FamilyName,
        confirm: Confirmation,
        difficulty: Option<swemill_task::Difficulty>,
        candidates: &[Mutant],
        position: usize,
        result: &TransferArchive,
    ) -> Result<()> {
        let database = &self.workspace.database;
        let environment = database.environments()?.pop().context("the input has no environment")?;
        let gate = Gate::new(Testbed::open(&self.host, &self.workspace, environment.clone())?)?;
        let records =
            Records { database, family, scope: Scope::Environment(environment.id.clone()) };
        let mut log = DecisionLog::open(records, Quota::ALL, self.events)?;
        let base = SharedBase::new(&gate, JOBS, self.events);
        let watch = Watch::new(&gate.context);
        let scheduler = Scheduler {
            workspace: &self.workspace,
            base: Some(&base),
            checks: CHECKS,
            confirm,
            difficulty,
            jobs: JOBS,
            model_jobs: JOBS,
            head_start: position,
            watch: Some(&watch),
            tasks_file: None,
            prepared: None,
        };
        let mut edits = Edits::new(&gate.context, candidates.to_vec());

        let decided = database.with_deferred_sync(|| scheduler.run(&mut edits, &mut log));
        base.release_idle();
        watch.conclude(decided, false)?;
        result.add_lines([Line::Doubted(database.audits(&environment.id)?.mismatches)])?;
        let (mut listed, mut trees) = (Default::default(), Vec::new());
        for Mutant { id, .. } in candidates {
            let (decision, trail) =
                database.decision(&environment.id, id)?.context("a candidate is not decided")?;
            if let Ok(task) = &decision {
                trees.extend(task.trees.all().map(Clone::clone));
                if std::mem::replace(&mut listed, task.tests.listed.clone()) != listed {
                    result.add_lines([Line::Listed(listed.clone())])?;
                }
            }
            result.add_lines([Line::Decided(id.clone(), decision.into(), trail)])?;
        }
        result.add_trees(&self.workspace, trees.iter(), Some(&environment.solved))
    }

    fn write(
        &self,
        items: &[(TaskId, bool)],
        options: &StatementOptions,
        models: &Models<'_>,
        result: &TransferArchive,
    ) -> Result<()> {
        let Self { host, workspace, events, .. } = self;
        let writer = Writer { host, workspace, models, events: *events };
        items.iter().try_for_each(|(id, has_attempts)| {
            let ids = std::slice::from_ref(id);
            let statements = statements::write(writer, ids, options, JOBS)?;
            let proposed_checks =
                proposed_checks::add(writer, if *has_attempts { &[] } else { ids }, JOBS)?;
            let task = workspace.database.task(id)?;
            let renewal = Renewal { checks: task.tests.checks, problem: task.problem };
            result.add_lines([Rewritten {
                id: task.id,
                renewal,
                labels: task.review.labels,
                statements,
                proposed_checks,
            }])
        })
    }

    fn attempt(
        &self,
        items: &[(TaskId, usize)],
        rollouts: &Rollouts<'_, '_>,
        models: &Models<'_>,
        result: &TransferArchive,
    ) -> Result<()> {
        let database = &self.workspace.database;
        items.iter().try_for_each(|(id, number)| {
            let end: Attempted = match rollouts.attempt(models, &database.task(id)?, *number)? {
                Ok(attempt) => Ok((attempt.clone(), database.turns(&attempt.id)?)),
                Err(rejected) => Err(rejected),
            };
            result.add_lines([end])
        })
    }

    fn check(
        &self,
        items: &[(TaskId, Request)],
        stops_early: bool,
        result: &TransferArchive,
    ) -> Result<()> {
        let gates = Gates::new(Ok(&self.host), &self.workspace);
        items.iter().try_for_each(|(id, check)| {
            let task = self.workspace.database.task(id)?;
            let work = || match check.submission() {
                Some(submission) => {
                    let options = swemill_grader::GradeOptions { no_cache: true, stops_early };
                    gates.grade(&task, submission, options).map(|it| Checked::Graded(it.into()))
                }
                None => gates
                    .of(&task)
                    .and_then(|it| verify(&task, &it.context, CHECKS))
                    .map(|it| Checked::Verified(it.map(Box::new))),
            };
            // A patch can hold a port itself, which must not buy it a second try.
            let may_repeat = |checked: &Result<Checked>, was_held: bool| match checked {
                Ok(Checked::Graded(grade)) => grade.reward.is_none_or(|it| it == 0 && was_held),
                other => !matches!(other, Ok(Checked::Verified(Ok(_)))),
            };
            let checked = self
                .slots()?
                .with_free_ports(work, may_repeat)
                .unwrap_or_else(|it| Checked::Failed(format!("{it:#}")));
            result.add_lines([(check.key(id), checked)])
        })
    }
}
