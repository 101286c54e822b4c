//! The grader's decisions, against an executor that plays back what each run is to show.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::sync::Mutex;

use anyhow::{Result, bail};
use swemill_environment::{Executor, RunPlan, TestRun};
use swemill_task::{
    Baseline, Conditions, Grade, InMemory, Layout, Limit, Outcome, Paths, Shortfall, Site, Suite,
    TaskId, TestId, TestResult, Tree, Verdict,
};

use crate::{GradeSpec, RunCache, grade};

/// `target` is in `FAIL_TO_PASS`, and the others are in `PASS_TO_PASS`.
const TESTS: [&str; 3] = ["target", "other", "third"];

/// What the runs of each tree show, in turn. The last entry repeats. An entry names the tests that
/// fail, and what else happens.
struct Script {
    patch: &'static [&'static str],
    gold: &'static [&'static str],
    runs: Mutex<HashMap<bool, usize>>,
}

impl Script {
    fn new(patch: &'static [&'static str], gold: &'static [&'static str]) -> Self {
        Self { patch, gold, runs: Mutex::default() }
    }

    fn runs_of_patch(&self) -> usize {
        self.runs.lock().unwrap().get(&false).copied().unwrap_or(0)
    }

    fn runs_of_gold(&self) -> usize {
        self.runs.lock().unwrap().get(&true).copied().unwrap_or(0)
    }
}

impl Executor for Script {
    fn run(&self, tree: &Tree, plan: &RunPlan<'_>) -> Result<TestRun> {
        assert!(!plan.warm, "nothing that was compiled from the solved tree reaches the grader");
        let is_gold = *tree.read("src/a.py", &InMemory)?.unwrap() == *b"gold = 1";
        let entries = if is_gold { self.gold } else { self.patch };
        let turn = *self.runs.lock().unwrap().entry(is_gold).and_modify(|it| *it += 1).or_insert(1);
        let has = |word: &str| entries[turn.min(entries.len()) - 1].split(' ').any(|it| it == word);
        if has("cannot_start") {
            bail!("cannot start the sandbox");
        } else if has("host_disk_full") {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        let mut run = TestRun { was_held_up: has("held_up"), ..TestRun::default() };
        let limits = [("hangs", Limit::Time), ("fills_disk", Limit::Disk), ("lost", Limit::Lost)];
        run.report.stopped = limits.into_iter().find(|it| has(it.0)).map(|it| it.1);
        run.report.killed = has("killed");
        run.report.tampering = has("forges").then(|| "forged".to_owned());
        run.report.broken.extend(has("breaks").then(|| ("a".to_owned(), "no build".to_owned())));
        let is_cut_off = run.report.stopped.is_some() || has("killed") || has("breaks");
        for name in TESTS.into_iter().filter(|it| has(it) || !is_cut_off) {
            let outcome = if has(name) { Outcome::Failed } else { Outcome::Passed };
            let result = TestResult { outcome, seconds: 0.0, site: Site::default(), failure: None };
            run.report.record(TestId(name.into()), result);
        }
        Ok(run)
    }
}

#[derive(Default)]
struct Memory(Mutex<HashMap<String, Shortfall>>);

impl RunCache for Memory {
    fn get(&self, key: &str) -> Result<Option<Shortfall>> {
        Ok(self.0.lock().unwrap().get(key).cloned())
    }

    fn put(&self, key: &str, shortfall: &Shortfall) -> Result<()> {
        self.0.lock().unwrap().insert(key.to_owned(), shortfall.clone());
        Ok(())
    }

