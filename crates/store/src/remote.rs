//! Repositories that are named by a URL.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use swemill_task::refuse;

use crate::git::{self, Git};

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

/// The address of a submodule of `parent`, unless it leads to a host that the user did not name.
pub fn on_same_host(parent: &str, stated: &str) -> Option<String> {
    let parent = redacted(parent);
    let (scheme, rest) = parent.trim_end_matches('/').split_once("://")?;
    let mut parts: Vec<&str> = rest.split('/').collect();
    let stated =
        stated.replacen(&format!("git@{}:", parts[0]), &format!("{scheme}://{}/", parts[0]), 1);
    if !stated.starts_with('.') {
        return stated.starts_with(&format!("{scheme}://{}/", parts[0])).then_some(stated);
    }
    for part in stated.split('/').filter(|it| *it != ".") {
        match part {
            ".." => parts.truncate((parts.len() - 1).max(1)),
            _ => parts.push(part),
        }
    }
    Some(format!("{scheme}://{}", parts.join("/")))
}

/// For an address that a repository chose: it gets the user's proxy, and none of their credentials.
pub fn fetch_anonymously(url: &str, commit: &str, destination: &Path) -> Result<()> {
    let is_passed = |name: &str| {
        name.to_lowercase().ends_with("_proxy")
            || ["SSL_CERT_FILE", "GIT_SSL_CAINFO"].contains(&name)
    };
    git::command(destination).args(["init", "--quiet", "--bare", "--template="]).bytes()?;
    git::command(destination)
        .envs(std::env::vars_os().filter(|(name, _)| is_passed(&name.to_string_lossy())))
        .envs([
            ("GIT_ALLOW_PROTOCOL", "https:http:file"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("HOME", "/nonexistent"),
        ])
        .envs([("GIT_HTTP_LOW_SPEED_LIMIT", "1000"), ("GIT_HTTP_LOW_SPEED_TIME", "60")])
        .args([
            "-c",
            "http.followRedirects=false",
            "fetch",
            "--quiet",
            "--depth=1",
            "--",
            url,
            commit,
        ])
        // Ctrl-C ends a download.
        .process_group(rustix::process::getpgrp().as_raw_pid())
        .bytes()
        .map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn submodule_comes_only_from_the_host_that_the_user_named() {
        let resolve = |stated| on_same_host("https://me:secret@example.org/a/b", stated);
        for stated in
            ["../c", "./../../../../a/c", "git@example.org:a/c", "https://example.org/a/c"]
        {
            assert_eq!(resolve(stated).unwrap(), "https://example.org/a/c");
        }
        for stated in
            ["https://example.org.test/c", "https://example.org@other.test/c", "file:///c", "/c"]
        {
            assert_eq!(resolve(stated), None);
        }
    }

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
