//! Gets hold of a socket that listens inside a sandbox's network namespace. swemill starts itself
//! there, on the way to bubblewrap, and that process sends the socket back.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

pub const PORT: u16 = 3128;

/// The first argument with which the program must call [`listen`] on the others.
pub const LISTEN: &str = "--listen-in-sandbox";

/// Sends a listener down standard output, then becomes the command `words`. With no command, as in
/// a container, it sends it to the socket at `/swemill/listener`.
pub fn listen(mut words: impl Iterator<Item = OsString>) -> Result<()> {
    let listener = bind()?;
    let Some(program) = words.next() else {
        return Ok(send(UnixStream::connect("/swemill/listener")?, listener)?);
    };
    send(io::stdout(), listener)?;
    Err(Command::new(program).args(words).exec().into())
}

/// The proxy's port, in this process's own network namespace.
pub fn bind() -> io::Result<TcpListener> {
    TcpListener::bind((Ipv4Addr::LOCALHOST, PORT))
}

/// Passes a descriptor to the process at the other end of a socket.
pub fn send(to: impl AsFd, passed: impl AsFd) -> io::Result<()> {
    let (sockets, mut space) =
        ([passed.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut message = SendAncillaryBuffer::new(&mut space);
    message.push(SendAncillaryMessage::ScmRights(&sockets));
    Ok(sendmsg(to, &[IoSlice::new(b"\n")], &mut message, SendFlags::empty()).map(drop)?)
}

pub fn receive<T: From<OwnedFd>>(control: &UnixStream) -> Result<T> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut messages = RecvAncillaryBuffer::new(&mut space);
    recvmsg(control, &mut [IoSliceMut::new(&mut [0])], &mut messages, RecvFlags::CMSG_CLOEXEC)?;
    let socket = messages.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    Ok(socket.context("its network did not come up")?.into())
}