    fn keep_log(&self, _: &str, _: &[u8]) -> Result<Option<String>> {
        Ok(None)
    }
}

#[derive(Clone, Copy)]
struct Case {
    source: &'static str,
    fail_to_pass: &'static str,
    has_gold: bool,
}

const USUAL: Case = Case { source: "patched = 1", fail_to_pass: "target", has_gold: true };

impl Case {
    fn grade(self, script: &Script, cache: &Memory) -> Result<Grade> {
        let tree = |source: &str| {
            let mut tree = Tree::default();
            tree.write("src/a.py", source.into());
            tree
        };
        let paths = Paths { source: vec!["src".into()], tests: vec!["tests".into()] };
        let gold = tree("gold = 1");
        let spec = GradeSpec {
            stops_early: false,
            id: &TaskId::default(),
            start: &tree("bug = 1"),
            tested: &tree("bug = 1"),
            gold: self.has_gold.then_some(&gold),
            blobs: &InMemory,
            fail_to_pass: Cow::Owned([TestId(self.fail_to_pass.into())].into()),
            listed: Cow::Owned(TESTS.map(|it| TestId(it.into())).into()),
            checks: None,
            seed: 0,
            layout: Cow::Owned(Layout::new(&paths)?),
            suite: &Suite {
                paths,
                test_files: BTreeSet::new(),
                with_examples: false,
                baseline: Baseline::default(),
                not_loaded: BTreeSet::new(),
                hidden_names: BTreeSet::new(),
                entries: Vec::new(),
                assignment: Default::default(),
            },
            runner: "pytest",
            modules: &BTreeSet::new(),
            conditions: Conditions::STANDARD,
            seconds: 10,
        };
        grade(&spec, &tree(self.source), script, cache)
    }

