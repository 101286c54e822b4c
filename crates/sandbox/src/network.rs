//! What a set-up step needs of the host to reach package registries. None of it enters a layer.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

const BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
const BUNDLE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
    "MAMBA_SSL_VERIFY",
];
const PROXY_VARIABLES: &[&str] = &["http_proxy", "https_proxy", "all_proxy", "no_proxy"];

/// Copies the host's name resolution and certificates into the `base` layer of one sandbox, and
/// returns the variables that go with them.
pub fn share(base: &Path) -> Result<Vec<(String, String)>> {
    for name in ["/etc/resolv.conf", "/etc/hosts"] {
        if let Ok(content) = fs::read(name) {
            fs::write(base.join(&name[1..]), content)?;
        }
    }
    let names = PROXY_VARIABLES.iter().flat_map(|name| [name.to_string(), name.to_uppercase()]);
    let mut variables: Vec<_> =
        names.filter_map(|name| Some((name.clone(), env::var(name).ok()?))).collect();
    let bundles = env::var_os("SSL_CERT_FILE")
        .map(PathBuf::from)
        .into_iter()
        .chain(BUNDLES.iter().map(PathBuf::from));
    if let Some(bundle) = bundles.into_iter().find(|path| path.is_file()) {
        let copy = fs::copy(&bundle, base.join("etc/certificates.pem"));
        copy.with_context(|| format!("cannot copy {}", bundle.display()))?;
        variables.extend(
            BUNDLE_VARIABLES.iter().map(|name| (name.to_string(), "/etc/certificates.pem".into())),
        );
    }
    Ok(variables)
}
