//! Rows as JSON Lines, and the digest of an export, which is the hash of those lines.

use std::io::{self, Write};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::Export;

impl Export<'_> {
    /// Returns the digest.
    pub fn write_jsonl(&self, out: &mut dyn Write) -> Result<String> {
        let mut hasher = Sha256::new();
        self.each(|task, split| {
            let mut line = serde_json::to_string(&self.row(task, split)?)? + "\n";
            // Python's `splitlines`, with which swebench reads the file, ends a line at these too.
            for end in ['\u{85}', '\u{2028}', '\u{2029}'] {
                line = line.replace(end, &format!("\\u{:04x}", u32::from(end)));
            }
            hasher.update(&line);
            Ok(out.write_all(line.as_bytes())?)
        })?;
        Ok(format!("sha256:{}", hex::encode(hasher.finalize())))
    }

    pub fn digest(&self) -> Result<String> {
        self.write_jsonl(&mut io::sink())
    }
}
