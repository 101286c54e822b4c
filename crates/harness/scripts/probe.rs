//! What the functions of a crate call once swemill has put probes or switches into them. It neither
//! allocates nor locks, since any function can be an allocator or a signal handler.
#![no_std]

use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

extern "C" {
    fn getenv(name: *const u8) -> *const u8;
    fn open(path: *const u8, flags: i32, ...) -> i32;
    fn read(file: i32, buffer: *mut u8, length: usize) -> isize;
    fn dprintf(file: i32, format: *const u8, ...) -> i32;
    fn close(file: i32) -> i32;
    fn atoi(text: *const u8) -> i32;
}

const FUNCTIONS: usize = 1 << 20;
const CREATE_AND_APPEND: i32 = 0o2101;
const UNREAD: u32 = u32::MAX;

pub fn reach(function: usize) {
    const NO: AtomicBool = AtomicBool::new(false);
    static SEEN: [AtomicBool; FUNCTIONS] = [NO; FUNCTIONS];
    let seen = &SEEN[function % FUNCTIONS];
    if seen.load(Relaxed) || seen.swap(true, Relaxed) {
        return;
    }
    unsafe {
        if getenv(b"SWEMILL_QUIET\0".as_ptr()).is_null() {
            let file = open(b"/tmp/.reached\0".as_ptr(), CREATE_AND_APPEND, 0o666);
            dprintf(file, b"%zu\n\0".as_ptr(), function);
            close(file);
        }
    }
}

/// The edit that is switched on, or 0. It is in a file, which a program's children see too.
pub fn choice() -> u32 {
    static CHOICE: AtomicU32 = AtomicU32::new(UNREAD);
    if CHOICE.load(Relaxed) == UNREAD {
        let mut text = [0; 16];
        unsafe {
            let file = open(b"/swemill/choice\0".as_ptr(), 0);
            read(file, text.as_mut_ptr(), text.len() - 1);
            close(file);
            CHOICE.store(atoi(text.as_ptr()) as u32, Relaxed);
        }
    }
    CHOICE.load(Relaxed)
}
