//! The fast path for Rust, Go and JavaScript: each run gets a fresh sandbox, on top of what earlier
//! builds left.

mod builds;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use swemill_environment::{RunPlan, TestRun};
use swemill_harness::instrumented::{self as runners, Function, Insert};
use swemill_harness::{Trace, abilities};
use swemill_task::{
    Conditions, Coverage, Group, Mutant, Reach, Region, Report, Role, Route, TestId, Timeouts, Tree,
};

pub(super) use self::builds::InstrumentedBackend;
use super::backend::{Batching, FastBackend, Order, Ran};
use super::cover::{Covering, Survey};

impl FastBackend for InstrumentedBackend<'_> {
    fn cover(&self, covering: &Covering<'_>) -> Result<Coverage> {
        let testbed = self.testbed;
        let runner = &*self.runner;
        let (mut inserts, mut bodies) = (BTreeMap::new(), Vec::new());
        for path in testbed.solved.paths().filter(|path| testbed.layout.is_source(path)) {
            let (text, functions) = self.functions(path)?;
            for function in functions {
                let edits = runner.probe(path, &text, &function, bodies.len());
                let Function { span, body } = function;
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
            let seconds = testbed.environment.timeouts().coverage(0.0, units.len());
            let layers: &[&Path] = &[&self.warm, &build.layer];
            let (run_plan, mut traces) = (
                RunPlan { warm: true, layers, ..RunPlan::cold(Conditions::STANDARD, seconds) },
                Vec::new(),
            );
            testbed.run_with(&build.tree, run_plan, |shell, plan| {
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
        for id in self.context.listed.iter() {
            parts.entry(runner.place(id).0).or_default().push(id.clone());
        }
        let passes_as_written = |tests: &[TestId]| {
            let tests = BTreeSet::from_iter(tests.iter().cloned());
            let run_plan = RunPlan { only: Some(&tests), ..self.context.warm_plan() };
            let run = self.run_warm(&testbed.solved, run_plan, |run| runner.run_written(run))?;
            Ok(tests.iter().all(|id| run.report.passed(id)))
        };
        let survey = Survey {
            regions,
            parts: parts.into_values().collect(),
            has_separate_parts: runner.is_compiled()
                || abilities(&testbed.environment.recipe.test)?.has_process_for_each_file,
            trace: &trace,
            passes_as_written: &passes_as_written,
        };
        survey.take(self.context, covering)
    }

    fn route(&self, reach: Reach) -> Route {
        if reach == Reach::Called && self.runner.is_compiled() {
            Route::Switched
        } else {
            Route::Selected
        }
    }

    fn expect(&self, candidates: &[&Mutant], batching: Batching) {
        self.add_batches(candidates, batching);
    }

    fn forget(&self, candidate: &Mutant) {
        self.leave_batch(candidate);
    }

    fn run(&self, order: &Order<'_>) -> Result<Option<Ran>> {
        if order.reach != Reach::Called && self.runner.takes_only_bodies() {
            return Ok(None);
        }
        let tests = order.tests();
        let timeouts = self.testbed.environment.timeouts();
        let usual: f64 = order.groups.iter().map(|it| it.seconds).sum();
        let within =
            |seconds| RunPlan { only: Some(&tests), ..RunPlan::warm(order.conditions, seconds) };
        let host = order.host.filter(|_| !order.as_written);
        let switch = host.map(|it| self.switch(it, order.candidate)).transpose()?.flatten();
        let (run, route) = match switch {
            Some((build, choice)) => (
                self.run_switched(
                    &build,
                    choice,
                    order.tested,
                    within(timeouts.compiled_tests(usual)),
                )?,
                Route::Switched,
            ),
            None => {
                let is_timed =
                    !self.runner.is_compiled() && order.groups.iter().all(|it| !it.is_opaque);
                let run_plan = within(if is_timed {
                    timeouts.interpreted_tests(usual)
                } else {
                    timeouts.candidate()
                });
                (
                    self.run_warm(order.tested, run_plan, |run| self.runner.run_written(run))?,
                    Route::Selected,
                )
            }
        };
        // Each of many panics costs a cold run a build, which can take it past its limit.
        let rebuilding = 2.0 * run.report.rebuilds as f64 * self.part_seconds;
        let is_sure = !run.is_inconclusive()
            && (run.report.stopped.is_some() || rebuilding < timeouts.candidate().into());
        Ok(is_sure.then_some(Ran { report: run.report, log: run.log, route }))
    }

    fn run_with_copies(
        &self,
        tree: &Tree,
        tests: &BTreeSet<TestId>,
        conditions: Conditions,
    ) -> Result<Option<TestRun>> {
        if !self.runner.runs_copies() {
            return Ok(None);
        }
        let environment = &self.testbed.environment;
        let run_plan = RunPlan {
            only: Some(tests),
            patience: Some(Timeouts::patience_with_copies(&environment.baseline)),
            ..RunPlan::warm(conditions, environment.timeouts().copies())
        };
        let run = self.run_to_the_last(tree, run_plan, |run| self.runner.run_written(run))?;
        Ok(Some(run).filter(|it| !it.is_inconclusive()))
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
        let run = self.run_warm(solved, self.context.warm_plan(), |run| {
            survives = self.runner.survives(run, files, gone)?;
            Ok(())
        })?;
        Ok(survives.filter(|_| run.report.stopped.is_none() && !run.report.killed))
    }
}
