//! Talks to a pytest that stays started, and runs each request in a fork.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};
use swemill_task::{Limit, Report, TestId};

use super::{Regions, events};
use crate::{Resident, TestPlan, Trace};

const SCRIPTS: [(&str, &str); 8] = [
    ("swemill_focus.py", include_str!("../../scripts/swemill_focus.py")),
    ("swemill_lean.py", include_str!("../../scripts/swemill_lean.py")),
    ("swemill_opened.py", include_str!("../../scripts/swemill_opened.py")),
    ("swemill_room.py", include_str!("../../scripts/swemill_room.py")),
    ("swemill_pytest.py", include_str!("../../scripts/swemill_pytest.py")),
    ("swemill_swap.py", include_str!("../../scripts/swemill_swap.py")),
    ("swemill_trace.py", include_str!("../../scripts/swemill_trace.py")),
    ("swemill_warm.py", include_str!("../../scripts/swemill_warm.py")),
];

/// The tests of a request, each with its limit in CPU seconds.
pub type Allowances<'a> = BTreeMap<&'a TestId, f64>;

/// A run of some tests with files edited.
pub struct Request<'a> {
    pub start: Start,
    /// Each path with its new text. A run from [`Start::Loaded`] takes only one.
    pub edited: &'a [(&'a str, Arc<[u8]>)],
    /// Files that are taken away. A run from [`Start::Loaded`] takes none.
    pub removed: &'a [&'a str],
    /// The solved text of the first edited file.
    pub original: &'a [u8],
    /// One can also be a test without its parameters, or a file.
    pub tests: Allowances<'a>,
    /// If set, a test that passes its allowance or waits for so many seconds is named as hung, and
    /// the others go on.
    pub longest_wait: Option<f64>,
    /// The run ends once more tests have failed.
    pub most_failures: usize,
    /// Whether plain tests may go without pytest's hooks, since their failures are to be repeated.
    pub is_lean: bool,
    /// Of the processor for loading, and of the clock for all.
    pub seconds: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// After collection. The edited functions get their new code.
    Loaded,
    /// Before the project's import. Only the files of the tests are loaded.
    Unloaded,
    /// The same, but every module of tests is imported.
    UnloadedWithAll,
}

pub enum Answer {
    Ran(Report),
    /// The loaded process cannot take this edit, or a lean run met something that needs the hooks.
    Refused,
    /// It passed its limit on the clock, and not that on the processor.
    Hung,
    /// Nothing can be said: a process crashed.
    Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    event: String,
    status: Option<i32>,
    refused: bool,
    is_broken: bool,
    overran: bool,
    is_clean: bool,
    #[serde(skip)]
    hung: bool,
    tests: Vec<TestId>,
    seconds: f64,
    lines: Vec<(String, Vec<usize>)>,
    read: Vec<String>,
    is_opaque: bool,
}

pub struct Server<R> {
    pub shell: R,
    /// Whether it can take another request.
    pub is_sound: bool,
    /// Those that a suite has been cut to, and the files that hang.
    files: (Value, Value),
}

impl<R: Resident> Server<R> {
    /// Loads the suite. The server is not sound if it cannot be forked before the project's import.
    pub fn start(
        mut shell: R,
        plan: &TestPlan<'_>,
        sources: &[&str],
        seconds: u32,
    ) -> Result<Self> {
        for (name, text) in SCRIPTS {
            shell.provide(name, text.as_bytes())?;
        }
        shell.provide("sources.json", &serde_json::to_vec(sources)?)?;
        let files = (json!(plan.selection.only), Value::from_iter(plan.selection.skipped()));
        let mut server = Self { shell, is_sound: true, files };
        let ready = json!({ "kind": "ready" });
        server.provide(ready.clone(), seconds)?;
        server.shell.serve(&format!("{} -p swemill_warm", super::script(plan)))?;
        server.wait(seconds)?;
        Ok(server)
    }

    fn provide(&mut self, mut request: Value, seconds: u32) -> Result<()> {
        (request["files"], request["skip"]) = self.files.clone();
        request["seconds"] = seconds.into();
        self.shell.provide("pytest.json", request.to_string().as_bytes())
    }

