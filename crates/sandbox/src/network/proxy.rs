//! The HTTP proxy of one sandbox. It passes bytes on, and reads nothing but a request's head.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Context, Result};
use swemill_task::{Permits, locked};
use ureq::http::Uri;

use super::route::{self, Route};

/// Further ones wait. Some versions of npm open one for each package, all at once.
const CONNECTIONS: usize = 256;
/// How many hosts are looked up and called at once. A burst makes name servers drop queries.
const DIALLING: usize = 8;
const HEAD_BYTES: u64 = 64 << 10;

/// Serves until it is dropped. A connection ends with the sandbox.
pub struct Proxy {
    listener: TcpListener,
    /// Why the last request was not passed on. Package managers seldom show a proxy's answer.
    refusal: Arc<Mutex<Option<String>>>,
}

impl Proxy {
    pub fn start(listener: TcpListener) -> Result<Self> {
        let proxy = Self { listener: listener.try_clone()?, refusal: Arc::default() };
        let refusal = proxy.refusal.clone();
        thread::Builder::new().spawn(move || {
            let (places, dialling) = (Permits::new(CONNECTIONS), Permits::new(DIALLING));
            let (refusal, dialling) = (&*refusal, &dialling);
            thread::scope(|scope| {
                for client in listener.incoming().map_while(Result::ok) {
                    let place = places.take();
                    let _ = thread::Builder::new().spawn_scoped(scope, move || {
                        let _place = place;
                        serve(&client, dialling, refusal)
                    });
                }
            });
        })?;
        Ok(proxy)
    }

    pub fn take_refusal(&self) -> Option<String> {
        locked(&self.refusal).take()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn serve(
    mut client: &TcpStream,
    dialling: &Permits,
    refusal: &Mutex<Option<String>>,
) -> io::Result<()> {
    let mut request = BufReader::new(client);
    let server = match open(&mut request, dialling) {
        Ok(server) => server,
        Err(error) => {
            let reason = format!("swemill: {error:#}");
            let answer = format!(
                "HTTP/1.1 502 Bad Gateway\r\nContent-Length: {}\r\n\r\n{reason}",
                reason.len()
            );
            *locked(refusal) = Some(reason);
            return client.write_all(answer.as_bytes());
        }
    };
    thread::scope(|scope| {
        thread::Builder::new().spawn_scoped(scope, || {
            let _ = io::copy(&mut request, &mut &server);
            server.shutdown(Shutdown::Both)
        })?;
        let _ = io::copy(&mut &server, &mut client);
        client.shutdown(Shutdown::Both)
    })
}

/// Reads a request's head and acts on it. From then on, both sides talk to each other.
fn open(client: &mut BufReader<&TcpStream>, dialling: &Permits) -> Result<TcpStream> {
    let (mut head, mut reader) = (Vec::new(), client.take(HEAD_BYTES));
    while !head.ends_with(b"\r\n\r\n") && reader.read_until(b'\n', &mut head)? > 0 {}
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    request.parse(&head)?;
    let (method, target) = request.method.zip(request.path).context("a request is cut short")?;
    let (url, is_tunnel) = (target.parse::<Uri>()?, method == "CONNECT");
    let (host, port) =
        (url.host().context("a request names no host")?, url.port_u16().unwrap_or(80));
    let turn = dialling.take();
    let Route { stream: mut server, proxy_headers } = route::connect(host, port)?;
    drop(turn);
    server.set_nodelay(true)?;
    client.get_ref().set_nodelay(true)?;
    if is_tunnel && proxy_headers.is_none() {
        client.get_mut().write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        return Ok(server);
    }

    let path =
        url.path_and_query().filter(|_| proxy_headers.is_none()).map_or(target, |it| it.as_str());
    let mut head =
        format!("{method} {path} HTTP/1.1\r\n{}", proxy_headers.unwrap_or_default()).into_bytes();
    for header in
        request.headers.iter().filter(|it| !it.name.to_lowercase().ends_with("connection"))
    {
        head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
    }
    // The client's next request could be for another host.
    head.extend(if is_tunnel { &b"\r\n"[..] } else { b"Connection: close\r\n\r\n" });
    server.write_all(&head)?;
    Ok(server)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connections_past_the_limit_wait_for_their_answer() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let _proxy = Proxy::start(listener).unwrap();
        let clients =
            Vec::from_iter((0..CONNECTIONS + 40).map(|_| TcpStream::connect(address).unwrap()));
        for mut client in clients {
            client.write_all(b"no request\r\n\r\n").unwrap();
            let mut answer = String::new();
            client.read_to_string(&mut answer).unwrap();
            assert!(answer.starts_with("HTTP/1.1 502"), "{answer}");
        }
    }
}
