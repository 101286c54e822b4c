//! Grades a patch that adds tests: they have to pass on right code, and fail on each bug.
//!
//! The patch's source is discarded. Each version of the code is run several times, in rewrites that
//! hold the text of the other version too, and in a secret order. So a test gains nothing by reading
//! the source, by counting its runs or by chance.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_environment::{Executor, RunPlan, TestRun};
use swemill_harness::REVISION;
use swemill_syntax::{Language, splice_tests};
use swemill_task::path::folder_of;
use swemill_task::{
    Conditions, Grade, Limit, Mode, Report, Shortfall, TestId, TestTargets, Tree, Verdict,
    check_interrupt, digest, some_of,
};

use crate::cache::RunCache;
use crate::control::GoldFails;
use crate::grade::is_full_disk;
use crate::judge::rounded;
use crate::placement::secret_seed;
use crate::spec::GradeSpec;

/// How often the right code is run, and how often the bugs together at least. A test that tosses a
/// coin is then paid once in 1,024 times at best.
const RUNS: usize = 5;

pub struct WrittenTests<'a> {
    pub spec: &'a GradeSpec<'a>,
    pub targets: &'a TestTargets,
    pub on: &'a dyn Executor,
}

/// The start tree with a patch's tests, and nothing else of it.
struct Kept {
    tree: Tree,
    /// The files that hold those tests.
    changed: Vec<String>,
    discarded: Vec<String>,
}

/// One run that a grade takes.
#[derive(Clone, Copy)]
struct Turn<'a> {
    /// `None` for the right code.
    bug: Option<usize>,
    text: &'a str,
    conditions: Conditions,
}

/// What the runs so far have shown.
struct Findings {
    /// For each bug, the tests that have failed whenever it was there. `None` before its first run.
    catchers: Vec<Option<BTreeSet<TestId>>>,
    /// The tests that have passed whenever the code was right.
    passing: Option<BTreeSet<TestId>>,
    /// How a run of the right code went wrong.
    shortfall: Shortfall,
    log: Vec<u8>,
}

impl Findings {
    fn is_missed(&self, bug: usize) -> bool {
        let is_sound = |id: &TestId| self.passing.as_ref().is_none_or(|it| it.contains(id));
        self.catchers[bug].as_ref().is_some_and(|it| !it.iter().any(is_sound))
    }

    fn has_false_alarm(&self) -> bool {
        !self.shortfall.all_passed() || self.shortfall.build_error.is_some()
    }
}

fn narrow(known: &mut Option<BTreeSet<TestId>>, seen: BTreeSet<TestId>) {
    *known = Some(known.as_ref().map_or_else(|| seen.clone(), |it| it & &seen));
}

