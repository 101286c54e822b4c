//! The thread of one episode. It owns the sandbox, which ends with it.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use axum::http::StatusCode;
use swemill_environment::{Additions, Command, Episode, Ran};
use swemill_gate::Gates;
use swemill_grader::GradeOptions;
use swemill_model::answer::shortened;
use swemill_model::route::{Open, Recording};
use swemill_rollout::told;
use swemill_sandbox::{PORT, Refusal};
use swemill_task::{Attempt, AttemptId, Speaker, Task, Turn, Usage, check_interrupt, locked};
use tokio::sync::OwnedSemaphorePermit;

use crate::Server;
use crate::fault::Fault;
use crate::orders::{self, Beginning, Handle, Order, Reply};

const WAITING_ORDERS: usize = 8;
/// How many commands a stored attempt tells of, and how much of each.
const RECORDED: (usize, usize) = (1000, 100_000);
/// How often background processes are held to the limits between commands.
const GLANCE: Duration = Duration::from_millis(100);
/// A look costs about half a millisecond, so with many episodes each gets fewer.
const GLANCE_AT_EACH: Duration = Duration::from_millis(8);

pub struct Worker<'a, 'g> {
    pub server: &'a Server,
    pub gates: &'a Gates<'g>,
    pub runtime: tokio::runtime::Handle,
    pub _seat: OwnedSemaphorePermit,
}

/// An episode that is open.
struct Running<'a> {
    id: &'a str,
    task: &'a Task,
    model: Option<String>,
    episode: Episode<'a>,
    /// The statement, and a turn for each command.
    commands: Vec<Turn>,
    route: Option<Open>,
}

/// How an episode ended, with whom to tell once it has.
enum End {
    Submitted(Reply<Attempt>, Box<Result<Attempt, Fault>>),
    Closed(Option<Reply<()>>),
    Expired,
}

impl Worker<'_, '_> {
    pub fn run(self, beginning: Beginning, started: Reply<orders::Episode>) {
        let (mut started, mut bytes) = (Some(started), [0; 16]);
        let id = getrandom::fill(&mut bytes).map(|()| hex::encode(bytes));
        let Ok(id) = id else { return };
        let id = self.server.settings.replica.as_ref().map(|it| it.episode_id(&id)).unwrap_or(id);
        // Orders that are still waiting are dropped only after the attempt is stored.
        let (orders, received) = sync_channel(WAITING_ORDERS);
        let end = self.open(&id, beginning, orders, &received, &mut started);
        let server = self.server;
        locked(&server.episodes).remove(&id);
        drop(self);
        let count = |end: &str| server.metrics.count("episodes", format!("end=\"{end}\""), 1.0);
        match end {
            Ok(End::Submitted(reply, attempt)) => {
                count("submitted");
                let _ = reply.send(*attempt);
            }
            Ok(End::Closed(reply)) => {
                count("closed");
                let _ = reply.map(|it| it.send(Ok(())));
            }
            Ok(End::Expired) => count("expired"),
            Err(fault) => drop(started.map(|it| it.send(Err(fault)))),
        }
    }

