//! What a pod does: it takes one order and its input from the store, and leaves one result there.

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::Parser;
use swemill_cluster::parcel::Parcel;
use swemill_cluster::{Briefing, Depot, SETTLED, Work, baked};
use swemill_environment::{Host, Testbed};
use swemill_gate::{Gate, Gates};
use swemill_model::Models;
use swemill_sandbox::pod::Slots;
use swemill_sandbox::{Engine, check_interrupt};
use swemill_store::{Cache, History, Imported, Workspace};
use swemill_task::{BadInput, Blobs, Candidate, File, Recipe, Shard, TaskId, Tree};

use super::checks::Checked;
use super::repositories::Report;
use super::shards::Line;
use super::{Check, Duty, HISTORY, Order, Origin};
use crate::cli::{Cli, Command, Jobs, Run, Source};
use crate::commands::setup;
use crate::families::Quota;
use crate::families::mix::Mix;
use crate::families::tally::Tally;
use crate::families::validator::Validator;
use crate::job::{Given, Job};
use crate::output::note;

struct Worker {
    workspace: Workspace,
    input: Parcel,
    host: Host,
    depot: Depot,
    key: String,
}

/// No pod would get its order, so this one's is not to be blamed.
#[derive(Debug, thiserror::Error)]
#[error("it cannot get its order")]
struct Unreachable;

