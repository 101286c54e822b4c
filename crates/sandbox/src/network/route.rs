//! Decides where a set-up step may connect: to other machines, and not to what trusts this one.

use std::env;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use ureq::ProxyProtocol;

const PATIENCE: Duration = Duration::from_secs(15);
/// Where clouds hand out a machine's keys, beside the link-local range.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

pub struct Route {
    pub stream: TcpStream,
    /// Set if `stream` leads to the user's own proxy: the headers that it needs.
    pub proxy_headers: Option<String>,
}

pub fn connect(host: &str, port: u16) -> Result<Route> {
    let (name, bare) = (format!("{host}:{port}"), host.trim_matches(['[', ']']));
    let addresses = (bare, port).to_socket_addrs().map(Vec::from_iter);
    let allowed = env::var("SWEMILL_ALLOW").unwrap_or_default();
    let is_allowed = allowed.split(',').any(|it| it.trim().eq_ignore_ascii_case(&name));
    // A mirror on this machine stands in for a registry under its name, and over TLS.
    let is_mirror = port == 443 && bare.parse::<IpAddr>().is_err() && !bare.ends_with("localhost");
    let is_closed =
        |address: &SocketAddr| is_metadata(address.ip()) || is_own(address.ip()) && !is_mirror;
    if !is_allowed && addresses.iter().flatten().any(is_closed) {
        bail!(
            "{name} is this machine or its metadata service. To let set-up reach it, set SWEMILL_ALLOW={name}"
        );
    }

    let url = format!("https://{name}/").parse()?;
    let Some(proxy) = ureq::Proxy::try_from_env().filter(|proxy| !proxy.is_no_proxy(&url)) else {
        let stream = addresses.map_err(Into::into).and_then(first_that_answers);
        return Ok(Route {
            stream: stream.with_context(|| format!("cannot reach {name}"))?,
            proxy_headers: None,
        });
    };
    if proxy.protocol() != ProxyProtocol::Http {
        bail!("the proxy that all_proxy, https_proxy or http_proxy names is no http:// proxy");
    }
    let addresses = (proxy.host().trim_matches(['[', ']']), proxy.port()).to_socket_addrs();
    let stream = addresses
        .map_err(Into::into)
        .and_then(first_that_answers)
        .context("cannot reach your proxy")?;
    let login =
        proxy.username().map(|user| format!("{user}:{}", proxy.password().unwrap_or_default()));
    let login =
        login.map(|login| BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login))));
    let headers = login.map(|login| format!("Proxy-Authorization: Basic {login}\r\n"));
    Ok(Route { stream, proxy_headers: Some(headers.unwrap_or_default()) })
}

fn first_that_answers(addresses: impl IntoIterator<Item = SocketAddr>) -> Result<TcpStream> {
    let mut last = None;
    for address in addresses {
        match TcpStream::connect_timeout(&address, PATIENCE) {
            Ok(stream) => return Ok(stream),
            Err(error) => last = Some(error),
        }
    }
    Err(last.context("it has no address")?.into())
}

fn is_metadata(address: IpAddr) -> bool {
    METADATA.contains(&address.to_canonical())
        || match address.to_canonical() {
            IpAddr::V4(address) => address.is_link_local(),
            IpAddr::V6(address) => address.is_unicast_link_local(),
        }
}

/// Only this machine's own addresses can be bound.
fn is_own(address: IpAddr) -> bool {
    address.to_canonical().is_loopback() || UdpSocket::bind((address.to_canonical(), 0)).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn link_local_addresses_count_as_metadata_however_they_are_written() {
        let is = |address: &str| is_metadata(address.parse().unwrap());
        assert!(is("169.254.0.7") && is("::ffff:169.254.0.7") && is("fe80::7"));
        assert!(!is("192.0.2.7") && !is("2001:db8::7"));
    }
}
