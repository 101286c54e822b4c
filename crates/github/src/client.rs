//! Requests to GitHub's API, with a token, a cache, paging, and patience for both kinds of rate limit.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use swemill_http::{Again, Retries};
use swemill_store::{Cache, write_atomically};
use swemill_task::limits::EVENT_BYTES;
use swemill_task::{digest, refuse};
use ureq::Agent;
use ureq::http::{Request, Uri};

use crate::text;

const PUBLIC: &str = "https://api.github.com";
/// A cached reply that is younger is used without asking.
const FRESH_SECONDS: u64 = 600;
/// GitHub asks for at least this where a secondary limit names no time.
const SECONDARY_SECONDS: u64 = 60;
const MOST_PAGES: usize = 5000;
/// The shape of the replies that are read here.
const API_VERSION: &str = "2022-11-28";

pub struct GitHub<'a> {
    agent: Agent,
    rest: String,
    pub(crate) graphql: String,
    /// Where repositories are cloned from.
    pub web: String,
    token: Option<String>,
    cache: PathBuf,
    longest_wait: u64,
    note: &'a (dyn Fn(&str) + Sync),
    /// Requests go one at a time, as GitHub asks.
    turn: Mutex<()>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reply {
    pub status: u16,
    pub body: Value,
    next: Option<String>,
    etag: Option<String>,
    time: u64,
}

/// A refusal that is about one thing, such as a repository whose owner admits only some addresses.
#[derive(Debug)]
pub struct Denied(String);

impl std::fmt::Display for Denied {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Denied {}

fn now() -> u64 {
    UNIX_EPOCH.elapsed().map_or(0, |it| it.as_secs())
}

/// An error of a GraphQL reply, other than that a thing is not there, or an entry of a list is private.
fn fault_in(reply: &Value) -> Option<&Value> {
    let is_entry = |error: &Value| {
        error["path"].as_array().is_some_and(|path| path.last().is_some_and(Value::is_number))
    };
    let mut errors = reply["errors"].as_array().into_iter().flatten();
    errors.find(|it| it["type"] != "NOT_FOUND" && !(it["type"] == "FORBIDDEN" && is_entry(it)))
}

impl<'a> GitHub<'a> {
    /// `url` is that of an Enterprise server or of its API. Nothing is sent yet.
    pub fn new(
        url: Option<&str>,
        longest_wait: u64,
        note: &'a (dyn Fn(&str) + Sync),
    ) -> Result<Self> {
        let given = url.unwrap_or(PUBLIC).trim().trim_end_matches('/');
        let given =
            if given.contains("://") { given.to_owned() } else { format!("https://{given}") };
        let uri: Uri = given.parse().unwrap_or_default();
        let (Some(scheme), Some(authority)) = (uri.scheme_str(), uri.authority()) else {
            refuse!("--github-url is no URL. Give one such as https://github.example.org.");
        };
        let is_local = swemill_http::is_local(authority.host());
        if scheme != "https" && !(scheme == "http" && is_local) || authority.as_str().contains('@')
        {
            refuse!(
                "--github-url must start with https:// and hold no password. A token goes in GITHUB_TOKEN."
            );
        }
        let host = authority.as_str().trim_start_matches("api.");
        let (rest, graphql) = match host == "github.com" || host.ends_with(".ghe.com") {
            true => (format!("https://api.{host}"), format!("https://api.{host}/graphql")),
            false => (
                format!("{scheme}://{authority}/api/v3"),
                format!("{scheme}://{authority}/api/graphql"),
            ),
        };
        let names = ["GH_ENTERPRISE_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"]
            .into_iter()
            .skip(usize::from(rest == PUBLIC));
        let token = names
            .filter_map(|it| std::env::var(it).ok())
            .map(|it| it.trim().to_owned())
            .find(|it| !it.is_empty());
        let config = swemill_http::client(is_local)
            .max_redirects(0)
            .timeout_global(Some(Duration::from_secs(60)));
        Ok(Self {
            agent: config.build().new_agent(),
            web: format!("{scheme}://{host}"),
            cache: Cache::open()?.replies("github")?,
            rest,
            graphql,
            token,
            longest_wait,
            note,
            turn: Mutex::default(),
        })
    }

    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// A reply that is a success, or says that the thing is not there.
    pub(crate) fn get(&self, path: &str) -> Result<Reply> {
        self.send(&format!("{}{path}", self.rest), None)
    }

