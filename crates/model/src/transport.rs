//! Posts a request, and tries again as the server advises.

use std::collections::HashMap;
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use serde_json::Value;
use swemill_http::{Again, Retries};
use swemill_task::limits::REPLY_BYTES;
use swemill_task::{Ending, Reply, Usage, check_interrupt, locked};
use ureq::Agent;
use ureq::http::{self, HeaderMap, Response};

use crate::provider::{Protocol, Server};
use crate::{Budget, Request, wire};

/// How many of a request's tries each kind of failure uses up.
const THROTTLED: usize = 1;
const SERVER_ERROR: usize = 3;
const SILENCE: usize = 6;
const HOPELESS: usize = usize::MAX / 2;
const LONGEST_WAIT: Duration = Retries::MODEL.longest_wait;
const GLANCE: Duration = Duration::from_millis(50);

pub(crate) enum Fault {
    Budget(String),
    /// No other request would fare better.
    Lasting(String),
    Passing(String),
    /// The server will not take this request.
    Refused(String),
    /// The server takes no tools.
    NoTools(String),
}

/// How a request is written. What a server says of one try can change it for the next.
struct Form {
    protocol: Protocol,
    most_tokens: u32,
}

/// Why one try failed.
struct Failed {
    why: String,
    /// Whether other requests would fail in the same way.
    is_lasting: bool,
    is_throttled: bool,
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
        let mut form = Form { protocol: server.protocol, most_tokens: limit };
        let attempt = || {
            while let Some(left) = self.quiet_for(name) {
                swemill_http::sleep(left)?;
            }
            self.try_once(request, &mut form, limit, budget)
        };
        let notify = |failed: &Failed, wait: Duration| {
            if failed.is_throttled {
                locked(&self.quiet_until).insert(name.clone(), Instant::now() + wait);
            }
            if wait.as_secs() >= 5 {
                (self.note)(&format!("{name} {}; waiting {} s", failed.why, wait.as_secs()));
            }
        };
        Ok(Retries::MODEL.run(attempt, notify)?.unwrap_or_else(|Again { cause, wait, .. }| {
            let why = format!("{name} {}", cause.why);
            if let Some(wait) = wait.filter(|it| *it > LONGEST_WAIT) {
                let minutes = wait.as_secs() / 60;
                return Err(Fault::Lasting(format!(
                    "{why}. It asks for a wait of {minutes} minutes"
                )));
            }
            (self.note)(&format!("note: {why}"));
            Err(if cause.is_lasting { Fault::Lasting(why) } else { Fault::Passing(why) })
        }))
    }

    fn quiet_for(&self, model: &str) -> Option<Duration> {
        locked(&self.quiet_until).get(model)?.checked_duration_since(Instant::now())
    }

    fn try_once(
        &self,
        request: &Request<'_>,
        form: &mut Form,
        limit: u32,
        budget: &Budget,
    ) -> Result<Result<Result<Reply, Fault>, Again<Failed>>> {
        let (name, server) = (&request.model.name, request.model.server()?);
        let mut hold = match budget.hold(budget.at_most(request, limit.into())) {
            Ok(hold) => hold,
            Err(why) => return Ok(Ok(Err(Fault::Budget(why)))),
        };
        let passing = |why| Failed { why, is_lasting: false, is_throttled: false };
        let response =
            match self.post(server, wire::body(request, form.protocol, form.most_tokens))? {
                Ok(response) => response,
                // An answer that did not arrive may have been billed, so it keeps its worst case.
                Err(ureq::Error::Timeout(ureq::Timeout::Global)) => {
                    let cause = passing("did not answer within --model-timeout".to_owned());
                    return Ok(Err(Again { cause, wait: Some(Duration::ZERO), cost: SILENCE }));
                }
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
                    let host = server.url.host().unwrap_or_default();
                    let why = format!("at {host} cannot be reached: {error}");
                    let cause = Failed { is_lasting: is_unsent, ..passing(why) };
                    return Ok(Err(Again { cause, wait: None, cost: SERVER_ERROR }));
                }
            };
        let status = response.status().as_u16();
        let text = server.scrubbed(&String::from_utf8_lossy(response.body()));
        let body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        if let Some(wire::Answered { text, calls, message, ending, usage }) =
            wire::read(status, &body)
        {
            if ending == Ending::Overflow && wire::may_fit_with_less(&text, form.most_tokens) {
                (hold.charge, form.most_tokens) = (Usage::default(), form.most_tokens / 2);
                return Ok(Err(Again {
                    cause: passing(text),
                    wait: Some(Duration::ZERO),
                    cost: 0,
                }));
            }
            let usage = usage.map_or_else(
                || budget.at_most(request, (text.len() as u64).min(limit.into())),
                |it| budget.priced(name, it),
            );
            hold.charge = usage;
            let (stage, text) = (request.stage, server.scrubbed(&text));
            return Ok(Ok(Ok(Reply {
                stage,
                model: name.clone(),
                text,
                calls,
                message,
                ending,
                limit,
                usage,
            })));
        }
        hold.charge = if status == 200 { hold.charge } else { Usage::default() };
        let complaint = server.scrubbed(&wire::complaint(&body));
        let why = format!("answered {status}: {complaint}");
        let wait = advised(response.headers());
        let is_unpaid = ["insufficient_quota", "credit balance", "usage limits"]
            .iter()
            .any(|it| complaint.contains(it));
        let may_retry = response.headers().get("x-should-retry").is_none_or(|it| it != "false");
        let hopeless = |why| Again {
            cause: Failed { is_lasting: true, ..passing(why) },
            wait: None,
            cost: HOPELESS,
        };
        let refused = |why: String| {
            (self.note)(&format!("note: {name} {why}"));
            Ok(Ok(Err(Fault::Refused(format!("{name} {why}")))))
        };
        let is_about_tools =
            ["tool", "function"].iter().any(|it| complaint.to_lowercase().contains(it));
        let may_lack_tools = request.messages.len() == 1 && !request.tools.is_empty();
        Ok(Err(match status {
            // Groq's word for one answer whose call did not parse.
            400 if complaint.contains("tool_use_failed") => {
                Again { cause: passing(why), wait, cost: SERVER_ERROR }
            }
            400 | 404 | 422 | 500 | 501 if may_lack_tools && is_about_tools => {
                return Ok(Ok(Err(Fault::NoTools(format!("{name} {why}")))));
            }
            200 | 400 | 403 if wire::is_declined(&body) => return refused(why),
            400 if form.protocol == Protocol::Compatible
                && complaint.contains("max_completion_tokens") =>
            {
                form.protocol = Protocol::OpenAi;
                Again::after(passing(why), Duration::ZERO)
            }
            401 | 403 => hopeless(format!("{why}. Check {}", server.variable)),
            _ if is_unpaid => hopeless(why),
            300..400 | 402 | 404 | 405 => {
                hopeless(format!("{why}. Check the model's name and URL"))
            }
            429 | 503 | 529 if may_retry => {
                let cost = if status == 429 || wait.is_some() { THROTTLED } else { SERVER_ERROR };
                Again { cause: Failed { is_throttled: true, ..passing(why) }, wait, cost }
            }
            200 | 408 | 409 | 500.. if may_retry => {
                Again { cause: passing(why), wait, cost: SERVER_ERROR }
            }
            _ => return refused(why),
        }))
    }

    /// The wait is in a thread of its own, so that an interruption need not sit it out.
    fn post(&self, server: &Server, body: Value) -> Result<Result<Response<Vec<u8>>, ureq::Error>> {
        let request = server.signed(http::Request::post(&server.url));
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
