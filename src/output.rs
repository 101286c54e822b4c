//! Results go to standard output and notes to standard error.

use std::io::{self, Write};
use std::sync::Mutex;

use anyhow::Result;
use indicatif::ProgressBar;
use serde::Serialize;
use swemill_task::locked;

/// The bar that text is printed above.
static BAR: Mutex<Option<ProgressBar>> = Mutex::new(None);

#[derive(Debug, thiserror::Error)]
#[error("cannot write to standard output: {0}")]
pub struct Closed(pub io::Error);

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// One result: a line of JSON for programs, or `text` for people.
    pub fn print(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        write_lines(&(self.line(value, text)? + "\n"))
    }

    /// Many results in one write.
    pub fn print_all<T: Serialize>(
        self,
        values: impl Iterator<Item = T>,
        text: impl Fn(&T) -> String,
    ) -> Result<()> {
        let lines = values.map(|it| Ok(self.line(&it, || text(&it))? + "\n"));
        write_lines(&lines.collect::<Result<String>>()?)
    }

    fn line(self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<String> {
        Ok(if self.json { serde_json::to_string(value)? } else { inert(&text()) })
    }

    /// Text for people that is no result of its own, such as a summary.
    pub fn remark(self, text: &str) -> Result<()> {
        if self.json {
            note(text);
            return Ok(());
        }
        self.print(&(), || text.to_owned())
    }
}

fn write_lines(lines: &str) -> Result<()> {
    Ok(above_bar(|| io::stdout().write_all(lines.as_bytes())).map_err(Closed)?)
}

pub fn note(text: &str) {
    let _ = above_bar(|| writeln!(io::stderr(), "{}", inert(text)));
}

pub fn show_bar(bar: Option<ProgressBar>) {
    *locked(&BAR) = bar;
}

fn above_bar<T>(print: impl FnOnce() -> T) -> T {
    let bar = locked(&BAR).clone();
    match bar {
        Some(bar) => bar.suspend(print),
        None => print(),
    }
}

/// A repository's text must not drive the terminal.
fn inert(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !"\n\t".contains(c), "\u{fffd}")
}

/// `2024-01-31`, from seconds since 1970.
pub fn day(seconds: u64) -> String {
    let time = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds.min(u32::MAX.into()));
    format!("{:.10}", humantime::format_rfc3339_seconds(time).to_string())
}
