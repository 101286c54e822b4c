//! What every request passes first: its origin, its user or its token, and the bound on open requests.

use std::net::IpAddr;
use std::time::Duration;

use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use subtle::ConstantTimeEq;
use swemill_task::limits::{MIB, REQUEST_BYTES, TRANSFER_BYTES};

use crate::App;
use crate::fault::Fault;
use crate::peer::Peer;

/// It needs no token, so that a load balancer can ask.
pub const HEALTH: &str = "/health";

const HEADERS: [(&str, &str); 4] = [
    ("cache-control", "no-store"),
    // The report's data are scripts, which any page could otherwise include.
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|it| {
        let name = it.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse::<IpAddr>().is_ok_and(|it| it.is_loopback())
    })
}

/// From a bearer token, or from the password that a browser has asked for.
fn offered(authorization: &str) -> Option<Vec<u8>> {
    let (scheme, value) = authorization.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("basic") {
        let pair = BASE64_STANDARD.decode(value.trim()).ok()?;
        return pair.splitn(2, |&byte| byte == b':').nth(1).map(<[u8]>::to_vec);
    }
    scheme.eq_ignore_ascii_case("bearer").then(|| value.trim().into())
}

fn admit(request: &Request, route: &str, token: Option<&str>) -> Result<(), Fault> {
    let header = |name: &str| request.headers().get(name).map(|it| it.to_str().unwrap_or("?"));
    let is_own = |origin: &str| {
        origin
            .split_once("://")
            .zip(header("host"))
            .is_some_and(|(it, host)| it.1.eq_ignore_ascii_case(host))
    };
    let is_link = header("sec-fetch-dest") == Some("document") && request.method().is_safe();
    let is_embedded =
        matches!(header("sec-fetch-site"), Some("cross-site" | "same-site")) && !is_link;
    // Another site can give its own name this machine's address. It cannot know a token.
    let is_rebound = token.is_none() && !header("host").is_none_or(is_loopback);
    if is_rebound {
        return Err(Fault::new(
            StatusCode::FORBIDDEN,
            "with no token, this server answers only as localhost",
        ));
    } else if is_embedded || !header("origin").is_none_or(is_own) {
        return Err(Fault::new(
            StatusCode::FORBIDDEN,
            "requests from other web origins are refused",
        ));
    }
    let is_right = |token: &str| {
        header("authorization")
            .and_then(offered)
            .is_some_and(|it| it.ct_eq(token.as_bytes()).into())
    };
    let is_owner = request.extensions().get::<ConnectInfo<Peer>>().is_some_and(|it| it.is_owner);
    let most = if route == crate::files::ROUTE { TRANSFER_BYTES } else { REQUEST_BYTES };
    if route != HEALTH && token.is_none() && !is_owner {
        return Err(Fault::new(
            StatusCode::FORBIDDEN,
            "with no token, this server answers only the user who started it. Start it with SWEMILL_TOKEN to let others in",
        ));
    } else if route != HEALTH && !token.is_none_or(is_right) {
        return Err(Fault::new(
            StatusCode::UNAUTHORIZED,
            "send the server's token as `Authorization: Bearer TOKEN`",
        ));
    } else if header("content-length").and_then(|it| it.parse().ok()) > Some(most) {
        return Err(Fault::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is past the limit of {} MiB", most / MIB),
        ));
    }
    Ok(())
}

pub async fn guard(State(server): App, request: Request, next: Next) -> Response {
    let route =
        request.extensions().get::<MatchedPath>().map_or("other", MatchedPath::as_str).to_owned();
    let admitted = admit(&request, &route, server.settings.token.as_deref()).and_then(|()| {
        server
            .requests
            .try_acquire()
            .map_err(|_| Fault::busy("too many requests are open", Duration::ZERO))
    });
    let mut response = match admitted {
        Ok(_open) => next.run(request).await,
        Err(fault) => fault.into_response(),
    };
    let status = response.status();
    server.metrics.count(
        "requests",
        format!("route=\"{route}\",status=\"{}\"", status.as_u16()),
        1.0,
    );
    let scheme = if route == "/" || route.starts_with("/report") {
        "Basic realm=\"swemill\""
    } else {
        "Bearer"
    };
    let challenge = (status == StatusCode::UNAUTHORIZED).then_some(("www-authenticate", scheme));
    for (name, value) in HEADERS.into_iter().chain(challenge) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
