//! What all of the HTTP clients share.

mod retry;

use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};

pub use self::retry::{Again, Retries, sleep};

/// Whether a host, written without a port, is this machine.
pub fn is_local(host: &str) -> bool {
    matches!(host, "localhost" | "127.0.0.1" | "[::1]")
}

/// It trusts the system's certificates, reaches other machines by the user's proxy, and takes any status as an answer.
pub fn client(is_local: bool) -> ConfigBuilder<AgentScope> {
    Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .proxy(Proxy::try_from_env().filter(|_| !is_local))
        .http_status_as_error(false)
        .user_agent("swemill")
}
