//! Runs many copies of tests at once, and leaves out those that keep the others from running.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_environment::{RunPlan, TestRun};
use swemill_grader::{CopyResults, GradeSpec, Member, Placement};
use swemill_harness::Restored;
use swemill_syntax::Language;
use swemill_task::{
    Conditions, CopiedTest, CopyPlace, Limit, Report, Shortfall, Site, TaskId, TestId, Timeouts,
    Tree, digest, locked, some_of,
};

use super::subjects::Subject;
use crate::context::Context;
use crate::draft::Draft;
use crate::evidence::Built;
use crate::fast::Fast;

/// How often a batch is run before the copies that have given no result are given up.
const TRIES: usize = 5;
/// How many batches a context remembers. Tasks that fail the same tests run the same ones on the solved tree.
const REMEMBERED: usize = 200;

/// A file and a line in a compiler's message.
static PLACE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"([\w.-]+\.\w+)(?::\[?|\(|", line )(\d+)"#).ok());

pub(crate) struct Trials<'a> {
    pub context: &'a Context<'a>,
    pub spec: GradeSpec<'a>,
    pub gold: Restored,
    pub start: Restored,
    draft: &'a Draft<'a>,
    built: Option<&'a Built>,
    fast: Option<&'a Fast<'a>>,
    /// Whether a run of the whole suite in a fresh sandbox is owed for every proof.
    is_checked_in_full: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Trial {
    pub results: CopyResults,
    /// Whether each test that was to run passed beside the copies.
    pub others_pass: bool,
}

/// Which copies are run again after a run that has lost some.
#[derive(Clone, Copy, PartialEq)]
enum Again {
    /// They have to hold beside one another.
    All,
    Lost,
}

impl<'a> Trials<'a> {
    pub fn new(id: &'a TaskId, draft: &'a Draft<'_>, context: &'a Context<'a>) -> Result<Self> {
        let spec = context.grader.spec(id, draft.trees(), &draft.tests)?;
        let is_drawn =
            draft.is_checked_in_full() && draft.runs.as_ref().is_none_or(|it| it.edit.is_some());
        Ok(Self {
            gold: spec.restore(&draft.trees().solved)?,
            start: spec.restore(spec.start)?,
            built: draft.runs.as_ref().and_then(|it| it.with_fix.as_ref()),
            fast: draft.fast(),
            draft,
            is_checked_in_full: is_drawn || draft.fast().is_some_and(Fast::is_lenient),
            context,
            spec,
        })
    }

    /// One run that builds on what the solved tree has compiled.
    pub fn run(
        &self,
        tree: &Tree,
        conditions: Conditions,
        only: Option<&BTreeSet<TestId>>,
    ) -> Result<TestRun> {
        self.draft.check_wanted()?;
        let timeouts = self
            .context
            .environment
            .timeouts()
            .with_suite_seconds(self.spec.suite.baseline.seconds);
        let plan = RunPlan {
            only,
            is_narrow: true,
            ignore: &self.gold.added,
            paths: Some(&self.spec.suite.paths),
            selection: Some(&self.spec.selection(&self.gold, tree)),
            patience: only
                .map(|_| Timeouts::patience_with_copies(&self.context.environment.baseline)),
            ..RunPlan::cold(conditions, timeouts.copies())
        };
        let mut run = match (self.built, self.run_fast(tree, conditions, only)?) {
            (_, Some(run)) => run,
            (Some(built), _) => built.repeat(self.context, tree, plan)?,
            (None, None) => self.context.run(tree, RunPlan { warm: true, ..plan })?,
        };
        // A copy that hangs has no result, since grading would wait for it.
        let Report { survey, tests, stopped, .. } = &mut run.report;
        let named = survey.hung.iter().filter_map(|id| tests.remove(id)).count();
        if survey.is_stuck || named < survey.hung.len() {
            stopped.get_or_insert(Limit::Time);
        }
        Ok(run)
    }

    fn run_fast(
        &self,
        tree: &Tree,
        conditions: Conditions,
        only: Option<&BTreeSet<TestId>>,
    ) -> Result<Option<TestRun>> {
        let Some((fast, only)) = self.fast.zip(only) else { return Ok(None) };
        // A title can have a bracket, which `only` takes for the start of parameters.
        let is_named = |id: &&TestId| only.contains(&id.without_parameters());
        let tests = self.spec.fail_to_pass.iter().filter(is_named).chain(only).cloned().collect();
        match fast.are_separable(&tests) {
            true => fast.run_with_copies(tree, &tests, conditions),
            false => Ok(None),
        }
    }