impl WrittenTests<'_> {
    pub(crate) fn grade(&self, patched: &Tree, cache: &dyn RunCache) -> Result<Grade> {
        let kept = self.keep_tests(patched)?;
        let key = digest([REVISION, &kept.tree.digest(), &serde_json::to_string(self.targets)?]);
        if let Some(shortfall) = cache.get(&key)? {
            return Ok(Grade { cached: true, ..self.judge(shortfall, kept) });
        } else if kept.changed.is_empty() {
            let missing = (0..self.targets.bugs.len()).map(bug_id).collect();
            return Ok(self.judge(Shortfall { missing, ..Shortfall::default() }, kept));
        }
        let mut findings = self.run_all(&kept)?;
        let missed = (0..findings.catchers.len()).filter(|it| findings.is_missed(*it));
        findings.shortfall.missing = missed.map(bug_id).collect();
        let mut shortfall = findings.shortfall.clone();
        if findings.has_false_alarm() || !shortfall.missing.is_empty() {
            self.check_machine()?;
            shortfall.log = cache.keep_log(&key, &findings.log)?;
        }
        check_interrupt()?;
        if shortfall.stopped.is_none() && !shortfall.killed {
            cache.put(&key, &shortfall)?;
        }
        Ok(self.judge(shortfall, kept))
    }

    /// Whether the tests of `patched` pass on one text of the targets' file, and if not, which fail.
    /// `None` if they do not build or end.
    pub fn failures_on(&self, patched: &Tree, text: &str) -> Result<Option<BTreeSet<TestId>>> {
        let turn = Turn { bug: None, text, conditions: Conditions::STANDARD };
        let report = self.run(&self.keep_tests(patched)?, turn, None)?.report;
        let Shortfall { failed, build_error, stopped, .. } = self.shortfall(&report);
        Ok((build_error.is_none() && stopped.is_none()).then_some(failed))
    }

    fn keep_tests(&self, patched: &Tree) -> Result<Kept> {
        let GradeSpec { start, layout, suite, blobs, .. } = self.spec;
        let mut kept = Kept { tree: (*start).clone(), changed: Vec::new(), discarded: Vec::new() };
        for path in start.differences(patched) {
            let is_link = patched.get(&path).is_some_and(|it| it.mode == Mode::Symlink);
            let is_listed = [&*path, folder_of(&path)]
                .iter()
                .any(|it| !it.is_empty() && suite.test_files.contains(*it));
            let is_derived = swemill_store::is_derived(&path, |it| patched.contains(it));
            let inline = Language::of_path(&path)
                .filter(|it| it.manifest.inline_tests && layout.is_source(&path));
            if (layout.is_test(&path) || is_listed) && !is_link && !is_derived {
                kept.tree.take_from(patched, &path);
            } else if let Some(language) = inline
                && let Some(theirs) = patched.read(&path, *blobs)?
            {
                // A new file can be a module of tests, whose items need no mark.
                let text = match start.read(&path, *blobs)? {
                    Some(ours) => splice_tests(language, &ours, &theirs, false)
                        .map_or(ours.to_vec(), |it| it.text),
                    None => theirs.to_vec(),
                };
                let source = |text: &[u8]| {
                    splice_tests(language, text, b"", false).map(|it| squeezed(&it.text))
                };
                kept.discarded.extend((source(&text) != source(&theirs)).then(|| path.clone()));
                kept.tree.write(&path, text);
            } else {
                kept.discarded.push(path);
            }
        }
        kept.changed = start.differences(&kept.tree);
        Ok(kept)
    }

    /// Both sides get the same conditions, so that no test can tell them apart by those.
    fn turns(&self) -> Result<Vec<Turn<'_>>> {
        let TestTargets { right, bugs, .. } = self.targets;
        let each = RUNS.div_ceil(bugs.len().max(1)).max(2);
        let sides = [(None, right, RUNS)]
            .into_iter()
            .chain(bugs.iter().enumerate().map(|(at, it)| (Some(at), it, each)));
        let mut turns = Vec::new();
        for (bug, texts, count) in sides {
            let conditions = Conditions::ALL.into_iter().cycle();
            let own = texts.iter().cycle().zip(conditions).take(count);
            turns.extend(own.map(|(text, conditions)| Turn { bug, text, conditions }));
        }
        let seed = secret_seed()?.to_string();
        let mut order = Vec::from_iter(turns.into_iter().enumerate());
        order.sort_by_cached_key(|(at, _)| digest([seed.clone(), at.to_string()]));
        Ok(order.into_iter().map(|it| it.1).collect())
    }

    /// Stops once the verdict is known.
    fn run_all(&self, kept: &Kept) -> Result<Findings> {
        let bugs = self.targets.bugs.len();
        let mut findings = Findings {
            catchers: vec![None; bugs],
            passing: None,
            shortfall: Shortfall::default(),
            log: Vec::new(),
        };
        let mut seconds = 0.0;
        for turn in self.turns()? {
            if findings.has_false_alarm() || (0..bugs).all(|it| findings.is_missed(it)) {
                break;
            } else if turn.bug.is_some_and(|it| findings.is_missed(it)) {
                continue;
            }
            // Once each side has had a whole run, the project's tests that catch nothing are spared.
            let is_known =
                findings.passing.is_some() && findings.catchers.iter().all(Option::is_some);
            let is_new = |id: &&TestId| {
                !self.spec.listed.contains(id) || self.spec.fail_to_pass.contains(id)
            };
            let new = findings.passing.iter().flatten().filter(is_new);
            let only = BTreeSet::from_iter(
                findings.catchers.iter().flatten().flatten().chain(new).cloned(),
            );
            let run = self.run(kept, turn, Some(&only).filter(|_| is_known))?;
            let shortfall = self.shortfall(&run.report);
            seconds += run.seconds;
            findings.log.extend(run.log);
            let killed = findings.shortfall.killed || run.report.killed;
            match turn.bug {
                // A test can make a bug loop for ever, and has caught it if right code ends.
                Some(_) if matches!(shortfall.stopped, Some(Limit::Time | Limit::Memory)) => {}
                Some(bug) => narrow(&mut findings.catchers[bug], shortfall.failed),
                None => {
                    let passed = run.report.tests.keys().filter(|it| run.report.passed(it));
                    narrow(&mut findings.passing, passed.cloned().collect());
                    findings.shortfall = shortfall;
                }
            }
            findings.shortfall.killed = killed;
        }
        findings.shortfall.seconds = seconds;
        Ok(findings)
    }

    fn run(&self, kept: &Kept, turn: Turn<'_>, only: Option<&BTreeSet<TestId>>) -> Result<TestRun> {
        let GradeSpec { suite, blobs, seconds, .. } = self.spec;
        let path = &self.targets.path;
        let mut text = turn.text.as_bytes().to_vec();
        if let Some(language) = Language::of_path(path).filter(|it| it.manifest.inline_tests) {
            let tests = kept.tree.read(path, *blobs)?.unwrap_or_default();
            text = splice_tests(language, &text, &tests, false).map_or(text, |it| it.text);
        }
        let mut tree = kept.tree.clone();
        tree.write(path, text);
        let selection = suite.baseline.selection.with_files(kept.changed.clone());
        let plan = RunPlan {
            only,
            is_narrow: true,
            paths: Some(&suite.paths),
            selection: Some(&selection),
            ..RunPlan::cold(turn.conditions, *seconds)
        };
        // A patch can wreck a run. The control that follows tells that from a fault of the machine.
        self.on.run_to_an_end(&tree, &plan).or_else(|error| {
            check_interrupt()?;
            if is_full_disk(&error) || self.spec.gold.is_none() {
                return Err(error);
            }
            let broken = [("the tests cannot be run".to_owned(), format!("{error:#}"))].into();
            Ok(TestRun {
                report: Report { broken, killed: true, ..Report::default() },
                ..TestRun::default()
            })
        })
    }

    /// Its `failed` has every test that failed, but for those that always do.
    fn shortfall(&self, report: &Report) -> Shortfall {
        let is_telling = |id: &&TestId| {
            report.outcome(id).is_some_and(|it| it.is_failure())
                && !self.targets.unreliable.contains(id)
        };
        let failed = report.tests.keys().filter(is_telling).cloned().collect();
        // The agent's tests may rewrite files as they please, since they cannot know what to write.
        Shortfall { tampering: None, ..Shortfall::of(&failed, report, &self.spec.suite.baseline) }
    }

    /// The project's own tests, which no patch has a say in, pass on the right code here and now.
    fn check_machine(&self) -> Result<()> {
        let Some((gold, text)) = self.spec.gold.zip(self.targets.right.first()) else {
            return Ok(());
        };
        let _span = tracing::info_span!("control").entered();
        let kept = self.keep_tests(gold)?;
        let turn = Turn { bug: None, text, conditions: Conditions::STANDARD };
        let mut shortfall = Shortfall::default();
        for only in [Some(&*self.spec.fail_to_pass), None] {
            let report = self.run(&kept, turn, only)?.report;
            shortfall = Shortfall::of(&self.spec.fail_to_pass, &report, &self.spec.suite.baseline);
            if shortfall.all_passed() {
                return Ok(());
            }
        }
        Err(GoldFails(shortfall).into())
    }

    /// The `missing` of a shortfall are the bugs that no test catches.
    fn judge(&self, shortfall: Shortfall, kept: Kept) -> Grade {
        let (bugs, missed) = (self.targets.bugs.len(), shortfall.missing.len());
        let unresolved = |detail: String| (Verdict::Unresolved, Some(detail), 0.0);
        let (verdict, detail, partial) = match &shortfall {
            Shortfall { stopped: Some(limit), .. } => {
                (Verdict::Timeout, Some(format!("the tests ran past the limit on {limit}")), 0.0)
            }
            _ if kept.changed.is_empty() => unresolved("the patch adds no test".to_owned()),
            Shortfall { build_error: Some(error), .. } => unresolved(error.clone()),
            Shortfall { failed, .. } if !failed.is_empty() => {
                unresolved(format!("fails where the code is right: {}", some_of(failed)))
            }
            _ if missed == 0 => (Verdict::Resolved, None, 1.0),
            _ if bugs == 1 => {
                unresolved("no test fails whenever the bug is there, and only then".to_owned())
            }
            _ => {
                let detail = format!("the tests catch {} of {bugs} bugs", bugs - missed);
                (Verdict::Unresolved, Some(detail), (bugs - missed) as f64 / bugs as f64)
            }
        };
        Grade {
            partial: Some(partial),
            discarded: kept.discarded,
            seconds: Some(rounded(shortfall.seconds)),
            log: shortfall.log,
            failed: shortfall.failed,
            failed_checks: shortfall.missing,
            ..Grade::new(self.spec.id, verdict, detail)
        }
    }
}

fn squeezed(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|it| !it.is_ascii_whitespace()).collect()
}

/// How a grade tells of a bug that no test catches.
fn bug_id(bug: usize) -> TestId {
    TestId(format!("bug {}", bug + 1))
}
