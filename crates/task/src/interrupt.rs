//! Ctrl-C. Work stops at its next check and unwinds, so that everything is cleaned up.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_FINISHING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Debug, thiserror::Error)]
#[error("interrupted; repeat the command to continue")]
pub struct Interrupted;

/// Returns whether it had been asked for already.
pub fn interrupt() -> bool {
    INTERRUPTED.swap(true, Ordering::SeqCst)
}

pub fn check_interrupt() -> Result<(), Interrupted> {
    if INTERRUPTED.load(Ordering::SeqCst) && !IS_FINISHING.get() {
        Err(Interrupted)
    } else {
        Ok(())
    }
}

/// Does work on this thread that an interrupted command has to finish. A second Ctrl-C still ends the process.
pub fn despite_interrupt<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_FINISHING.replace(true);
    let outcome = work();
    IS_FINISHING.set(before);
    outcome
}
