//! Lets only so many threads do a thing at once.

use std::sync::{Condvar, Mutex};

use crate::locked;

pub struct Permits {
    free: Mutex<usize>,
    returned: Condvar,
}

pub struct Permit<'a>(&'a Permits);

impl Permits {
    pub fn new(count: usize) -> Self {
        Self { free: Mutex::new(count), returned: Condvar::new() }
    }

    pub fn take(&self) -> Permit<'_> {
        let free = self.returned.wait_while(locked(&self.free), |free| *free == 0);
        *free.unwrap_or_else(std::sync::PoisonError::into_inner) -= 1;
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        *locked(&self.0.free) += 1;
        self.0.returned.notify_one();
    }
}
