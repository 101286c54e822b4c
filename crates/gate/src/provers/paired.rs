//! Proves a pair of trees by three runs with the fix and three without.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use swemill_environment::{RunPlan, TestRun, compare, leave_out_timed, side_by_side};
use swemill_grader::Sites;
use swemill_syntax::{Language, Outline};
use swemill_task::{
    Baseline, Conditions, Confirmation, Gated, Instability, Label, Layout, Outcome, Rejection,
    Site, TestId, Tests, Timeouts, Tree, Trees, some_of,
};

use super::prover::Prover;
use super::tryout::restore;
use crate::answer::telling_name;
use crate::context::Context;
use crate::evidence::{Built, Evidence, Runs};
use crate::failures::stopped;
use crate::proposal::{Changes, Pair, Proposal};

pub struct Paired;

impl Prover for Paired {
    fn prove(&self, proposal: &Proposal<'_>) -> Gated<Evidence<'_>> {
        let Changes::Pair(pair) = &proposal.changes else {
            return Err(anyhow!("the proposal is not a pair").into());
        };
        let (Pair { trees, paths }, tryout) = &**pair;
        let proving = Proving { context: proposal.base, pair: trees, layout: Layout::new(paths)? };
        proving.prove(&tryout.with_fix)
    }
}

struct Proving<'a> {
    context: &'a Context<'a>,
    pair: &'a Trees,
    layout: Layout,
}

/// The tests that tell a pair's trees apart.
#[derive(Default)]
struct Lists {
    listed: BTreeSet<TestId>,
    failing: BTreeSet<TestId>,
    not_loaded: BTreeSet<TestId>,
    /// Whether the agent's own tests show a failure.
    is_visible: bool,
}

