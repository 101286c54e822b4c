//! The fast path for the languages but Python: each run gets a fresh sandbox on top of what earlier
//! builds left, or a worker.

mod builds;
mod workers;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::Result;
use swemill_environment::{RunPlan, TestRun};
use swemill_harness::instrumented::{self as runners, Function, Insert};
use swemill_harness::{FastPath, Shell, TestPlan, Trace, abilities};
use swemill_syntax::{Language, hunks};
use swemill_task::path::stem_of;
use swemill_task::{
    Conditions, Coverage, Group, Mutant, Reach, Region, Report, Role, Route, Script, ScriptRun,
    TestId, Timeouts, Tree, glob_set,
};

pub(super) use self::builds::InstrumentedBackend;
use super::backend::{Batching, FastBackend, Order, Ran};
use super::cover::{Covering, Survey};

impl InstrumentedBackend<'_> {
    /// A worker has no layer but the warm one, so its probes have to need no build.
    fn traces_in_workers(&self) -> bool {
        let abilities = abilities(&self.testbed.environment.recipe.test);
        self.workers.are_isolated()
            && abilities.is_ok_and(|it| it.fast_path == FastPath::ScriptFiles)
    }

    fn builds_enough(&self, tested: &Tree) -> Result<bool> {
        let (solved, blobs) = (&self.testbed.solved, &self.testbed.workspace.objects);
        for path in solved.differences(tested) {
            let [old, new] = [solved, tested].map(|it| it.read(&path, blobs));
            let (old, new) = (old?.unwrap_or_default(), new?.unwrap_or_default());
            if !hunks(&old, &new)
                .iter()
                .all(|it| self.runner.builds_enough(&old, &it.narrowed(&old, &new).old))
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn plan_for_copies(&self, conditions: Conditions) -> RunPlan<'static> {
        let environment = &self.testbed.environment;
        RunPlan {
            patience: Some(Timeouts::patience_with_copies(&environment.baseline)),
            ..RunPlan::warm(conditions, environment.timeouts().copies())
        }
    }
}

impl FastBackend for InstrumentedBackend<'_> {
    fn cover(&self, covering: &Covering<'_>) -> Result<Coverage> {
        let testbed = self.testbed;
        let runner = &*self.runner;
        let (mut inserts, mut bodies) = (BTreeMap::new(), Vec::new());
        // Those get no bugs, and each probe that a compiler refuses costs another build.
        let foreign = glob_set(&Language::not_shipped())?;
        let is_own = |path: &&str| testbed.layout.is_source(path) && !foreign.is_match(path);
        for path in testbed.solved.paths().filter(is_own) {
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
        for path in build.programs.unbuilt.iter().filter(|it| testbed.layout.is_source(it)) {
            regions.entry(path.clone()).or_default().push(Region::new(0..usize::MAX, Role::Outer));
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
            let work = |shell: &mut dyn Shell, plan: &TestPlan<'_>| {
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
            };
            match self.traces_in_workers() {
                true => self.run_in_worker(&build.tree, run_plan, work)?,
                false => testbed.run_with(&build.tree, run_plan, work)?,
            };
            Ok(traces)
        };
        let mut parts: BTreeMap<_, Vec<TestId>> = BTreeMap::new();
        for id in self.context.listed.iter() {
            parts.entry(runner.place(id).0).or_default().push(id.clone());
        }
        let run_written = |tests: &BTreeSet<TestId>| {
            let run_plan = RunPlan { only: Some(tests), ..self.context.warm_plan() };
            self.run_warm(&testbed.solved, run_plan, usize::MAX, |run| runner.run_written(run))
                .map(Some)
        };
        let survey = Survey {
            regions,
            parts: parts.into_values().collect(),
            has_separate_parts: runner.is_compiled()
                || abilities(&testbed.environment.recipe.test)?.has_process_for_each_file,
            runs_whole_parts: self
                .context
                .listed
                .iter()
                .map(|id| runner.place(id))
                .all(|it| it.0 == it.1),
            trace: &trace,
            run_written: &run_written,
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

    fn release_idle(&self) {
        self.workers.release();
    }

    fn forget(&self, candidate: &Mutant) {
        self.leave_batch(candidate);
    }

    fn run(&self, order: &Order<'_>) -> Result<Option<Ran>> {
        if order.reach != Reach::Called && !self.builds_enough(order.tested)? {
            return Ok(None);
        }
        let tests = order.tests();
        let timeouts = self.testbed.environment.timeouts();
        let start_up = if self.traces_in_workers() { self.part_seconds } else { 0.0 };
        let usual = start_up + order.groups.iter().map(|it| it.seconds).sum::<f64>();
        let within =
            |seconds| RunPlan { only: Some(&tests), ..RunPlan::warm(order.conditions, seconds) };
        let switch = order.switch.filter(|_| !order.as_written);
        let switch = switch.map(|it| self.switch(it.host, it.edit)).transpose()?.flatten();
        let (run, route) = match switch {
            Some((build, choice)) => (
                self.run_switched(
                    &build,
                    choice,
                    order.tested,
                    within(timeouts.compiled_tests(usual)),
                    order.most_failures,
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
                    self.run_warm(order.tested, run_plan, order.most_failures, |run| {
                        self.runner.run_written(run)
                    })?,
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
        let run_plan = RunPlan { only: Some(tests), ..self.plan_for_copies(conditions) };
        let run = self.run_warm(tree, run_plan, usize::MAX, |run| self.runner.run_written(run))?;
        Ok(Some(run).filter(|it| !it.is_inconclusive()))
    }

    fn is_lenient(&self) -> bool {
        self.runner.is_lenient()
    }

    fn is_quicker_for_all(&self) -> bool {
        self.traces_in_workers()
    }

    fn rehearses(&self, script: &Script) -> bool {
        self.workers.are_isolated()
            && self.runner.rehearses(&self.testbed.environment.recipe, script)
    }

    fn rehearse(&self, tree: &Tree, script: &Script) -> Result<Option<ScriptRun>> {
        if !self.rehearses(script) {
            return Ok(None);
        }
        let (mut tree, mut passed) = (tree.clone(), false);
        tree.write(&script.path, script.code.clone().into_bytes());
        let run =
            self.run_warm(&tree, self.plan_for_copies(Conditions::STANDARD), usize::MAX, |run| {
                passed = self.runner.rehearse(run, script)?;
                Ok(())
            })?;
        let Report { stopped, survey, .. } = &run.report;
        let has_ended = stopped.is_none() && survey.hung.is_empty() && !survey.is_stuck;
        let output = String::from_utf8_lossy(&run.log).into_owned();
        Ok((!run.is_inconclusive())
            .then_some(ScriptRun { passed: has_ended.then_some(passed), output }))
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
        let test = &self.testbed.environment.recipe.test;
        let is_gone =
            |path: &String| !solved.contains(path) && !test.command.contains(stem_of(path));
        if abilities(test)?.has_process_for_each_file && files.iter().all(is_gone) {
            return Ok(Some(true));
        }
        let mut survives = None;
        let run = self.run_warm(solved, self.context.warm_plan(), usize::MAX, |run| {
            survives = self.runner.survives(run, files, gone)?;
            Ok(())
        })?;
        Ok(survives.filter(|_| run.report.stopped.is_none() && !run.report.killed))
    }
}