    fn open(
        &self,
        id: &str,
        Beginning { task, model, files, commands, recording }: Beginning,
        orders: SyncSender<Order>,
        received: &Receiver<Order>,
        started: &mut Option<Reply<orders::Episode>>,
    ) -> Result<End, Fault> {
        let (gate, settings) = (self.gates.of(&task)?, &self.server.settings);
        let additions = Additions {
            listens: settings.route.is_some(),
            variables: settings.route.iter().flat_map(|it| it.variables(PORT)).collect(),
            agent_folder: settings.agent_folder.clone(),
            needs_terminal: true,
        };
        let mut episode = gate.testbed.episode(&task, &additions)?;
        if let Some(files) = files {
            episode.restore(files)?.map_err(not_copied)?;
        }
        let route = settings.route.as_ref().zip(episode.sandbox.take_listener());
        let route = route.map(|(route, listener)| route.open(listener, recording)).transpose()?;
        let handle = Handle { orders, stopper: episode.sandbox.stopper() };
        locked(&self.server.episodes).insert(id.to_owned(), handle);
        // The server may have cleared its episodes just before.
        check_interrupt().map_err(|it| anyhow!(it))?;
        let about = orders::Episode {
            id: id.to_owned(),
            instance_id: task.id.to_string(),
            problem_statement: task.problem.statement.clone(),
            test_command: gate.testbed.environment.recipe.visible_test_command(),
            idle_seconds: settings.idle.as_secs(),
        };
        // A client that has gone away never learns the id.
        let is_heard = started.take().is_some_and(|it| it.send(Ok(about)).is_ok());
        let running = Running { id, task: &task, model, episode, commands, route };
        Ok(if is_heard { self.obey(running, received) } else { End::Closed(None) })
    }

    /// Waits for an order, and meanwhile watches what runs in the background. An agent that talks
    /// to its model is not idle.
    fn next(&self, running: &mut Running<'_>, orders: &Receiver<Order>) -> Result<Order, End> {
        let (idle, mut since) = (self.server.settings.idle, Instant::now());
        let (mut wait, mut requests) = (GLANCE, running.requests());
        loop {
            match orders.recv_timeout(wait.min(idle.saturating_sub(since.elapsed()))) {
                Ok(order) => return Ok(order),
                Err(RecvTimeoutError::Disconnected) => return Err(End::Closed(None)),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if std::mem::replace(&mut requests, running.requests()) != requests {
                since = Instant::now();
            } else if since.elapsed() >= idle {
                return Err(End::Expired);
            }
            let open = locked(&self.server.episodes).len() as u32;
            let glance = GLANCE.max(GLANCE_AT_EACH * open);
            wait = if running.episode.sandbox.look() { glance } else { idle };
        }
    }

    fn obey(&self, mut running: Running<'_>, orders: &Receiver<Order>) -> End {
        let stopper = running.episode.sandbox.stopper();
        loop {
            match self.next(&mut running, orders) {
                Err(end) => return end,
                Ok(Order::Close(reply)) => return End::Closed(Some(reply)),
                Ok(_) if stopper.is_stopped() => return End::Closed(None),
                Ok(Order::Run(command, reply)) => {
                    self.server.metrics.count("commands", String::new(), 1.0);
                    let _ = reply.send(running.run(&command));
                }
                Ok(Order::Put(path, transfer, reply)) => {
                    let put = running.episode.sandbox.put(&path, &transfer);
                    let _ = reply.send(running.answer(put, |it| about_path(&path, it)));
                }
                Ok(Order::Get(path, reply)) => {
                    let got = running.episode.sandbox.get(&path);
                    let _ = reply.send(running.answer(got, |it| about_path(&path, it)));
                }
                Ok(Order::Diff(reply)) => {
                    let work = running.episode.diff();
                    let _ =
                        reply.send(running.answer(work, |it| Fault::new(StatusCode::CONFLICT, it)));
                }
                Ok(Order::Trajectory(reply)) => {
                    let recording = running.recording();
                    let _ = reply.send(Ok((running.turns(&recording), recording.faults)));
                }
                Ok(Order::Fork(reply)) => drop(reply.send(running.fork())),
                Ok(Order::Submit(stops_early, reply)) => match self.server.place() {
                    Ok(_place) => {
                        running.episode.sandbox.clear();
                        let work = running.episode.diff();
                        if work.is_err() && stopper.is_stopped() {
                            return End::Closed(None);
                        }
                        let options = GradeOptions { stops_early, ..GradeOptions::default() };
                        return End::Submitted(
                            reply,
                            Box::new(self.submit(running, work, options)),
                        );
                    }
                    Err(fault) => drop(reply.send(Err(fault))),
                },
            }
        }
    }

    fn submit(
        &self,
        running: Running<'_>,
        work: Result<Result<String, String>>,
        options: GradeOptions,
    ) -> Result<Attempt, Fault> {
        let recording = running.recording();
        let turns = running.turns(&recording);
        let Running { id, task, model, episode, commands, route } = running;
        drop((episode, route));
        let (_turn, started) = (self.runtime.block_on(self.server.queue.turn())?, Instant::now());
        let (patch, grade) = self.gates.grade_work(task, work, options)?;
        self.server.count_grade(&grade, started);
        let attempt = Attempt {
            id: AttemptId(id.to_owned()),
            model,
            agent: "swemill".to_owned(),
            agent_version: env!("CARGO_PKG_VERSION").to_owned(),
            ending: "submitted".to_owned(),
            usage: match recording.usage.requests {
                0 => Usage { requests: commands.len() as u64 - 1, ..Usage::default() },
                _ => recording.usage,
            },
            model_faults: recording.faults,
            patch,
            grade,
        };
        if !self.gates.workspace.is_read_only() {
            self.gates.workspace.database.add_attempt(&attempt, &turns)?;
        }
        Ok(attempt)
    }
}

fn about_path(path: &str, Refusal { is_missing, reason }: Refusal) -> Fault {
    let status = if is_missing { StatusCode::NOT_FOUND } else { StatusCode::CONFLICT };
    Fault::new(status, format!("`path` {path:.200}: {reason:.400}"))
}

fn not_copied(refusal: Refusal) -> Fault {
    Fault::new(
        StatusCode::CONFLICT,
        format!("the episode's files cannot be copied: {:.400}", refusal.reason),
    )
}

impl Running<'_> {
    fn answer<T, E>(
        &self,
        result: Result<Result<T, E>>,
        refused: impl FnOnce(E) -> Fault,
    ) -> Result<T, Fault> {
        let sandbox = &self.episode.sandbox;
        match result {
            Ok(result) => result.map_err(refused),
            Err(_) if sandbox.stopper().is_stopped() => {
                Err(Fault::new(StatusCode::NOT_FOUND, "the episode was closed"))
            }
            Err(error) if sandbox.is_lost() && check_interrupt().is_ok() => Err(Fault::new(
                StatusCode::GONE,
                format!("{error:#}. Submit the episode: its verdict tells whose fault that is."),
            )),
            Err(error) => Err(error.into()),
        }
    }

