//! What a pod does: it takes one order and its input from the store, and leaves one result there.

use anyhow::{Context, Result, bail};
use swemill_cluster::transfer_archive::TransferArchive;
use swemill_cluster::{ObjectStore, PodArguments, Work, baked};
use swemill_environment::{Host, Testbed};
use swemill_families::{Edits, Given, Job, Quota};
use swemill_gate::{CHECKS, Gate, Gates, verify};
use swemill_model::{Models, Settings};
use swemill_sandbox::Engine;
use swemill_sandbox::pod::Slots;
use swemill_store::{Cache, History, Imported, Workspace};
use swemill_task::{
    BadInput, Blobs, Confirmation, Event, Events, FamilyName, File, Mutant, Recipe, TaskId, Tree,
};

use super::order::{Checked, Duty, HISTORY, Line, Order, Origin, Report, Request};
use crate::base::SharedBase;
use crate::config::Registry;
use crate::decision_log::DecisionLog;
use crate::mix::Mixer;
use crate::records::{Records, Scope};
use crate::scheduler::Scheduler;
use crate::source::Source;
use crate::watch::Watch;

/// The runs of a pod share its loopback interface, so it has one at a time.
const JOBS: usize = 1;

struct Worker<'a> {
    events: Events<'a>,
    workspace: Workspace,
    input: TransferArchive,
    host: Host,
    store: ObjectStore,
    key: String,
}

/// No pod would get its slots or its order, so this one's order is not to be blamed.
#[derive(Debug, thiserror::Error)]
#[error("it cannot begin")]
pub struct Unreachable;

pub fn work_here(arguments: &str, events: Events<'_>) -> Result<()> {
    let (worker, duty) = Worker::start(arguments, events)?;
    let is_set_up = matches!(duty, Duty::Repository { .. });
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
        let Order { input, duty } = serde_json::from_slice(&read(&key)?)?;
        let input = TransferArchive::get(&store, &input, host.cache.scratch()?)?;
        let workspace = input.workspace()?;
        baked::link_layers(&host.cache)?;
        if matches!(duty, Duty::Candidates { .. }) {
            let bases =
                workspace.database.environments()?.into_iter().filter_map(|it| it.base.image);
            bases.take(1).try_for_each(|it| baked::sketch_base(&it.id, &host.cache))?;
        }
        store.get_layers(&workspace, &workspace, &host.cache)?;
        if let Duty::Repository { base, .. } = &duty {
            store.get_base(&base.id, &host.cache)?;
        }
        host.supplier = Some(Box::new(move |cache, name| toolchains.get_toolchain(name, cache)));
        Ok((Self { events, workspace, input, host, store, key }, duty))
    }

    fn work(&self, duty: Duty) -> Result<TransferArchive> {
        let result = TransferArchive::new(self.workspace.scratch()?)?;
        let outcome = match duty {
            Duty::Repository { config, base, origin, recipe, pull_requests, shard } => {
                let settings = Settings::without_models()?;
                let note = |text: &str| (self.events)(Event::Note(text));
                let models = &Models::new(&settings, &self.workspace.database, &note);
                let made =
                    self.given(*origin, recipe.map(|it| *it), pull_requests).and_then(|given| {
                        let job = Job {
                            host: &self.host,
                            workspace: &self.workspace,
                            base: Some(base),
                            given,
                            models,
                            shard,
                            events: self.events,
                        };
                        let mixer = Mixer {
                            job: &job,
                            config: &config,
                            registry: Registry::BUILT_IN,
                            jobs: JOBS,
                            tasks_file: None,
                        };
                        Ok(Report::Made {
                            repo: job.name().to_owned(),
                            mix: Box::new(mixer.make()?),
                        })
                    });
                result.add_lines([made.unwrap_or_else(|error| Report::Failed {
                    is_bad_input: error.chain().any(|it| it.is::<BadInput>()),
                    error: format!("{error:#}"),
                    root: self.workspace.root().display().to_string(),
                })])?;
                result.add_records(&self.workspace, None)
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

    fn given(
        &self,
        origin: Origin,
        recipe: Option<Recipe>,
        pull_requests: Vec<u64>,
    ) -> Result<Given> {
        match origin {
            Origin::Url { url, rev } => {
                let source = Source { repo: url, rev, recipe, pull_requests };
                source.read(false, &|text| (self.events)(Event::Note(text)))
            }
            Origin::Sent { tree: id, repository, folder } => {
                let (objects, mut tree) = (&self.workspace.objects, Tree::default());
                for (path, file) in objects.load(&id)?.files() {
                    tree.insert(path, File::new(file.mode, objects.read(file)?));
                }
                let history = Some(self.input.root.join(HISTORY))
                    .filter(|it| it.exists())
                    .map(|it| History::at(&it));
                Ok(Given {
                    imported: Imported { tree, repository, notes: Vec::new(), folder, history },
                    recipe,
                    pull_requests,
                })
            }
        }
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
            base: Some(&base),
            checks: CHECKS,
            confirm,
            difficulty,
            jobs: JOBS,
            model_jobs: JOBS,
            head_start: position,
            watch: Some(&watch),
            tasks_file: None,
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
