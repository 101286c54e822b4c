//! Grades what is in `/testbed`, from inside a container of the task's exported image.

mod installation;
mod testbed;

use std::borrow::Cow;
use std::path::Path;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use swemill_environment::{Executor, RunPlan, TestRun};
use swemill_harness::{TestPlan, guarded, run_tests};
use swemill_sandbox::{Spec, start_here};
use swemill_store::{Applied, Objects, ScratchArea, Worktree};
use swemill_task::{
    Blobs, Clock, Conditions, File, Flag, FlagKind, Grade, InMemory, Layout, Report, Tree, TreeId,
    Verdict, locked, refuse,
};

pub use self::installation::{OBJECTS_FOLDER, inventory_file};
use crate::cache::NoCache;
use crate::exported::{ExportedSpec, Setting};
use crate::grade::grade;
use crate::spec::GradeSpec;

/// Runs tests in this container itself.
struct Here<'a> {
    setting: &'a Setting,
    layout: &'a Layout,
    scratch: &'a ScratchArea,
    /// Of all its runs. `None` before the first.
    log: Mutex<Option<Vec<u8>>>,
}

impl Executor for Here<'_> {
    fn run(&self, tree: &Tree, plan: &RunPlan<'_>) -> Result<TestRun> {
        let Setting { recipe, variables, untracked, .. } = self.setting;
        let mut logs = locked(&self.log);
        // Patched code has run here since the installation was checked.
        if logs.is_some()
            && let Some(path) = installation::restore(self.setting)?
        {
            bail!("{path} was changed while the tests ran");
        }
        testbed::write(tree, untracked)?;
        let spec = Spec { env: variables.clone(), limits: recipe.limits, ..Spec::default() };
        let mut session = start_here(&spec, self.scratch.folder()?)?;
        let plan = TestPlan {
            warmth: swemill_harness::Warmth::Cold,
            recipe,
            conditions: plan.conditions,
            clock: Clock::TimeZone,
            only: plan.only,
            ignore: plan.ignore,
            guarded: &guarded(tree, recipe, self.layout),
            is_under_load: false,
            selection: &self.setting.suite.baseline.selection,
            patience: None,
        };
        // The session has started, so from here on it is patched code that can have wrecked it.
        let (report, log) = run_tests(&mut session, &plan).unwrap_or_else(|error| {
            let broken = [(recipe.test.command.clone(), format!("{error:#}"))].into();
            (Report { broken, ..Report::default() }, Vec::new())
        });
        logs.get_or_insert_default().extend(&log);
        Ok(TestRun { report, log, seconds: session.seconds(), ..TestRun::default() })
    }
}

impl ExportedSpec {
    /// Returns the run's log too. This rewrites `/testbed` and gives up the process's privileges.
    /// `work` is the agent's repository, if it has been brought from another container.
    pub fn grade_here(&self, work: Option<&Path>) -> Result<(Grade, Vec<u8>)> {
        let setting = &self.setting;
        if !std::fs::read_link("/proc/self/exe")?.starts_with(swemill_image::PROGRAM_FOLDER) {
            refuse!(
                "this command belongs to the scripts that `export` writes, and runs only in their images"
            );
        }
        let changed = |path: String| {
            let detail = format!("{path} is not as the image had it");
            let flags = vec![Flag { kind: FlagKind::EnvironmentChanged, path: Some(path) }];
            let grade = Grade::new(&self.id, Verdict::Unresolved, Some(detail));
            Ok((Grade { flags, missing: (*self.listed).clone(), ..grade }, Vec::new()))
        };
        if let Some(path) = installation::restore(setting)? {
            return changed(path);
        }
        let scratch = Arc::new(ScratchArea::open(Path::new("/var/swemill"))?);
        let place = scratch.folder()?;
        let objects = Objects::borrowing(Path::new(OBJECTS_FOLDER), scratch.clone(), &place)?;
        let Ok([start, tested]) = self.trees(&objects) else {
            return changed(OBJECTS_FOLDER.to_owned());
        };
        let layout = &Layout::new(&setting.suite.paths)?;
        let worktree = Worktree {
            start: &start,
            blobs: &objects,
            untracked: &setting.untracked,
            sifted_by: None,
        };
        let patched = match worktree.read(work.unwrap_or(Path::new(testbed::ROOT)))? {
            Ok(patched) => patched,
            Err(objection) => {
                return Ok((
                    Grade::new(&self.id, Verdict::PatchFailed, Some(objection)),
                    Vec::new(),
                ));
            }
        };

        // The trees are in memory. On disk, the tests could read the hidden ones as they were written.
        drop((objects, place));

        let spec = GradeSpec {
            stops_early: false,
            id: &self.id,
            start: &start,
            tested: &tested,
            gold: None,
            blobs: &InMemory,
            fail_to_pass: Cow::Borrowed(&self.fail_to_pass),
            listed: Cow::Borrowed(&self.listed),
            checks: None,
            seed: 0,
            suite: &setting.suite,
            layout: Cow::Borrowed(layout),
            runner: &setting.recipe.test.runner,
            modules: &setting.modules,
            conditions: Conditions::STANDARD,
            seconds: setting.recipe.limits.seconds,
        };
        let here = Here { setting, layout, scratch: &scratch, log: Mutex::default() };
        let grade = grade(&spec.with_checks(&self.checks)?, &patched, &here, &NoCache)?;
        Ok((grade, locked(&here.log).take().unwrap_or_default()))
    }

    /// The start tree, and that with the hidden tests, in memory and checked against their hashes.
    fn trees(&self, objects: &Objects) -> Result<[Tree; 2]> {
        let Applied::Whole { tree: tested, .. } = objects.apply(&self.start, &self.test_patch)?
        else {
            bail!("the hidden tests do not apply");
        };
        let read = |listing: Tree, id: &TreeId| {
            let mut tree = Tree::default();
            for (path, file) in listing.files() {
                tree.insert(path, File::new(file.mode, objects.read(file)?));
            }
            anyhow::ensure!(objects.save(&tree)? == *id, "a tree is not as it was");
            Ok(tree)
        };
        Ok([read(objects.load(&self.start)?, &self.start)?, read(tested, &self.tested)?])
    }
}