impl Proving<'_> {
    fn prove(&self, after: &Built) -> Gated<Evidence<'static>> {
        let Self { context, pair, .. } = *self;
        let unchanged = restore(context, pair, &after.paths, &pair.start)?;
        let plan = after.plan(context, Conditions::STANDARD);
        let before = Built::new(context, unchanged, &after.paths, after.selection.clone(), plan)?;
        if let Some(limit) = after.run.report.stopped.or(before.run.report.stopped) {
            let run = if after.run.report.stopped.is_some() { &after.run } else { &before.run };
            return Err(stopped(limit).with_log(&run.log).into());
        }
        let differs = |id: &&TestId| after.run.report.passed(id) && !before.run.report.passed(id);
        let suspects = Vec::from_iter(after.run.report.tests.keys().filter(differs));
        if suspects.is_empty() {
            return Err(Rejection::NoTestFails.because("").into());
        }

        let doubtful = self.doubtful(&after.run, &suspects);
        let doubtful = doubtful.as_ref();
        let repeats = || Ok((self.baseline(after, doubtful)?, self.thrice(&before, doubtful)?));
        let is_apart = context.machine.keeps_runs_apart();
        let (repeats, slowed): (Gated<_>, _) =
            side_by_side(is_apart, repeats, || self.under_load(after, doubtful));
        let (mut baseline, befores) = repeats?;
        slowed?.iter().for_each(|it| leave_out_timed(&mut baseline, &it.report));
        let runner = &context.environment.recipe.test.runner;
        let objects = &context.workspace.objects;
        let sites = Sites::of(runner, &baseline, &after.restored.tree, &self.layout, objects)?;
        let lists = self.lists(&baseline, &sites.tests, &befores)?;
        if lists.failing.is_empty() {
            let is_flaky = suspects.iter().any(|id| {
                baseline.left_out.contains_key(*id) || befores.iter().any(|it| it.report.passed(id))
            });
            let reason = if is_flaky { Rejection::Flaky } else { Rejection::NoTestFails };
            return Err(reason.because(some_of(suspects)).into());
        }

        tracing::info!(fail_to_pass = %serde_json::to_string(&lists.failing).unwrap_or_default(), "proved");
        let code = pair.start.paths().filter(|path| Language::of_path(path).is_some());
        let known = context.words_in(&pair.start, code)?;
        let names = lists.failing.iter().filter_map(|id| telling_name(&sites.tests[id]));
        let mut suite = sites.suite(&after.paths, &baseline);
        // Grading has to put back what it put back for these runs.
        suite.with_examples = context.grader.default_suite.with_examples;
        suite.hidden_names = names.filter(|it| !known.contains(it.as_bytes())).collect();
        suite.not_loaded = lists.not_loaded;
        let TestRun { report, log, .. } = before.run;
        let newly_broken = report.broken.iter().find(|it| !baseline.broken.contains(it.0));
        Ok(Evidence {
            trees: pair.clone(),
            labels: self.labels(lists.is_visible),
            unproved: Vec::new(),
            runs: Runs {
                confirmed: Confirmation::Full,
                load_error: newly_broken.map(|it| it.1.clone()),
                report,
                log,
                sites: sites
                    .with_checks()
                    .into_iter()
                    .filter(|it| lists.failing.contains(&it.0))
                    .collect(),
                with_fix: Some(after.clone()),
                fast: None,
                edit: None,
            },
            tests: Tests {
                fail_to_pass: lists.failing,
                listed: Arc::new(lists.listed),
                suite: Some(suite),
                ..Tests::default()
            },
        })
    }

    /// The tests that tell the trees apart, or that the environment's own runs do not vouch for, with
    /// the others of their files. `None` if the whole suite is to be repeated.
    fn doubtful(&self, after: &TestRun, suspects: &[&TestId]) -> Option<BTreeSet<TestId>> {
        let file = |id: &'_ TestId| id.first_name().to_owned();
        let tests = Vec::from_iter(after.report.tests.keys().filter(|id| after.report.passed(id)));
        let is_new = |id: &&TestId| !self.context.listed.contains(id);
        let mut files = BTreeSet::from_iter(
            tests.iter().copied().filter(is_new).chain(suspects.iter().copied()).map(file),
        );
        files.extend(self.pair.start.differences(&self.pair.tested));
        let doubtful = BTreeSet::from_iter(
            tests.iter().copied().filter(|id| files.contains(&file(id))).cloned(),
        );
        (Timeouts::is_slow_suite(after.seconds) && doubtful.len() < tests.len()).then_some(doubtful)
    }

    /// The tests that are stable with the fix.
    fn baseline(&self, after: &Built, doubtful: Option<&BTreeSet<TestId>>) -> Gated<Baseline> {
        let own = &self.context.environment.baseline;
        let mut baseline = compare(&self.thrice(after, doubtful)?);
        baseline.selection = after.selection.clone();
        // The environment's own runs were more, and saw what three may not.
        let unstable = own.left_out.iter().filter(|it| *it.1 != Instability::Slow);
        for (id, why) in unstable.chain(&after.selection.skip) {
            baseline.leave_out(id.clone(), *why);
        }
        Ok(baseline)
    }

    /// It is paused for most of its time. `None` if the environment's own such run had all the tests.
    fn under_load(
        &self,
        after: &Built,
        doubtful: Option<&BTreeSet<TestId>>,
    ) -> Result<Option<TestRun>> {
        let (environment, report) = (&self.context.environment, &after.run.report);
        let Baseline { tests, left_out, .. } = &environment.baseline;
        let is_known = |id| {
            tests.contains_key(id) || left_out.get(id).is_some_and(|it| *it != Instability::Slow)
        };
        if report.tests.keys().all(|id| is_known(id) || !report.passed(id)) {
            return Ok(None);
        }
        let timeouts = environment.timeouts().with_suite_seconds(after.run.seconds);
        let plan = RunPlan {
            is_under_load: true,
            only: doubtful,
            is_narrow: true,
            ..RunPlan::cold(Conditions::STANDARD, timeouts.under_load())
        };
        after.repeat(self.context, &after.restored.tree, plan).map(Some)
    }

    fn thrice(&self, built: &Built, doubtful: Option<&BTreeSet<TestId>>) -> Gated<Vec<TestRun>> {
        let mut runs = vec![built.run.clone()];
        for conditions in [Conditions::VARIED, Conditions::THIRD] {
            let plan = built.plan(self.context, conditions);
            if let Some(doubtful) = doubtful {
                let narrow = RunPlan { only: Some(doubtful), is_narrow: true, ..plan };
                let again = built.repeat(self.context, &built.restored.tree, narrow)?.report;
                let differs = |id: &&TestId| again.passed(id) != built.run.report.passed(id);
                let differing = Vec::from_iter(doubtful.iter().filter(differs));
                // A test can depend on those before it, so the whole suite has the last word.
                if again.stopped.is_none() && differing.is_empty() {
                    continue;
                }
                tracing::info!(
                    tests = some_of(differing),
                    "these differ in a run of their files alone"
                );
            }
            let run = built.repeat(self.context, &built.restored.tree, plan)?;
            if let Some(limit) = run.report.stopped {
                let detail = format!("a repeat ran past the limit on {limit}");
                return Err(Rejection::Flaky.because(detail).into());
            }
            runs.push(run);
        }
        Ok(runs)
    }

    fn labels(&self, is_visible: bool) -> BTreeSet<Label> {
        let Trees { start, solved, tested } = self.pair;
        let fixed = start.differences(solved);
        let touched = start.differences(tested);
        let is_shared = touched.iter().any(|path| fixed.contains(path));
        let labels = [
            (Label::TestsVisible, is_visible),
            (Label::TestsInSolutionFile, is_shared),
            (Label::InlineTests, is_shared),
            (Label::OnlyFixtures, touched.iter().all(|path| Language::of_path(path).is_none())),
        ];
        labels.into_iter().filter_map(|(label, applies)| applies.then_some(label)).collect()
    }

    /// Sorts the tests that pass with the fix by what they do without it.
    fn lists(
        &self,
        baseline: &Baseline,
        sites: &BTreeMap<TestId, Site>,
        befores: &[TestRun],
    ) -> Gated<Lists> {
        let pair = self.pair;
        let (report, mut lists) = (&befores[0].report, Lists::default());
        let has_broken = report.broken.keys().any(|it| !baseline.broken.contains(it));
        let failed = report.tests.iter().filter(|it| it.1.outcome.is_failure());
        let failed = Vec::from_iter(failed.map(|(id, _)| format!("{id}/")));
        let mut untouched = Vec::new();
        for (id, _) in baseline.passing() {
            let states = BTreeSet::from_iter(
                befores.iter().map(|it| it.report.outcome(id).map(|it| it == Outcome::Passed)),
            );
            // A test that is absent for no such cause has an id that depends on the fix's own choices.
            let is_cut_off =
                has_broken || failed.iter().any(|parent| id.as_str().starts_with(parent));
            match Vec::from_iter(states)[..] {
                [Some(true)] => {}
                [state] if state.is_some() || is_cut_off => {
                    lists.failing.insert(id.clone());
                    lists.not_loaded.extend(state.is_none().then(|| id.clone()));
                    untouched.extend(self.is_untouched(&sites[id])?.then_some(id));
                }
                _ => continue,
            }
            lists.listed.insert(id.clone());
        }

        let is_configured = pair
            .start
            .differences(&pair.tested)
            .iter()
            .any(|it| !self.layout.is_test(it) && !self.layout.is_source(it));
        if lists.failing.is_empty() || untouched.is_empty() && !is_configured {
            return Ok(lists);
        }
        let seconds =
            self.context.environment.timeouts().with_suite_seconds(baseline.seconds).repeat();
        let start =
            self.context.run(&pair.start, RunPlan::cold(Conditions::STANDARD, seconds))?.report;
        if start.passes() == 0 && !start.broken.is_empty() {
            let detail = "an agent could not run the tests that are there before the change";
            return Err(Rejection::NoEnvironment.because(detail).into());
        }
        for id in untouched {
            if lists.not_loaded.contains(id) && start.passed(id) {
                lists.failing.remove(id);
            }
            lists.is_visible |= start.outcome(id).is_some_and(Outcome::is_failure);
        }
        Ok(lists)
    }

    /// Whether a test stands in the start tree as it does among the hidden tests.
    fn is_untouched(&self, site: &Site) -> Result<bool> {
        let pair = self.pair;
        if pair.start.get(&site.path) == pair.tested.get(&site.path) {
            return Ok(true);
        }
        let written = |tree: &Tree| -> Result<Option<Vec<u8>>> {
            let text = tree.read(&site.path, &self.context.workspace.objects)?.unwrap_or_default();
            let outline = Language::of_path(&site.path).and_then(|it| Outline::read(it, &text));
            Ok(outline
                .and_then(|it| Some(text[it.path(&site.names).last()?.span.clone()].to_vec())))
        };
        Ok(pair.start.contains(&site.path) && written(&pair.start)? == written(&pair.tested)?)
    }
}
