//! Finds out which user of this machine a connection comes from.

use std::net::{IpAddr, SocketAddr};

use axum::extract::connect_info::Connected;
use axum::serve::IncomingStream;
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, netlink};
use tokio::net::TcpListener;

/// From linux/sock_diag.h, linux/netlink.h and linux/in.h.
const SOCK_DIAG_BY_FAMILY: u16 = 20;
const NLM_F_REQUEST: u16 = 1;
const IPPROTO_TCP: u8 = 6;
const TCP_LISTEN: u8 = 10;

#[derive(Clone, Copy)]
pub struct Peer {
    /// Whether it is the server's own user, or root, who can read the workspace anyway.
    pub is_owner: bool,
}

impl Connected<IncomingStream<'_, TcpListener>> for Peer {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        let _ = stream.io().set_nodelay(true);
        let (client, server) = (*stream.remote_addr(), stream.io().local_addr().ok());
        let server = server.filter(|_| client.ip().to_canonical().is_loopback());
        let user = server.and_then(|it| by_netlink(client, it).or_else(|| by_table(client, it)));
        Self {
            is_owner: user.is_some_and(|it| it == 0 || it == rustix::process::geteuid().as_raw()),
        }
    }
}

fn octets(address: SocketAddr) -> Vec<u8> {
    match address.ip().to_canonical() {
        IpAddr::V4(it) => it.octets().into(),
        IpAddr::V6(it) => it.octets().into(),
    }
}

/// The user of the client's socket. One that is closed has no inode, and no user.
fn by_netlink(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    let family = if octets(client).len() == 4 { AddressFamily::INET } else { AddressFamily::INET6 };
    let padded = |address| [octets(address), vec![0; 12]].concat()[..16].to_vec();
    // An `nlmsghdr`, and an `inet_diag_req_v2` for one socket in any state, with no cookie.
    let request = [
        &72u32.to_ne_bytes()[..],
        &SOCK_DIAG_BY_FAMILY.to_ne_bytes(),
        &NLM_F_REQUEST.to_ne_bytes(),
        &[0; 8],
        &[family.as_raw() as u8, IPPROTO_TCP, 0, 0],
        &[0xff; 4],
        &client.port().to_be_bytes(),
        &server.port().to_be_bytes(),
        &padded(client),
        &padded(server),
        &[0; 4],
        &[0xff; 8],
    ];
    let socket = rustix::net::socket_with(
        AddressFamily::NETLINK,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        Some(netlink::SOCK_DIAG),
    )
    .ok()?;
    rustix::net::send(&socket, &request.concat(), SendFlags::empty()).ok()?;
    let mut reply = [0; 512];
    rustix::net::recv(&socket, &mut reply, RecvFlags::DONTWAIT).ok()?;
    let word = |at: usize| reply[at..].first_chunk().map(|it| u32::from_ne_bytes(*it));
    let is_found = reply[4..6] == SOCK_DIAG_BY_FAMILY.to_ne_bytes() && reply[17] != TCP_LISTEN;
    word(80).filter(|_| is_found && word(84) != Some(0))
}

/// The same, for a kernel without that interface. It reads the table of all sockets, which is slow.
fn by_table(client: SocketAddr, server: SocketAddr) -> Option<u32> {
    let written = |address: SocketAddr| {
        let octets = octets(address);
        let words =
            octets.as_chunks().0.iter().map(|it| format!("{:08X}", u32::from_ne_bytes(*it)));
        format!("{}:{:04X}", String::from_iter(words), address.port())
    };
    let (client, server) = (written(client), written(server));
    let tables = String::from_iter(
        ["/proc/net/tcp", "/proc/net/tcp6"].iter().flat_map(std::fs::read_to_string),
    );
    tables.lines().find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
        [_, own, other, _, _, _, _, user, _, inode, ..]
            if own.ends_with(&client) && other.ends_with(&server) && inode != "0" =>
        {
            user.parse().ok()
        }
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn user_of_an_open_socket_is_found_and_a_closed_one_has_none() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let stream = std::net::TcpStream::connect(server).unwrap();
        let (client, own) = (stream.local_addr().unwrap(), rustix::process::geteuid().as_raw());
        assert_eq!(by_table(client, server), Some(own));
        assert!(by_netlink(client, server).is_none_or(|it| it == own));
        drop(stream);
        assert_eq!((by_netlink(client, server), by_table(client, server)), (None, None));
    }
}
