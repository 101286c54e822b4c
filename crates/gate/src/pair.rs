//! Decides whether a pair of trees becomes a task, by three runs with the fix and three without.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use swemill_environment::{TestRun, Trial, compare};
use swemill_harness::Restored;
use swemill_leak::Answer;
use swemill_store::Scratch;
use swemill_syntax::{Language, Outline, lines};
use swemill_task::{
    Baseline, Change, Conditions, Confirmation, Failure, Label, Layout, Limit, Outcome, Pair,
    Rejected, Rejection, Shortfall, Site, Suite, Task, TaskId, TestId, Tree, Verdict,
    unless_rejected,
};

use crate::judge::rounded;
use crate::scan::telling_name;
use crate::sites::Sites;
use crate::validate::EVIDENCE;
use crate::{Describe, Gate, Submission, some_of};

/// The first run of a tree, which was cold.
pub(crate) struct Built {
    pub restored: Restored,
    run: TestRun,
    products: Option<Scratch>,
}

/// A pair's first run with its fix, which shows whether the environment serves it.
pub struct Tryout {
    /// What fails that did not fail on the environment's own tree, if that is a sign of a mismatch.
    pub complaint: Option<String>,
    pub passes: usize,
    after: Built,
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

pub(crate) fn stopped(limit: Limit) -> Rejected {
    match limit {
        Limit::Time => Rejection::Timeout.because(""),
        limit => Rejection::ResourceLimit.because(limit.name()),
    }
}

impl Gate<'_> {
    pub fn try_out(&self, pair: &Pair) -> Result<Tryout> {
        let (own, suite) = (
            &self.testbed.environment.baseline,
            Suite { paths: pair.paths.clone(), ..self.suite.clone() },
        );
        let restored = self.restore_tree(&suite, [&pair.solved, &pair.start, &pair.tested])?;
        let after = self.build(pair, restored, self.testbed.time_limit(10.0, 60.0))?;
        let (report, touched) = (&after.run.report, pair.start.differences(&pair.tested));
        let is_new = |id: &TestId| {
            own.tests.get(id).is_none_or(|it| !it.outcome.is_failure())
                && !own.left_out.contains_key(id)
        };
        let failing = Vec::from_iter(
            report.tests.iter().filter(|(id, it)| it.outcome.is_failure() && is_new(id)),
        );
        // A runner that names no files leaves the test's name to go by.
        let mut added = BTreeSet::new();
        for path in &touched {
            let text = pair.tested.read(path, &self.testbed.workspace.objects)?.unwrap_or_default();
            added.extend(lines::words(&text).map(<[u8]>::to_vec));
        }
        let is_touched = |site: &Site| {
            touched.contains(&site.path)
                || !pair.tested.contains(&site.path)
                    && site.names.iter().any(|it| added.contains(it.as_bytes()))
        };
        let complaint = if let Some(limit) = report.stopped {
            Some(format!("the tests ran past the limit on {limit}"))
        } else if let Some((what, error)) =
            report.broken.iter().find(|it| !own.broken.contains(it.0))
        {
            Some(format!(
                "{what} does not load or build: {}",
                error.lines().last().unwrap_or_default()
            ))
        } else if report.passes() == 0 {
            Some("no test passes".to_owned())
        } else {
            let is_telling = 9 * failing.len() > report.passes()
                || failing.iter().any(|it| is_touched(&it.1.site));
            is_telling
                .then(|| format!("{} fails with the fix", some_of(failing.iter().map(|it| it.0))))
        };
        let passes = if report.stopped.is_some() { 0 } else { report.passes() };
        Ok(Tryout { complaint, passes, after })
    }

    fn build(&self, pair: &Pair, restored: Restored, seconds: u32) -> Result<Built> {
        let trial = Trial {
            ignore: &restored.added,
            paths: Some(&pair.paths),
            ..Trial::cold(Conditions::STANDARD, seconds)
        };
        let (mut run, mut products) = self.testbed.run_first(&restored.tree, trial)?;
        if run.report.killed || run.report.stopped.is_some() && !run.was_busy() {
            (run, products) =
                self.testbed.run_first(&restored.tree, Trial { alone: true, ..trial })?;
        }
        Ok(Built { restored, run, products })
    }

    /// Runs `tree` on what the first run of a tree like it compiled.
    pub(crate) fn repeat(
        &self,
        pair: &Pair,
        built: &Built,
        tree: &Tree,
        conditions: Conditions,
    ) -> Result<TestRun> {
        let trial = Trial {
            ignore: &built.restored.added,
            paths: Some(&pair.paths),
            layers: &Vec::from_iter(built.products.as_deref()),
            built_from: built.products.as_ref().map(|_| &built.restored.tree),
            ..Trial::cold(conditions, self.testbed.at_most(5.0 * built.run.seconds + 30.0))
        };
        self.run_candidate(tree, trial)
    }

