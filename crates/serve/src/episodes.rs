//! The routes of episodes. Nothing that they answer tells of the fix or the hidden tests.

use std::sync::mpsc::TrySendError;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use swemill_task::limits::{COMMAND_BYTES, MIB};
use swemill_task::{AttemptId, BadInput, locked};
use tokio::sync::oneshot;
use utoipa::ToSchema;

use crate::fault::{Body, Fault, Id};
use crate::grading::Reward;
use crate::orders::{Episode, Order, Reply};
use crate::worker;
use crate::{App, Server, tasks};

const COMMAND_SECONDS: u32 = 120;
const MOST_SECONDS: u32 = 3600;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    instance_id: String,
    /// With a name, the submission counts towards the task's pass rate.
    #[schema(min_length = 1, max_length = 200)]
    model: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// A bash script. It starts in `/testbed` with a new shell, and no process outlives it.
    command: String,
    /// 120 by default.
    #[schema(minimum = 1, maximum = 3600)]
    timeout_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub struct Output {
    /// Standard output and standard error, as they were written.
    output: String,
    /// Null if it was stopped.
    #[schema(required = true)]
    exit_code: Option<u8>,
    /// The limit that it reached: `time`, `memory`, `processes` or `output`. The episode goes on.
    #[schema(required = true)]
    stopped: Option<&'static str>,
    seconds: f64,
}

#[derive(Serialize, ToSchema)]
pub struct Diff {
    /// Against the task's checkout, with new files.
    patch: String,
}

fn unknown() -> Fault {
    Fault::new(
        StatusCode::NOT_FOUND,
        "there is no such episode. It may have been submitted or closed, or have expired.",
    )
}

impl Server {
    /// An episode takes one order at a time, and a few more wait.
    async fn order<T>(&self, id: &str, order: impl FnOnce(Reply<T>) -> Order) -> Result<T, Fault> {
        let (reply, answer) = oneshot::channel();
        let sent =
            locked(&self.episodes).get(id).ok_or_else(unknown)?.orders.try_send(order(reply));
        if let Err(TrySendError::Full(_)) = sent {
            return Err(Fault::busy("too many requests wait for this episode", Duration::ZERO));
        }
        drop(sent);
        answer.await.map_err(|_| unknown())?
    }

    async fn stored(&self, id: &str) -> Result<Option<Reward>, Fault> {
        let id = AttemptId(id.to_owned());
        self.read(move |gates| {
            Ok(gates.workspace.database.attempt(&id)?.map(|it| (&it.grade).into()))
        })
        .await
    }
}

/// Starts an episode in the agent's sandbox
#[utoipa::path(post, path = "/v1/episodes", tag = "episodes", request_body = Start, responses((status = 201, description = "It is ready", body = Episode)))]
pub async fn start(
    State(server): App,
    Body(Start { instance_id, model }): Body<Start>,
) -> Result<(StatusCode, Json<Episode>), Fault> {
    if model.as_ref().is_some_and(|it| !(1..=200).contains(&it.chars().count())) {
        return Err(BadInput("`model` has 1 to 200 characters".to_owned()).into());
    }
    let task = server.read(move |gates| tasks::find_in_use(gates.workspace, &instance_id)).await?;
    let seat =
        server.seats.clone().try_acquire_owned().map_err(|_| {
            Fault::busy("as many episodes are open as may be", Duration::from_secs(2))
        })?;
    let (reply, answer) = oneshot::channel();
    let (own, runtime) = (server.clone(), tokio::runtime::Handle::current());
    let _ = server.jobs.send(Some(Box::new(move |gates| {
        worker::Worker { server: &own, gates, runtime, task: &task, model, _seat: seat }.run(reply)
    })));
    Ok((StatusCode::CREATED, Json(answer.await.map_err(|_| Fault::stopping())??)))
}

/// Runs a command. Files are kept between commands
#[utoipa::path(post, path = "/v1/episodes/{id}/commands", tag = "episodes", params(("id" = String, Path)), request_body = Command, responses((status = 200, description = "It has ended, or was stopped", body = Output)))]
pub async fn run(
    State(server): App,
    Id(id): Id,
    Body(Command { command, timeout_seconds }): Body<Command>,
) -> Result<Json<Output>, Fault> {
    let seconds = timeout_seconds.unwrap_or(COMMAND_SECONDS);
    if !(1..=MOST_SECONDS).contains(&seconds) || command.len() as u64 > COMMAND_BYTES {
        return Err(BadInput(format!(
            "a command has at most {} MiB, and 1 to {MOST_SECONDS} seconds",
            COMMAND_BYTES / MIB
        ))
        .into());
    }
    let ran = server
        .order(&id, |reply| Order::Run(command, Duration::from_secs(seconds.into()), reply))
        .await?;
    Ok(Json(Output {
        output: ran.output,
        exit_code: ran.status,
        stopped: ran.stopped.map(|it| it.name()),
        seconds: ran.seconds,
    }))
}

/// The work so far, as read from outside the sandbox
#[utoipa::path(get, path = "/v1/episodes/{id}/diff", tag = "episodes", params(("id" = String, Path)), responses((status = 200, description = "The patch", body = Diff), (status = 409, description = "No patch can hold the files", body = Fault)))]
pub async fn diff(State(server): App, Id(id): Id) -> Result<Json<Diff>, Fault> {
    Ok(Json(Diff { patch: server.order(&id, Order::Diff).await? }))
}

/// Ends the episode, grades its diff in a fresh sandbox, and stores the attempt
///
/// A repeat gives the same result, also after a lost connection or a restart.
#[utoipa::path(post, path = "/v1/episodes/{id}/submit", tag = "episodes", params(("id" = String, Path)), responses((status = 200, description = "Any verdict", body = Reward)))]
pub async fn submit(State(server): App, Id(id): Id) -> Result<Json<Reward>, Fault> {
    let fault = match server.order(&id, Order::Submit).await {
        Ok(grade) => return Ok(Json((&grade).into())),
        Err(fault) => fault,
    };
    server.stored(&id).await?.map(Json).ok_or(fault)
}

/// Ends the episode with no grade, and stops its command
#[utoipa::path(delete, path = "/v1/episodes/{id}", tag = "episodes", params(("id" = String, Path)), responses((status = 204, description = "It is closed, or was submitted")))]
pub async fn close(State(server): App, Id(id): Id) -> Result<StatusCode, Fault> {
    let open = locked(&server.episodes).get(&id).map(|it| it.stopper.stop());
    if open.is_some() {
        // It may end before it reads this.
        let _ = server.order(&id, Order::Close).await;
    } else {
        server.stored(&id).await?.ok_or_else(unknown)?;
    }
    Ok(StatusCode::NO_CONTENT)
}
