//! Grades the patches for one environment's tasks, with the workspace as its cache.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use swemill_environment::Executor;
use swemill_store::{Applied, Workspace};
use swemill_task::{
    Conditions, Environment, Grade, Layout, Shortfall, Suite, Task, TaskId, Tests, Tree, Trees,
    Verdict, check_interrupt, digest, locked,
};

use crate::cache::RunCache;
use crate::control::GoldFails;
use crate::grade::grade;
use crate::spec::GradeSpec;

/// For this long after a fault, no zero is cached. The machine may have been mended between a patch's
/// run and its control.
const WARY: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, PartialEq)]
pub enum Submission<'a> {
    Patch(&'a str),
    Gold,
    /// No change at all. Unlike a blank patch, it is run.
    Empty,
}

/// What whoever asks for a grade can choose.
#[derive(Clone, Copy, Default)]
pub struct GradeOptions {
    /// The tests are run even if the same files were graded before.
    pub no_cache: bool,
    /// A patch that fails a test of `FAIL_TO_PASS` is spared the others, and gets no `partial`.
    pub stops_early: bool,
}

/// Threads share it.
pub struct Grader<'a> {
    workspace: &'a Workspace,
    environment: Arc<Environment>,
    layout: Layout,
    /// For the tasks that have no suite of their own.
    pub default_suite: Suite,
    executor: Arc<dyn Executor + 'a>,
    /// A hash of the host and the environment's layers.
    machine: String,
    last_fault: Mutex<Option<Instant>>,
}

impl<'a> Grader<'a> {
    pub fn new(
        workspace: &'a Workspace,
        environment: Arc<Environment>,
        default_suite: Suite,
        executor: Arc<dyn Executor + 'a>,
        host_fingerprint: &str,
    ) -> Result<Self> {
        let layers = environment.layers.visible().map(|id| id.as_str());
        Ok(Self {
            workspace,
            layout: Layout::new(&default_suite.paths)?,
            machine: digest([host_fingerprint, environment.id.as_str()].into_iter().chain(layers)),
            environment,
            default_suite,
            executor,
            last_fault: Mutex::default(),
        })
    }

    pub fn suite_of<'t>(&'t self, tests: &'t Tests) -> &'t Suite {
        tests.suite.as_ref().unwrap_or(&self.default_suite)
    }

