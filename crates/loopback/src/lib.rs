//! Keeps a thread, and all that it starts, on the loopback interface. It needs no privilege and no namespace.
//!
//! A seccomp filter hands each request for an internet socket to another thread. That one makes the socket
//! and binds it to the interface, which only `CAP_NET_RAW` can undo. No address is inspected, so none can
//! be changed between a check and its use.

mod filter;

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::mpsc;

use libc::{c_int, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};

const INTERFACE: &[u8] = b"lo";
/// The others, such as multipath TCP, can choose their own routes.
const PROTOCOLS: [c_int; 3] = [0, libc::IPPROTO_TCP, libc::IPPROTO_UDP];

fn checked(result: impl Into<i64>) -> io::Result<c_int> {
    let result = c_int::try_from(result.into()).ok().filter(|it| *it >= 0);
    result.ok_or_else(io::Error::last_os_error)
}

/// It cannot be undone, and fails if the kernel lacks what it takes.
pub fn confine() -> io::Result<()> {
    let (sender, receiver) = mpsc::channel();
    // A thread that is there already does not get the filter.
    std::thread::Builder::new().spawn(move || receiver.recv().map(|it| serve(&it)))?;
    rustix::thread::set_no_new_privs(true)?;
    sender.send(install()?).map_err(io::Error::other)?;
    Ok(())
}

fn install() -> io::Result<OwnedFd> {
    let mut program = filter::program();
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_mut_ptr() };
    let with = |flags: libc::c_ulong| {
        // SAFETY: the kernel copies the program, which outlives the call.
        checked(unsafe {
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program)
        })
    };
    // Since Linux 5.19 a signal no longer interrupts a request that is being answered.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
    let listener =
        with(flags | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| with(flags))?;
    // SAFETY: the descriptor is new, and has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(listener) })
}

/// If this ends, every later request fails.
fn serve(listener: &OwnedFd) {
    loop {
        // SAFETY: it holds only integers, and the kernel wants them to be zero.
        let mut request: seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        let received = checked(unsafe {
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request)
        });
        match received.map_err(|it| it.raw_os_error()) {
            Ok(_) => answer(listener, &request),
            Err(Some(libc::EINTR)) => {}
            // Its sender was interrupted, or the last thread with the filter has ended.
            Err(Some(libc::ENOENT)) => std::thread::sleep(std::time::Duration::from_millis(1)),
            Err(_) => return,
        }
    }
}

fn answer(listener: &OwnedFd, request: &seccomp_notif) {
    let [family, kind, protocol, ..] = request.data.args.map(|it| it as c_int);
    let given = bound_socket(family, kind, protocol).and_then(|socket| {
        let gift = seccomp_notif_addfd {
            id: request.id,
            flags: 0,
            srcfd: socket.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: (kind & libc::SOCK_CLOEXEC) as u32,
        };
        let give = |flags: u32| {
            let gift = seccomp_notif_addfd { flags, ..gift };
            // SAFETY: this request reads one `seccomp_notif_addfd`.
            checked(unsafe {
                libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_ADDFD, &gift)
            })
        };
        // Since Linux 5.14 that answers the request too.
        give(libc::SECCOMP_ADDFD_FLAG_SEND as u32).map(|_| None).or_else(|_| give(0).map(Some))
    });
    let (val, error) = match given {
        Ok(None) => return,
        Ok(Some(descriptor)) => (descriptor.into(), 0),
        Err(error) => (0, -error.raw_os_error().unwrap_or(libc::EPROTONOSUPPORT)),
    };
    let response = seccomp_notif_resp { id: request.id, val, error, flags: 0 };
    // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the sender has gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response) };
}

fn bound_socket(family: c_int, kind: c_int, protocol: c_int) -> io::Result<OwnedFd> {
    let bare = kind & !(libc::SOCK_CLOEXEC | libc::SOCK_NONBLOCK);
    if !PROTOCOLS.contains(&protocol) || ![libc::SOCK_STREAM, libc::SOCK_DGRAM].contains(&bare) {
        return Err(io::Error::from_raw_os_error(libc::EPROTONOSUPPORT));
    }
    // SAFETY: the call takes only integers, and its descriptor has no other owner.
    let socket = unsafe {
        OwnedFd::from_raw_fd(checked(libc::socket(family, kind | libc::SOCK_CLOEXEC, protocol))?)
    };
    let (name, length) = (INTERFACE.as_ptr().cast(), INTERFACE.len() as libc::socklen_t);
    // SAFETY: the kernel reads `length` bytes at `name`.
    checked(unsafe {
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, libc::SO_BINDTODEVICE, name, length)
    })?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use rustix::net::{AddressFamily, SocketType, socket};

    use super::*;

    fn interface(socket: &impl AsRawFd) -> Vec<u8> {
        let (mut name, mut length) = ([0u8; 16], 16);
        let (level, option) = (libc::SOL_SOCKET, libc::SO_BINDTODEVICE);
        // SAFETY: the kernel writes at most `length` bytes.
        let result = unsafe {
            libc::getsockopt(
                socket.as_raw_fd(),
                level,
                option,
                name.as_mut_ptr().cast(),
                &mut length,
            )
        };
        checked(result).unwrap();
        name.into_iter().take_while(|it| *it != 0).collect()
    }

    #[test]
    fn internet_sockets_are_bound_to_loopback_and_other_networks_are_refused() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let confined = std::thread::spawn(move || {
            confine().unwrap();
            assert!(socket(AddressFamily::UNIX, SocketType::STREAM, None).is_ok());
            assert!(socket(AddressFamily::INET, SocketType::SEQPACKET, None).is_err());
            assert!(socket(AddressFamily::PACKET, SocketType::DGRAM, None).is_err());
            interface(&TcpStream::connect(address).unwrap())
        });
        assert_eq!((&*confined.join().unwrap(), &*interface(&listener)), (INTERFACE, &[][..]));
    }
}
