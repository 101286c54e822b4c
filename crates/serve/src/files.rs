//! The routes that put files into an episode and take them out.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use serde::Deserialize;
use swemill_sandbox::Transfer;
use swemill_task::limits::{MIB, TRANSFER_BYTES};
use utoipa::IntoParams;

use crate::App;
use crate::commands::check_path;
use crate::fault::{Asked, Fault, Id, PATIENCE};
use crate::orders::Order;

pub const ROUTE: &str = "/v1/episodes/{id}/files";
const ARCHIVE: &str = "application/x-tar";

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Place {
    /// In the episode, from `/testbed`.
    path: String,
}

/// Writes a file, and makes the folders above it. A body of the type `application/x-tar` is unpacked into the folder `path`
#[utoipa::path(put, path = "/v1/episodes/{id}/files", tag = "episodes", params(("id" = String, Path), Place), request_body(content(("application/octet-stream"), ("application/x-tar"))), responses((status = 204, description = "It is written"), (status = 409, description = "It cannot be written there", body = Fault)))]
pub async fn put(
    State(server): App,
    Id(id): Id,
    Asked(Place { path }): Asked<Place>,
    request: Request,
) -> Result<StatusCode, Fault> {
    check_path("path", &path)?;
    let _turn = server.transfers.acquire().await.map_err(|_| Fault::stopping())?;
    let kind =
        request.headers().get(header::CONTENT_TYPE).map(|it| it.as_bytes().to_ascii_lowercase());
    let is_archive = kind.is_some_and(|it| it.starts_with(ARCHIVE.as_bytes()));
    let body = axum::body::to_bytes(request.into_body(), TRANSFER_BYTES as usize);
    let body = tokio::time::timeout(PATIENCE, body).await.map_err(|_| Fault::late())?;
    let too_large =
        format!("the body is cut short, or past the limit of {} MiB", TRANSFER_BYTES / MIB);
    let content = body.map_err(|_| Fault::new(StatusCode::PAYLOAD_TOO_LARGE, too_large))?.into();
    server.order(&id, |reply| Order::Put(path, Transfer { content, is_archive }, reply)).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Reads a file, or a folder as a tar archive
#[utoipa::path(get, path = "/v1/episodes/{id}/files", tag = "episodes", params(("id" = String, Path), Place), responses((status = 200, description = "Its bytes", content(("application/octet-stream"), ("application/x-tar"))), (status = 409, description = "It is no regular file, or too large", body = Fault)))]
pub async fn get(
    State(server): App,
    Id(id): Id,
    Asked(Place { path }): Asked<Place>,
) -> Result<impl IntoResponse, Fault> {
    check_path("path", &path)?;
    let _turn = server.transfers.acquire().await.map_err(|_| Fault::stopping())?;
    let Transfer { content, is_archive } =
        server.order(&id, |reply| Order::Get(path, reply)).await?;
    Ok((
        [(header::CONTENT_TYPE, if is_archive { ARCHIVE } else { "application/octet-stream" })],
        content,
    ))
}
