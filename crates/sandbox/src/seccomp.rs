//! Closes the kernel's key rings to a sandbox. They hold the user's credentials, and no namespace
//! hides the ring that a process inherits.

/// The audit number of the architecture, then `add_key`, `request_key` and `keyctl`.
#[cfg(target_arch = "x86_64")]
const CALLS: (u32, [u32; 3]) = (0xc000_003e, [248, 249, 250]);
#[cfg(target_arch = "aarch64")]
const CALLS: (u32, [u32; 3]) = (0xc000_00b7, [217, 218, 219]);

const LOAD: u16 = 0x20;
const JUMP_IF_EQUAL: u16 = 0x15;
const JUMP_IF_AT_LEAST: u16 = 0x35;
const RETURN: u16 = 0x06;
const ALLOW: u32 = 0x7fff_0000;
const NOT_IMPLEMENTED: u32 = 0x0005_0000 | 38;

/// A classic BPF program. Calls of another architecture have other numbers, so all are refused.
pub fn filter() -> Vec<u8> {
    let (architecture, [add_key, request_key, keyctl]) = CALLS;
    // Each is an operation, how far to jump if true and if false, and an operand.
    let program: [(u16, u8, u8, u32); 9] = [
        (LOAD, 0, 0, 4),
        (JUMP_IF_EQUAL, 0, 6, architecture),
        (LOAD, 0, 0, 0),
        (JUMP_IF_AT_LEAST, 4, 0, 0x4000_0000),
        (JUMP_IF_EQUAL, 3, 0, add_key),
        (JUMP_IF_EQUAL, 2, 0, request_key),
        (JUMP_IF_EQUAL, 1, 0, keyctl),
        (RETURN, 0, 0, ALLOW),
        (RETURN, 0, 0, NOT_IMPLEMENTED),
    ];
    let encode = |(code, yes, no, operand): (u16, u8, u8, u32)| {
        [&code.to_ne_bytes()[..], &[yes, no], &operand.to_ne_bytes()].concat()
    };
    program.into_iter().flat_map(encode).collect()
}
