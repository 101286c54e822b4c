//! Reads GitHub and GH Archive files: pull requests, their issues, and repositories worth a run.

mod archive;
mod client;
mod issues;
mod pulls;
mod repositories;

pub use archive::{Merged, read_archive};
pub use client::{Denied, GitHub};
pub use issues::Issue;
pub use pulls::Pull;
pub use repositories::{Project, Thresholds};

use std::time::UNIX_EPOCH;

use serde_json::Value;

/// Seconds since 1970, from a time as GitHub writes it.
fn seconds(time: &Value) -> Option<u64> {
    Some(humantime::parse_rfc3339(time.as_str()?).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// Whether `owner/name` is safe in a URL, a path and a query.
pub fn is_name(name: &str) -> bool {
    let is_part = |it: &str| {
        !matches!(it, "" | "." | "..")
            && it.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    };
    name.len() <= 200
        && name.split_once('/').is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}
