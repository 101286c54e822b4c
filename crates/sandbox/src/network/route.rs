//! Decides where a set-up step may connect: to the internet and the user's package indexes, and not
//! to what trusts this machine.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs, UdpSocket};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use swemill_task::locked;
use ureq::ProxyProtocol;

use super::mirrors;

const PATIENCE: Duration = Duration::from_secs(15);
const REMEMBERED: Duration = Duration::from_secs(30);
/// Where clouds hand out a machine's keys, beside the link-local range.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// The domains from which package managers download. Nobody else can point a name under them anywhere.
const REGISTRIES: &[&str] = &[
    "alpinelinux.org",
    "anaconda.org",
    "clojars.org",
    "crates.io",
    "debian.org",
    "github.com",
    "golang.org",
    "gradle.org",
    "hex.pm",
    "julialang.org",
    "luarocks.org",
    "maven.apache.org",
    "maven.org",
    "npmjs.org",
    "nuget.org",
    "ocaml.org",
    "packagist.org",
    "pub.dev",
    "pypi.org",
    "pythonhosted.org",
    "r-project.org",
    "rubygems.org",
    "rust-lang.org",
    "scala-sbt.org",
    "ubuntu.com",
    "yarnpkg.com",
];

pub struct Route {
    pub stream: TcpStream,
    /// Set if `stream` leads to the user's own proxy: the headers that it needs.
    pub proxy_headers: Option<String>,
}

pub fn connect(host: &str, port: u16) -> Result<Route> {
    let (name, bare) = (format!("{host}:{port}"), host.trim_matches(['[', ']']));
    let addresses = look_up(bare, port);
    let allowed = env::var("SWEMILL_ALLOW").unwrap_or_default();
    let is_allowed = allowed
        .split(',')
        .any(|it| [&*name, host].iter().any(|own| it.trim().eq_ignore_ascii_case(own)));
    let is_index = is_index(host, port, &mirrors::places());
    let closed = addresses.iter().flatten().find_map(|it| closed_as(it.ip(), is_index));
    if let Some(what) = closed.filter(|_| !is_allowed) {
        bail!("{name} is {what}. To let set-up reach it, set SWEMILL_ALLOW={name}");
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
    let addresses = look_up(proxy.host().trim_matches(['[', ']']), proxy.port());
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

/// An install can open thousands of connections to one host, and name servers limit their rate.
fn look_up(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    type Answers = BTreeMap<(String, u16), (Instant, Vec<SocketAddr>)>;
    static ANSWERS: Mutex<Answers> = Mutex::new(BTreeMap::new());
    let key = (host.to_owned(), port);
    let mut answers = locked(&ANSWERS);
    answers.retain(|_, it| it.0.elapsed() < REMEMBERED);
    if let Some((_, addresses)) = answers.get(&key) {
        return Ok(addresses.clone());
    }
    drop(answers);
    let addresses = Vec::from_iter((host, port).to_socket_addrs()?);
    locked(&ANSWERS).insert(key, (Instant::now(), addresses.clone()));
    Ok(addresses)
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

/// Whether the user has chosen it as an index, or it has a public registry's name, under which a
/// mirror can answer.
fn is_index(host: &str, port: u16, chosen: &[(String, u16)]) -> bool {
    let host = host.to_lowercase();
    let is_under = |domain: &&str| {
        host.strip_suffix(*domain).is_some_and(|it| it.is_empty() || it.ends_with('.'))
    };
    [80, 443].contains(&port) && REGISTRIES.iter().any(is_under) || chosen.contains(&(host, port))
}

/// What an address is, if set-up may not reach it.
fn closed_as(address: IpAddr, is_index: bool) -> Option<&'static str> {
    match address {
        _ if is_metadata(address) => Some("a metadata service"),
        _ if is_index => None,
        _ if is_private(address) => Some("on a private network"),
        _ => is_own(address).then_some("this machine"),
    }
}

fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => {
            // The ranges of carriers and overlay networks, and of benchmarks.
            address.is_private()
                || matches!(address.octets(), [100, 64..128, ..] | [198, 18..20, ..])
        }
        // A gateway to IPv4 has the address in the last four bytes.
        IpAddr::V6(address) if address.segments()[..2] == [0x64, 0xff9b] => {
            let inner = IpAddr::V4(Ipv4Addr::from_bits(address.to_bits() as u32));
            is_private(inner) || is_metadata(inner)
        }
        IpAddr::V6(address) => address.is_unique_local(),
    }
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
    fn private_address_is_closed_unless_an_index_answers_there() {
        let closed = |address: &str, is_index| closed_as(address.parse().unwrap(), is_index);
        for address in [
            "10.1.2.3",
            "172.31.0.1",
            "::ffff:192.168.0.9",
            "100.64.0.1",
            "fd12::1",
            "64:ff9b::a01:203",
        ] {
            assert_eq!(
                [closed(address, false), closed(address, true)],
                [Some("on a private network"), None]
            );
        }
        assert_eq!(
            (closed("192.0.2.7", false), closed("169.254.0.7", true).is_some()),
            (None, true)
        );
        let chosen = [("index.example".to_owned(), 8081)];
        assert!(
            is_index("files.PythonHosted.org", 443, &chosen)
                && is_index("index.example", 8081, &chosen)
        );
        assert!(
            !is_index("notpypi.org", 443, &chosen)
                && !is_index("pypi.org", 22, &chosen)
                && !is_index("index.example", 443, &chosen)
        );
    }

    #[test]
    fn link_local_addresses_count_as_metadata_however_they_are_written() {
        let is = |address: &str| is_metadata(address.parse().unwrap());
        assert!(is("169.254.0.7") && is("::ffff:169.254.0.7") && is("fe80::7"));
        assert!(!is("192.0.2.7") && !is("2001:db8::7"));
    }
}
