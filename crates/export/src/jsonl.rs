//! Rows as JSON Lines, and the digest of an export, which is the hash of those lines.

use std::io::{self, Write};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::Export;

pub(crate) fn line(row: &impl serde::Serialize) -> Result<String> {
    let mut line = serde_json::to_string(row)? + "\n";
    // Python's `splitlines`, with which swebench reads the file, ends a line at these too.
    for end in ['\u{85}', '\u{2028}', '\u{2029}'] {
        line = line.replace(end, &format!("\\u{:04x}", u32::from(end)));
    }
    Ok(line)
}

impl Export<'_> {
    /// Returns the digest.
    pub fn write_jsonl(&self, out: &mut dyn Write) -> Result<String> {
        let mut hasher = Sha256::new();
        self.each(|task, split| {
            let line = line(&self.row(task, split)?)?;
            hasher.update(&line);
            Ok(out.write_all(line.as_bytes())?)
        })?;
        Ok(format!("sha256:{}", hex::encode(hasher.finalize())))
    }

    pub fn digest(&self) -> Result<String> {
        self.write_jsonl(&mut io::sink())
    }
}
