//! Refusals and failures as JSON, those of reading a request too.

use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde::de::DeserializeOwned;
use swemill_task::BadInput;
use utoipa::ToSchema;

/// The longest that a client may take to send a body.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// It is never a verdict, and so never a reward of zero.
#[derive(Clone, Serialize, ToSchema)]
pub struct Fault {
    #[serde(skip)]
    status: StatusCode,
    error: String,
    /// The seconds after which the same request can succeed, as in the header `Retry-After`.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after: Option<u64>,
}

impl Fault {
    pub fn new(status: StatusCode, error: impl Into<String>) -> Self {
        Self { status, error: error.into(), retry_after: None }
    }

    pub fn busy(error: &str, wait: Duration) -> Self {
        Self {
            retry_after: Some(wait.as_secs().clamp(1, 60)),
            ..Self::new(StatusCode::TOO_MANY_REQUESTS, error)
        }
    }

    /// For an error that the request can be the cause of.
    pub fn of_input(error: anyhow::Error) -> Self {
        error.downcast::<BadInput>().map_or_else(Self::from, Self::from)
    }

    pub fn late() -> Self {
        Self::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time")
    }

    pub fn stopping() -> Self {
        Self::unavailable("the server cannot do this now")
    }

    pub fn unavailable(error: impl Into<String>) -> Self {
        Self { retry_after: Some(5), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, error) }
    }
}

impl From<BadInput> for Fault {
    fn from(error: BadInput) -> Self {
        Self::new(StatusCode::BAD_REQUEST, format!("{:.400}", error.0))
    }
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        match swemill_task::check_interrupt() {
            Ok(()) => Self::new(StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")),
            Err(_) => Self::stopping(),
        }
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let wait = self.retry_after.map(|it| [(header::RETRY_AFTER, it.to_string())]);
        (self.status, wait, Json(self)).into_response()
    }
}

/// A request's body.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Fault;

    async fn from_request(request: Request, state: &S) -> Result<Self, Fault> {
        match tokio::time::timeout(
            PATIENCE,
            Json::<serde_json::Map<_, _>>::from_request(request, state),
        )
        .await
        {
            Ok(Ok(Json(fields))) => Ok(Self(
                serde_path_to_error::deserialize(serde_json::Value::from(fields))
                    .map_err(|it| BadInput(it.to_string()))?,
            )),
            Ok(Err(refusal)) if refusal.status() == StatusCode::UNPROCESSABLE_ENTITY => {
                Err(BadInput(refusal.body_text()).into())
            }
            Ok(Err(refusal)) => Err(Fault::new(refusal.status(), refusal.body_text())),
            Err(_) => Err(Fault::late()),
        }
    }
}

/// A request's query.
pub struct Asked<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Asked<T> {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Fault> {
        Ok(Self(Query::try_from_uri(&parts.uri).map_err(|it| BadInput(it.body_text()))?.0))
    }
}

/// The variable part of a request's path.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Fault;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Fault> {
        Ok(Self(
            Path::from_request_parts(parts, state).await.map_err(|it| BadInput(it.body_text()))?.0,
        ))
    }
}
