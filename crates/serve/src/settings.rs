//! What the server's owner has chosen.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use swemill_export::Division;
use swemill_model::route::Route;
use swemill_store::Workspace;

pub struct Settings {
    pub token: Option<String>,
    /// How many patches are graded at once, and how many more wait.
    pub jobs: usize,
    pub queue: usize,
    pub episodes: usize,
    pub idle: Duration,
    /// With none, every task is in the one default split.
    pub division: Option<Division>,
    /// To the one model that episodes can reach.
    pub route: Option<Arc<Route>>,
    pub agent_folder: Option<PathBuf>,
    /// Set if it is one of several behind an address.
    pub replica: Option<crate::Replica>,
    /// Brings `tasks.jsonl` up to date, after a reviewer's mark.
    pub refresh: fn(&Workspace) -> anyhow::Result<usize>,
}
