//! The seccomp filter: which system calls pass, which fail, and which are handed over.

use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, sock_filter};

/// From linux/audit.h. On any other processor, no call passes.
const ARCHITECTURE: u32 = if cfg!(target_arch = "aarch64") { 0xc000_00b7 } else { 0xc000_003e };
/// The calls of x32 have numbers of their own.
const FOREIGN_CALLS: u32 = 0x4000_0000;
/// Offsets in `seccomp_data`.
const CALL_AT: u32 = 0;
const ARCHITECTURE_AT: u32 = 4;
const FAMILY_AT: u32 = 16;

fn statement(code: u32, k: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k }
}

fn load(offset: u32) -> Vec<sock_filter> {
    vec![statement(BPF_LD | BPF_W | BPF_ABS, offset)]
}

/// Ends with `action` if the comparison of what is loaded with `value` comes out as `holds`.
fn end_if(comparison: u32, value: u32, holds: bool, action: u32) -> Vec<sock_filter> {
    let jump = statement(BPF_JMP | comparison, value);
    vec![sock_filter { jt: (!holds).into(), jf: holds.into(), ..jump }, statement(BPF_RET, action)]
}

pub fn program() -> Vec<sock_filter> {
    let fail = |error: i32| libc::SECCOMP_RET_ERRNO | error as u32;
    let (allow, hand_over) = (libc::SECCOMP_RET_ALLOW, libc::SECCOMP_RET_USER_NOTIF);
    [
        load(ARCHITECTURE_AT),
        end_if(BPF_JEQ, ARCHITECTURE, false, fail(libc::ENOSYS)),
        load(CALL_AT),
        end_if(BPF_JGE, FOREIGN_CALLS, true, fail(libc::ENOSYS)),
        // A ring can make sockets with no system call.
        end_if(BPF_JEQ, libc::SYS_io_uring_setup as u32, true, fail(libc::ENOSYS)),
        end_if(BPF_JEQ, libc::SYS_socket as u32, false, allow),
        load(FAMILY_AT),
        end_if(BPF_JEQ, libc::AF_UNIX as u32, true, allow),
        end_if(BPF_JEQ, libc::AF_NETLINK as u32, true, allow),
        end_if(BPF_JEQ, libc::AF_INET as u32, true, hand_over),
        end_if(BPF_JEQ, libc::AF_INET6 as u32, true, hand_over),
        vec![statement(BPF_RET, fail(libc::EAFNOSUPPORT))],
    ]
    .concat()
}
