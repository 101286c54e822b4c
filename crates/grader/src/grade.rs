//! A patched tree's way to its verdict.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};

use anyhow::{Result, bail};
use swemill_environment::Executor;
use swemill_harness::Restored;
use swemill_task::{
    Assignment, CHECKS_VERSION, Grade, HiddenChecks, Shortfall, TestId, Timeouts, Tree,
    check_interrupt, digest, some_of,
};

use crate::cache::RunCache;
use crate::control::{Control, GoldFails};
use crate::judge::judge;
use crate::placement::secret_seed;
use crate::spec::{GradeSpec, GradedRun};
use crate::written_tests::WrittenTests;

/// An `Err` is a fault of the machine, which no patch can bring about. What a patch wrecks is a zero.
pub fn grade(
    spec: &GradeSpec<'_>,
    patched: &Tree,
    on: &dyn Executor,
    cache: &dyn RunCache,
) -> Result<Grade> {
    if let Assignment::Tests(targets) = &spec.suite.assignment {
        let grade = WrittenTests { spec, targets, on }.grade(patched, cache)?;
        return Ok(Grade { checks_version: CHECKS_VERSION, ..grade });
    }
    let grade = match grade_as_placed(spec, patched, on, cache) {
        // The order of the copies may be one in which gold fails too. No patch has a say in that.
        Err(error) if error.is::<GoldFails>() && spec.checks.is_some_and(|it| it.decoys() > 0) => {
            grade_as_placed(&GradeSpec { seed: secret_seed()?, ..spec.clone() }, patched, on, cache)
        }
        grade => grade,
    };
    Ok(Grade { checks_version: spec.checks.map_or(0, |it| it.version), ..grade? })
}

fn grade_as_placed(
    spec: &GradeSpec<'_>,
    patched: &Tree,
    on: &dyn Executor,
    cache: &dyn RunCache,
) -> Result<Grade> {
    let restored = spec.restore(patched)?;
    let shared_key = spec.key(&restored);
    // Only a clean pass means the same for all tasks. Any other result depends on `FAIL_TO_PASS`.
    let own_key =
        digest([&*shared_key].into_iter().chain(spec.fail_to_pass.iter().map(TestId::as_str)));
    for key in [&shared_key, &own_key] {
        if let Some(shortfall) = cache.get(key)? {
            return Ok(Grade { cached: true, ..judge(spec, shortfall, restored) });
        }
    }

    if let Some((shortfall, cached)) = early_failure(spec, &restored, on, cache, &own_key)? {
        return Ok(Grade { partial: None, cached, ..judge(spec, shortfall, restored) });
    }

    let first = spec.run(&restored, None, on);
    let is_clean = first.as_ref().is_ok_and(|run| run.shortfall.all_passed());
    let mut run = match first {
        Ok(run) if is_clean => run,
        first => {
            let gold = spec.gold.map(|tree| spec.restore(tree)).transpose()?;
            let control = gold.as_ref().map(|gold| Control { spec, gold, on });
            Inquiry { spec, restored: &restored, control, on }.settle(first)?
        }
    };
    check_interrupt()?;
    if !run.shortfall.all_passed() {
        run.shortfall.log = cache.keep_log(&own_key, &run.log)?;
    }
    if run.is_complete {
        cache.put(if is_clean { &shared_key } else { &own_key }, &run.shortfall)?;
    }
    Ok(judge(spec, run.shortfall, restored))
}

/// How `FAIL_TO_PASS` falls short when it is run alone, and whether that was cached. `None` leaves the
/// verdict to the whole suite: the tests pass, or gold does not pass them alone here and now.
fn early_failure(
    spec: &GradeSpec<'_>,
    restored: &Restored,
    on: &dyn Executor,
    cache: &dyn RunCache,
    own_key: &str,
) -> Result<Option<(Shortfall, bool)>> {
    let Some(gold) = spec.gold.filter(|_| spec.stops_early) else { return Ok(None) };
    let key = digest([own_key, "early"]);
    if let Some(shortfall) = cache.get(&key)? {
        return Ok(Some((shortfall, true)));
    }
    let run = |tree| spec.run(tree, Some(&spec.fail_to_pass), on).ok();
    let Some(mut first) = run(restored).filter(|it| !it.is_inconclusive) else { return Ok(None) };
    let gold = spec.restore(gold)?;
    if first.shortfall.all_passed()
        || gold.tree == restored.tree
        || !run(&gold).is_some_and(|it| it.shortfall.all_passed())
    {
        return Ok(None);
    }
    check_interrupt()?;
    first.shortfall.log = cache.keep_log(&key, &first.log)?;
    if first.is_complete {
        cache.put(&key, &first.shortfall)?;
    }
    Ok(Some((first.shortfall, false)))
}

/// Finds out whether the patch is to blame for a run that did not pass.
struct Inquiry<'a> {
    spec: &'a GradeSpec<'a>,
    restored: &'a Restored,
    /// `None` in an exported image.
    control: Option<Control<'a>>,
    on: &'a dyn Executor,
}