    /// The tests that have to pass beside copies of `subjects`, or `None` for the whole suite. Tests of
    /// other files are spared unless a copy that fails would skip some cleaning up, can run there too, or
    /// has files that they could find.
    pub(super) fn neighbours(&self, subjects: &[Subject]) -> Result<Option<BTreeSet<TestId>>> {
        let Some(fast) = self.fast.filter(|_| !self.is_checked_in_full) else { return Ok(None) };
        for subject in subjects {
            let has_files =
                subject.parts.pieces.iter().any(|it| matches!(it.place, CopyPlace::Named(_)));
            if has_files
                || subject.parts.goes_on_after_checks
                || self.may_be_inherited(&subject.site)?
            {
                return Ok(None);
            }
        }
        if self.draft.detail.lacks_code() {
            return Ok(fast.is_quicker_for_all().then(|| (*self.spec.listed).clone()));
        }
        let files = BTreeSet::from_iter(subjects.iter().map(|it| &it.site.path));
        let near = self.context.sites.iter().filter(|(_, site)| files.contains(&site.path));
        let near = near.map(|it| it.0).filter(|id| self.spec.listed.contains(id));
        Ok(Some(near.cloned().collect()).filter(|it| fast.are_separable(it)))
    }

    /// Each class that inherits a test also runs its copies, even one that overrides the test itself.
    fn may_be_inherited(&self, site: &Site) -> Result<bool> {
        let [.., class, name] = &site.names[..] else { return Ok(false) };
        let own = self.context.sites.iter().filter(|it| it.1 == site);
        let ids = own.map(|it| it.0.without_parameters()).filter(|it| it.as_str().ends_with(name));
        if BTreeSet::from_iter(ids).len() > 1 {
            return Ok(true);
        }
        if !Language::of_path(&site.path).is_some_and(|it| it.manifest.checks.inherits_tests) {
            return Ok(false);
        }
        let words = self.context.words()?;
        Ok([class, name].iter().all(|it| words.count(it.as_bytes()) > 1))
    }

    /// Runs the copies, with as little else as the runner allows.
    pub fn probe(&self, on: &Restored, tests: &[CopiedTest]) -> Result<CopyResults> {
        let (placement, alone) = (Placement::in_order(tests), BTreeSet::new());
        Ok(self.run_placed(on, placement, Conditions::STANDARD, Some(&alone), Again::Lost)?.results)
    }

    /// Runs the copies and `only`, or else the whole suite.
    pub fn batch(
        &self,
        on: &Restored,
        tests: &[CopiedTest],
        conditions: Conditions,
        only: Option<&BTreeSet<TestId>>,
    ) -> Result<Trial> {
        self.run_placed(on, Placement::in_order(tests), conditions, only, Again::All)
    }

    /// Those of `tests` whose copies share some state, or depend on chance: a copy has another result than
    /// in `known`, or none, once their order is turned round. Each grade gives them an order of its own.
    pub(super) fn unsteady(
        &self,
        tests: &[CopiedTest],
        conditions: Conditions,
        known: &CopyResults,
    ) -> Result<BTreeSet<usize>> {
        let is_program =
            |it: &CopiedTest| it.pieces.iter().any(|it| it.place == CopyPlace::Program);
        let mut placement = Placement::in_reverse(tests);
        placement
            .members
            .retain(|_, it| known.contains_key(&it.0) && !is_program(&tests[it.0.test]));
        let members = Vec::from_iter(placement.members.values().map(|it| it.0));
        let again =
            self.run_placed(&self.gold, placement, conditions, Some(&BTreeSet::new()), Again::All)?;
        let passes = |results: &CopyResults, it: &Member| results.get(it).map(|it| it.passes(1));
        let differing = members.iter().filter(|it| passes(known, it) != passes(&again.results, it));
        Ok(differing.map(|it| it.test).collect())
    }

