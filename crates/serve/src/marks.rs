//! The route by which the report stores a reviewer's decisions.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::State;
use axum::http::StatusCode;
use serde::Deserialize;
use swemill_task::Mark;

use crate::App;
use crate::fault::{Body, Fault};

/// Whether a rewriting of `tasks.jsonl` has been asked for, and has not begun.
#[derive(Default)]
pub struct Rewriting(AtomicBool, tokio::sync::Mutex<()>);

/// A line of the file that `swemill task apply` reads.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Marked {
    instance_id: String,
    action: String,
    #[serde(default)]
    text: String,
}

pub async fn add(State(server): App, Body(marked): Body<Marked>) -> Result<StatusCode, Fault> {
    let mark = Mark::new(&marked.action, &marked.text)?;
    let own = server.clone();
    let store = server.read(move |gates| {
        gates.workspace.check_writable().map_err(Fault::of_input)?;
        let id = crate::tasks::find(gates.workspace, &marked.instance_id)?.id;
        gates.workspace.database.mark(&[(id, mark)])?;
        own.catalogue.forget();
        Ok(())
    });
    store.await?;
    // That can take long, and the reviewer need not wait for it.
    if !server.rewriting.0.swap(true, Ordering::SeqCst) {
        tokio::spawn(async move {
            let (_turn, refresh) = (server.rewriting.1.lock().await, server.settings.refresh);
            server.rewriting.0.store(false, Ordering::SeqCst);
            server.spawn(move |gates| Ok(refresh(gates.workspace)?)).await
        });
    }
    Ok(StatusCode::NO_CONTENT)
}
