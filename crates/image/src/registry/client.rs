//! Requests to one registry, with the user's Docker or Podman login and with retries.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{DockerCredential, get_credential, get_podman_credential};
use serde_json::Value;
use swemill_http::{Again, Retries};
use ureq::http::{Request, Response};
use ureq::{Agent, Body};

use super::reference::DEFAULT_REGISTRY;
use crate::image::MANIFEST;

const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json, */*";

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    None,
    Bytes(&'a [u8]),
    Manifest(&'a [u8]),
    File(&'a Path),
}

pub struct Client {
    agent: Agent,
    /// The name under which a login is stored.
    server: String,
    origin: String,
    authorization: Option<String>,
}

/// A response that is no success becomes an error in the registry's words.
pub fn expect(mut response: Response<Body>) -> Result<Response<Body>> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value =
        serde_json::from_slice(&response.body_mut().read_to_vec().unwrap_or_default())
            .unwrap_or_default();
    let advice = match status.as_u16() {
        401 | 403 => " Check the name, and sign in with `docker login` or `podman login`.",
        429 => " Repeat the command later; what was sent is not sent again.",
        404 if body["errors"][0]["code"] == "NAME_UNKNOWN" => {
            " Check the name. For a push, ECR wants the repository created first, or a creation template with CREATE_ON_PUSH for the prefix."
        }
        _ => "",
    };
    let message = body["errors"][0]["message"].as_str().unwrap_or("no reason given");
    bail!("the registry answered {status}: {message:.200}.{advice}")
}

impl Client {
    pub fn connect(registry: &str) -> Result<Self> {
        let (host, server) = match registry {
            DEFAULT_REGISTRY => ("registry-1.docker.io", "https://index.docker.io/v1/"),
            _ => (registry, registry),
        };
        let is_local = host.split(':').next().is_some_and(swemill_http::is_local);
        let config = swemill_http::client(is_local)
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_recv_body(Some(Duration::from_secs(3600)));
        let agent = config.build().new_agent();
        let answers = |scheme: &str| {
            let origin = format!("{scheme}://{host}");
            let probe = agent
                .get(format!("{origin}/v2/"))
                .config()
                .timeout_global(Some(Duration::from_secs(60)));
            probe.build().call().map(|_| origin)
        };
        // As with Docker, only a registry on this machine may do without TLS.
        let origin =
            answers("https").or_else(|error| if is_local { answers("http") } else { Err(error) });
        let origin = origin.with_context(|| format!("cannot reach the registry {registry}"))?;
        Ok(Self { agent, server: server.to_owned(), origin, authorization: None })
    }

    /// `url` may be a path on the registry.
    pub fn send(
        &mut self,
        method: &str,
        url: &str,
        payload: Payload<'_>,
    ) -> Result<Response<Body>> {
        let url =
            if url.starts_with('/') { format!("{}{url}", self.origin) } else { url.to_owned() };
        let (is_own, mut has_signed_in) = (url.starts_with(&format!("{}/", self.origin)), false);
        let attempt = || {
            Ok(match self.send_once(method, &url, payload, is_own) {
                Ok(response) if response.status() == 401 && is_own && !has_signed_in => {
                    self.authorization = self.sign_in(header(&response, "www-authenticate"))?;
                    has_signed_in = true;
                    Err(Again::after(Ok(response), Duration::ZERO))
                }
                Ok(response) if [429, 500, 502, 503, 504].contains(&response.status().as_u16()) => {
                    let wait = header(&response, "retry-after").parse().ok();
                    let wait =
                        wait.map(|it| Duration::from_secs(it).min(Retries::REGISTRY.longest_wait));
                    Err(Again { wait, ..Again::new(Ok(response)) })
                }
                Ok(response) => Ok(response),
                Err(error) => Err(Again::new(Err(error))),
            })
        };
        Retries::REGISTRY.run(attempt, |_, _| {})?.or_else(|last| last.cause)
    }

    fn send_once(
        &self,
        method: &str,
        url: &str,
        payload: Payload<'_>,
        is_own: bool,
    ) -> Result<Response<Body>> {
        let mut request = Request::builder().method(method).uri(url).header("accept", ACCEPT);
        if let Some(authorization) = self.authorization.as_ref().filter(|_| is_own) {
            request = request.header("authorization", authorization);
        }
        let octets = |request: ureq::http::request::Builder| {
            request.header("content-type", "application/octet-stream")
        };
        Ok(match payload {
            Payload::None => self.agent.run(request.body(())?),
            Payload::Bytes(bytes) => self.agent.run(octets(request).body(bytes)?),
            Payload::Manifest(bytes) => {
                self.agent.run(request.header("content-type", MANIFEST).body(bytes)?)
            }
            Payload::File(path) => self.agent.run(octets(request).body(File::open(path)?)?),
        }?)
    }

    /// Answers a challenge with the value of an `Authorization` header.
    fn sign_in(&self, challenge: &str) -> Result<Option<String>> {
        let login =
            get_credential(&self.server).or_else(|_| get_podman_credential(&self.server)).ok();
        let basic = match &login {
            Some(DockerCredential::UsernamePassword(user, password)) => {
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
            }
            _ => None,
        };
        let Some((_, fields)) =
            challenge.split_once(' ').filter(|it| it.0.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(basic);
        };
        let parts: Vec<&str> = fields.split('"').collect();
        let pairs =
            parts.chunks_exact(2).map(|pair| (pair[0].trim_matches([' ', ',', '=']), pair[1]));
        let fields: HashMap<&str, &str> = pairs.collect();
        let realm = *fields.get("realm").context("the registry names nowhere to sign in")?;
        ensure!(
            realm.starts_with("https://") || self.origin.starts_with("http://"),
            "the registry asks for a login without TLS"
        );
        let scopes =
            fields.get("scope").into_iter().flat_map(|it| it.split(' ')).map(|it| ("scope", it));
        let wanted = scopes.chain(fields.get("service").map(|it| ("service", *it)));
        let response = match (&login, basic) {
            (Some(DockerCredential::IdentityToken(token)), _) => {
                let grant = [
                    ("grant_type", "refresh_token"),
                    ("client_id", "swemill"),
                    ("refresh_token", token),
                ];
                self.agent.post(realm).send_form(wanted.chain(grant))
            }
            (_, Some(basic)) => {
                self.agent.get(realm).query_pairs(wanted).header("authorization", basic).call()
            }
            (_, None) => self.agent.get(realm).query_pairs(wanted).call(),
        };
        let answer: Value = serde_json::from_slice(&expect(response?)?.body_mut().read_to_vec()?)?;
        let token = answer["token"].as_str().or(answer["access_token"].as_str());
        Ok(Some(format!("Bearer {}", token.context("the registry gave no token")?)))
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> &'a str {
    response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// ECR's answer, as regclient's issue 869 and sinker's issue 55 report it.
    #[test]
    fn registry_that_creates_no_repositories_gets_advice() {
        let text = r#"{"errors":[{"code":"NAME_UNKNOWN","message":"The repository with name 'a/b' does not exist in the registry with id '1'"}]}"#;
        let response = Response::builder().status(404).body(Body::builder().data(text)).unwrap();
        let error = expect(response).unwrap_err().to_string();
        assert!(error.contains("'a/b'") && error.contains("CREATE_ON_PUSH"), "{error}");
    }
}