    /// Hands over each page until `take` has had enough. `false` if the list is not there.
    pub(crate) fn pages(
        &self,
        path: &str,
        mut take: impl FnMut(&Value) -> Result<bool>,
    ) -> Result<bool> {
        let mut url = format!("{}{path}", self.rest);
        for page in 0..MOST_PAGES {
            let reply = self.send(&url, None)?;
            if reply.status != 200 {
                ensure!(
                    page == 0,
                    "GitHub has lost page {} of {path}. Repeat the command.",
                    page + 1
                );
                return Ok(false);
            }
            let is_list = reply.body.is_array() || reply.body["items"].is_array();
            ensure!(is_list, "GitHub's reply to {path} is no list");
            match (take(&reply.body)?, reply.next) {
                (true, Some(next)) => url = next,
                _ => return Ok(true),
            }
        }
        bail!("{path} has more than {MOST_PAGES} pages. Narrow it with --since or --commits.")
    }

    pub(crate) fn send(&self, url: &str, body: Option<&Value>) -> Result<Reply> {
        let _turn = self.turn.lock();
        let body = body.map(Value::to_string);
        // What one token may see, another may not.
        let file = self.cache.join(digest([
            url,
            body.as_deref().unwrap_or_default(),
            self.token.as_deref().unwrap_or_default(),
        ]));
        let cached =
            std::fs::read(&file).ok().and_then(|it| serde_json::from_slice::<Reply>(&it).ok());
        if let Some(fresh) = cached.clone().filter(|it| now().abs_diff(it.time) < FRESH_SECONDS) {
            return Ok(fresh);
        }
        let (mut target, mut tries) = (url.to_owned(), 0);
        let attempt = || {
            let origin = self.rest.trim_end_matches("/api/v3");
            ensure!(
                target.starts_with(&format!("{origin}/")),
                "GitHub points to another server, which is not followed: {target:.200}"
            );
            tries += 1;
            self.attempt(&mut target, body.as_deref(), cached.as_ref(), tries - 1)
        };
        let notify = |why: &String, wait: Duration| {
            if !wait.is_zero() {
                (self.note)(&format!("GitHub {why}; waiting {}", humantime::format_duration(wait)));
            }
        };
        let retries = Retries::GITHUB.with_longest_wait(Duration::from_secs(self.longest_wait));
        let reply = retries.run(attempt, notify)?.map_err(|Again { cause, wait, .. }| {
            let lacks_token = !self.has_token() && cause.contains("limit");
            let advice =
                if lacks_token { " A token in GITHUB_TOKEN raises the limit." } else { "" };
            let wait = wait.unwrap_or_default().max(Duration::from_secs(1));
            anyhow!(
                "GitHub {cause} ({url}). Nothing is lost: repeat the command in {}.{advice}",
                humantime::format_duration(wait)
            )
        })?;
        let is_understood = match body {
            Some(_) => reply.body["data"].is_object(),
            None => reply.body.get("message").is_none(),
        };
        ensure!(
            is_understood || reply.status != 200 && body.is_none(),
            "GitHub's reply to {url} is not understood: {:.200}",
            reply.body.to_string()
        );
        if reply.status == 200 && reply.body.get("errors").is_none() {
            // Another command may be writing the same reply.
            let _ =
                write_atomically(&file, &self.cache, |out| Ok(serde_json::to_writer(out, &reply)?));
        }
        Ok(reply)
    }

