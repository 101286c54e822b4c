//! A running `swemill serve`, and requests to it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::project::{Project, id, text};

pub struct Api {
    child: Child,
    pub url: String,
}

pub struct Answer {
    pub status: u16,
    pub headers: ureq::http::HeaderMap,
    pub bytes: Vec<u8>,
    pub text: String,
    pub body: Value,
}

impl Api {
    pub fn start(project: &Project, flags: &[&str]) -> Self {
        Self::start_with(project, flags, &[])
    }

    pub fn start_with(project: &Project, flags: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = project.command(&["--json", "serve"]);
        command.args((!flags.contains(&"--listen")).then_some("--listen=127.0.0.1:0"));
        command.envs(variables.iter().copied());
        let mut child =
            command.args(flags).env_remove("SWEMILL_TOKEN").stdout(Stdio::piped()).spawn().unwrap();
        let line = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { child, url: text(&serde_json::from_str::<Value>(&line).unwrap()["url"]).to_owned() }
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &Value) -> Answer {
        let headers = [headers, &[("content-type", "application/json")]].concat();
        self.send_bytes(method, path, &headers, (!body.is_null()).then(|| body.to_string().into()))
    }

    pub fn send_bytes(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<Vec<u8>>,
    ) -> Answer {
        let agent = ureq::Agent::config_builder()
            .proxy(None)
            .http_status_as_error(false)
            .build()
            .new_agent();
        let mut request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let response = match body {
            None => agent.run(request.body(()).unwrap()),
            Some(body) => agent.run(request.body(body).unwrap()),
        };
        let (head, mut content) = response.unwrap().into_parts();
        let bytes = content.with_config().limit(1 << 26).read_to_vec().unwrap();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: serde_json::from_str(&text).unwrap_or_default(),
            text,
            bytes,
        }
    }

    pub fn get(&self, path: &str) -> Answer {
        self.send("GET", path, &[], &Value::Null)
    }

    pub fn post(&self, path: &str, body: Value) -> Answer {
        self.send("POST", path, &[], &body)
    }

    /// The path of a new one.
    pub fn episode(&self, task: &Value) -> String {
        let answer =
            self.post("/v1/episodes", json!({ "instance_id": id(task), "model": "policy" }));
        assert_eq!(answer.status, 201, "{}", answer.text);
        format!("/v1/episodes/{}", text(&answer.body["id"]))
    }

    pub fn run(&self, episode: &str, command: &str) -> Value {
        let answer = self.post(&format!("{episode}/commands"), json!({ "command": command }));
        assert_eq!(answer.status, 200, "{}", answer.text);
        answer.body
    }
}

/// A command that makes a task's fix.
pub fn fixing(task: &Value) -> String {
    format!("git apply <<'PATCH'\n{}PATCH", text(&task["patch"]))
}

impl Drop for Api {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
