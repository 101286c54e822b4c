//! The route that runs a command in an episode.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde::{Deserialize, Serialize};
use swemill_task::limits::{COMMAND_BYTES, MIB, PATH_BYTES};
use swemill_task::{BadInput, refuse};
use utoipa::ToSchema;

use crate::App;
use crate::fault::{Body, Fault, Id};
use crate::orders::Order;

const COMMAND_SECONDS: u32 = 120;
const MOST_SECONDS: u32 = 3600;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Command {
    /// A bash script. What it starts in the background lives until the episode ends.
    command: String,
    /// 120 by default.
    #[schema(minimum = 1, maximum = 3600)]
    timeout_seconds: Option<u32>,
    /// The name of a shell that keeps its folder and variables. With none, the command starts afresh in `/testbed`.
    #[schema(min_length = 1, max_length = 100)]
    session: Option<String>,
    /// The folder to change to first.
    cwd: Option<String>,
    /// Variables to export first.
    env: Option<BTreeMap<String, String>>,
    /// Its standard input. With none, that is empty.
    stdin: Option<String>,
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
    /// Whether its session's shell has ended. The next command with that name starts a new one.
    session_ended: bool,
    /// The limit for which all sessions and background processes were ended since the last command, if any.
    #[schema(required = true)]
    stopped_before: Option<&'static str>,
    seconds: f64,
}

/// `field` is its name in the request.
pub fn check_path(field: &str, path: &str) -> Result<(), BadInput> {
    if !(1..=PATH_BYTES).contains(&path.len()) || path.contains('\0') {
        refuse!("`{field}` has 1 to {PATH_BYTES} bytes, and no NUL");
    }
    Ok(())
}

impl Command {
    fn checked(self) -> Result<swemill_environment::Command, BadInput> {
        let (seconds, variables) =
            (self.timeout_seconds.unwrap_or(COMMAND_SECONDS), self.env.unwrap_or_default());
        let input = self.stdin.unwrap_or_default().into_bytes();
        let variable_bytes = variables.iter().map(|(name, it)| name.len() + it.len()).sum();
        let sizes =
            [("command", self.command.len()), ("stdin", input.len()), ("env", variable_bytes)];
        let is_word = |name: &str| {
            name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
                && name.starts_with(|it: char| !it.is_ascii_digit())
        };
        if let Some((field, _)) = sizes.iter().find(|it| it.1 as u64 > COMMAND_BYTES) {
            refuse!("`{field}` has at most {} MiB", COMMAND_BYTES / MIB);
        } else if !(1..=MOST_SECONDS).contains(&seconds) {
            refuse!("`timeout_seconds` is from 1 to {MOST_SECONDS}");
        } else if self.session.as_ref().is_some_and(|it| !(1..=100).contains(&it.chars().count())) {
            refuse!("`session` has 1 to 100 characters");
        } else if let Some((name, _)) =
            variables.iter().find(|it| !is_word(it.0) || it.1.contains('\0'))
        {
            refuse!("`env` cannot have `{name:.60}`: a name is one word, and a value has no NUL");
        }
        self.cwd.iter().try_for_each(|it| check_path("cwd", it))?;
        Ok(swemill_environment::Command {
            script: self.command,
            session: self.session,
            folder: self.cwd,
            variables,
            input,
            time: Duration::from_secs(seconds.into()),
        })
    }
}

/// Runs a command. Files and background processes are kept between commands
#[utoipa::path(post, path = "/v1/episodes/{id}/commands", tag = "episodes", params(("id" = String, Path)), request_body = Command, responses((status = 200, description = "It has ended, or was stopped", body = Output)))]
pub async fn run(
    State(server): App,
    Id(id): Id,
    Body(command): Body<Command>,
) -> Result<Json<Output>, Fault> {
    let command = command.checked()?;
    let ran = server.order(&id, |reply| Order::Run(command, reply)).await?;
    Ok(Json(Output {
        output: ran.output,
        exit_code: ran.status,
        stopped: ran.stopped.map(|it| it.name()),
        session_ended: ran.has_session_ended,
        stopped_before: ran.stopped_before.map(|it| it.name()),
        seconds: ran.seconds,
    }))
}