    fn thrice(&self, pair: &Pair, built: &Built) -> Result<Result<Vec<TestRun>, Rejected>> {
        let mut runs = vec![built.run.clone()];
        for conditions in [Conditions::VARIED, Conditions::THIRD] {
            let run = self.repeat(pair, built, &built.restored.tree, conditions)?;
            if let Some(limit) = run.report.stopped {
                return Ok(Err(
                    Rejection::Flaky.because(format!("a repeat ran past the limit on {limit}"))
                ));
            }
            runs.push(run);
        }
        Ok(Ok(runs))
    }

    /// `hunk_runs` is how many of the fix's hunks may be left out in turn.
    pub fn validate_pair(
        &self,
        pair: &Pair,
        change: Change,
        Tryout { after, .. }: Tryout,
        hunk_runs: usize,
        describe: Describe<'_>,
    ) -> Result<Result<Task, Rejected>> {
        let (testbed, objects) = (&self.testbed, &self.testbed.workspace.objects);
        let unchanged = self.restore_tree(&self.suite, [&pair.start, &pair.start, &pair.tested])?;
        let before =
            self.build(pair, unchanged, testbed.at_most(5.0 * after.run.seconds + 30.0))?;
        if let Some(limit) = after.run.report.stopped.or(before.run.report.stopped) {
            return Ok(Err(stopped(limit)));
        }
        let differs = |id: &&TestId| after.run.report.passed(id) && !before.run.report.passed(id);
        let suspects = Vec::from_iter(after.run.report.tests.keys().filter(differs));
        if suspects.is_empty() {
            return Ok(Err(Rejection::NoTestFails.because("")));
        }

        let afters = unless_rejected!(self.thrice(pair, &after)?);
        let befores = unless_rejected!(self.thrice(pair, &before)?);
        let mut baseline = compare(&afters);
        // The environment's own runs were more, and saw what three may not.
        for (id, why) in &testbed.environment.baseline.left_out {
            baseline.leave_out(id.clone(), *why);
        }
        let (runner, layout) = (&testbed.environment.recipe.test.runner, Layout::new(&pair.paths)?);
        let sites = Sites::of(runner, &baseline, &after.restored.tree, &layout, objects)?;
        let lists = unless_rejected!(self.lists(pair, &baseline, &sites.tests, &befores)?);
        if lists.failing.is_empty() {
            let is_flaky = suspects.iter().any(|id| {
                baseline.left_out.contains_key(*id) || befores.iter().any(|it| it.report.passed(id))
            });
            let reason = if is_flaky { Rejection::Flaky } else { Rejection::NoTestFails };
            return Ok(Err(reason.because(some_of(suspects))));
        }

        let (report, known) = (&before.run.report, self.words_of(&pair.start)?);
        let names = lists.failing.iter().filter_map(|id| telling_name(&sites.tests[id]));
        let mut suite = sites.suite(&pair.paths, &baseline);
        // Grading has to put back what it put back for these runs.
        suite.with_examples = self.suite.with_examples;
        suite.hidden_names = names.filter(|it| !known.contains(it.as_bytes())).collect();
        suite.not_loaded = lists.not_loaded;
        let error =
            report.broken.iter().find(|it| !baseline.broken.contains(it.0)).map(|it| it.1.clone());
        let failure = |id: &TestId| match report.tests.get(id) {
            Some(test) => test.failure.clone(),
            None => error.clone().map(|message| Failure { message, ..Failure::default() }),
        };
        let failures =
            lists.failing.iter().filter_map(|id| Some((sites.tests[id].clone(), failure(id)?)));
        let mut answer = Answer::of_change(&pair.start, &pair.solved, &pair.tested, objects)?;
        answer.keep_secret(suite.hidden_names.iter().cloned().chain([change.commit.clone()]));
        let Some(statement) = describe(&pair.tested, &Vec::from_iter(failures), &answer)? else {
            return Ok(Err(Rejection::NoStatement.because(some_of(&lists.failing))));
        };

        let (fixed, touched) =
            (pair.start.differences(&pair.solved), pair.start.differences(&pair.tested));
        let is_shared = touched.iter().any(|path| fixed.contains(path));
        let labels = [
            (Label::TestsVisible, lists.is_visible),
            (Label::TestsInSolutionFile, is_shared),
            (Label::InlineTests, is_shared),
            (Label::OnlyFixtures, touched.iter().all(|path| Language::of_path(path).is_none())),
        ];
        let labels = labels.into_iter().filter_map(|(label, applies)| applies.then_some(label));
        let trees =
            [objects.save(&pair.start)?, objects.save(&pair.solved)?, objects.save(&pair.tested)?];
        let id = TaskId::of(&testbed.environment.repository.name, trees.each_ref());
        let [start, solved, tested] = trees;
        let mut task = Task {
            id,
            environment: testbed.environment.id.clone(),
            origin: pair.origin.clone(),
            start,
            solved,
            tested,
            base_commit: String::new(),
            evidence: lists
                .failing
                .iter()
                .filter_map(|id| Some((id.clone(), failure(id)?)))
                .take(EVIDENCE)
                .collect(),
            sites: lists
                .failing
                .iter()
                .filter(|id| failure(id).is_some())
                .take(EVIDENCE)
                .map(|id| (id.clone(), sites.tests[id].clone()))
                .collect(),
            fail_to_pass: lists.failing,
            listed: Arc::new(lists.listed),
            statement: statement.whole(),
            labels: labels.chain(statement.labels).collect(),
            interface: statement.interface,
            statement_source: statement.source,
            confirmed: Confirmation::Full,
            set_aside: None,
            written: Vec::new(),
            plain: None,
            judgement: None,
            parts: Vec::new(),
            distance: None,
            hollow: None,
            isolation: Some(testbed.host.engine.isolation()),
            scores: BTreeMap::new(),
            grading_seconds: rounded(after.run.seconds),
            change: Some(change),
            suite: Some(suite),
        };
        let scan = self.scan(&task, &testbed.environment.copies)?;
        if let Some(leak) = scan.leak {
            return Ok(Err(Rejection::Leak.because(leak)));
        }
        task.base_commit = scan.commit;
        task.labels.extend(scan.copy.map(|_| Label::AnswerInDependency));

        // If the grader makes the same tree of the gold patch, the first run was its run.
        let gold = Shortfall {
            seconds: after.run.seconds,
            ..Shortfall::of(&task.listed, &after.run.report, &baseline)
        };
        if gold.is_none() {
            testbed.workspace.database.add_run(
                &self.key(&task, &after.restored),
                &task.environment,
                &gold,
            )?;
        }
        let gold = self.try_grade(&task, Submission::Gold, true)?;
        if gold.verdict != Verdict::Resolved {
            return Ok(Err(Rejection::GoldFails.because(gold.detail.unwrap_or_default())));
        }
        self.leave_out_hunks(pair, &after, hunk_runs, &mut task)?;
        testbed.workspace.write_log(task.id.as_str(), &before.run.log)?;
        Ok(Ok(task))
    }

