//! The routes of episodes. Nothing that they answer tells of the fix or the hidden tests.

use std::sync::Arc;
use std::sync::mpsc::TrySendError;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use serde::{Deserialize, Serialize};
use swemill_task::{Attempt, AttemptId, BadInput, Speaker, Turn, locked};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use utoipa::{IntoParams, ToSchema};

use crate::fault::{Asked, Body, Fault, Id};
use crate::grading::Reward;
use crate::orders::{Beginning, Episode, Order, Reply};
use crate::worker;
use crate::{App, Server, tasks};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Start {
    instance_id: String,
    /// With a name, the submission counts towards the task's pass rate.
    #[schema(min_length = 1, max_length = 200)]
    model: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Submitting {
    /// As for `/v1/grade`.
    #[serde(default)]
    stop_early: bool,
}

#[derive(Serialize, ToSchema)]
pub struct Submitted {
    #[serde(flatten)]
    reward: Reward,
    /// How many of the episode's requests the model's server failed to answer. If any, a zero may not be the agent's fault.
    model_faults: usize,
}

impl From<Attempt> for Submitted {
    fn from(attempt: Attempt) -> Self {
        Self { reward: (&attempt.grade).into(), model_faults: attempt.model_faults }
    }
}

#[derive(Serialize, ToSchema)]
pub struct Trajectory {
    /// Each has `speaker`, `text`, `calls` and `results`. An answer can have `tokens`, with `prompt_token_ids`,
    /// `completion_token_ids` and `logprobs`. A turn with `tools` starts another conversation.
    #[schema(value_type = Vec<Object>)]
    turns: Vec<Turn>,
    model_faults: usize,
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
    pub(crate) async fn order<T>(
        &self,
        id: &str,
        order: impl FnOnce(Reply<T>) -> Order,
    ) -> Result<T, Fault> {
        let (reply, answer) = oneshot::channel();
        let sent =
            locked(&self.episodes).get(id).ok_or_else(unknown)?.orders.try_send(order(reply));
        if let Err(TrySendError::Full(_)) = sent {
            return Err(Fault::busy("too many requests wait for this episode", Duration::ZERO));
        }
        drop(sent);
        answer.await.map_err(|_| unknown())?
    }

    async fn stored(&self, id: &str) -> Result<Option<Attempt>, Fault> {
        let id = AttemptId(id.to_owned());
        self.read(move |gates| Ok(gates.workspace.database.attempt(&id)?)).await
    }

    fn seat(&self) -> Result<OwnedSemaphorePermit, Fault> {
        let seat = self.seats.clone().try_acquire_owned();
        seat.map_err(|_| Fault::busy("as many episodes are open as may be", Duration::from_secs(2)))
    }
}

async fn begin(
    server: Arc<Server>,
    seat: OwnedSemaphorePermit,
    beginning: Beginning,
) -> Result<(StatusCode, Json<Episode>), Fault> {
    let (reply, answer) = oneshot::channel();
    let (own, runtime) = (server.clone(), tokio::runtime::Handle::current());
    let _ = server.jobs.send(Some(Box::new(move |gates| {
        worker::Worker { server: &own, gates, runtime, _seat: seat }.run(beginning, reply)
    })));
    Ok((StatusCode::CREATED, Json(answer.await.map_err(|_| Fault::stopping())??)))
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
    let commands = vec![Turn::new(Speaker::User, task.problem.statement.clone())];
    let beginning = Beginning { task, model, files: None, commands, recording: Default::default() };
    begin(server.clone(), server.seat()?, beginning).await
}

/// Starts an episode with a copy of this one's files and trajectory, and none of its processes or sessions
#[utoipa::path(post, path = "/v1/episodes/{id}/fork", tag = "episodes", params(("id" = String, Path)), responses((status = 201, description = "The copy is ready", body = Episode), (status = 409, description = "The files cannot be copied", body = Fault)))]
pub async fn fork(State(server): App, Id(id): Id) -> Result<(StatusCode, Json<Episode>), Fault> {
    let seat = server.seat()?;
    begin(server.clone(), seat, server.order(&id, Order::Fork).await?).await
}

/// What the agent has said to its model through the episode, or else its commands. It stays after `submit`
#[utoipa::path(get, path = "/v1/episodes/{id}/trajectory", tag = "episodes", params(("id" = String, Path)), responses((status = 200, description = "The turns", body = Trajectory)))]
pub async fn trajectory(State(server): App, Id(id): Id) -> Result<Json<Trajectory>, Fault> {
    let fault = match server.order(&id, Order::Trajectory).await {
        Ok((turns, model_faults)) => return Ok(Json(Trajectory { turns, model_faults })),
        Err(fault) => fault,
    };
    let Attempt { id, model_faults, .. } = server.stored(&id).await?.ok_or(fault)?;
    let turns = server.read(move |gates| Ok(gates.workspace.database.turns(&id)?)).await?;
    Ok(Json(Trajectory { turns, model_faults }))
}

/// The work so far, as read from outside the sandbox
#[utoipa::path(get, path = "/v1/episodes/{id}/diff", tag = "episodes", params(("id" = String, Path)), responses((status = 200, description = "The patch", body = Diff), (status = 409, description = "No patch can hold the files", body = Fault)))]
pub async fn diff(State(server): App, Id(id): Id) -> Result<Json<Diff>, Fault> {
    Ok(Json(Diff { patch: server.order(&id, Order::Diff).await? }))
}

/// Ends the episode, grades its diff in a fresh sandbox, and stores the attempt
///
/// A repeat gives the same result, also after a lost connection or a restart.
#[utoipa::path(post, path = "/v1/episodes/{id}/submit", tag = "episodes", params(("id" = String, Path), Submitting), responses((status = 200, description = "Any verdict", body = Submitted)))]
pub async fn submit(
    State(server): App,
    Id(id): Id,
    Asked(asked): Asked<Submitting>,
) -> Result<Json<Submitted>, Fault> {
    let attempt = match server.order(&id, |reply| Order::Submit(asked.stop_early, reply)).await {
        Ok(attempt) => attempt,
        Err(fault) => server.stored(&id).await?.ok_or(fault)?,
    };
    server.deliver(&attempt).await?;
    Ok(Json(attempt.into()))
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
