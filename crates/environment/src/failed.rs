//! A set-up that did not work, which is an outcome and no error.

use swemill_harness::tail;

/// Why a recipe gave no environment.
pub struct Failed {
    pub what: String,
    pub last_lines: String,
    pub log: Vec<u8>,
}

impl Failed {
    pub fn new(what: String, output: &[u8], log: Vec<u8>) -> Self {
        Self { what, last_lines: tail(output, 12), log }
    }
}
