//! Several servers behind one address. An episode's id says which of them holds it, and one of them,
//! the primary, stores the attempts of all.

use std::time::Duration;

use axum::body::{Body as Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::http::{self, HeaderName, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;
use swemill_task::limits::TRANSFER_BYTES;
use swemill_task::{Attempt, Turn, digest};

use crate::fault::{Body, Fault, PATIENCE};
use crate::{App, Server};

pub const ATTEMPTS: &str = "/v1/attempts";
/// Marks a request that another server has passed on, so that none goes round in circles.
const PASSED_ON: HeaderName = HeaderName::from_static("swemill-passed-on");
const CONNECTING: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Replica {
    /// Where the other replicas reach this one, and where it reaches the primary. Neither ends in a slash.
    pub address: String,
    pub primary: String,
    /// All of them have the same.
    pub token: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Delivery {
    attempt: Attempt,
    turns: Vec<Turn>,
}

impl Replica {
    /// The address is signed, since a request for the episode goes there with the token.
    pub(crate) fn episode_id(&self, random: &str) -> String {
        let named = format!("{random}-{}", hex::encode(&self.address));
        format!("{named}-{}", self.signature(&named))
    }

    fn signature(&self, named: &str) -> String {
        digest([&*self.token, &digest([&*self.token, named])])[..32].to_owned()
    }

    fn holder_of(&self, id: &str) -> Option<String> {
        let (named, signature) = id.rsplit_once('-')?;
        let is_signed = self.signature(named).as_bytes().ct_eq(signature.as_bytes());
        String::from_utf8(hex::decode(named.split_once('-').filter(|_| is_signed.into())?.1).ok()?)
            .ok()
    }

    fn send(&self, to: &str, request: &http::Request<Vec<u8>>) -> Result<Response, ureq::Error> {
        let path = request.uri().path_and_query().map_or("/", |it| it.as_str());
        let mut copy = http::Request::builder().method(request.method()).uri(format!("{to}{path}"));
        if let Some(kind) = request.headers().get(header::CONTENT_TYPE) {
            copy = copy.header(header::CONTENT_TYPE, kind);
        }
        let copy = copy
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .header(PASSED_ON, "1");
        // Replicas reach each other directly, whatever proxy leads out of their network.
        let agent = swemill_http::client(true)
            .max_redirects(0)
            .timeout_connect(Some(CONNECTING))
            .build()
            .new_agent();
        let (head, mut body) = agent.run(copy.body(&request.body()[..])?)?.into_parts();
        let mut response =
            Response::new(Bytes::from(body.with_config().limit(2 * TRANSFER_BYTES).read_to_vec()?));
        *response.status_mut() = head.status;
        for name in [header::CONTENT_TYPE, header::RETRY_AFTER] {
            response
                .headers_mut()
                .extend(head.headers.get(&name).map(|it| (name.clone(), it.clone())));
        }
        Ok(response)
    }
}

fn unreachable(what: &str, error: &ureq::Error) -> Fault {
    Fault::unavailable(format!("{what} does not answer: {error}"))
}

/// Whether a request cannot have arrived, since nothing listens there.
fn is_gone(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::Io(error) => {
            matches!(
                error.kind(),
                std::io::ErrorKind::ConnectionRefused | std::io::ErrorKind::HostUnreachable
            ) || error.to_string().contains("lookup")
        }
        error => matches!(
            error,
            ureq::Error::HostNotFound
                | ureq::Error::ConnectionFailed
                | ureq::Error::Timeout(ureq::Timeout::Connect)
        ),
    }
}

/// Takes an episode's request to the replica that holds it. Where that one has lost it, the primary may have its attempt.
pub async fn route(State(server): App, request: Request, next: Next) -> Result<Response, Fault> {
    let id = request.uri().path().strip_prefix("/v1/episodes/").and_then(|it| it.split('/').next());
    let replica =
        server.settings.replica.clone().filter(|_| !request.headers().contains_key(PASSED_ON));
    let Some((holder, replica)) = replica.and_then(|it| Some((it.holder_of(id?)?, it))) else {
        return Ok(next.run(request).await);
    };
    let is_open_here = id.is_some_and(|id| swemill_task::locked(&server.episodes).contains_key(id));
    if is_open_here {
        return Ok(next.run(request).await);
    }
    let is_file = request.uri().path().ends_with("/files");
    let _transfer = if is_file { server.transfers.acquire().await.ok() } else { None };
    let (head, body) = request.into_parts();
    let body = tokio::time::timeout(PATIENCE, to_bytes(body, TRANSFER_BYTES as usize))
        .await
        .map_err(|_| Fault::late())?;
    let body = body.map_err(|it| Fault::new(StatusCode::PAYLOAD_TOO_LARGE, it.to_string()))?;
    let request = http::Request::from_parts(head, body.to_vec());
    let pass_on = move |_: &swemill_gate::Gates<'_>| match replica.send(&holder, &request) {
        Ok(response) if response.status() != StatusCode::NOT_FOUND || is_file => Ok(response),
        // A command may have run, so the client must not be told to repeat it.
        Err(error) if !is_gone(&error) => Err(Fault::new(
            StatusCode::BAD_GATEWAY,
            format!("the episode's replica broke off: {error}"),
        )),
        _ => replica.send(&replica.primary, &request).map_err(|it| unreachable("the primary", &it)),
    };
    server.spawn(pass_on).await
}

impl Server {
    /// Returns once the primary has the attempt. A client that repeats its submission has it sent again.
    pub(crate) async fn deliver(&self, attempt: &Attempt) -> Result<(), Fault> {
        let Some(replica) = self.settings.replica.clone() else { return Ok(()) };
        let attempt = attempt.clone();
        self.spawn(move |gates| {
            let turns = gates.workspace.database.turns(&attempt.id)?;
            let body = serde_json::to_vec(&Delivery { attempt, turns }).map_err(anyhow::Error::from)?;
            let request = http::Request::post(ATTEMPTS).header(header::CONTENT_TYPE, "application/json").body(body);
            let response = replica.send(&replica.primary, &request.map_err(anyhow::Error::from)?);
            match response.map_err(|it| unreachable("the primary", &it))?.status() {
                StatusCode::NO_CONTENT => Ok(()),
                status if status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS => {
                    Err(Fault::unavailable(format!("the primary answers {status}")))
                }
                status => Err(anyhow::anyhow!("the primary refuses the attempt with {status}. It needs the same tasks and token").into()),
            }
        })
        .await
    }
}

/// Stores the attempt of a replica.
pub async fn receive(
    State(server): App,
    Body(Delivery { attempt, turns }): Body<Delivery>,
) -> Result<impl IntoResponse, Fault> {
    server
        .read(move |gates| {
            gates.workspace.check_writable().map_err(Fault::of_input)?;
            crate::tasks::find(gates.workspace, attempt.grade.instance_id.as_str())?;
            Ok(gates.workspace.database.add_attempt(&attempt, &turns)?)
        })
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn id_leads_only_to_the_address_that_a_replica_has_signed() {
        let replica = |address: &str, token: &str| Replica {
            address: address.into(),
            primary: String::new(),
            token: token.into(),
        };
        let (own, id) =
            (replica("http://a", "secret"), replica("http://b", "secret").episode_id("00"));
        assert_eq!(own.holder_of(&id).as_deref(), Some("http://b"));
        assert_eq!(own.holder_of(&id.replace(&hex::encode("//b"), &hex::encode("//c"))), None);
        assert_eq!(own.holder_of(&replica("http://b", "other").episode_id("00")), None);
    }
}
