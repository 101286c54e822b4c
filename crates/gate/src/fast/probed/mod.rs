//! The lane for Rust, Go and JavaScript: each run gets a fresh sandbox, on top of what earlier
//! builds left.

mod builds;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use swemill_environment::{TestRun, Trial};
use swemill_harness::probed::{self as runners, Function, Insert, within};
use swemill_harness::{Run, Trace};
use swemill_store::Scratch;
use swemill_task::{
    Candidate, CandidateId, Conditions, Coverage, Group, Limit, Reach, Region, Report, Role, Route,
    TestId, Tree,
};

use self::builds::{Batch, Build, keeping};
use super::cover::Survey;
use super::{Lane, Order, Ran, locked};
use crate::Gate;

pub(super) struct Probed<'a> {
    gate: &'a Gate<'a>,
    runner: Box<dyn runners::Probed>,
    warm: Scratch,
    /// Each expected candidate's batch, and its choice there.
    batches: Mutex<HashMap<&'a CandidateId, (Arc<Batch<'a>>, usize)>>,
}

impl<'a> Probed<'a> {
    pub fn open(gate: &'a Gate<'a>) -> Result<Option<Self>> {
        let testbed = &gate.testbed;
        let runner =
            runners::open(&testbed.environment.recipe, &testbed.solved, &gate.sites, &gate.listed);
        let Some(mut runner) = runner else { return Ok(None) };
        let (done, warm) = keeping(gate, &testbed.solved, &[], |run| runner.warm_up(run))?;
        Ok(done.map(|()| Self { gate, runner, warm, batches: Mutex::default() }))
    }

    fn run_switched(
        &self,
        build: &Build,
        choice: usize,
        tree: &Tree,
        trial: Trial<'_>,
    ) -> Result<TestRun> {
        let trial = Trial { warm: true, layers: &[&self.warm, &build.layer], ..trial };
        self.gate.testbed.run_with(tree, trial, |shell, plan| {
            shell.provide("choice", choice.to_string().as_bytes())?;
            let work = |run: &mut Run<'_>| self.runner.run_compiled(run, &build.programs);
            within(shell, plan, self.gate.most_failures(), work)
                .map(|((), report, log)| (report, log))
        })
    }

    fn run_warm(
        &self,
        tree: &Tree,
        trial: Trial<'_>,
        work: impl FnOnce(&mut Run<'_>) -> Result<()>,
    ) -> Result<TestRun> {
        let trial = Trial { warm: true, layers: &[&self.warm], ..trial };
        self.gate.testbed.run_with(tree, trial, |shell, plan| {
            within(shell, plan, self.gate.most_failures(), work)
                .map(|((), report, log)| (report, log))
        })
    }
}

impl<'a> Lane<'a> for Probed<'a> {
    fn cover(&self, jobs: usize) -> Result<Coverage> {
        let (testbed, runner) = (&self.gate.testbed, &*self.runner);
        let (mut inserts, mut bodies) = (BTreeMap::new(), Vec::new());
        for path in testbed.solved.paths().filter(|path| testbed.layout.is_source(path)) {
            let (text, functions) = self.functions(path)?;
            for Function { span, body } in functions {
                let edits =
                    runner.probe(path, &text[span.start..body.span.start], &body, bodies.len());
                if !edits.is_empty() {
                    inserts.insert(bodies.len(), Insert { path, function: span, edits });
                    bodies.push((path, body.span));
                }
            }
        }
        let Some(mut build) = self.build(inserts)? else { return Ok(Coverage::default()) };
        // What runs during the build can shape any test, as can a function with no probe.
        for number in &build.programs.reached {
            build.numbers.remove(number);
        }
        let (mut regions, mut places) = (BTreeMap::<_, Vec<Region>>::new(), HashMap::new());
        for (number, (path, span)) in
            bodies.into_iter().enumerate().filter(|it| build.numbers.contains(&it.0))
        {
            let regions = regions.entry(path.to_owned()).or_default();
            places.insert(number, (path, regions.len()));
            regions.push(Region::new(span, Role::Body));
        }

        let trace = |tests: &[TestId], isolates: bool| {
            let mut units: BTreeMap<_, BTreeSet<TestId>> = BTreeMap::new();
            for id in tests {
                units.entry(isolates.then(|| runner.place(id))).or_default().insert(id.clone());
            }
            let seconds = testbed.time_limit(10.0, 30.0 + 0.2 * units.len() as f64);
            let layers: &[&Path] = &[&self.warm, &build.layer];
            let (trial, mut traces) = (
                Trial { warm: true, layers, ..Trial::cold(Conditions::STANDARD, seconds) },
                Vec::new(),
            );
            testbed.run_with(&build.tree, trial, |shell, plan| {
                // Last first, so that no test finds the files of one that usually runs before it.
                for tests in units.into_values().rev() {
                    let Some((seconds, reached)) =
                        runners::trace(runner, shell, plan, &build.programs, &tests)?
                    else {
                        continue;
                    };
                    let ran = reached
                        .iter()
                        .filter_map(|it| places.get(it))
                        .map(|(path, at)| (path.to_string(), vec![*at]));
                    traces.push(Trace {
                        tests: tests.into_iter().collect(),
                        seconds,
                        ran: ran.collect(),
                        ..Trace::default()
                    });
                }
                Ok((Report::default(), Vec::new()))
            })?;
            Ok(traces)
        };
        let mut parts: BTreeMap<_, Vec<TestId>> = BTreeMap::new();
        for id in self.gate.listed.iter() {
            parts.entry(runner.place(id).0).or_default().push(id.clone());
        }
        let passes_as_written = |tests: &[TestId]| {
            let tests = BTreeSet::from_iter(tests.iter().cloned());
            let trial = Trial { only: Some(&tests), ..self.gate.trial(Conditions::STANDARD) };
            let run = self.run_warm(&testbed.solved, trial, |run| runner.run_written(run))?;
            Ok(tests.iter().all(|id| run.report.passed(id)))
        };
        let survey = Survey {
            regions,
            parts: parts.into_values().collect(),
            has_separate_parts: runner.is_compiled()
                || ["jest", "node", "vitest"].contains(&&*testbed.environment.recipe.test.runner),
            trace: &trace,
            passes_as_written: &passes_as_written,
        };
        survey.take(self.gate, jobs)
    }