    /// Sorts the tests that pass with the fix by what they do without it.
    fn lists(
        &self,
        pair: &Pair,
        baseline: &Baseline,
        sites: &BTreeMap<TestId, Site>,
        befores: &[TestRun],
    ) -> Result<Result<Lists, Rejected>> {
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
                    untouched.extend(self.is_untouched(pair, &sites[id])?.then_some(id));
                }
                _ => continue,
            }
            lists.listed.insert(id.clone());
        }

        let layout = Layout::new(&pair.paths)?;
        let is_configured = pair
            .start
            .differences(&pair.tested)
            .iter()
            .any(|it| !layout.is_test(it) && !layout.is_source(it));
        if lists.failing.is_empty() || untouched.is_empty() && !is_configured {
            return Ok(Ok(lists));
        }
        let seconds = self.testbed.at_most(5.0 * baseline.seconds + 30.0);
        let start =
            self.run_candidate(&pair.start, Trial::cold(Conditions::STANDARD, seconds))?.report;
        if start.passes() == 0 && !start.broken.is_empty() {
            return Ok(Err(Rejection::NoEnvironment
                .because("an agent could not run the tests that are there before the change")));
        }
        for id in untouched {
            if lists.not_loaded.contains(id) && start.passed(id) {
                lists.failing.remove(id);
            }
            lists.is_visible |= start.outcome(id).is_some_and(Outcome::is_failure);
        }
        Ok(Ok(lists))
    }

    /// Whether a test stands in the start tree as it does among the hidden tests.
    fn is_untouched(&self, pair: &Pair, site: &Site) -> Result<bool> {
        if pair.start.get(&site.path) == pair.tested.get(&site.path) {
            return Ok(true);
        }
        let written = |tree: &Tree| -> Result<Option<Vec<u8>>> {
            let text = tree.read(&site.path, &self.testbed.workspace.objects)?.unwrap_or_default();
            let outline = Language::of_path(&site.path).and_then(|it| Outline::read(it, &text));
            Ok(outline
                .and_then(|it| Some(text[it.path(&site.names).last()?.span.clone()].to_vec())))
        };
        Ok(pair.start.contains(&site.path) && written(&pair.start)? == written(&pair.tested)?)
    }

    fn words_of(&self, tree: &Tree) -> Result<std::collections::HashSet<Vec<u8>>> {
        let mut words = std::collections::HashSet::new();
        for path in tree.paths().filter(|path| Language::of_path(path).is_some()) {
            let text = tree.read(path, &self.testbed.workspace.objects)?.unwrap_or_default();
            words.extend(lines::words(&text).map(<[u8]>::to_vec));
        }
        Ok(words)
    }
}
