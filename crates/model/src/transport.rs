//! Posts a request, and tries again as the server advises.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde_json::Value;
use swemill_sandbox::check_interrupt;
use swemill_task::limits::REPLY_BYTES;
use swemill_task::{Reply, Usage};
use ureq::Agent;
use ureq::http::{self, HeaderMap, Response};

use crate::provider::{Protocol, Server};
use crate::{Budget, Request, locked, wire};

/// A request is given up at this many points. Each kind of failure scores its own.
const PATIENCE: u32 = 12;
const THROTTLED: u32 = 1;
const SERVER_ERROR: u32 = 3;
const SILENCE: u32 = 6;
const LONGEST_WAIT: Duration = Duration::from_secs(900);
const GLANCE: Duration = Duration::from_millis(50);

pub(crate) enum Fault {
    Budget(String),
    /// No other request would fare better.
    Lasting(String),
    Passing(String),
    /// The server will not take this request.
    Refused(String),
}

pub(crate) struct Transport<'a> {
    /// For other machines, and for this one, which no proxy reaches.
    agents: [Agent; 2],
    /// By model. A server that throttles one request is spared the others too.
    quiet_until: Mutex<HashMap<String, Instant>>,
    note: &'a (dyn Fn(&str) + Sync),
}

impl<'a> Transport<'a> {
    pub fn new(timeout: Duration, note: &'a (dyn Fn(&str) + Sync)) -> Self {
        let agent = |is_local| {
            let config = swemill_http::client(is_local)
                .max_redirects(0)
                .max_idle_connections(0)
                .timeout_connect(Some(Duration::from_secs(30)))
                .timeout_global(Some(timeout));
            config.build().new_agent()
        };
        Self { agents: [false, true].map(agent), quiet_until: Mutex::default(), note }
    }

