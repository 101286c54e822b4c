//! Tests that are methods of a suite, and check things through their receiver, as those of Go's testify do.

use crate::Language;
use crate::language::Pattern;

pub struct Receiver {
    language: &'static Language,
    name: String,
}

impl Receiver {
    /// `None` unless `test` is the text of such a method.
    pub fn of(language: &'static Language, test: &[u8]) -> Option<Self> {
        let found = language.manifest.checks.receiver.as_ref()?.regex()?.captures(test)?;
        Some(Self { language, name: String::from_utf8_lossy(&found[1]).into_owned() })
    }

    /// What a test that is no method would call: `assert.Equal` for `s.Require().Equal`.
    pub fn plain(&self, callee: &str) -> Option<String> {
        let rest = callee.strip_prefix(&self.name)?.strip_prefix('.')?;
        Pattern::first_expansion(&self.language.manifest.checks.receiver_calls, rest.as_bytes())
    }
}