    /// Returns the paths.
    fn provide_texts<'f>(&mut self, files: &[(&'f str, Arc<[u8]>)]) -> Result<Vec<&'f str>> {
        for (at, (_, text)) in files.iter().enumerate() {
            self.shell.provide(&format!("edited{at}"), text)?;
        }
        Ok(files.iter().map(|it| it.0).collect())
    }

    /// What was reported, and how the fork ended.
    fn wait(&mut self, seconds: u32) -> Result<(Vec<u8>, Event)> {
        let step = self.shell.ask(seconds)?;
        let last = step.report.rsplit(|&byte| byte == b'\n').nth(2).filter(|_| step.succeeded);
        let ending: Event = last.and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
        self.is_sound = ending.is_clean;
        Ok((step.report, Event { hung: step.stopped == Some(Limit::Time), ..ending }))
    }

    pub fn run(&mut self, request: &Request<'_>) -> Result<Answer> {
        self.shell.provide("original", request.original)?;
        let order = json!({
            "kind": if request.start == Start::Loaded { "fork" } else { "import" },
            "paths": self.provide_texts(request.edited)?,
            "removed": request.removed,
            "tests": request.tests,
            "longest_wait": request.longest_wait,
            "loads_all": request.start == Start::UnloadedWithAll,
            "most_failures": request.most_failures,
            "is_lean": request.is_lean,
        });
        self.provide(order, request.seconds)?;
        // The limit on the clock is for waits. The one on the processor is to strike first.
        let (events, ending) = self.wait(request.seconds.saturating_add(2))?;
        let mut report =
            Report { stopped: ending.overran.then_some(Limit::Time), ..Report::default() };
        events::read(&events, &mut report);
        let has_events = !report.tests.is_empty() || !report.broken.is_empty();
        Ok(match ending {
            Event { hung: true, .. } => Answer::Hung,
            Event { refused: true, .. } => Answer::Refused,
            Event { overran: true, .. } => Answer::Ran(report),
            // pytest gives this status when a `conftest.py` does not load.
            Event { status: Some(4), .. } => {
                report.broken.insert("conftest.py".into(), "it does not load".into());
                Answer::Ran(report)
            }
            // A fork reports all its events at its end, so one that a test ends has none.
            Event { status: Some(0), .. } if has_events => Answer::Ran(report),
            _ => Answer::Unknown,
        })
    }

    /// Whether modules load with other texts, and none of their functions asks for a lost item.
    /// `None` where only a run can tell.
    pub fn survives(&mut self, files: &[(&str, Arc<[u8]>)], seconds: u32) -> Result<Option<bool>> {
        let paths = self.provide_texts(files)?;
        self.provide(json!({ "kind": "load", "paths": paths }), seconds)?;
        let Event { status, is_broken, .. } = self.wait(seconds)?.1;
        Ok((is_broken || status == Some(0)).then_some(!is_broken))
    }

    /// Runs tests of the solved tree, all in one process or each in its own. The project is
    /// imported anew, so that no other file's tests have filled a cache or set up a fixture.
    pub fn cover(
        &mut self,
        tests: &[TestId],
        isolates: bool,
        regions: &BTreeMap<String, Regions>,
        seconds: u32,
    ) -> Result<Vec<Trace>> {
        let order = json!({
            "kind": "cover",
            "tests": Allowances::from_iter(tests.iter().map(|id| (id, seconds.into()))),
            "loads_all": false,
            "isolates": isolates,
            "most_failures": 0,
        });
        self.provide(order, seconds)?;
        let (events, mut report) = (self.wait(seconds)?.0, Report::default());
        events::read(&events, &mut report);
        let reached = |lines: Vec<(String, Vec<usize>)>| {
            let in_file = |(path, lines): (String, Vec<usize>)| {
                let regions = regions.get(&path)?;
                let mut found =
                    Vec::from_iter(lines.iter().flat_map(|it| regions.at(*it)).copied());
                found.sort_unstable();
                found.dedup();
                Some((path, found))
            };
            Vec::from_iter(lines.into_iter().filter_map(in_file))
        };
        let (mut loading, mut traces) = (Trace::default(), Vec::new());
        for event in events.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Event>) {
            if event.event == "loaded" {
                (loading.loaded, loading.is_opaque) = (reached(event.lines), event.is_opaque);
            } else if event.event == "ran" && event.tests.iter().all(|id| report.passed(id)) {
                let mut ran = reached(event.lines);
                ran.extend(event.read.into_iter().map(|path| (path, vec![0])));
                traces.push(Trace {
                    tests: event.tests,
                    seconds: event.seconds,
                    is_opaque: event.is_opaque || loading.is_opaque,
                    ran,
                    loaded: std::mem::take(&mut loading.loaded),
                });
            }
        }
        Ok(traces)
    }
}
