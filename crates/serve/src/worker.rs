//! The thread of one episode. It owns the sandbox, which ends with it.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Instant;

use axum::http::StatusCode;
use swemill_environment::Episode;
use swemill_gate::Gates;
use swemill_model::answer::shortened;
use swemill_rollout::told;
use swemill_task::{
    Attempt, AttemptId, Grade, Speaker, Task, Turn, Usage, check_interrupt, locked,
};
use tokio::sync::OwnedSemaphorePermit;

use crate::Server;
use crate::fault::Fault;
use crate::orders::{self, Handle, Order, Reply};

const WAITING_ORDERS: usize = 8;
/// How many commands a stored attempt tells of, and how much of each.
const RECORDED: (usize, usize) = (1000, 100_000);

pub struct Worker<'a, 'g> {
    pub server: &'a Server,
    pub gates: &'a Gates<'g>,
    pub runtime: tokio::runtime::Handle,
    pub task: &'a Task,
    pub model: Option<String>,
    pub _seat: OwnedSemaphorePermit,
}

/// How an episode ended, with whom to tell once it has.
enum End {
    Submitted(Reply<Grade>, Box<Result<Grade, Fault>>),
    Closed(Option<Reply<()>>),
    Expired,
}

impl Worker<'_, '_> {
    pub fn run(self, started: Reply<orders::Episode>) {
        let (mut started, mut bytes) = (Some(started), [0; 16]);
        let id = getrandom::fill(&mut bytes).map(|()| hex::encode(bytes));
        let Ok(id) = id else { return };
        // Orders that are still waiting are dropped only after the attempt is stored.
        let (orders, received) = sync_channel(WAITING_ORDERS);
        let end = self.open(&id, orders, &received, &mut started);
        let server = self.server;
        locked(&server.episodes).remove(&id);
        drop(self);
        let count = |end: &str| server.metrics.count("episodes", format!("end=\"{end}\""), 1.0);
        match end {
            Ok(End::Submitted(reply, grade)) => {
                count("submitted");
                let _ = reply.send(*grade);
            }
            Ok(End::Closed(reply)) => {
                count("closed");
                let _ = reply.map(|it| it.send(Ok(())));
            }
            Ok(End::Expired) => count("expired"),
            Err(error) => drop(started.map(|it| it.send(Err(error.into())))),
        }
    }

    fn open(
        &self,
        id: &str,
        orders: SyncSender<Order>,
        received: &Receiver<Order>,
        started: &mut Option<Reply<orders::Episode>>,
    ) -> anyhow::Result<End> {
        let gate = self.gates.of(self.task)?;
        let episode = gate.testbed.episode(self.task)?;
        locked(&self.server.episodes)
            .insert(id.to_owned(), Handle { orders, stopper: episode.stopper() });
        // The server may have cleared its episodes just before.
        check_interrupt()?;
        let about = orders::Episode {
            id: id.to_owned(),
            instance_id: self.task.id.to_string(),
            problem_statement: self.task.problem.statement.clone(),
            test_command: gate.testbed.environment.recipe.visible_test_command(),
            idle_seconds: self.server.settings.idle.as_secs(),
        };
        // A client that has gone away never learns the id.
        let is_heard = started.take().is_some_and(|it| it.send(Ok(about)).is_ok());
        Ok(if is_heard { self.obey(id, episode, received) } else { End::Closed(None) })
    }

    fn obey(&self, id: &str, mut episode: Episode<'_>, orders: &Receiver<Order>) -> End {
        let (mut turns, stopper) = (
            vec![Turn::new(Speaker::User, self.task.problem.statement.clone())],
            episode.stopper(),
        );
        let closed = || Fault::new(StatusCode::NOT_FOUND, "the episode was closed");
        loop {
            match orders.recv_timeout(self.server.settings.idle) {
                Err(RecvTimeoutError::Timeout) => return End::Expired,
                Err(RecvTimeoutError::Disconnected) => return End::Closed(None),
                Ok(Order::Close(reply)) => return End::Closed(Some(reply)),
                Ok(_) if stopper.is_stopped() => return End::Closed(None),
                Ok(Order::Run(command, time, reply)) => {
                    let ran = episode.run(&command, time);
                    self.server.metrics.count("commands", String::new(), 1.0);
                    if let Some(ran) = ran.as_ref().ok().filter(|_| turns.len() <= RECORDED.0) {
                        let (turn, command) = (
                            Turn::new(Speaker::Agent, String::new()),
                            shortened(&command, RECORDED.1),
                        );
                        turns.push(turn.with_command(turns.len(), &command, Some(told(ran))));
                    }
                    let _ = reply.send(
                        ran.map_err(|it| if stopper.is_stopped() { closed() } else { it.into() }),
                    );
                }
                Ok(Order::Diff(reply)) => {
                    let work = episode
                        .diff()
                        .map_err(|it| if stopper.is_stopped() { closed() } else { it.into() });
                    let _ =
                        reply.send(work.and_then(|it| {
                            it.map_err(|why| Fault::new(StatusCode::CONFLICT, why))
                        }));
                }
                Ok(Order::Submit(reply)) => match self.server.place() {
                    Ok(_place) => {
                        let work = episode.diff();
                        if work.is_err() && stopper.is_stopped() {
                            return End::Closed(None);
                        }
                        drop(episode);
                        return End::Submitted(reply, Box::new(self.submit(id, work, &turns)));
                    }
                    Err(fault) => drop(reply.send(Err(fault))),
                },
            }
        }
    }

    fn submit(
        &self,
        id: &str,
        work: anyhow::Result<Result<String, String>>,
        turns: &[Turn],
    ) -> Result<Grade, Fault> {
        let (_turn, started) = (self.runtime.block_on(self.server.queue.turn())?, Instant::now());
        let (patch, grade) = self.gates.grade_work(self.task, work, Default::default())?;
        self.server.count_grade(&grade, started);
        let attempt = Attempt {
            id: AttemptId(id.to_owned()),
            model: self.model.clone(),
            agent: "swemill".to_owned(),
            agent_version: env!("CARGO_PKG_VERSION").to_owned(),
            ending: "submitted".to_owned(),
            usage: Usage { requests: turns.len() as u64 - 1, ..Usage::default() },
            patch,
            grade,
        };
        if !self.gates.workspace.is_read_only() {
            self.gates.workspace.database.add_attempt(&attempt, turns)?;
        }
        Ok(attempt.grade)
    }
}
