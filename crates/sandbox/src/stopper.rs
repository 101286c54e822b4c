//! Ends one sandbox from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Interrupts one sandbox's scripts, from another thread.
#[derive(Clone, Default)]
pub struct Stopper(Arc<AtomicBool>);

impl Stopper {
    pub fn stop(&self) {
        self.0.store(true, Ordering::SeqCst);
    }

    pub fn is_stopped(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}
