//! The network of a set-up step. Like any other, its sandbox has no route out. It gets the host's
//! certificates, and a port on its own loopback at which swemill answers as an HTTP proxy.

mod listener;
pub mod mirrors;
mod proxy;
mod route;

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};

pub use self::listener::{LISTEN, PORT, bind, listen, receive, send};
pub use self::proxy::Proxy;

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
    "NODE_EXTRA_CA_CERTS",
    "HEX_CACERTS_PATH",
];
const PROXY_VARIABLES: &[&str] = &["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];

/// The file of those that this machine trusts.
pub fn certificates() -> Option<PathBuf> {
    let named = env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    named.into_iter().chain(BUNDLES.iter().map(PathBuf::from)).find(|path| path.is_file())
}

/// Copies the host's certificates into the shared folder of one sandbox, which is never kept.
/// Returns the variables that name them and the proxy.
pub fn share(folder: &Path) -> Result<Vec<(&'static str, String)>> {
    let proxy = format!("http://127.0.0.1:{PORT}");
    let mut variables: Vec<_> = PROXY_VARIABLES.iter().map(|name| (*name, proxy.clone())).collect();
    if let Some(bundle) = certificates() {
        let copy = fs::copy(&bundle, folder.join("certificates.pem"));
        copy.and_then(|_| crate::mode::set_mode(&folder.join("certificates.pem"), 0o644))
            .with_context(|| format!("cannot copy {}", bundle.display()))?;
        variables.extend(
            BUNDLE_VARIABLES.iter().map(|name| (*name, "/swemill/certificates.pem".into())),
        );
    }
    Ok(variables)
}
