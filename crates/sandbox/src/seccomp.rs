//! Closes the kernel's key rings to a sandbox. They hold the user's credentials, and no namespace
//! hides the ring that a process inherits.

/// The audit number of the architecture, then `add_key`, `request_key` and `keyctl`.
#[cfg(target_arch = "x86_64")]
const CALLS: (u32, [u32; 3]) = (0xc000_003e, [248, 249, 250]);
#[cfg(target_arch = "aarch64")]
const CALLS: (u32, [u32; 3]) = (0xc000_00b7, [217, 218, 219]);

/// The calls that give a file an owner.
#[cfg(target_arch = "x86_64")]
const CHOWN: &[u32] = &[92, 93, 94, 260];
#[cfg(target_arch = "aarch64")]
const CHOWN: &[u32] = &[54, 55];

const LOAD: u16 = 0x20;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;
const ALLOW: u32 = 0x7fff_0000;
/// The call is not made, and returns 0.
const SUCCEED: u32 = 0x0005_0000;
const NOT_IMPLEMENTED: u32 = SUCCEED | 38;

/// A classic BPF program. Calls of another architecture have other numbers, so all are refused.
/// A sandbox has one user, so with `pretend_chown` a package manager is told that it gave files to others.
pub fn filter(pretend_chown: bool) -> Vec<u8> {
    let (architecture, keys) = CALLS;
    // Each is an operation, how far to jump if true and if false, and an operand.
    let mut program: Vec<(u16, u8, u8, u32)> = vec![
        (LOAD, 0, 0, 4),
        (JUMP_IF_EQUAL, 0, 2, architecture),
        (LOAD, 0, 0, 0),
        (JUMP_IF_AT_LEAST, 0, 1, 0x4000_0000),
        (RETURN, 0, 0, NOT_IMPLEMENTED),
    ];
    let pretended = CHOWN.iter().filter(|_| pretend_chown).map(|call| (*call, SUCCEED));
    for (call, answer) in keys.map(|call| (call, NOT_IMPLEMENTED)).into_iter().chain(pretended) {
        program.extend([(JUMP_IF_EQUAL, 0, 1, call), (RETURN, 0, 0, answer)]);
    }
    program.push((RETURN, 0, 0, ALLOW));
    let encode = |(code, yes, no, operand): (u16, u8, u8, u32)| {
        [&code.to_ne_bytes()[..], &[yes, no], &operand.to_ne_bytes()].concat()
    };
    program.into_iter().flat_map(encode).collect()
}