    /// The verdict, and whether it is cached.
    fn outcome(self, script: &Script) -> (Verdict, bool) {
        let cache = Memory::default();
        let verdict = self.grade(script, &cache).map_or(Verdict::Error, |it| it.verdict);
        (verdict, !cache.0.lock().unwrap().is_empty())
    }
}

#[test]
fn right_fix_takes_one_run_and_then_none() {
    let (script, cache) = (Script::new(&[""], &[""]), Memory::default());
    let grades = [(); 2].map(|()| USUAL.grade(&script, &cache).unwrap());
    assert_eq!(grades.map(|it| (it.reward, it.cached)), [(Some(1), false), (Some(1), true)]);
    assert_eq!((script.runs_of_patch(), script.runs_of_gold()), (1, 0));
}

#[test]
fn failed_target_is_never_run_again() {
    let script = Script::new(&["target", ""], &[""]);
    assert_eq!(USUAL.outcome(&script), (Verdict::Unresolved, true));
    assert_eq!((script.runs_of_patch(), script.runs_of_gold()), (1, 1));
}

#[test]
fn killing_a_process_buys_a_failed_target_no_second_chance() {
    for patch in [&["target killed", ""], &["target lost", ""], &["target hangs held_up", ""]] {
        assert_eq!(USUAL.outcome(&Script::new(patch, &[""])), (Verdict::Unresolved, false));
    }
}

#[test]
fn right_fix_that_the_machine_ends_once_is_paid() {
    for patch in [&["killed", ""], &["lost", ""], &["hangs held_up", ""], &["cannot_start", ""]] {
        assert_eq!(USUAL.outcome(&Script::new(patch, &[""])).0, Verdict::Resolved, "{patch:?}");
    }
}

#[test]
fn fault_that_strikes_gold_too_is_an_error_and_is_not_cached() {
    for both in [
        &["target"],
        &["other"],
        &["breaks"],
        &["hangs"],
        &["killed"],
        &["lost"],
        &["cannot_start"],
        &["host_disk_full"],
    ] {
        assert_eq!(USUAL.outcome(&Script::new(both, both)), (Verdict::Error, false), "{both:?}");
    }
    assert_eq!(USUAL.outcome(&Script::new(&["host_disk_full"], &[""])), (Verdict::Error, false));
}

#[test]
fn fault_that_ends_during_the_control_is_no_zero_and_a_lapse_of_gold_keeps_any_result_out_of_the_cache()
 {
    let ending = Script::new(&["target"], &["target", "target", ""]);
    assert_eq!(USUAL.outcome(&ending), (Verdict::Error, false));
    let forgiven = Script::new(&["other"], &["other", "other", ""]);
    assert_eq!(USUAL.outcome(&forgiven), (Verdict::Resolved, false));
    assert_eq!(
        USUAL.outcome(&Script::new(&["target"], &["target", ""])),
        (Verdict::Unresolved, false)
    );
}

#[test]
fn what_a_patch_wrecks_is_a_zero_and_is_not_cached() {
    for (patch, verdict) in [
        (&["hangs"], Verdict::Timeout),
        (&["hangs held_up"], Verdict::Timeout),
        (&["fills_disk"], Verdict::Timeout),
        (&["lost"], Verdict::Timeout),
        (&["killed"], Verdict::Unresolved),
        (&["breaks"], Verdict::Unresolved),
        (&["cannot_start"], Verdict::Unresolved),
    ] {
        assert_eq!(USUAL.outcome(&Script::new(patch, &[""])), (verdict, false), "{patch:?}");
    }
}

#[test]
fn patch_that_had_its_time_and_hangs_is_run_once() {
    let script = Script::new(&["hangs", ""], &[""]);
    assert_eq!(USUAL.outcome(&script).0, Verdict::Timeout);
    assert_eq!(script.runs_of_patch(), 1);
}

#[test]
fn wrong_fix_earns_no_error_from_a_test_that_is_flaky_with_gold() {
    let script = Script::new(&["target other"], &["other", "other", "third", ""]);
    assert_eq!(USUAL.outcome(&script).0, Verdict::Unresolved);
}

#[test]
fn regression_is_repeated_a_fixed_number_of_times_beside_gold() {
    let script = Script::new(&["other"], &[""]);
    assert_eq!(USUAL.outcome(&script), (Verdict::Unresolved, true));
    assert_eq!((script.runs_of_patch(), script.runs_of_gold()), (4, 4));
}

#[test]
fn regression_that_passes_once_or_is_flaky_with_gold_is_forgiven() {
    for (patch, gold) in [
        (&["other", "other", "other", ""][..], &[""][..]),
        (&["other", "third"], &[""]),
        (&["other"], &["other", "other", ""]),
    ] {
        assert_eq!(USUAL.outcome(&Script::new(patch, gold)).0, Verdict::Resolved, "{patch:?}");
    }
}

#[test]
fn test_that_needs_the_whole_suite_is_not_taken_for_flaky() {
    let script = Script::new(&["other"], &["other", "", "other", "", "other", "", "other", ""]);
    assert_eq!(USUAL.outcome(&script).0, Verdict::Unresolved);
}

#[test]
fn repeat_that_fails_a_target_or_forges_a_result_is_not_paid() {
    for patch in [&["other", "target", ""], &["other", "forges", ""]] {
        assert_eq!(USUAL.outcome(&Script::new(patch, &[""])).0, Verdict::Unresolved, "{patch:?}");
    }
}

#[test]
fn forgiven_test_is_not_forgiven_for_a_task_that_has_it_as_its_target() {
    let cache = Memory::default();
    let first = USUAL.grade(&Script::new(&["other", ""], &[""]), &cache).unwrap();
    let other = Case { fail_to_pass: "other", ..USUAL };
    let second = other.grade(&Script::new(&["other"], &[""]), &cache).unwrap();
    assert_eq!((first.verdict, second.verdict), (Verdict::Resolved, Verdict::Unresolved));
}

#[test]
fn gold_patch_is_paid_or_an_error_and_never_a_zero() {
    let gold = Case { source: "gold = 1", ..USUAL };
    assert_eq!(gold.outcome(&Script::new(&[], &["target", ""])).0, Verdict::Resolved);
    assert_eq!(gold.outcome(&Script::new(&[], &["target"])), (Verdict::Error, false));
}

#[test]
fn unchanged_tree_that_fails_as_it_should_needs_no_control() {
    let script = Script::new(&["target"], &[]);
    assert_eq!(Case { source: "bug = 1", ..USUAL }.outcome(&script).0, Verdict::Unresolved);
}

#[test]
fn image_without_gold_repeats_regressions_and_gives_no_error_once_a_patch_has_run() {
    let image = Case { has_gold: false, ..USUAL };
    for (patch, verdict) in [
        (&["other", ""], Verdict::Resolved),
        (&["target", ""], Verdict::Unresolved),
        (&["other", "cannot_start"], Verdict::Unresolved),
        (&["killed", "cannot_start"], Verdict::Unresolved),
        (&["cannot_start", ""], Verdict::Error),
    ] {
        assert_eq!(image.outcome(&Script::new(patch, &[])).0, verdict, "{patch:?}");
    }
}
