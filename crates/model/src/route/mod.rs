//! The way from an episode to one model. It answers on the episode's own loopback, adds the key, and
//! records what passes. No other server can be reached through it.

mod recording;
mod refusal;
mod streams;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use swemill_task::limits::{MIB, REQUEST_BYTES, TRAJECTORY_BYTES};
use swemill_task::{BadInput, locked};
use ureq::{Agent, http};

pub use self::recording::Recording;
use crate::provider::{Model, Server};

/// How many requests of one episode are under way at once.
const CONNECTIONS: usize = 16;
const HEAD_BYTES: u64 = 64 << 10;
/// For the agent to send a request, or to take more of a reply.
const PATIENCE: Duration = Duration::from_secs(60);
/// What is passed on, after `/v1/`. All but the last are recorded.
const ROUTES: [&str; 4] = ["chat/completions", "responses", "messages", "messages/count_tokens"];
const PASSED_BACK: [&str; 3] = ["content-type", "retry-after", "retry-after-ms"];

/// What all the episodes of a server share.
pub struct Route {
    /// Every request is for this model, whichever it names.
    pub model: String,
    server: Server,
    agent: Agent,
    most_requests: usize,
    asks_for_tokens: bool,
}

/// One episode's end of a route. It answers until it is dropped.
pub struct Open {
    listener: TcpListener,
    recording: Arc<Mutex<Recording>>,
}

/// A status, and what the agent is told.
struct Refused(u16, String);

struct Asked {
    route: String,
    /// Anthropic's list of the features that are turned on.
    features: Option<String>,
    body: Value,
}

impl Route {
    /// `most_requests` is for each episode. With `asks_for_tokens`, chats ask for token ids and log-probabilities.
    pub fn new(
        model: &Model,
        timeout: Duration,
        most_requests: usize,
        asks_for_tokens: bool,
    ) -> Result<Self, BadInput> {
        let server = model.server()?.clone();
        let config = swemill_http::client(server.url.host().is_some_and(swemill_http::is_local));
        let agent = config.max_redirects(0).timeout_global(Some(timeout)).build().new_agent();
        Ok(Self { model: model.name.clone(), server, agent, most_requests, asks_for_tokens })
    }

    /// The variables by which the usual clients find it.
    pub fn variables(&self, port: u16) -> Vec<(String, String)> {
        let url = format!("http://127.0.0.1:{port}");
        let all = [
            ("OPENAI_BASE_URL", format!("{url}/v1")),
            ("OPENAI_API_BASE", format!("{url}/v1")),
            ("OPENAI_API_KEY", "none".to_owned()),
            ("OPENAI_MODEL", self.model.clone()),
            ("ANTHROPIC_BASE_URL", url),
            ("ANTHROPIC_API_KEY", "none".to_owned()),
        ];
        all.map(|(name, value)| (name.to_owned(), value)).into()
    }

    /// `recording` is that of the episode which this one is a fork of, or else empty.
    pub fn open(self: &Arc<Self>, listener: TcpListener, recording: Recording) -> Result<Open> {
        let open =
            Open { listener: listener.try_clone()?, recording: Arc::new(Mutex::new(recording)) };
        let (route, recording) = (self.clone(), open.recording.clone());
        thread::Builder::new().spawn(move || {
            // Each connection holds one reference, beside this thread's and that of `Open`.
            let clients = listener.incoming().map_while(Result::ok);
            for client in clients.filter(|_| Arc::strong_count(&recording) < CONNECTIONS + 2) {
                let (route, recording) = (route.clone(), recording.clone());
                let _ = thread::Builder::new().spawn(move || route.serve(&client, &recording));
            }
        })?;
        Ok(open)
    }

    fn serve(&self, client: &TcpStream, recording: &Mutex<Recording>) -> io::Result<()> {
        client.set_nodelay(true)?;
        client.set_read_timeout(Some(PATIENCE))?;
        client.set_write_timeout(Some(PATIENCE))?;
        let Err(Refused(status, reason)) =
            read(client).and_then(|it| self.pass_on(it, client, recording))
        else {
            return Ok(());
        };
        let error =
            json!({ "type": "invalid_request_error", "message": format!("swemill: {reason}") });
        answer(client, status, &json!({ "type": "error", "error": error }))
    }