pub fn work_here(briefing: &str) -> ExitCode {
    let outcome = Worker::start(briefing).and_then(|(worker, duty)| {
        let is_set_up = matches!(duty, Duty::Repository { .. });
        worker.deliver(&worker.work(duty)?, is_set_up)
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    note(&format!("error: {error:#}"));
    if error.is::<Unreachable>() && check_interrupt().is_ok() {
        SETTLED.into()
    } else {
        ExitCode::FAILURE
    }
}

fn options(flags: Vec<String>) -> Result<Run> {
    match Cli::try_parse_from(
        ["swemill", "--engine=kubernetes", "run", "-"].map(str::to_owned).into_iter().chain(flags),
    )?
    .command
    {
        Command::Run(options) => Ok(Run { jobs: Jobs::ONE, ..*options }),
        _ => bail!("the order's flags are not those of `run`"),
    }
}

impl Worker {
    fn start(briefing: &str) -> Result<(Self, Duty)> {
        // The slots end once this process has, but only if they have met it.
        let mut host = Host::with(Cache::open()?, Engine::Pod(Slots::open()?));
        let Briefing { place, batch } = serde_json::from_str(briefing)?;
        let (depot, shelf) = (Depot::open(&place).context(Unreachable)?, Depot::open(&place)?);
        let read = |key: &str| {
            depot.get_bytes(key)?.with_context(|| {
                format!("the pod's store has no {key}. Is it the one that --store names?")
            })
        };
        let index: usize = std::env::var("JOB_COMPLETION_INDEX")?.parse()?;
        let key = serde_json::from_slice::<Vec<String>>(&read(&batch).context(Unreachable)?)?
            .into_iter()
            .nth(index)
            .context("the Job has no such order")?;
        let Order { input, duty } = serde_json::from_slice(&read(&key)?)?;
        let input = Parcel::get(&depot, &input, host.cache.scratch()?)?;
        let workspace = input.workspace()?;
        baked::link_layers(&host.cache)?;
        if matches!(duty, Duty::Candidates { .. }) {
            let bases =
                workspace.database.environments()?.into_iter().filter_map(|it| it.base.image);
            bases.take(1).try_for_each(|it| baked::sketch_base(&it.id, &host.cache))?;
        }
        depot.get_layers(&workspace, &workspace, &host.cache)?;
        if let Duty::Repository { base, .. } = &duty {
            depot.get_base(&base.id, &host.cache)?;
        }
        host.supplier = Some(Box::new(move |cache, name| shelf.get_toolchain(name, cache)));
        Ok((Self { workspace, input, host, depot, key }, duty))
    }

    fn work(&self, duty: Duty) -> Result<Parcel> {
        let result = Parcel::new(self.workspace.scratch()?)?;
        let outcome = match duty {
            Duty::Repository {
                flags,
                base,
                origin,
                recipe,
                pull_requests,
                shard: (index, count),
            } => {
                let options = options(flags)?;
                let settings = options.setup.models.settings(|_| false)?;
                let models = &Models::new(&settings, &self.workspace.database, &note);
                let made =
                    self.given(*origin, recipe.map(|it| *it), pull_requests).and_then(|given| {
                        let job = Job {
                            host: &self.host,
                            workspace: &self.workspace,
                            base: Some(base),
                            given,
                            models,
                            shard: Shard { index, count },
                        };
                        Ok(Report::Made {
                            repo: job.name().to_owned(),
                            mix: Box::new(Mix::make(&job, &options, true)?),
                        })
                    });
                result.add_lines([made.unwrap_or_else(|error| Report::Failed {
                    is_bad_input: error.chain().any(|it| it.is::<BadInput>()),
                    error: format!("{error:#}"),
                    root: self.workspace.root().display().to_string(),
                })])?;
                result.add_records(&self.workspace, None)
            }
            Duty::Candidates { flags, position, items } => {
                self.decide(&items, position, &options(flags)?, &result)
            }
            Duty::Checks { items } => self.check(&items, &result),
        };
        self.slots()?.check()?;
        outcome.and_then(|()| result.add_logs(&self.workspace)).map(|()| result)
    }

    fn slots(&self) -> Result<&Slots> {
        let Engine::Pod(slots) = &self.host.engine else { bail!("this is no pod") };
        Ok(slots)
    }

    /// The result comes last, and the first that was written stands.
    fn deliver(&self, result: &Parcel, is_set_up: bool) -> Result<()> {
        let (cache, key) = (&self.host.cache, Work::result_of(&self.key));
        if is_set_up {
            self.depot.put_layers(&self.workspace, &self.workspace, cache)?;
            cache.toolchains()?.iter().try_for_each(|it| self.depot.put_toolchain(it, cache))?;
        }
        if self.depot.has(&key)? { Ok(()) } else { result.put(&self.depot, &key) }
    }

    fn given(
        &self,
        origin: Origin,
        recipe: Option<Recipe>,
        pull_requests: Vec<u64>,
    ) -> Result<Given> {
        match origin {
            Origin::Url { url, rev } => setup::read_with(
                &Source { repo: url, rev, recipe: None, pull_requests },
                recipe,
                false,
            ),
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
        candidates: &[Candidate],
        position: usize,
        options: &Run,
        result: &Parcel,
    ) -> Result<()> {
        let database = &self.workspace.database;
        let environment = database.environments()?.pop().context("the input has no environment")?;
        let gate = Gate::new(Testbed::open(&self.host, &self.workspace, environment.clone())?)?;
        let mut tally = Tally::open(&gate, Quota::ALL)?;
        tally.extend(candidates.iter().map(|it| it.id.clone()));
        let mut validator = Validator::open(&gate, options)?;
        validator.head_start = position;
        database.in_haste(|| validator.decide(&Vec::from_iter(candidates), &mut tally, None))?;
        result.add_lines([Line::Doubted(database.audits(&environment.id)?.mismatches)])?;
        let (mut listed, mut trees) = (Default::default(), Vec::new());
        for Candidate { id, .. } in candidates {
            let (decision, trail) =
                database.decision(&environment.id, id)?.context("a candidate is not decided")?;
            if let Ok(task) = &decision {
                trees.extend([&task.start, &task.solved, &task.tested].map(Clone::clone));
                if std::mem::replace(&mut listed, task.listed.clone()) != listed {
                    result.add_lines([Line::Listed(listed.clone())])?;
                }
            }
            result.add_lines([Line::Decided(id.clone(), decision.into(), trail)])?;
        }
        result.add_trees(&self.workspace, trees.iter(), Some(&environment.solved))
    }

    fn check(&self, items: &[(TaskId, Check)], result: &Parcel) -> Result<()> {
        let gates = Gates::new(Ok(&self.host), &self.workspace);
        items.iter().try_for_each(|(id, check)| {
            let task = self.workspace.database.task(id)?;
            let work = || match check.submission() {
                Some(submission) => {
                    gates.grade(&task, submission, false).map(|it| Checked::Graded(it.into()))
                }
                None => gates.of(&task).and_then(|it| it.verify(&task)).map(Checked::Verified),
            };
            let has_failed = |it: &Result<Checked>| match it {
                Ok(Checked::Graded(grade)) => grade.reward != Some(1),
                other => !matches!(other, Ok(Checked::Verified(None))),
            };
            let checked = self
                .slots()?
                .with_free_ports(work, has_failed)
                .unwrap_or_else(|it| Checked::Failed(format!("{it:#}")));
            result.add_lines([(check.key(id), checked)])
        })
    }
}
