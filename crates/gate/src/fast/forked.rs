//! The fast path for pytest: each thread keeps a started pytest for each set of conditions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::Instant;

use anyhow::Result;
use swemill_environment::{RunPlan, RunningSandbox, TestRun, Testbed};
use swemill_harness::warm::{Answer, Request, Server, Start};
use swemill_harness::{FastPath, Regions, abilities};
use swemill_sandbox::Session;
use swemill_store::Scratch;
use swemill_task::path::folder_of;
use swemill_task::{
    Conditions, Coverage, Group, Limit, Reach, Report, Route, Shortfall, TestId, Timeouts, Tree,
    locked,
};

use super::backend::{FastBackend, Order, Ran};
use super::cover::{Covering, Survey};
use crate::context::Context;

type Started = (Server<Session>, Scratch);

pub(super) struct Forked<'a> {
    context: &'a Context<'a>,
    testbed: &'a Testbed<'a>,
    sources: Vec<&'a str>,
    /// What all the tests take, without the start of pytest.
    test_seconds: f64,
    /// A sandbox ends with the thread that started it, so no other can rely on it.
    idle: Mutex<HashMap<(ThreadId, Conditions), Started>>,
}

impl<'a> Forked<'a> {
    pub fn open(context: &'a Context<'a>, testbed: &'a Testbed<'a>) -> Option<Self> {
        let recipe = &testbed.environment.recipe;
        let forks = abilities(&recipe.test).is_ok_and(|it| it.fast_path == FastPath::Forks);
        let sources =
            testbed.solved.paths().filter(|it| it.ends_with(".py") && testbed.layout.is_source(it));
        // What `build` makes of an edit, no fork would see.
        // What one fork leaves in a database, the next would find.
        let is_plain = recipe.build.is_empty() && recipe.services.is_empty();
        (forks && recipe.language == "python" && is_plain).then(|| Self {
            context,
            testbed,
            sources: sources.collect(),
            test_seconds: testbed.environment.baseline.tests.values().map(|it| it.seconds).sum(),
            idle: Mutex::default(),
        })
    }

    fn timeouts(&self) -> Timeouts {
        self.testbed.environment.timeouts()
    }

    /// `None` if pytest cannot be kept started.
    fn ask<T>(
        &self,
        conditions: Conditions,
        question: impl FnOnce(&mut Server<Session>) -> Result<T>,
    ) -> Result<Option<T>> {
        let testbed = self.testbed;
        let key = (thread::current().id(), conditions);
        let idle = locked(&self.idle).remove(&key);
        let (mut server, files) = match idle {
            Some(started) => started,
            None => {
                let run_plan = RunPlan::cold(conditions, self.timeouts().repeat());
                let RunningSandbox { session, files } = testbed.start(&testbed.solved, run_plan)?;
                let plan = testbed.plan(run_plan);
                let server = Server::start(session, &plan, &self.sources, run_plan.seconds)?;
                let cpu_seconds = format!("{:.2}", server.shell.cpu_seconds());
                tracing::info!(%cpu_seconds, "started pytest");
                (server, files)
            }
        };
        let (started, before) = (Instant::now(), server.shell.cpu_seconds());
        let answer = server.is_sound.then(|| question(&mut server)).transpose()?;
        tracing::info!(
            seconds = format_args!("{:.3}", started.elapsed().as_secs_f64()),
            cpu_seconds = format_args!("{:.2}", (server.shell.cpu_seconds() - before).max(0.0)),
            "forked"
        );
        if server.is_sound {
            locked(&self.idle).insert(key, (server, files));
        }
        Ok(answer)
    }
}

fn is_configuration(path: &str) -> bool {
    [".ini", ".toml", ".cfg"].iter().any(|it| path.ends_with(it))
}

