//! The fast path: a candidate runs only the tests that reach it, in processes or builds that are warm.
//! Wherever it cannot be sure, it gives no result, and cold runs decide.

mod backend;
mod cover;
mod forked;
mod instrumented;
mod rehearsal;
mod repeat;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Mutex;

use anyhow::Result;
use swemill_environment::{TestRun, Testbed};
use swemill_harness::REVISION;
use swemill_syntax::hunks;
use swemill_task::{
    BlobId, Conditions, Coverage, Event, Events, Group, Mutant, Reach, Rejected, Rejection, Report,
    Route, Shortfall, TestId, Tree, digest, locked,
};

pub(crate) use self::backend::Batching;
use self::backend::{FastBackend, Order, Ran, Switch};
use self::cover::Covering;
pub(crate) use self::rehearsal::Rehearsal;
use crate::context::Context;
use crate::failures::Failing;

pub struct Fast<'a> {
    context: &'a Context<'a>,
    backend: Box<dyn FastBackend + 'a>,
    pub coverage: Coverage,
    /// The tests that pass only beside others.
    dependent: BTreeSet<TestId>,
    /// Files without their hidden tests that are known to leave the suite whole.
    survivors: Mutex<HashSet<(String, Option<BlobId>)>>,
}

impl<'a> Fast<'a> {
    /// Takes the coverage, unless the workspace has it. `None` if no selection of tests is safe.
    pub fn open(
        context: &'a Context<'a>,
        testbed: &'a Testbed<'a>,
        jobs: usize,
        events: Events<'_>,
    ) -> Result<Option<Self>> {
        let environment = &context.environment;
        let database = &context.workspace.database;
        let key = digest(context.listed.iter().map(TestId::as_str).chain([REVISION]));

        let backend: Box<dyn FastBackend + 'a> = match forked::Forked::open(context, testbed) {
            Some(backend) => Box::new(backend),
            None => match instrumented::InstrumentedBackend::open(context, testbed, events)? {
                Some(backend) => Box::new(backend),
                None => return Ok(None),
            },
        };
        let coverage = match database.coverage(&environment.id, &key)? {
            Some(coverage) => coverage,
            None => {
                events(Event::Note("Finding which tests reach which code"));
                let _span = tracing::info_span!("coverage").entered();
                let coverage = backend.cover(&Covering { jobs, events, key: &key })?;
                // This is not stored, since the machine can have been the cause.
                if coverage.groups.is_empty() {
                    database.forget_traced_parts(&environment.id)?;
                    return Ok(None);
                }
                database.add_coverage(&environment.id, &key, &coverage)?;
                coverage
            }
        };
        let is_dependent = |group: &&Group| group.is_dependent;
        let dependent =
            coverage.groups.iter().filter(is_dependent).flat_map(|it| &it.tests).cloned().collect();
        Ok(Some(Self { context, backend, dependent, coverage, survivors: Mutex::default() }))
    }

    /// Whether some test runs the code that a candidate replaces.
    pub fn is_reached(&self, candidate: &Mutant) -> bool {
        self.route(candidate) != Route::NotReached
    }

    pub(crate) fn suite_seconds(&self) -> f64 {
        self.context.environment.baseline.seconds
    }

    pub(crate) fn is_of_cut_suite(&self) -> bool {
        self.context.environment.baseline.selection.is_cut()
    }

    pub(crate) fn route(&self, candidate: &Mutant) -> Route {
        match self.coverage.affected(&candidate.origin.path, &candidate.range) {
            (groups, _) if groups.is_empty() => Route::NotReached,
            (groups, _)
                if groups.iter().any(|it| it.is_opaque)
                    && self.backend.route(Reach::Called) == Route::Switched =>
            {
                Route::Selected
            }
            (_, reach) => self.backend.route(reach),
        }
    }

    /// Tells it which edits are about to run, and how many of them to put into one build.
    pub fn expect(&self, mutants: &[&Mutant], batch: usize) {
        self.expect_as(mutants, Batching { size: batch.max(1), with_near_misses: false });
    }

    pub(crate) fn expect_as(&self, mutants: &[&Mutant], batching: Batching) {
        let switched = mutants.iter().copied().filter(|it| self.route(it) == Route::Switched);
        self.backend.expect(&Vec::from_iter(switched), batching);
    }

    /// To be called when the threads that have used it have ended.
    pub fn release_idle(&self) {
        self.backend.release_idle();
    }

    pub(crate) fn forget(&self, mutant: &Mutant) {
        self.backend.forget(mutant);
    }

    /// The tests that fail in one run. `None` if it gives no result.
    pub(crate) fn run_once(
        &self,
        candidate: &Mutant,
        tested: &Tree,
    ) -> Result<Option<Result<Failing, Rejected>>> {
        let (groups, reach) = self.coverage.affected(&candidate.origin.path, &candidate.range);
        let result = self.failing(&self.order(Some(candidate), candidate, tested, &groups, reach));
        self.backend.forget(candidate);
        result
    }

    /// Whether an edit fails one of `tests`, by a run that ends at the first failure. A build that is
    /// expected for `host` may hold the edit. `None` if that run does not tell.
    pub(crate) fn is_caught(
        &self,
        host: Option<&Mutant>,
        candidate: &Mutant,
        tested: &Tree,
        tests: &BTreeSet<TestId>,
    ) -> Result<Option<bool>> {
        let (mut groups, reach) = self.coverage.affected(&candidate.origin.path, &candidate.range);
        groups.retain(|it| it.tests.iter().any(|id| tests.contains(id)));
        if groups.is_empty() {
            return Ok(Some(false));
        }
        let order =
            Order { most_failures: 0, ..self.order(host, candidate, tested, &groups, reach) };
        let Some(Ran { report, .. }) = self.backend.run(&order)? else { return Ok(None) };
        let chosen = &order.tests() & tests;
        let shortfall = Shortfall::of(&chosen, &report, &self.context.environment.baseline);
        let has_other_failure = || report.tests.values().any(|it| it.outcome.is_failure());
        Ok(match shortfall {
            Shortfall { build_error: Some(_), .. } => None,
            _ if shortfall.all_passed() => Some(false),
            _ if shortfall.failed.is_empty() && has_other_failure() => None,
            _ => Some(true),
        })
    }

    /// For the first run of one edit.
    fn order<'o>(
        &self,
        host: Option<&'o Mutant>,
        edit: &'o Mutant,
        tested: &'o Tree,
        groups: &'o [&'o Group],
        reach: Reach,
    ) -> Order<'o> {
        Order {
            switch: host.map(|host| Switch { edit, host }),
            tested,
            groups,
            reach,
            conditions: Conditions::STANDARD,
            as_written: is_written(self.route(edit)),
            most_failures: self.context.most_failures(),
        }
    }

    /// The same for any changes to source files, which are run as they are written. Of the tests that
    /// reach them, it may leave out those that `only` lacks.
    pub(crate) fn run_changes(
        &self,
        tested: &Tree,
        only: Option<&BTreeSet<TestId>>,
    ) -> Result<Option<Result<Failing, Rejected>>> {
        let Context { solved, layout, workspace, .. } = self.context;
        let mut edits = Vec::new();
        for path in solved.differences(tested) {
            let texts =
                (solved.read(&path, &workspace.objects)?, tested.read(&path, &workspace.objects)?);
            let ((Some(old), Some(new)), true) = (texts, layout.is_source(&path)) else {
                return Ok(None);
            };
            edits.extend(
                hunks(&old, &new).iter().map(|it| (path.clone(), it.narrowed(&old, &new).old)),
            );
        }
        let (mut groups, reach) = self.coverage.affected_by_any(&edits);
        groups.retain(|it| only.is_none_or(|only| it.tests.iter().any(|id| only.contains(id))));
        self.failing(&Order {
            switch: None,
            tested,
            groups: &groups,
            reach,
            conditions: Conditions::STANDARD,
            as_written: true,
            most_failures: self.context.most_failures(),
        })
    }

    fn failing(&self, order: &Order<'_>) -> Result<Option<Result<Failing, Rejected>>> {
        Ok(self.failing_by_route(order)?.map(|it| it.map(|(failing, _)| failing)))
    }

    fn failing_by_route(
        &self,
        order: &Order<'_>,
    ) -> Result<Option<Result<(Failing, Route), Rejected>>> {
        if order.groups.is_empty() {
            return Ok(Some(Err(Rejection::NotReached.because(""))));
        }
        let Some(Ran { report, log, route }) = self.backend.run(order)? else { return Ok(None) };
        let log = log_or_failures(log, &report);
        Ok(Some(match self.context.failing(&report, &order.tests(), 0) {
            Ok(tests) => Ok((Failing { tests, report, log }, route)),
            Err(rejected) => Err(rejected.with_log(&log)),
        }))
    }

    /// Runs `tests` of a tree that is much like the solved one. A test's id can lack its parameters,
    /// or be that of a copy. `None` if only a cold run can do that.
    pub(crate) fn run_with_copies(
        &self,
        tree: &Tree,
        tests: &BTreeSet<TestId>,
        conditions: Conditions,
    ) -> Result<Option<TestRun>> {
        self.backend.run_with_copies(tree, tests, conditions)
    }

    /// Whether the project's own build can refuse code that runs here. It then has the last word on each
    /// bug, and on the copies that are kept.
    pub(crate) fn is_lenient(&self) -> bool {
        self.backend.is_lenient()
    }

    /// Whether all the tests take less time here than in a fresh sandbox.
    pub(crate) fn is_quicker_for_all(&self) -> bool {
        self.backend.is_quicker_for_all()
    }

    /// A first run of `tests`, which are most of the suite, on a tree that lacks some code. `None` if a
    /// fresh sandbox is as quick, or has to tell why tests did not run.
    pub(crate) fn run_all(&self, tree: &Tree, tests: &BTreeSet<TestId>) -> Result<Option<TestRun>> {
        let run = || self.backend.run_with_copies(tree, tests, Conditions::STANDARD);
        let run = self.is_quicker_for_all().then(run).transpose()?.flatten();
        let is_telling = |TestRun { report, .. }: &TestRun| {
            let has_hung = !report.survey.hung.is_empty() || report.survey.is_stuck;
            let has_all = tests.iter().all(|id| report.outcome(id).is_some());
            report.stopped.is_none()
                && !has_hung
                && report.passes() > 0
                && (has_all || !report.broken.is_empty())
        };
        Ok(run
            .filter(is_telling)
            .map(|it| TestRun { log: log_or_failures(it.log, &it.report), ..it }))
    }

    /// Whether each of these tests passes with no other beside it but those of its own file.
    pub(crate) fn are_separable(&self, tests: &BTreeSet<TestId>) -> bool {
        self.coverage.groups.len() > 1 || tests.is_disjoint(&self.dependent)
    }

    /// Whether `solved`, which lacks the tests `gone`, leaves the others as they were, if that is known.
    pub(crate) fn survives(&self, solved: &Tree, gone: &BTreeSet<TestId>) -> Result<Option<bool>> {
        if !gone.is_disjoint(&self.dependent) {
            return Ok(None);
        }
        let key = |path: &String| (path.clone(), solved.get(path).map(|it| it.blob.clone()));
        let mut files = self.context.solved.differences(solved);
        files.retain(|path| !locked(&self.survivors).contains(&key(path)));
        let in_files =
            |id: &&TestId| self.context.sites.get(id).is_some_and(|it| files.contains(&it.path));
        let gone = gone.iter().filter(in_files).cloned().collect();
        let survives = if files.is_empty() {
            Some(true)
        } else {
            self.backend.survives(solved, &files, &gone)?
        };
        locked(&self.survivors).extend(files.iter().filter(|_| survives == Some(true)).map(key));
        Ok(survives)
    }
}

/// Whether an edit that takes this route is built or imported afresh, from its file.
fn is_written(route: Route) -> bool {
    ![Route::Forked, Route::Switched].contains(&route)
}

/// A fork prints nothing.
fn log_or_failures(log: Vec<u8>, report: &Report) -> Vec<u8> {
    if !log.is_empty() {
        return log;
    }
    let mut text = String::new();
    let failures = report.tests.iter().filter_map(|(id, test)| Some((id, test.failure.as_ref()?)));
    for (id, failure) in BTreeMap::from_iter(failures) {
        text += &format!("==== {id}\n");
        text.extend(failure.frames.iter().map(|(path, line)| format!("  at {path}:{line}\n")));
        text += &format!("{}\n\n", failure.message);
    }
    text.into_bytes()
}
