//! The log of what swemill does, for `--verbose` and `RUST_LOG`.

use std::io::{self, Write};

use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::time::Uptime;

use crate::output::note;

/// `RUST_LOG` goes before `verbose`, which counts the flags.
pub fn start(verbose: u8) {
    let level = match verbose {
        0 => "off",
        1 => "swemill=info",
        _ => "swemill=trace",
    };
    let own = std::env::var("RUST_LOG").ok().filter(|it| !it.trim().is_empty());
    let filter = EnvFilter::new(own.as_deref().unwrap_or(level));
    let format = tracing_subscriber::fmt().with_timer(Uptime::default()).with_target(false);
    let _ = format.with_env_filter(filter).with_writer(|| Notes).try_init();
}

/// Each entry comes in one write, and is shown as a note is.
struct Notes;

impl Write for Notes {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        note(String::from_utf8_lossy(entry).trim_end());
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
