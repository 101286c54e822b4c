//! The package indexes that the user has chosen, as variables for the install step alone.

use std::{env, fs};

use ureq::http::Uri;

/// The variables to set; then the user's variables, and a file in their home with its key.
const MIRRORS: &[(&[&str], &[&str], &str, &str)] = &[
    (
        &["UV_DEFAULT_INDEX", "PIP_INDEX_URL"],
        &["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"],
        ".config/pip/pip.conf",
        "index-url",
    ),
    (
        &["npm_config_registry"],
        &["npm_config_registry", "NPM_CONFIG_REGISTRY"],
        ".npmrc",
        "registry",
    ),
    (&["GOPROXY"], &["GOPROXY"], ".config/go/env", "GOPROXY"),
];

/// An address with a password in it is left out: install scripts are untrusted.
pub fn variables() -> Vec<(String, String)> {
    let mut found = Vec::new();
    for (names, sources, file, key) in MIRRORS {
        let in_file = || {
            let text = fs::read_to_string(env::home_dir()?.join(file)).ok()?;
            let mut pairs = text.lines().filter_map(|line| line.split_once('='));
            pairs.find(|(name, _)| name.trim() == *key).map(|(_, value)| value.trim().to_owned())
        };
        let url = sources.iter().find_map(|name| env::var(name).ok()).or_else(in_file);
        if let Some(url) = url.filter(|url| url.starts_with("http") && !url.contains(['@', '?'])) {
            found.extend(names.iter().map(|name| (name.to_string(), url.clone())));
        }
    }
    found
}

/// The hosts and ports of those indexes. Go's setting is a list.
pub fn places() -> Vec<(String, u16)> {
    let place = |url: &str| {
        let url = url.parse::<Uri>().ok()?;
        let usual = if url.scheme_str()? == "https" { 443 } else { 80 };
        Some((url.host()?.to_lowercase(), url.port_u16().unwrap_or(usual)))
    };
    variables().iter().flat_map(|it| it.1.split([',', '|'])).filter_map(place).collect()
}
