//! Repositories that are named by a URL.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use swemill_task::refuse;

use crate::git;

pub fn is_url(text: &str) -> bool {
    let is_scp_like =
        text.split_once(':').is_some_and(|(host, _)| host.contains('@') && !host.contains('/'));
    text.contains("://") || is_scp_like
}

/// The URL without a password or token.
pub fn redacted(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let host = rest.split('/').next().unwrap_or_default().rfind('@').map_or(0, |at| at + 1);
    format!("{scheme}://{}", &rest[host..])
}

/// The last two parts of a remote's path, if it is on another machine.
pub fn owner_and_name(url: &str) -> Option<(String, String)> {
    if !is_url(url) || url.starts_with("file:") {
        return None;
    }
    let url = redacted(url);
    let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let name = parts.next()?.to_owned();
    Some((parts.next()?.to_owned(), name))
}

/// The one git call that keeps the user's configuration: it holds their credentials and proxy.
pub fn clone(url: &str, destination: &Path) -> Result<()> {
    let output = Command::new("git")
        .args(["-c", "protocol.ext.allow=never", "clone", "--quiet", "--bare", "--template=", "--"])
        .arg(url)
        .arg(destination)
        .stdin(Stdio::null())
        .output()
        .context("cannot run git")?;
    if !output.status.success() {
        let shown = redacted(url);
        refuse!(
            "cannot clone {shown}: {}\nCheck the address, or clone it yourself and pass the folder.",
            git::complaint(&output).replace(url, &shown)
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_from_every_form_of_url_and_hold_no_credentials() {
        for url in [
            "https://me:secret@example.org/a/b.git/",
            "git@example.org:a/b.git",
            "ssh://example.org/a/b",
        ] {
            assert_eq!(owner_and_name(url), Some(("a".into(), "b".into())));
            assert!(!redacted(url).contains("secret"));
        }
        assert_eq!(owner_and_name("/some/folder"), None);
    }
}