    /// Without the held-out checks and decoys.
    pub fn spec<'t>(
        &'t self,
        id: &'t TaskId,
        trees: &'t Trees,
        tests: &'t Tests,
    ) -> Result<GradeSpec<'t>> {
        let suite = self.suite_of(tests);
        let layout = match suite.paths == self.default_suite.paths {
            true => Cow::Borrowed(&self.layout),
            false => Cow::Owned(Layout::new(&suite.paths)?),
        };
        Ok(GradeSpec {
            id,
            start: &trees.start,
            tested: &trees.tested,
            gold: Some(&trees.solved),
            blobs: &self.workspace.objects,
            fail_to_pass: Cow::Borrowed(&tests.fail_to_pass),
            listed: Cow::Borrowed(&tests.listed),
            checks: None,
            seed: 0,
            suite,
            layout,
            runner: &self.environment.recipe.test.runner,
            modules: &self.environment.modules,
            conditions: Conditions::STANDARD,
            stops_early: false,
            seconds: self.environment.timeouts().with_suite_seconds(suite.baseline.seconds).patch(),
        })
    }

    /// A fault of ours or the machine's is the verdict `error`. Only an interruption is an `Err`.
    pub fn grade(
        &self,
        task: &Task,
        submission: Submission<'_>,
        options: GradeOptions,
    ) -> Result<Grade> {
        let _span = tracing::info_span!("grade", task = %task.id).entered();
        let grade = self.try_grade(task, submission, options);
        check_interrupt()?;
        let grade = grade.unwrap_or_else(|error| {
            *locked(&self.last_fault) = Some(Instant::now());
            let advice = match error.is::<GoldFails>() {
                true => format!("\n`swemill verify {}` says more.", task.id),
                false => String::new(),
            };
            Grade::new(&task.id, Verdict::Error, Some(format!("{error:#}{advice}")))
        });
        tracing::info!(verdict = %grade.verdict, failed = grade.failed.len(), missing = grade.missing.len(), cached = grade.cached, "graded");
        Ok(Grade { checks_version: task.tests.checks.version, ..grade })
    }

    fn try_grade(
        &self,
        task: &Task,
        submission: Submission<'_>,
        options: GradeOptions,
    ) -> Result<Grade> {
        let objects = &self.workspace.objects;
        let gold;
        let patch = match submission {
            Submission::Patch(patch) if patch.trim().is_empty() => {
                return Ok(Grade::new(&task.id, Verdict::NoPrediction, None));
            }
            Submission::Patch(patch) => patch,
            Submission::Gold => {
                gold = objects.patches(&task.trees)?.fix;
                &gold
            }
            Submission::Empty => "",
        };
        let (patched, dropped) = match objects.apply(&task.trees.start, patch)? {
            Applied::Whole { tree, dropped } => (tree, dropped),
            Applied::Refused(objection) => {
                return Ok(Grade::new(&task.id, Verdict::PatchFailed, Some(objection)));
            }
        };
        let trees = objects.load_all(&task.trees)?;
        let spec = self.spec(&task.id, &trees, &task.tests)?.with_checks(&task.tests.checks)?;
        // A runner with no parts would run the whole suite twice.
        let has_parts = swemill_harness::parts(&self.environment.recipe)?.is_some();
        let spec = GradeSpec { stops_early: options.stops_early && has_parts, ..spec };
        let use_cache = !options.no_cache && submission != Submission::Empty;
        let mut grade = self.grade_tree(&spec, &patched, use_cache)?;
        grade.discarded.extend(dropped);
        Ok(grade)
    }

    /// With `use_cache` false the tests are run, and their result is stored all the same.
    pub fn grade_tree(
        &self,
        spec: &GradeSpec<'_>,
        patched: &Tree,
        use_cache: bool,
    ) -> Result<Grade> {
        let grade = grade(spec, patched, &*self.executor, &Stored { grader: self, use_cache })?;
        let log =
            grade.log.as_ref().map(|name| self.workspace.log_file(name).display().to_string());
        Ok(Grade { log, ..grade })
    }

    /// Caches a run of the gold patch that the gate has made already, if it passed.
    pub fn remember_pass(&self, key: &str, shortfall: &Shortfall) -> Result<()> {
        if shortfall.all_passed() {
            Stored { grader: self, use_cache: true }.put(key, shortfall)?;
        }
        Ok(())
    }
}

struct Stored<'a> {
    grader: &'a Grader<'a>,
    use_cache: bool,
}

impl Stored<'_> {
    fn name(&self, key: &str) -> String {
        digest([&self.grader.machine, key])[..32].to_owned()
    }
}

impl RunCache for Stored<'_> {
    fn get(&self, key: &str) -> Result<Option<Shortfall>> {
        if self.use_cache { self.grader.workspace.database.run(&self.name(key)) } else { Ok(None) }
    }

    fn put(&self, key: &str, shortfall: &Shortfall) -> Result<()> {
        let Grader { workspace, environment, last_fault, .. } = self.grader;
        let is_wary = locked(last_fault).is_some_and(|it| it.elapsed() < WARY);
        if workspace.is_read_only() || is_wary && !shortfall.all_passed() {
            return Ok(());
        }
        workspace.database.add_run(&self.name(key), &environment.id, shortfall)
    }

    fn keep_log(&self, key: &str, log: &[u8]) -> Result<Option<String>> {
        let workspace = self.grader.workspace;
        if workspace.is_read_only() {
            return Ok(None);
        }
        let name = format!("run-{}", self.name(key));
        workspace.write_log(&name, log).map(|_| Some(name))
    }
}
