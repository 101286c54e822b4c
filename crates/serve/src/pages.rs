//! What people read: the OpenAPI description, and the report.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::fault::{Fault, Id};
use crate::{App, Server, commands, episodes, files, grading, metrics, tasks};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "swemill",
        description = "Tasks, rewards and episodes of one workspace. Later versions can add routes and fields."
    ),
    paths(
        tasks::list,
        tasks::sample,
        tasks::show,
        grading::grade,
        episodes::start,
        commands::run,
        files::put,
        files::get,
        episodes::fork,
        episodes::trajectory,
        episodes::diff,
        episodes::submit,
        episodes::close,
        metrics::health,
        metrics::metrics
    ),
    components(schemas(Fault))
)]
struct Description;

/// What any route can answer.
const REFUSALS: [(&str, &str); 6] = [
    ("400", "The request is not valid"),
    ("401", "The token is lacking or wrong"),
    ("403", "It comes from another web origin, or from another user of the machine"),
    ("404", "There is no such task or episode"),
    ("429", "A queue is full. `Retry-After` says when to repeat the request"),
    ("default", "Another refusal, or a fault of the server's. Neither is a reward"),
];

pub async fn description(State(server): App) -> Json<Value> {
    let mut description = json!(Description::openapi());
    let fault =
        json!({ "application/json": { "schema": { "$ref": "#/components/schemas/Fault" } } });
    let paths = description["paths"].as_object_mut().into_iter().flat_map(|it| it.values_mut());
    for operation in paths.filter_map(Value::as_object_mut).flat_map(|it| it.values_mut()) {
        for (status, meaning) in REFUSALS {
            operation["responses"][status] = json!({ "description": meaning, "content": fault });
        }
    }
    description["components"]["securitySchemes"] =
        json!({ "token": { "type": "http", "scheme": "bearer" } });
    description["security"] =
        server.settings.token.iter().map(|_| json!({ "token": [] })).collect();
    Json(description)
}

async fn file(State(server): App, Id(path): Id) -> Result<impl IntoResponse, Fault> {
    let kind = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "text/javascript; charset=utf-8",
    };
    let own = server.clone();
    let found = server.browse(move |gates| {
        Ok(swemill_report::file(gates.workspace, &path, || {
            own.catalogue.summaries(gates.workspace)
        })?)
    });
    let text = found
        .await?
        .ok_or_else(|| Fault::new(StatusCode::NOT_FOUND, "the report has no such file"))?;
    Ok(([(header::CONTENT_TYPE, kind)], text))
}

pub fn report() -> Router<Arc<Server>> {
    let onward = get(async || Redirect::temporary("report/"));
    Router::new()
        .route("/", onward.clone())
        .route("/report", onward)
        .route("/report/", get(async |server: App| file(server, Id("index.html".to_owned())).await))
        .route("/report/marks", axum::routing::post(crate::marks::add))
        .route("/report/{*path}", get(file))
}