    fn run(&mut self, command: &Command) -> Result<Ran, Fault> {
        let ran = self.episode.sandbox.run(command);
        let ran = self.answer(ran, |it| {
            Fault::new(StatusCode::CONFLICT, format!("`session`: {:.400}", it.reason))
        })?;
        if self.commands.len() <= RECORDED.0 {
            let (turn, script) =
                (Turn::new(Speaker::Agent, String::new()), shortened(&command.script, RECORDED.1));
            self.commands.push(turn.with_command(self.commands.len(), &script, Some(told(&ran))));
        }
        Ok(ran)
    }

    fn fork(&mut self) -> Result<Beginning, Fault> {
        let files = self.episode.snapshot();
        Ok(Beginning {
            files: Some(self.answer(files, not_copied)?),
            task: self.task.clone(),
            model: self.model.clone(),
            commands: self.commands.clone(),
            recording: self.recording(),
        })
    }

    fn requests(&self) -> usize {
        self.route.as_ref().map_or(0, Open::requests)
    }

    fn recording(&self) -> Recording {
        self.route.as_ref().map(Open::recording).unwrap_or_default()
    }

    /// An agent that runs inside is known by what it has said to its model, and any other by its commands.
    fn turns(&self, recording: &Recording) -> Vec<Turn> {
        Some(recording.turns()).filter(|it| !it.is_empty()).unwrap_or_else(|| self.commands.clone())
    }
}
