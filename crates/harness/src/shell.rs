//! What the harness needs of the place where tests run.

use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_task::{Limit, Patience};

/// Runs scripts one after another on the same files, with the repository at `/testbed`.
pub trait Shell {
    /// Puts a read-only, executable file at `/swemill/<name>`.
    fn provide(&mut self, name: &str, content: &[u8]) -> Result<()>;

    /// Runs a bash script in `/testbed`. Once a limit is passed, every step is `stopped`.
    fn run(&mut self, script: &str) -> Result<Step>;

    /// The same, but a script that hangs or takes too long is ended, and later ones still run.
    fn run_with_patience(&mut self, script: &str, _: Patience) -> Result<Step> {
        self.run(script)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ended {
    Hung,
    OutOfTime,
}

/// A shell whose script can stay, and answer one request after another.
pub trait Resident: Shell {
    /// Starts a script that reads a line from `/swemill/requests` for each request, and ends each
    /// answer on `/swemill/report` with [`END_OF_ANSWER`].
    fn serve(&mut self, script: &str) -> Result<()>;

    /// Asks it for one answer, with the limits on time and output set anew. The step has not
    /// `succeeded` if the script has ended.
    fn ask(&mut self, seconds: u32) -> Result<Step>;
}

pub const END_OF_ANSWER: &[u8] = b"\n.\n";

#[derive(Default)]
pub struct Step {
    pub succeeded: bool,
    /// Whether it died of SIGKILL, which is how the kernel frees memory.
    pub killed: bool,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// What was written to `/swemill/report`.
    pub report: Vec<u8>,
    pub stopped: Option<Limit>,
    pub ended: Option<Ended>,
}

impl Step {
    pub fn output(&self) -> Vec<u8> {
        [&self.stdout[..], &self.stderr].concat()
    }
}

/// One word of a shell command, whatever it holds.
pub fn quote(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).unwrap_or_default().into_owned()
}

/// The words of a shell command, each with its quotes.
pub fn words(command: &str) -> Vec<&str> {
    static WORD: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?:[^\s"']|"[^"]*"|'[^']*')+"#).ok());
    WORD.iter().flat_map(|it| it.find_iter(command)).map(|it| it.as_str()).collect()
}

/// The folder that a command goes to first, or else `.`.
pub fn start_folder(command: &str) -> &str {
    match words(command)[..] {
        ["cd", folder, ..] => folder.trim_matches('\''),
        _ => ".",
    }
}

/// The last `count` lines that are not blank, each cut to a readable length.
pub fn tail(output: &[u8], count: usize) -> String {
    let text = String::from_utf8_lossy(&output[output.len().saturating_sub(1 << 16)..]);
    let lines: Vec<&str> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    let shown = lines[lines.len().saturating_sub(count)..].iter();
    shown.map(|line| line.chars().take(160).collect()).collect::<Vec<String>>().join("\n")
}
