//! Reads libtest's events into results with whole, stable ids.

use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use swemill_task::{Failure, Outcome, Site, TestId, TestResult};

use crate::{Attempt, Run, Step, tail};

/// Stands in the log file's place where a program lacks `--logfile`, which libtest has deprecated.
pub const NO_LOG: &str = "no-log-file";

const DIFFERS: &str = "the result differs from its snapshot:";

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    subject: String,
    event: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    stdout: String,
    #[serde(default)]
    message: String,
    #[serde(default)]
    exec_time: f64,
}

impl Event {
    fn outcome(&self) -> Option<Outcome> {
        match (self.subject.as_str(), self.event.as_str()) {
            ("test", "ok") => Some(Outcome::Passed),
            ("test", "failed") => Some(Outcome::Failed),
            ("test", "ignored") => Some(Outcome::Skipped),
            _ => None,
        }
    }

    fn result(&self, outcome: Outcome, site: Site, log: &mut Vec<u8>) -> TestResult {
        log.extend(format!("test {} ... {outcome}\n{}", self.name, self.stdout).bytes());
        let failure = outcome.is_failure().then(|| failure(&self.stdout, &self.message));
        TestResult { outcome, seconds: self.exec_time, site, failure }
    }
}

/// An event ends its line, but what a test wrote with no newline can stand before it.
fn events(stdout: &[u8]) -> impl Iterator<Item = Event> {
    const START: &[u8] = b"{ \"type\": \"";
    stdout.split(|&byte| byte == b'\n').filter_map(|line| {
        let start = line.windows(START.len()).rposition(|window| window == START)?;
        serde_json::from_slice(&line[start..]).ok()
    })
}

/// The code under test shares standard output with the events, so a pass counts only if
/// libtest's log file, which printing cannot reach, has it too. With no such file, decoys alone
/// expose a forged pass.
pub fn read_target(target: &str, step: &Step, run: &mut Run<'_>) -> Attempt {
    let logged = String::from_utf8_lossy(&step.report);
    let logged_passes: HashSet<&str> = logged.lines().filter_map(without_time).collect();
    let is_logged = |name: &str| logged.trim() == NO_LOG || logged_passes.contains(name);
    let identify = |name: &str| {
        let names = name.split("::").map(str::to_owned).collect();
        (
            TestId(format!("{target}::{name}")),
            Site { path: target.to_owned(), names, example: None },
        )
    };
    let (mut running, mut done) = (None, Vec::new());
    for event in events(&step.stdout) {
        match event.outcome() {
            None if event.subject == "test" && event.event == "started" && running.is_none() => {
                running = Some(event.name);
            }
            Some(Outcome::Passed) if !is_logged(&event.name) => {}
            Some(outcome) if running.as_ref() == Some(&event.name) => {
                let (id, site) = identify(&event.name);
                run.report.record(id, event.result(outcome, site, &mut run.log));
                done.extend(running.take());
            }
            _ => {}
        }
    }
    run.log.extend(&step.stderr);
    let is_complete = running.is_none();
    if let Some(name) = running.filter(|_| step.stopped.is_none()) {
        let (id, site) = identify(&name);
        let last_words = tail(&step.stderr, 3);
        let last_words = last_words
            .lines()
            .find(|line| line.contains("runtime error") || line.contains("allocation"));
        let failure = Some(Failure::crash(last_words.unwrap_or_default()));
        run.report
            .record(id, TestResult { outcome: Outcome::Crashed, seconds: 0.0, site, failure });
        done.push(name);
    }
    Attempt { done, is_complete }
}

/// The name in a log line such as `ok tests::name <0.001s>`.
fn without_time(line: &str) -> Option<&str> {
    let rest = line.strip_prefix("ok ")?;
    Some(rest.rsplit_once(" <").filter(|_| rest.ends_with("s>")).map_or(rest, |(name, _)| name))
}

pub fn is_doctest(id: &str) -> bool {
    id.contains("(doctest ")
}

/// rustdoc names a test by its line. The id counts the examples of each item instead, so that it
/// stays the same when lines move. Returns the number of tests.
pub fn read_doctests(step: &Step, run: &mut Run<'_>) -> usize {
    let mut by_item: BTreeMap<(String, String), BTreeMap<usize, Vec<Event>>> = BTreeMap::new();
    for event in events(&step.stdout).filter(|event| event.outcome().is_some()) {
        let parts = || {
            let (head, line) = event.name.rsplit_once("(line ")?;
            let (path, item) = head.split_once(" - ")?;
            Some(((path.to_owned(), item.to_owned()), line.split_once(')')?.0.parse().ok()?))
        };
        if let Some((item, line)) = parts() {
            by_item.entry(item).or_default().entry(line).or_default().push(event);
        }
    }
    let mut count = 0;
    for ((path, item), examples) in by_item {
        for (index, (line, events)) in examples.into_iter().enumerate() {
            for (event, outcome) in
                events.iter().filter_map(|event| Some((event, event.outcome()?)))
            {
                let site = Site {
                    path: path.clone(),
                    names: vec![item.trim().to_owned()],
                    example: Some(line),
                };
                let id = TestId(format!("{path} - {item}(doctest {})", index + 1));
                run.report.record(id, event.result(outcome, site, &mut run.log));
                count += 1;
            }
        }
    }
    run.log.extend(&step.stderr);
    count
}

pub fn failure(output: &str, note: &str) -> Failure {
    static PANIC: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"(?m)^thread '.*panicked at (.+):(\d+):\d+:\n").ok());
    let panic = PANIC.as_ref().and_then(|regex| regex.captures_iter(output).last());
    let (text, frames) = match &panic {
        Some(panic) => {
            let frame = panic[2].parse().ok().map(|line| (panic[1].to_owned(), line));
            (&output[panic.get(0).map_or(0, |whole| whole.end())..], frame.into_iter().collect())
        }
        // A test that returns an error prints it last.
        None => (output.rfind("Error: ").map_or(output, |at| &output[at..]), Vec::new()),
    };
    let lines = text.lines().filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE"));
    let text = lines.collect::<Vec<_>>().join("\n");
    let message = match text.trim() {
        "" => note.to_owned(),
        text if let Some(difference) = expect_test_difference(text) => difference,
        text if text.starts_with("snapshot assertion") => snapshot_difference(output),
        text if panic.is_some() && !text.starts_with("assertion") => format!("panicked: {text}"),
        text => text.to_owned(),
    };
    Failure { message: message.chars().take(4000).collect(), frames, ..Failure::default() }
}

/// The rows of the table in which insta shows how a result differs, with the signs that it draws undone.
fn snapshot_difference(output: &str) -> String {
    let rows = output.lines().filter_map(|it| Some(it.split_once('│')?.1));
    let rows = rows.map(|it| it.trim_end_matches('␊').replace('␛', "\x1b"));
    rows.fold(DIFFERS.to_owned(), |text, it| text + "\n" + &it)
}

/// The two texts that expect-test prints, in the same form.
fn expect_test_difference(output: &str) -> Option<String> {
    let mut parts = output.split_once("expect test failed")?.1.split("\n----\n");
    let (expected, actual) = (parts.nth(1)?, parts.nth(1)?);
    let rows = [('-', expected), ('+', actual)].into_iter();
    let rows = rows.flat_map(|(mark, text)| text.lines().map(move |it| format!("\n{mark}{it}")));
    Some(DIFFERS.to_owned() + &String::from_iter(rows))
}

#[cfg(test)]
mod tests;
