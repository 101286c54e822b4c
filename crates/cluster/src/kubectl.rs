//! The cluster, through the kubectl program, which knows every way in which a kubeconfig can log in.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use serde_json::Value;
use swemill_http::{Again, Retries};

use crate::Settings;

/// In an error that may pass.
const PASSING: [&str; 9] = [
    "refused",
    "timeout",
    "timed out",
    "deadline",
    "unavailable",
    "unable to handle",
    "too many requests",
    "reset by peer",
    "eof",
];

pub struct Kubectl {
    options: Vec<String>,
    /// A cluster that has never answered is a wrong address, and no restart.
    has_answered: AtomicBool,
}

impl Kubectl {
    pub fn new(settings: &Settings) -> Self {
        let named = [("namespace", &settings.namespace), ("context", &settings.context)];
        let options =
            named.iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value.as_ref()?)));
        Self { options: options.collect(), has_answered: false.into() }
    }

    fn run(&self, words: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let failure = |complaint: &str| {
            anyhow::anyhow!("`kubectl {}` failed: {complaint:.1000}", words[..2].join(" "))
        };
        let attempt = || {
            let mut command = Command::new("kubectl");
            command
                .args(&self.options)
                .args(words)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            let mut child = command
                .process_group(0)
                .spawn()
                .context("cannot run kubectl, which --engine kubernetes needs on PATH")?;
            // It reads all before it answers, and its status says why if it does not.
            let _ = child.stdin.take().map(|mut it| it.write_all(input));
            let output = child.wait_with_output()?;
            let complaint = String::from_utf8_lossy(&output.stderr)
                .trim()
                .lines()
                .last()
                .unwrap_or_default()
                .to_owned();
            // A name is a hash of what it names.
            if output.status.success() || complaint.contains("AlreadyExists") {
                self.has_answered.store(true, Ordering::SeqCst);
                Ok(Ok(output.stdout))
            } else if PASSING.iter().any(|it| complaint.to_lowercase().contains(it)) {
                Ok(Err(Again::new(complaint)))
            } else {
                Err(failure(&complaint))
            }
        };
        let has_answered = self.has_answered.load(Ordering::SeqCst);
        let retries = if has_answered { Retries::KUBERNETES } else { Retries::ONCE };
        retries.run(attempt, |_, _| {})?.map_err(|last| failure(&last.cause))
    }

    fn items(&self, words: &[&str]) -> Result<Vec<Value>> {
        let mut list: Value =
            serde_json::from_slice(&self.run(words, b"")?).context("kubectl printed no list")?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    pub fn list(&self, kinds: &str, selector: &str) -> Result<Vec<Value>> {
        self.items(&["get", kinds, "--output=json", "--selector", selector])
    }

    /// The rest can be very many.
    pub fn pods_in(&self, phase: &str, selector: &str) -> Result<Vec<Value>> {
        self.items(&[
            "get",
            "pods",
            "--output=json",
            "--selector",
            selector,
            "--field-selector",
            &format!("status.phase={phase}"),
        ])
    }

    /// The last reason that a Job was refused a pod for.
    pub fn refusal(&self, job: &Value) -> Result<Option<String>> {
        let fields = format!(
            "reason=FailedCreate,involvedObject.uid={}",
            job["metadata"]["uid"].as_str().unwrap_or_default()
        );
        let events =
            self.items(&["get", "events", "--output=json", "--field-selector", &fields])?;
        Ok(events.last().and_then(|it| it["message"].as_str()).map(str::to_owned))
    }

    pub fn create(&self, manifest: &Value) -> Result<()> {
        self.run(&["create", "--filename=-", "--validate=false"], manifest.to_string().as_bytes())
            .map(drop)
    }

    pub fn delete(&self, words: &[&str]) -> Result<()> {
        self.run(&[&["delete"], words, &["--ignore-not-found", "--wait=false"]].concat(), b"")
            .map(drop)
    }
}