    fn run_placed(
        &self,
        on: &Restored,
        mut placement: Placement<'_>,
        conditions: Conditions,
        only: Option<&BTreeSet<TestId>>,
        again: Again,
    ) -> Result<Trial> {
        let mut trial = Trial::default();
        let (mut has_repeated, mut has_hung) = (false, false);
        let mut last_blamed = None;
        for _ in 0..TRIES {
            if placement.members.is_empty() {
                break;
            }
            let tree = self.spec.place(on, &placement)?;
            let widened = only.map(|it| placement.widen(it));
            let key =
                digest([tree.digest(), format!("{conditions:?} {only:?}"), self.spec.key(on)]);
            if let Some(known) = locked(&self.context.trials).get(&key) {
                trial.results.extend(known.results.clone());
                return Ok(Trial { results: trial.results, ..known.clone() });
            }
            let TestRun { mut report, log, .. } = self.run(&tree, conditions, widened.as_ref())?;
            let results = placement.take(&mut report);
            let shortfall = Shortfall::of(
                only.unwrap_or(&self.spec.listed),
                &report,
                &self.spec.suite.baseline,
            );
            if shortfall.not_passed().next().is_some() {
                tracing::debug!(
                    tests = some_of(shortfall.not_passed()),
                    "these did not pass beside copies"
                );
            }
            let this = Trial { results, others_pass: shortfall.all_passed() };
            let mut lost = Vec::from_iter(placement.members.values().map(|it| it.0));
            lost.retain(|it| !this.results.contains_key(it));
            trial.results.extend(this.results.clone());
            trial.others_pass = this.others_pass;
            if lost.is_empty()
                || report.stopped.is_none()
                    && shortfall.build_error.is_none()
                    && !this.results.is_empty()
            {
                self.remember(key, this);
                break;
            }
            let mut blamed = self.blamed(&placement, &tree, &report, &log)?;
            tracing::debug!(
                lost = lost.len(),
                blamed = blamed.len(),
                error = shortfall.build_error,
                "copies did not run"
            );
            if report.stopped.is_some() && !this.results.is_empty() {
                // Copies run in the order of their names, so the first that is lost is the one that hung.
                // After a second one, to find the others would take a whole time limit for each.
                let count = if std::mem::replace(&mut has_hung, true) { lost.len() } else { 1 };
                blamed.extend(&lost[..count]);
            } else if blamed.is_empty()
                && (report.stopped.is_some() || std::mem::replace(&mut has_repeated, true))
            {
                lost.sort();
                blamed.extend(&lost[lost.len() / 2..]);
            }
            // A compiler that stops at the first copy of a test, time after time, refuses them all.
            let only_one = blamed.first().filter(|_| blamed.len() == 1 && report.stopped.is_none());
            let test = only_one.map(|it| it.test);
            if test.is_some() && std::mem::replace(&mut last_blamed, test) == test {
                blamed.extend(lost.iter().filter(|it| Some(it.test) == test));
            }
            let is_due = |it: &Member| again == Again::All || lost.contains(it);
            placement.members.retain(|_, it| !blamed.contains(&it.0) && is_due(&it.0));
        }
        Ok(trial)
    }

    fn remember(&self, key: String, trial: Trial) {
        let mut trials = locked(&self.context.trials);
        if trials.len() >= REMEMBERED {
            trials.clear();
        }
        trials.insert(key, trial);
    }

    /// The copies that the errors of a build name, or point into.
    fn blamed(
        &self,
        placement: &Placement<'_>,
        tree: &Tree,
        report: &Report,
        log: &[u8],
    ) -> Result<BTreeSet<Member>> {
        let baseline = &self.spec.suite.baseline;
        let errors = report.broken.iter().filter(|it| !baseline.broken.contains(it.0));
        let mut text = String::from_iter(errors.map(|it| format!("{}\n", it.1)));
        if !text.is_empty() && report.tests.is_empty() {
            text += &String::from_utf8_lossy(log);
        }
        let named = placement.members.iter().filter(|it| text.contains(it.0));
        let mut blamed = BTreeSet::from_iter(named.map(|(_, it)| it.0));
        if !blamed.is_empty() && blamed.len() < placement.members.len() / 2 {
            return Ok(blamed);
        }
        blamed.clear();
        for path in self.gold.tree.differences(tree) {
            let file = tree.read(&path, self.spec.blobs)?.unwrap_or_default();
            let file = String::from_utf8_lossy(&file);
            let places = PLACE.iter().flat_map(|it| it.captures_iter(&text));
            let numbers =
                places.filter(|it| path.ends_with(&it[1])).filter_map(|it| it[2].parse().ok());
            for number in BTreeSet::<usize>::from_iter(numbers) {
                let above = Vec::from_iter(file.lines().take(number));
                let named = |line: &&str| placement.members.iter().find(|it| line.contains(it.0));
                blamed.extend(above.iter().rev().find_map(named).map(|(_, it)| it.0));
            }
        }
        Ok(blamed)
    }
}
