//! Health, and counters in Prometheus's text format.

use axum::Json;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use serde::Serialize;
use swemill_task::locked;
use utoipa::ToSchema;

use crate::App;

const COUNTERS: [(&str, &str); 5] = [
    ("requests", "Requests that were answered."),
    ("grades", "Patches that were graded."),
    ("grading_seconds", "The time that grading has taken, without waiting."),
    ("commands", "Commands that episodes have run."),
    ("episodes", "Episodes that have ended."),
];

#[derive(Serialize, ToSchema)]
pub struct Health {
    /// Always `ok`.
    status: &'static str,
    version: &'static str,
}

/// Says that the server is up
#[utoipa::path(get, path = "/health", tag = "server", security(()), responses((status = 200, description = "It is", body = Health)))]
pub async fn health() -> Json<Health> {
    Json(Health { status: "ok", version: env!("CARGO_PKG_VERSION") })
}

/// Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "server", responses((status = 200, description = "Counters and gauges", body = String)))]
pub async fn metrics(State(server): App) -> impl IntoResponse {
    let head = |name: &str, kind: &str, help: &str| {
        format!("# HELP swemill_{name} {help}\n# TYPE swemill_{name} {kind}\n")
    };
    let (mut text, (running, waiting)) = (String::new(), server.queue.load(&server.settings));
    for (name, help) in COUNTERS {
        text += &head(&format!("{name}_total"), "counter", help);
        for ((_, labels), value) in locked(&server.metrics.0).iter().filter(|it| it.0.0 == name) {
            let labels = if labels.is_empty() { String::new() } else { format!("{{{labels}}}") };
            text += &format!("swemill_{name}_total{labels} {value}\n");
        }
    }
    for (name, help, value) in [
        (
            "episodes_open",
            "Episodes that are open.",
            server.settings.episodes - server.seats.available_permits(),
        ),
        ("grades_running", "Patches that are being graded.", running),
        ("grades_waiting", "Patches in the queue.", waiting),
    ] {
        text += &format!("{}swemill_{name} {value}\n", head(name, "gauge", help));
    }
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text)
}