    pub fn send(
        &self,
        request: &Request<'_>,
        limit: u32,
        budget: &Budget,
    ) -> Result<Result<Reply, Fault>> {
        let (name, server) = (&request.model.name, request.model.server()?);
        let (mut protocol, mut points, mut tries, mut due) =
            (server.protocol, 0, 0, Instant::now());
        loop {
            while Instant::now()
                < locked(&self.quiet_until).get(name).map_or(due, |it| due.max(*it))
            {
                check_interrupt()?;
                std::thread::sleep(GLANCE);
            }
            let mut hold = match budget.hold(budget.at_most(request, limit.into())) {
                Ok(hold) => hold,
                Err(why) => return Ok(Err(Fault::Budget(why))),
            };
            let backoff = Duration::from_millis(500 << tries.min(6));
            let (why, score, wait, is_lasting) = match self
                .post(server, wire::body(request, protocol, limit))?
            {
                // An answer that did not arrive may have been billed, so it keeps its worst case.
                Err(ureq::Error::Timeout(ureq::Timeout::Global)) => (
                    "did not answer within --model-timeout".to_owned(),
                    SILENCE,
                    Duration::ZERO,
                    false,
                ),
                Err(error) => {
                    let is_unsent = match &error {
                        ureq::Error::Io(it) => it.kind() == std::io::ErrorKind::ConnectionRefused,
                        other => matches!(
                            other,
                            ureq::Error::HostNotFound
                                | ureq::Error::ConnectionFailed
                                | ureq::Error::Timeout(_)
                        ),
                    };
                    hold.charge = if is_unsent { Usage::default() } else { hold.charge };
                    (
                        format!(
                            "at {} cannot be reached: {error}",
                            server.url.host().unwrap_or_default()
                        ),
                        SERVER_ERROR,
                        backoff,
                        is_unsent,
                    )
                }
                Ok(response) => {
                    let (status, text) = (
                        response.status().as_u16(),
                        server.scrubbed(&String::from_utf8_lossy(response.body())),
                    );
                    let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
                    if let Some(wire::Answered { text, ending, usage }) = wire::read(status, &body)
                    {
                        let usage = usage.map_or_else(
                            || budget.at_most(request, (text.len() as u64).min(limit.into())),
                            |it| budget.priced(name, it),
                        );
                        hold.charge = usage;
                        return Ok(Ok(Reply {
                            stage: request.stage,
                            model: name.clone(),
                            text: server.scrubbed(&text),
                            ending,
                            limit,
                            usage,
                        }));
                    }
                    hold.charge = if status == 200 { hold.charge } else { Usage::default() };
                    let complaint = server.scrubbed(&wire::complaint(&body));
                    let (why, advice) =
                        (format!("answered {status}: {complaint}"), advised(response.headers()));
                    let is_unpaid = ["insufficient_quota", "credit balance", "usage limits"]
                        .iter()
                        .any(|it| complaint.contains(it));
                    let is_hopeless =
                        response.headers().get("x-should-retry").is_some_and(|it| it == "false");
                    match status {
                        400 if protocol == Protocol::Compatible
                            && complaint.contains("max_completion_tokens") =>
                        {
                            protocol = Protocol::OpenAi;
                            continue;
                        }
                        401 | 403 => {
                            (format!("{why}. Check {}", server.variable), PATIENCE, backoff, true)
                        }
                        _ if is_unpaid => (why, PATIENCE, backoff, true),
                        300..400 | 402 | 404 | 405 => (
                            format!("{why}. Check the model's name and URL"),
                            PATIENCE,
                            backoff,
                            true,
                        ),
                        429 | 503 | 529 if !is_hopeless => {
                            let wait = advice.unwrap_or(backoff);
                            locked(&self.quiet_until).insert(
                                name.clone(),
                                Instant::now()
                                    + if wait <= LONGEST_WAIT { wait } else { Duration::ZERO },
                            );
                            (
                                why,
                                if status == 429 || advice.is_some() {
                                    THROTTLED
                                } else {
                                    SERVER_ERROR
                                },
                                wait,
                                false,
                            )
                        }
                        200 | 408 | 409 | 500.. if !is_hopeless => {
                            (why, SERVER_ERROR, advice.unwrap_or(backoff), false)
                        }
                        _ => {
                            (self.note)(&format!("note: {name} {why}"));
                            return Ok(Err(Fault::Refused(format!("{name} {why}"))));
                        }
                    }
                }
            };
            (points, tries) = (points + score, tries + 1);
            let why = format!("{name} {why}");
            if wait > LONGEST_WAIT {
                return Ok(Err(Fault::Lasting(format!(
                    "{why}. It asks for a wait of {} minutes",
                    wait.as_secs() / 60
                ))));
            } else if points >= PATIENCE {
                (self.note)(&format!("note: {why}"));
                return Ok(Err(if is_lasting { Fault::Lasting(why) } else { Fault::Passing(why) }));
            } else if wait.as_secs() >= 5 {
                (self.note)(&format!("{why}; waiting {} s", wait.as_secs()));
            }
            due = Instant::now() + wait;
        }
    }

    /// The wait is in a thread of its own, so that an interruption need not sit it out.
    fn post(&self, server: &Server, body: Value) -> Result<Result<Response<Vec<u8>>, ureq::Error>> {
        let mut request =
            http::Request::post(&server.url).header("content-type", "application/json");
        request = match (&server.key, server.protocol) {
            (key, Protocol::Anthropic) => request
                .header("anthropic-version", "2023-06-01")
                .header("x-api-key", key.as_deref().unwrap_or_default()),
            (Some(key), _) => request.header("authorization", format!("Bearer {key}")),
            (None, _) => request,
        };
        let is_local = server.url.host().is_some_and(swemill_http::is_local);
        let (agent, request) =
            (self.agents[usize::from(is_local)].clone(), request.body(body.to_string())?);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            sender
                .send(agent.run(request).and_then(|response| {
                    let (head, mut content) = response.into_parts();
                    Ok(Response::from_parts(
                        head,
                        content.with_config().limit(REPLY_BYTES).read_to_vec()?,
                    ))
                }))
                .is_ok()
        });
        loop {
            match receiver.recv_timeout(GLANCE) {
                Err(mpsc::RecvTimeoutError::Timeout) => check_interrupt()?,
                received => return Ok(received?),
            }
        }
    }
}

fn advised(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let span = |name, unit: f64| {
        Duration::try_from_secs_f64(header(name)?.trim().parse::<f64>().ok()? * unit).ok()
    };
    let until = || {
        Some(
            httpdate::parse_http_date(header("retry-after")?)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    span("retry-after-ms", 0.001).or(span("retry-after", 1.0)).or_else(until)
}
