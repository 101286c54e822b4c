//! The reward server. Requests are read on one asynchronous thread, and all work is done on plain ones.

mod catalogue;
mod commands;
mod counters;
mod episodes;
mod fault;
mod files;
mod grading;
mod guard;
mod marks;
mod metrics;
mod orders;
mod pages;
mod peer;
mod queue;
mod replicas;
mod server;
mod settings;
mod tasks;
mod worker;

use std::net::TcpListener;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::Result;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Router, middleware};
use swemill_gate::Gates;
use swemill_task::limits::REQUEST_BYTES;
use swemill_task::{check_interrupt, locked};
use tokio::sync::Semaphore;

use self::fault::Fault;
pub use self::replicas::Replica;
use self::server::{App, Server};
pub use self::settings::Settings;

/// How many requests are open at once beside those of episodes and patches, and how many read the workspace.
const REQUESTS: usize = 256;
const READERS: usize = 4;
/// How many files are on their way at once. Each is held in memory.
const TRANSFERS: usize = 16;

fn routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/v1/tasks", get(tasks::list))
        .route("/v1/tasks/sample", get(tasks::sample))
        .route("/v1/tasks/{id}", get(tasks::show))
        .route("/v1/grade", post(grading::grade))
        .route("/v1/episodes", post(episodes::start))
        .route("/v1/episodes/{id}", axum::routing::delete(episodes::close))
        .route("/v1/episodes/{id}/commands", post(commands::run))
        .route(files::ROUTE, get(files::get).put(files::put))
        .route("/v1/episodes/{id}/fork", post(episodes::fork))
        .route("/v1/episodes/{id}/trajectory", get(episodes::trajectory))
        .route("/v1/episodes/{id}/diff", get(episodes::diff))
        .route("/v1/episodes/{id}/submit", post(episodes::submit))
        .route(replicas::ATTEMPTS, post(replicas::receive))
        .route(guard::HEALTH, get(metrics::health))
        .route("/metrics", get(metrics::metrics))
        .route("/openapi.json", get(pages::description))
        .merge(pages::report())
        .fallback(async || {
            Fault::new(StatusCode::NOT_FOUND, "there is no such route. /openapi.json lists them.")
        })
        .layer(DefaultBodyLimit::max(REQUEST_BYTES as usize))
        .layer(middleware::from_fn_with_state(server.clone(), replicas::route))
        .layer(middleware::from_fn_with_state(server.clone(), guard::guard))
        .with_state(server)
}

async fn listen(listener: TcpListener, server: Arc<Server>) -> Result<()> {
    listener.set_nonblocking(true)?;
    let listener = tokio::net::TcpListener::from_std(listener)?;
    let service = routes(server).into_make_service_with_connect_info::<peer::Peer>();
    let serving = tokio::spawn(axum::serve(listener, service).into_future());
    while check_interrupt().is_ok() && !serving.is_finished() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    Ok(())
}

/// Returns at an interruption, once every sandbox has ended.
pub fn serve(gates: &Gates<'_>, listener: TcpListener, settings: Settings) -> Result<()> {
    // Each episode and each connection holds descriptors, and the usual soft limit is 1,024.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let current = limit.current.max(Some(limit.maximum.unwrap_or(u64::MAX).min(1 << 16)));
    let _ = rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit { current, ..limit },
    );
    let (jobs, received) = mpsc::channel();
    let server = Arc::new(Server {
        jobs,
        requests: Semaphore::new(REQUESTS + settings.jobs + settings.queue + settings.episodes),
        readers: Arc::new(Semaphore::new(READERS)),
        browsers: Semaphore::new(READERS / 2),
        transfers: Semaphore::new(TRANSFERS),
        queue: queue::Queue::new(&settings),
        seats: Arc::new(Semaphore::new(settings.episodes)),
        episodes: Mutex::default(),
        catalogue: Default::default(),
        rewriting: Default::default(),
        metrics: Default::default(),
        settings,
    });
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while let Ok(Some(job)) = received.recv() {
                // With no thread to be had, the job is dropped, and its client is told to come again.
                let _ = std::thread::Builder::new().spawn_scoped(scope, move || job(gates));
            }
        });
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let outcome = runtime
            .map_err(Into::into)
            .and_then(|it| it.block_on(listen(listener, server.clone())));
        swemill_task::interrupt();
        server.queue.close();
        locked(&server.episodes).clear();
        let _ = server.jobs.send(None);
        outcome
    })
}
