//! A scripted HTTP server on loopback, which stands in for GitHub and for a capable model.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Request {
    /// With its query.
    pub path: String,
    /// In lower case.
    pub headers: String,
    pub body: Value,
    /// How many requests with this path and body came before it.
    pub repeats: usize,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// `headers` are whole lines.
pub fn reply(status: u16, headers: &str, body: impl ToString) -> String {
    let body = body.to_string();
    format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\n{headers}content-length: {}\r\n\r\n{body}",
        body.len()
    )
}

/// The body of a model's answer in OpenAI's protocol, which has used 100 and 10 tokens.
pub fn completion(text: &str, ending: &str) -> Value {
    json!({ "choices": [{ "message": { "content": text }, "finish_reason": ending }], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } })
}

pub fn says(text: &str) -> String {
    reply(200, "", completion(text, "stop"))
}

impl Request {
    /// The texts of a conversation with a model.
    pub fn messages(&self) -> Vec<&str> {
        self.body["messages"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["content"].as_str().unwrap_or_default())
            .collect()
    }
}

impl Server {
    /// `script` gets the server's URL too, and returns the bytes to send.
    pub fn start(script: impl Fn(&Request, &str) -> String + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (requests, script) = (Arc::<Mutex<Vec<Request>>>::default(), Arc::new(script));
        let server = Self { url: url.clone(), requests: requests.clone() };
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (requests, script, url) = (requests.clone(), script.clone(), url.clone());
                std::thread::spawn(move || {
                    let mut request = read(&stream)?;
                    let mut seen = requests.lock().unwrap();
                    request.repeats = seen
                        .iter()
                        .filter(|it| it.path == request.path && it.body == request.body)
                        .count();
                    seen.push(request.clone());
                    drop(seen);
                    stream.write_all(script(&request, &url).as_bytes()).ok()
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let head = Vec::from_iter(
        reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty()),
    );
    let headers = head.get(1..)?.join("\n").to_lowercase();
    let length = headers.lines().find_map(|it| it.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body).ok()?;
    let path = head[0].split(' ').nth(1)?.to_owned();
    Some(Request {
        path,
        headers,
        body: serde_json::from_slice(&body).unwrap_or_default(),
        repeats: 0,
    })
}