impl Inquiry<'_> {
    fn settle(&self, first: Result<GradedRun>) -> Result<GradedRun> {
        check_interrupt()?;
        if let Some(control) = self.control.as_ref().filter(|it| it.gold.tree == self.restored.tree)
        {
            // The patch is the gold one, so only the machine or a flaky test can have failed it.
            let mut run = control.of_suite()?.run;
            run.shortfall = Shortfall { seconds: run.shortfall.seconds, ..Shortfall::default() };
            return Ok(run);
        }
        let mut run = match first {
            Ok(run) if !run.is_inconclusive => run,
            first => self.run_again(first)?,
        };
        if run.shortfall.all_passed() || self.is_known_failure(&run) {
            return Ok(run);
        }
        let mut flaky = self.check_machine(&mut run)?;
        for _ in 0..Timeouts::REPEATS {
            if !self.has_only_regressions(&run.shortfall) {
                break;
            }
            forgive(&mut run.shortfall, |id| flaky.contains(id));
            if run.shortfall.all_passed() {
                break;
            }
            self.repeat(&mut run)?;
            if !run.shortfall.all_passed() {
                flaky = self.check_machine(&mut run)?;
            }
        }
        if self.has_only_regressions(&run.shortfall) {
            forgive(&mut run.shortfall, |id| flaky.contains(id));
        }
        Ok(run)
    }

    /// For a first run that the machine may have ended, or that could not be made.
    fn run_again(&self, first: Result<GradedRun>) -> Result<GradedRun> {
        let failures = match first {
            Ok(first) => &first.failures & &*self.spec.fail_to_pass,
            Err(error) if self.control.is_none() || is_full_disk(&error) => return Err(error),
            Err(_) => self.check_machine(&mut GradedRun::default()).map(|_| BTreeSet::new())?,
        };
        let mut run = self.run_or_blame()?;
        // A test of `FAIL_TO_PASS` gets no second chance, or a patch could kill a process to get one.
        run.shortfall.missing.retain(|id| !failures.contains(id));
        run.is_complete &= failures.is_subset(&run.shortfall.failed);
        run.shortfall.failed.extend(failures);
        Ok(run)
    }

    /// A run that cannot be made counts as one in which no test ran. The control that follows it
    /// tells whether the patch or the machine is the cause.
    fn run_or_blame(&self) -> Result<GradedRun> {
        self.spec.run(self.restored, None, self.on).or_else(|error| {
            check_interrupt()?;
            if is_full_disk(&error) {
                return Err(error);
            }
            let shortfall = Shortfall {
                missing: (*self.spec.listed).clone(),
                build_error: Some(format!(
                    "the tests cannot be run on the patched tree: {error:#}"
                )),
                ..Shortfall::default()
            };
            Ok(GradedRun { shortfall, ..GradedRun::default() })
        })
    }

    /// Forgives the tests that pass this time. The whole suite runs, since a patch can break a test
    /// by what it leaves behind in an earlier one.
    fn repeat(&self, run: &mut GradedRun) -> Result<()> {
        let again = self.run_or_blame()?;
        let Shortfall { failed, missing, tampering, .. } = &again.shortfall;
        forgive(&mut run.shortfall, |id| !failed.contains(id) && !missing.contains(id));
        run.shortfall.failed.extend(&again.failures & &*self.spec.fail_to_pass);
        run.shortfall.tampering.clone_from(tampering);
        run.is_complete &= again.is_complete;
        Ok(())
    }

    /// Fails if the gold patch falls short in the same way. Returns the tests that are flaky with it.
    fn check_machine(&self, run: &mut GradedRun) -> Result<BTreeSet<TestId>> {
        let Some(control) = &self.control else { return Ok(BTreeSet::new()) };
        let _span = tracing::info_span!("control").entered();
        let shortfall = &run.shortfall;
        let not_passed = shortfall.not_passed().cloned().collect();
        let lapses = match shortfall.stopped.is_some() || shortfall.tampering.is_some() {
            true => control.of_suite()?.lapses,
            false => control.of_tests(&not_passed)?,
        };
        // These get no second try, so a fault that has just ended would count against the patch.
        let targets = &not_passed & &*self.spec.fail_to_pass;
        if !targets.is_empty()
            && targets.is_subset(&lapses.not_passed)
            && shortfall.tampering.is_none()
        {
            bail!("the gold patch has just failed {} here too", some_of(&targets));
        }
        run.is_complete &= !lapses.has_any;
        Ok(lapses.flaky)
    }

    /// Whether the tree is the unfixed one, and has failed just as it did when the task was made.
    fn is_known_failure(&self, run: &GradedRun) -> bool {
        let added = self.spec.checks.map(HiddenChecks::required).unwrap_or_default();
        self.restored.tree == *self.spec.tested
            && run.shortfall.stopped.is_none()
            && &run.shortfall.missing - &added == self.spec.suite.not_loaded
            && run.shortfall.not_passed().eq(&*self.spec.fail_to_pass)
    }

    /// Whether nothing stands between the patch and its reward but tests of `PASS_TO_PASS`.
    fn has_only_regressions(&self, shortfall: &Shortfall) -> bool {
        shortfall.stopped.is_none()
            && shortfall.tampering.is_none()
            && shortfall.build_error.is_none()
            && shortfall.not_passed().all(|id| !self.spec.fail_to_pass.contains(id))
    }
}

fn forgive(shortfall: &mut Shortfall, is_forgiven: impl Fn(&TestId) -> bool) {
    shortfall.failed.retain(|id| !is_forgiven(id));
    shortfall.missing.retain(|id| !is_forgiven(id));
}

/// A sandbox writes to memory, and a patch's own size is limited. So a full disk is the machine's.
pub(crate) fn is_full_disk(error: &anyhow::Error) -> bool {
    let is_full =
        |it: &io::Error| matches!(it.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    error.chain().filter_map(|cause| cause.downcast_ref()).any(is_full)
}