impl FastBackend for Forked<'_> {
    fn cover(&self, covering: &Covering<'_>) -> Result<Coverage> {
        let testbed = self.testbed;
        let mut regions = BTreeMap::new();
        for path in &self.sources {
            let text = testbed.solved.read(path, &testbed.workspace.objects)?.unwrap_or_default();
            regions.insert(path.to_string(), Regions::of(&text));
        }
        let mut parts: BTreeMap<_, Vec<TestId>> = BTreeMap::new();
        for id in self.context.listed.iter() {
            parts.entry(id.first_name()).or_default().push(id.clone());
        }
        let trace = |tests: &[TestId], isolates| {
            let own: f64 =
                tests.iter().map(|id| testbed.environment.baseline.tests[id].seconds).sum();
            let seconds = self.timeouts().coverage(own, tests.len());
            let traces =
                self.ask(Conditions::STANDARD, |it| it.cover(tests, isolates, &regions, seconds));
            Ok(traces?.unwrap_or_default())
        };
        let run_written = |tests: &BTreeSet<TestId>| {
            let run = self.run_with_copies(&testbed.solved, tests, Conditions::STANDARD)?;
            let baseline = &testbed.environment.baseline;
            Ok(run.filter(|it| Shortfall::of(tests, &it.report, baseline).all_passed()))
        };
        let survey = Survey {
            regions: regions.iter().map(|(path, it)| (path.clone(), it.all.clone())).collect(),
            parts: parts.into_values().collect(),
            has_separate_parts: false,
            runs_whole_parts: false,
            trace: &trace,
            run_written: &run_written,
        };
        survey.take(self.context, covering)
    }

    fn route(&self, reach: Reach) -> Route {
        if reach == Reach::Called { Route::Forked } else { Route::Reimported }
    }

    fn release_idle(&self) {
        locked(&self.idle).clear();
    }

    fn run(&self, order: &Order<'_>) -> Result<Option<Ran>> {
        let testbed = self.testbed;
        let paths = testbed.solved.differences(order.tested);
        let read = |tree: &Tree, path| {
            tree.read(path, &testbed.workspace.objects).map(Option::unwrap_or_default)
        };
        let Some(first) = paths.first() else { return Ok(None) };
        let edited = paths.iter().map(|path| Ok((path.as_str(), read(order.tested, path)?)));
        let baseline = &testbed.environment.baseline;
        let allowances = order.groups.iter().flat_map(|group| {
            let allowance =
                move |id| Timeouts::forked_test(baseline.tests[id].seconds, group.seconds);
            group.tests.iter().map(move |id| (id, allowance(id)))
        });
        let own = |id: &TestId| baseline.tests.get(id).map_or(0.0, |it| it.seconds);
        let chosen = order.tests().iter().map(own).sum();
        let mut request = Request {
            start: match (order.as_written, order.reach) {
                (false, _) => Start::Loaded,
                (true, Reach::Defined) => Start::UnloadedWithAll,
                (true, _) => Start::Unloaded,
            },
            edited: &edited.collect::<Result<Vec<_>>>()?,
            removed: &[],
            original: &read(&testbed.solved, first)?,
            tests: allowances.collect(),
            longest_wait: None,
            most_failures: order.most_failures,
            is_lean: order.conditions == Conditions::STANDARD,
            seconds: self.timeouts().forked_tests(chosen, self.test_seconds),
        };
        let mut answer = self.ask(order.conditions, |it| it.run(&request))?;
        if matches!(answer, Some(Answer::Refused)) {
            request.is_lean = false;
            if request.start == Start::Loaded {
                request.start = Start::Unloaded;
            }
            answer = self.ask(order.conditions, |it| it.run(&request))?;
        }
        // A fork that waits without using the processor can have been held up by the machine.
        if matches!(answer, Some(Answer::Hung)) {
            answer = self.ask(order.conditions, |it| it.run(&request))?;
        }
        let report = match answer {
            Some(Answer::Ran(report)) => report,
            Some(Answer::Hung) => Report { stopped: Some(Limit::Time), ..Report::default() },
            _ => return Ok(None),
        };
        let route = if request.start == Start::Loaded { Route::Forked } else { Route::Reimported };
        Ok(Some(Ran { report, log: Vec::new(), route }))
    }

    fn run_with_copies(
        &self,
        tree: &Tree,
        tests: &BTreeSet<TestId>,
        conditions: Conditions,
    ) -> Result<Option<TestRun>> {
        let Testbed { solved, workspace, environment, .. } = self.testbed;
        let paths = solved.differences(tree);
        let (mut edited, mut removed) = (Vec::new(), Vec::new());
        for path in &paths {
            // A folder that is left empty could still be imported.
            let keeps_folder = || {
                !path.contains('/')
                    || tree.below(folder_of(path).trim_end_matches('/')).next().is_some()
            };
            // pytest has read its configuration, and the server has listed the files.
            match tree.read(path, &workspace.objects)? {
                _ if !solved.contains(path) || is_configuration(path) => return Ok(None),
                Some(text) => edited.push((path.as_str(), text)),
                None if path.ends_with(".py") && keeps_folder() => removed.push(path.as_str()),
                None => return Ok(None),
            }
        }
        let usual = |id: &TestId| Some(environment.baseline.tests.get(id)?.seconds);
        let slowest = tests.iter().filter_map(usual).fold(0.0, f64::max);
        let allowance = |id| Timeouts::forked_test(usual(id).unwrap_or(slowest), slowest + 0.25);
        let patience = Timeouts::patience_with_copies(&environment.baseline);
        let mut request = Request {
            start: Start::Unloaded,
            edited: &edited,
            removed: &removed,
            original: b"",
            tests: tests.iter().map(|id| (id, allowance(id))).collect(),
            longest_wait: Some(patience.idle.as_secs_f64()),
            most_failures: u32::MAX as usize,
            is_lean: conditions == Conditions::STANDARD,
            seconds: self.timeouts().copies(),
        };
        let mut answer = self.ask(conditions, |it| it.run(&request))?;
        if matches!(answer, Some(Answer::Refused)) {
            request.is_lean = false;
            answer = self.ask(conditions, |it| it.run(&request))?;
        }
        Ok(match answer {
            Some(Answer::Ran(report)) if report.stopped.is_none() => {
                Some(TestRun { report, ..TestRun::default() })
            }
            _ => None,
        })
    }

    fn is_quicker_for_all(&self) -> bool {
        true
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
            let text = solved.read(path, &self.testbed.workspace.objects)?;
            texts.extend(text.map(|text| (path.as_str(), text)));
        }
        Ok(self
            .ask(Conditions::STANDARD, |it| it.survives(&texts, self.timeouts().candidate()))?
            .flatten())
    }
}