    fn route(&self, reach: Reach) -> Route {
        if reach == Reach::Called && self.runner.is_compiled() {
            Route::Switched
        } else {
            Route::Selected
        }
    }

    fn expect(&self, candidates: &[&'a Candidate], batch: usize) {
        let mut batches = locked(&self.batches);
        let new =
            Vec::from_iter(candidates.iter().copied().filter(|it| !batches.contains_key(&it.id)));
        for candidates in new.chunks(batch) {
            let batch =
                Arc::new(Batch { candidates: candidates.to_vec(), build: Mutex::default() });
            batches.extend(
                candidates.iter().zip(1..).map(|(it, choice)| (&it.id, (batch.clone(), choice))),
            );
        }
    }

    fn forget(&self, candidate: &Candidate) {
        locked(&self.batches).remove(&candidate.id);
    }

    fn run(&self, order: &Order<'_>) -> Result<Option<Ran>> {
        let (tests, cold) = (order.tests(), self.gate.trial(order.conditions));
        let usual: f64 = order.groups.iter().map(|it| it.seconds).sum();
        let within = |slack: f64| Trial {
            only: Some(&tests),
            seconds: cold.seconds.min((4.0 * usual + slack) as u32),
            ..cold
        };
        let switch = if order.as_written { None } else { self.switch(order.candidate)? };
        let (run, route) = match switch {
            Some((build, choice)) => {
                (self.run_switched(&build, choice, order.tested, within(1.0))?, Route::Switched)
            }
            None => {
                let is_timed =
                    !self.runner.is_compiled() && order.groups.iter().all(|it| !it.is_opaque);
                let trial = within(if is_timed { 3.0 } else { cold.seconds.into() });
                (
                    self.run_warm(order.tested, trial, |run| self.runner.run_written(run))?,
                    Route::Selected,
                )
            }
        };
        let is_sure = match run.report.stopped {
            Some(Limit::Time) => run.was_busy(),
            Some(Limit::Lost) => false,
            // Each of many panics costs a cold run a build, which can take it past its limit.
            _ => {
                !run.report.killed
                    && 2.0
                        * run.report.rebuilds as f64
                        * self.gate.testbed.environment.baseline.seconds
                        < cold.seconds.into()
            }
        };
        Ok(is_sure.then_some(Ran { report: run.report, log: run.log, route }))
    }

    fn witnesses<'g>(&self, path: &str, groups: &[&'g Group]) -> Vec<&'g Group> {
        let cost = |group: &&Group| {
            group.tests.first().map(|id| self.runner.cost(self.runner.place(id).0, path))
        };
        Vec::from_iter(groups.iter().copied().min_by_key(cost))
    }

    fn survives(
        &self,
        solved: &Tree,
        files: &[String],
        gone: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        let mut survives = None;
        let run = self.run_warm(solved, self.gate.trial(Conditions::STANDARD), |run| {
            survives = self.runner.survives(run, files, gone)?;
            Ok(())
        })?;
        Ok(survives.filter(|_| run.report.stopped.is_none() && !run.report.killed))
    }
}
