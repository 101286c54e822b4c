//! `serve` and `report`: the workspace over HTTP, and as a site on disk.

use std::net::{TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use swemill_environment::{EngineKind, Host};
use swemill_export::{Division, check_folder, write_folder};
use swemill_gate::Gates;
use swemill_model::Model;
use swemill_model::route::Route;
use swemill_serve::{Replica, Settings};
use swemill_store::Workspace;
use swemill_task::limits::RECIPE_BYTES;
use swemill_task::{BadInput, counted, refuse};

use crate::cli::Serve;
use crate::output::{Output, note};
use crate::user_file;

const SHORTEST_TOKEN: usize = 8;

fn token(options: &Serve) -> Result<Option<String>> {
    let own =
        options.token_file.as_deref().map(|it| user_file::read(it, RECIPE_BYTES)).transpose()?;
    let token = own
        .or(std::env::var("SWEMILL_TOKEN").ok().filter(|it| !it.is_empty()))
        .map(|it| it.trim().to_owned());
    if token
        .as_ref()
        .is_some_and(|it| it.len() < SHORTEST_TOKEN || !it.chars().all(|c| c.is_ascii_graphic()))
    {
        refuse!(
            "a token is one word of at least {SHORTEST_TOKEN} ASCII characters. `openssl rand -hex 16` makes one."
        );
    }
    Ok(token)
}

/// Agents can read all of it, so it must hold neither the answers nor the user's keys.
fn agent_folder(path: &Path, workspace: &Workspace) -> Result<PathBuf> {
    let Some(folder) = path.canonicalize().ok().filter(|it| it.is_dir()) else {
        refuse!("--agent-folder: {} is no folder", path.display());
    };
    let root = workspace.root().canonicalize()?;
    let home = std::env::home_dir().and_then(|it| it.canonicalize().ok());
    if folder.starts_with(&root) || [root].iter().chain(&home).any(|it| it.starts_with(&folder)) {
        refuse!(
            "--agent-folder must be apart from the workspace, and must not hold your home folder"
        );
    }
    Ok(folder)
}

fn replica(options: &Serve, token: Option<&str>, workspace: &Workspace) -> Result<Option<Replica>> {
    let Some((primary, address)) = options.primary.as_ref().zip(options.advertise.as_ref()) else {
        return Ok(None);
    };
    let Some(token) = token else {
        refuse!(
            "replicas and their primary need the same token. Set SWEMILL_TOKEN, or pass --token-file."
        );
    };
    let [primary, address] =
        [primary, address].map(|it| it.trim().trim_end_matches('/').to_owned());
    let is_url = |it: &str| {
        it.split_once("://").is_some_and(|(scheme, rest)| {
            ["http", "https"].contains(&scheme)
                && !rest.is_empty()
                && !rest.contains(['/', '@', ' '])
        })
    };
    if !is_url(&primary) || !is_url(&address) || primary == address {
        refuse!("--primary and --advertise take two different addresses like http://HOST:PORT");
    }
    // An attempt waits there while the primary is away.
    workspace.check_writable()?;
    Ok(Some(Replica { address, primary, token: token.to_owned() }))
}

pub fn serve(
    workspace: &Workspace,
    options: &Serve,
    engine: EngineKind,
    output: Output,
) -> Result<()> {
    crate::notices::tell_of_leaks(workspace)?;
    crate::notices::tell_of_old_checks(workspace)?;
    let (token, listen) = (token(options)?, &options.listen);
    let addresses = listen.to_socket_addrs().map_err(|error| {
        BadInput(format!("--listen takes HOST:PORT, and cannot use `{listen}`: {error}"))
    })?;
    let addresses = Vec::from_iter(addresses);
    if token.is_none() && addresses.iter().any(|it| !it.ip().is_loopback()) {
        refuse!(
            "other machines could reach {listen}, so it needs a token. Set SWEMILL_TOKEN, or pass --token-file."
        );
    }
    let replica = replica(options, token.as_deref(), workspace)?;
    if workspace.is_read_only() {
        note("note: the workspace is read-only, so no attempt is stored and no grade is cached");
    }
    let model = options.model.as_deref().map(|it| Model::parse(it, options.model_url.as_deref()));
    let route = model.transpose()?.map(|model| {
        let timeout = Duration::from_secs(options.model_timeout.into());
        Route::new(&model, timeout, options.model_requests, options.token_ids)
    });
    let route = route.transpose()?.map(Arc::new);
    let agent_folder =
        options.agent_folder.as_deref().map(|it| agent_folder(it, workspace)).transpose()?;
    let division = match &options.split {
        Some(shares) => Some(Division::new(shares, options.split_by.into())),
        None => Division::last(workspace)?,
    };
    if let Some(division) = &division {
        division.splits(workspace, &workspace.database.task_ids(false)?)?;
    }
    let host = Host::open(engine, &note)?;
    let listener = TcpListener::bind(&addresses[..])
        .with_context(|| format!("cannot listen on {listen}. Name another port with --listen"))?;
    let url = format!("http://{}", listener.local_addr()?);
    output.print(&json!({ "url": url }), || {
        format!("Serving at {url}/v1\nDescription: {url}/openapi.json\nReport: {url}/report/")
    })?;
    let settings = Settings {
        token,
        jobs: options.jobs.count(),
        division,
        route,
        agent_folder,
        replica,
        refresh: swemill_pipeline::refresh_tasks_file,
        queue: options.queue.into(),
        episodes: options.episodes.into(),
        idle: Duration::from_secs(options.idle_seconds.into()),
    };
    swemill_serve::serve(&Gates::new(Ok(&host), workspace), listener, settings)
}

pub fn report(workspace: &Workspace, out: Option<&Path>, output: Output) -> Result<()> {
    let folder = out.map_or(workspace.root().join("report"), Path::to_owned);
    check_folder(&folder)?;
    let count = write_folder(&folder, |root| swemill_report::write(workspace, root))?;
    let page = folder.join("index.html").display().to_string();
    output.print(&json!({ "tasks": count, "path": page }), || {
        format!("Wrote a report on {}. Open {page}", counted(count, "task"))
    })
}