    fn pass_on(
        &self,
        asked: Asked,
        client: &TcpStream,
        recording: &Mutex<Recording>,
    ) -> Result<(), Refused> {
        let Asked { route, features, mut body } = asked;
        if route == "models" {
            let models =
                json!({ "object": "list", "data": [{ "id": self.model, "object": "model" }] });
            return answer(client, 200, &models).or(Ok(()));
        } else if !ROUTES.contains(&&*route) {
            return Err(Refused(
                404,
                format!("an episode reaches only /v1/{}", ROUTES.join(", /v1/")),
            ));
        } else if !body.is_object() {
            return Err(Refused(400, "the body is no JSON object".to_owned()));
        }
        refusal::refusal(&body).map_or(Ok(()), |it| Err(Refused(403, it)))?;
        self.count(&mut locked(recording))?;
        body["model"] = json!(self.model);
        if self.asks_for_tokens && route == ROUTES[0] {
            (body["return_token_ids"], body["logprobs"]) = (true.into(), true.into());
        }
        let mut request = self.server.signed(http::Request::post(self.server.url_of(&route)));
        if let Some(features) = features {
            request = request.header("anthropic-beta", features);
        }
        let request = request.body(body.to_string()).map_err(|it| Refused(400, it.to_string()))?;
        let response = self.agent.run(request).map_err(|error| {
            locked(recording).faults += 1;
            Refused(502, format!("the model cannot be reached: {error}"))
        })?;
        let status = response.status().as_u16();
        let reply = self.relay(response, client);
        let is_answered = status == 200
            && reply.is_ok_and(|it| {
                route == ROUTES[3] || locked(recording).add(&body, &streams::whole(&it))
            });
        // The others are about what the agent has asked.
        locked(recording).faults +=
            usize::from(!is_answered && ![400, 404, 413, 422].contains(&status));
        Ok(())
    }

    fn count(&self, recording: &mut Recording) -> Result<(), Refused> {
        if recording.requests >= self.most_requests {
            return Err(Refused(
                403,
                format!("an episode makes at most {} requests", self.most_requests),
            ));
        } else if recording.bytes > TRAJECTORY_BYTES {
            return Err(Refused(
                403,
                format!("the episode's trajectory is over {} MiB", TRAJECTORY_BYTES / MIB),
            ));
        }
        recording.requests += 1;
        Ok(())
    }

    /// Passes the reply on as it comes, and returns it. It is read to its end even if the agent has gone.
    fn relay(
        &self,
        response: http::Response<ureq::Body>,
        mut client: &TcpStream,
    ) -> io::Result<Vec<u8>> {
        let (head, content) = response.into_parts();
        let mut lines = format!("HTTP/1.1 {}\r\nConnection: close\r\n", head.status);
        for (name, value) in
            PASSED_BACK.iter().filter_map(|it| Some((it, head.headers.get(*it)?.to_str().ok()?)))
        {
            lines += &format!("{name}: {value}\r\n");
        }
        let _ = client.write_all((lines + "\r\n").as_bytes());
        let (mut reader, mut reply) =
            (BufReader::new(content.into_reader().take(TRAJECTORY_BYTES / 4)), Vec::new());
        loop {
            let start = reply.len();
            if reader.read_until(b'\n', &mut reply)? == 0 {
                return Ok(reply);
            }
            let _ = client.write_all(
                self.server.scrubbed(&String::from_utf8_lossy(&reply[start..])).as_bytes(),
            );
        }
    }
}

impl Open {
    pub fn requests(&self) -> usize {
        locked(&self.recording).requests
    }

    /// Once the requests whose replies the agent has are in it.
    pub fn recording(&self) -> Recording {
        let started = std::time::Instant::now();
        while Arc::strong_count(&self.recording) > 2 && started.elapsed() < Duration::from_secs(1) {
            thread::sleep(Duration::from_millis(2));
        }
        locked(&self.recording).clone()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn answer(mut client: &TcpStream, status: u16, body: &Value) -> io::Result<()> {
    let body = body.to_string();
    let head = format!(
        "Content-Type: application/json\r\nContent-Length: {}\r\nConnection: close",
        body.len()
    );
    write!(client, "HTTP/1.1 {status} \r\n{head}\r\n\r\n{body}")
}

fn read(client: &TcpStream) -> Result<Asked, Refused> {
    let invalid = |what: &str| Refused(400, what.to_owned());
    let (mut head, mut reader) = (Vec::new(), BufReader::new(client));
    let mut limited = reader.by_ref().take(HEAD_BYTES);
    while !head.ends_with(b"\r\n\r\n")
        && limited.read_until(b'\n', &mut head).is_ok_and(|it| it > 0)
    {}
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    request
        .parse(&head)
        .ok()
        .filter(|it| it.is_complete())
        .ok_or_else(|| invalid("it is not HTTP"))?;
    let header = |name: &str| {
        let found = request.headers.iter().find(|it| it.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(found.value).ok().map(str::to_owned)
    };
    if header("transfer-encoding").or(header("content-encoding")).is_some() {
        return Err(Refused(411, "send the body as it is, with its Content-Length".to_owned()));
    }
    let length = header("content-length").map_or(Ok(0), |it| it.trim().parse());
    let length = length.ok().filter(|it| *it <= REQUEST_BYTES);
    let length = length.ok_or_else(|| {
        Refused(413, format!("a request has at most {} MiB", REQUEST_BYTES / MIB))
    })?;
    if header("expect").is_some() {
        let _ = reader.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n");
    }
    let mut body = Vec::new();
    reader.take(length).read_to_end(&mut body).map_err(|_| invalid("the body did not arrive"))?;
    let path = request.path.unwrap_or_default().split('?').next().unwrap_or_default();
    Ok(Asked {
        route: path.trim_start_matches("/v1/").trim_matches('/').to_owned(),
        features: header("anthropic-beta"),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    })
}
