//! The server's limits and its token.

use std::time::Duration;

pub struct Settings {
    pub token: Option<String>,
    /// How many patches are graded at once, and how many more wait.
    pub jobs: usize,
    pub queue: usize,
    pub episodes: usize,
    pub idle: Duration,
}
