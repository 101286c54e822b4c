//! The lane for pytest: each thread keeps a started pytest for each set of conditions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::thread::{self, ThreadId};

use anyhow::Result;
use swemill_environment::{Sitting, Trial};
use swemill_harness::Regions;
use swemill_harness::warm::{Answer, Request, Server, Start};
use swemill_sandbox::Session;
use swemill_store::Scratch;
use swemill_task::{
    Candidate, Conditions, Coverage, Group, Limit, Reach, Report, Route, TestId, Tree,
};

use super::cover::Survey;
use super::{Lane, Order, Ran, locked};
use crate::Gate;

/// A test gets this many times its baseline, and this many seconds more, of the processor.
const ALLOWANCE: (f64, f64) = (10.0, 0.5);

type Started = (Server<Session>, Scratch);

pub(super) struct Forked<'a> {
    gate: &'a Gate<'a>,
    sources: Vec<&'a str>,
    /// A sandbox ends with the thread that started it, so no other can rely on it.
    idle: Mutex<HashMap<(ThreadId, Conditions), Started>>,
}

impl<'a> Forked<'a> {
    pub fn open(gate: &'a Gate<'a>) -> Option<Self> {
        let (testbed, recipe) = (&gate.testbed, &gate.testbed.environment.recipe);
        let sources =
            testbed.solved.paths().filter(|it| it.ends_with(".py") && testbed.layout.is_source(it));
        // What `build` makes of an edit, no fork would see.
        (recipe.test.runner == "pytest" && recipe.language == "python" && recipe.build.is_empty())
            .then(|| Self { gate, sources: sources.collect(), idle: Mutex::default() })
    }

    fn seconds(&self) -> u32 {
        self.gate.trial(Conditions::STANDARD).seconds
    }

    /// `None` if pytest cannot be kept started.
    fn ask<T>(
        &self,
        conditions: Conditions,
        alone: bool,
        question: impl FnOnce(&mut Server<Session>) -> Result<T>,
    ) -> Result<Option<T>> {
        let (testbed, key) = (&self.gate.testbed, (thread::current().id(), conditions));
        let idle = locked(&self.idle).remove(&key);
        testbed.in_turn(alone, || {
            let (mut server, files) = match idle {
                Some(started) => started,
                None => {
                    let trial = Trial::cold(conditions, testbed.time_limit(5.0, 30.0));
                    let Sitting { session, files } = testbed.start(&testbed.solved, trial)?;
                    (
                        Server::start(session, &testbed.plan(trial), &self.sources, trial.seconds)?,
                        files,
                    )
                }
            };
            let answer = server.is_sound.then(|| question(&mut server)).transpose()?;
            if server.is_sound {
                locked(&self.idle).insert(key, (server, files));
            }
            Ok(answer)
        })
    }
}

impl<'a> Lane<'a> for Forked<'a> {
    fn cover(&self, jobs: usize) -> Result<Coverage> {
        let testbed = &self.gate.testbed;
        let mut regions = BTreeMap::new();
        for path in &self.sources {
            let text = testbed.solved.read(path, &testbed.workspace.objects)?.unwrap_or_default();
            regions.insert(path.to_string(), Regions::of(&text));
        }
        let mut parts: BTreeMap<_, Vec<TestId>> = BTreeMap::new();
        for id in self.gate.listed.iter() {
            parts.entry(id.as_str().split("::").next()).or_default().push(id.clone());
        }
        let trace = |tests: &[TestId], isolates| {
            let own: f64 =
                tests.iter().map(|id| testbed.environment.baseline.tests[id].seconds).sum();
            let seconds = self.seconds() + (30.0 + 30.0 * own + 0.1 * tests.len() as f64) as u32;
            let traces = self.ask(Conditions::STANDARD, false, |it| {
                it.cover(tests, isolates, &regions, seconds)
            });
            Ok(traces?.unwrap_or_default())
        };
        let survey = Survey {
            regions: regions.iter().map(|(path, it)| (path.clone(), it.all.clone())).collect(),
            parts: parts.into_values().collect(),
            has_separate_parts: false,
            trace: &trace,
            // What fails in a fork from before the import would fail so for a candidate too.
            passes_as_written: &|_| Ok(false),
        };
        survey.take(self.gate, jobs)
    }

    fn route(&self, reach: Reach) -> Route {
        if reach == Reach::Called { Route::Forked } else { Route::Reimported }
    }

    /// The threads of an earlier plan have ended, and their sandboxes with them.
    fn expect(&self, _: &[&'a Candidate], _: usize) {
        locked(&self.idle).clear();
    }

    fn run(&self, order: &Order<'_>) -> Result<Option<Ran>> {
        let (testbed, path) = (&self.gate.testbed, &*order.candidate.origin.path);
        let read = |tree: &Tree| {
            tree.read(path, &testbed.workspace.objects).map(Option::unwrap_or_default)
        };
        let baseline = &testbed.environment.baseline;
        let allowances = order.groups.iter().flat_map(|group| {
            // Alone, a test pays for the fixtures and caches that it otherwise finds ready.
            let allowance = move |id| {
                ALLOWANCE.0 * baseline.tests[id].seconds + 2.0 * group.seconds + ALLOWANCE.1
            };
            group.tests.iter().map(move |id| (id, allowance(id)))
        });
        let own = |id: &TestId| baseline.tests.get(id).map_or(0.0, |it| it.seconds);
        let (chosen, all): (f64, f64) =
            (order.tests().iter().map(own).sum(), baseline.tests.keys().map(own).sum());
        let patience =
            ALLOWANCE.0 * chosen + 3.0 * (baseline.seconds - all).clamp(0.0, 10.0) + 15.0;
        let mut request = Request {
            start: match (order.as_written, order.reach) {
                (false, _) => Start::Loaded,
                (true, Reach::Defined) => Start::UnloadedWithAll,
                (true, _) => Start::Unloaded,
            },
            path,
            original: &read(&testbed.solved)?,
            edited: &read(order.tested)?,
            tests: allowances.collect(),
            most_failures: self.gate.most_failures(),
            is_lean: order.conditions == Conditions::STANDARD,
            seconds: self.seconds().min(patience as u32),
        };
        let mut answer = self.ask(order.conditions, false, |it| it.run(&request))?;
        if matches!(answer, Some(Answer::Refused)) {
            request.is_lean = false;
            if request.start == Start::Loaded {
                request.start = Start::Unloaded;
            }
            answer = self.ask(order.conditions, false, |it| it.run(&request))?;
        }
        if matches!(answer, Some(Answer::Hung)) {
            answer = self.ask(order.conditions, true, |it| it.run(&request))?;
        }
        let report = match answer {
            Some(Answer::Ran(report)) => report,
            Some(Answer::Hung) => Report { stopped: Some(Limit::Time), ..Report::default() },
            _ => return Ok(None),
        };
        let route = if request.start == Start::Loaded { Route::Forked } else { Route::Reimported };
        Ok(Some(Ran { report, log: Vec::new(), route }))
    }

    fn witnesses<'g>(&self, _: &str, groups: &[&'g Group]) -> Vec<&'g Group> {
        groups.to_vec()
    }

    fn survives(
        &self,
        solved: &Tree,
        files: &[String],
        _: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        let mut texts = Vec::new();
        for path in files {
            // A file goes only if no other names it.
            let text = solved.read(path, &self.gate.testbed.workspace.objects)?;
            texts.extend(text.map(|text| (path.as_str(), text)));
        }
        Ok(self
            .ask(Conditions::STANDARD, false, |it| it.survives(&texts, self.seconds()))?
            .flatten())
    }
}
