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

/// The first argument with which the program must call [`listen`] on the others.
pub const LISTEN: &str = "--listen-in-sandbox";

/// Sends a listener down standard output, then becomes the command `words`. With no command, as in
/// a container, it sends it to the socket at `/swemill/listener`.
pub fn listen(mut words: impl Iterator<Item = OsString>) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, super::PORT))?;
    let (sockets, mut space) =
        ([listener.as_fd()], [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))]);
    let mut message = SendAncillaryBuffer::new(&mut space);
    message.push(SendAncillaryMessage::ScmRights(&sockets));
    let mut send = |to| sendmsg(to, &[IoSlice::new(b"\n")], &mut message, SendFlags::empty());
    let Some(program) = words.next() else {
        send(OwnedFd::from(UnixStream::connect("/swemill/listener")?))?;
        return Ok(());
    };
    send(io::stdout().as_fd().try_clone_to_owned()?)?;
    Err(Command::new(program).args(words).exec().into())
}

pub fn receive(control: &UnixStream) -> Result<TcpListener> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut messages = RecvAncillaryBuffer::new(&mut space);
    recvmsg(control, &mut [IoSliceMut::new(&mut [0])], &mut messages, RecvFlags::CMSG_CLOEXEC)?;
    let socket = messages.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
        _ => None,
    });
    Ok(socket.context("its network did not come up")?.into())
}