    /// A redirect changes `url`.
    fn attempt(
        &self,
        url: &mut String,
        body: Option<&str>,
        cached: Option<&Reply>,
        tries: u32,
    ) -> Result<Result<Reply, Again<String>>> {
        let mut request =
            Request::builder().uri(&**url).header("accept", "application/vnd.github+json");
        let headers = [
            ("x-github-api-version", Some(API_VERSION.to_owned())),
            ("authorization", self.token.as_ref().map(|it| format!("Bearer {it}"))),
            ("if-none-match", cached.and_then(|it| it.etag.clone())),
        ];
        for (name, value) in headers.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            request = request.header(name, value);
        }
        let unfit = "the token has characters that no token has";
        let sent = match body {
            Some(body) => self.agent.run(
                request
                    .method("POST")
                    .header("content-type", "application/json")
                    .body(body)
                    .context(unfit)?,
            ),
            None => self.agent.run(request.body(()).context(unfit)?),
        };
        let after = |why: String, seconds| Err(Again::after(why, Duration::from_secs(seconds)));
        let (head, mut content) = match sent {
            Ok(response) => response.into_parts(),
            Err(error) => {
                return Ok(Err(Again::new(format!("cannot be reached: {error}"))));
            }
        };
        let header = |name: &str| head.headers.get(name).and_then(|it| it.to_str().ok());
        let number = |name: &str| header(name).and_then(|it| it.trim().parse::<u64>().ok());
        let content = content.with_config().limit(EVENT_BYTES).read_to_vec();
        let value = content.ok().and_then(|it| serde_json::from_slice::<Value>(&it).ok());
        let message = value
            .as_ref()
            .and_then(|it| it["message"].as_str())
            .unwrap_or("no reason given")
            .to_owned();
        let status = head.status.as_u16();
        let is_blocked = value.as_ref().is_some_and(|it| it["block"].is_object());
        let fault = value.as_ref().and_then(fault_in);
        let is_refused = [403, 429].contains(&status) && !is_blocked
            || fault.is_some_and(|it| text(&it["type"]).starts_with("RATE_LIMIT"));
        let fault = fault.map(|it| text(&it["message"]));
        let secondary = "has reached its secondary rate limit".to_owned();
        Ok(match (status, value) {
            _ if is_refused && number("retry-after").is_some() => {
                after(secondary, number("retry-after").unwrap_or(0))
            }
            _ if is_refused && number("x-ratelimit-remaining") == Some(0) => {
                let wait = number("x-ratelimit-reset")
                    .map_or(SECONDARY_SECONDS, |it| it.saturating_sub(now()).saturating_add(1));
                after("has reached its hourly rate limit".to_owned(), wait)
            }
            _ if is_refused && (status != 403 || message.contains("rate limit")) => {
                after(secondary, SECONDARY_SECONDS << tries)
            }
            (304, _) => {
                Ok(Reply { time: now(), ..cached.cloned().context("GitHub answered 304 unasked")? })
            }
            (301 | 302 | 307 | 308, _) => {
                *url = header("location").unwrap_or_default().to_owned();
                after("redirects in a circle".to_owned(), 0)
            }
            (200, None) => Err(Again::new("sent a reply that was cut off".to_owned())),
            (200, _) if let Some(fault) = fault => {
                Err(Again::new(format!("answered with an error: {fault:.200}")))
            }
            (200, Some(body)) if body["incomplete_results"] == true => {
                Err(Again::new("did not finish the search".to_owned()))
            }
            (403, _) if is_blocked => Ok(Reply { status: 451, time: now(), ..Reply::default() }),
            (200 | 404 | 410 | 451, body) => {
                let next = header("link")
                    .unwrap_or_default()
                    .split(',')
                    .find(|it| it.contains("rel=\"next\""));
                let next =
                    next.and_then(|it| Some(it.split_once('<')?.1.split_once('>')?.0.to_owned()));
                Ok(Reply {
                    status,
                    body: body.unwrap_or_default(),
                    next,
                    etag: header("etag").map(str::to_owned),
                    time: now(),
                })
            }
            (500.., _) => Err(Again::new(format!("answered {status}"))),
            (401, _) => refuse!("GitHub refuses the request: {message:.200}. Check GITHUB_TOKEN."),
            (403 | 422, _) => {
                bail!(Denied(format!("GitHub answered {status} to {url}: {message:.200}")))
            }
            _ => bail!("GitHub answered {status} to {url}: {message:.200}"),
        })
    }
}
