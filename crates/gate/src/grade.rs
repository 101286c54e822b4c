//! Grades one patch: apply it, restore the tests, run them, and tell its faults from ours.

use std::time::Duration;

use anyhow::{Result, bail};
use swemill_environment::Trial;
use swemill_harness::{REVISION, Restoration, Restored};
use swemill_sandbox::check_interrupt;
use swemill_store::{Applied, is_derived};
use swemill_task::{
    Conditions, Grade, Layout, Limit, Outcome, Shortfall, Suite, Task, Tree, Verdict, digest,
};

use crate::Gate;
use crate::hide::Hidden;
use crate::judge::{judge, rounded};

/// For this long, a run of the gold patch speaks for the state of the machine.
const RECENT: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
pub enum Submission<'a> {
    Patch(&'a str),
    Gold,
    /// No change at all. Unlike a blank patch, it is run.
    Empty,
}

impl Gate<'_> {
    /// A fault of ours or the machine's is the verdict `error`. Only an interruption is an `Err`.
    pub fn grade(&self, task: &Task, submission: Submission<'_>, use_cache: bool) -> Result<Grade> {
        let grade = self.try_grade(task, submission, use_cache).and_then(|grade| match (submission, grade.verdict) {
            (Submission::Gold, Verdict::Timeout) => bail!("the gold patch runs past a limit here"),
            (Submission::Gold, _) | (_, Verdict::Resolved | Verdict::PatchFailed | Verdict::NoPrediction) => Ok(grade),
            _ => {
                // Where tests did not even run, an earlier pass says little about the machine now.
                let gold = self.try_grade(task, Submission::Gold, true)?;
                let is_suspect = gold.cached && !grade.cached && (grade.verdict == Verdict::Timeout || grade.missing.len() == task.listed.len());
                if gold.verdict != Verdict::Resolved || is_suspect && !self.gold_run_within(task, Conditions::STANDARD, RECENT)?.is_none() {
                    bail!("the gold patch does not resolve here either. `swemill verify {}` says why.", task.id);
                }
                Ok(grade)
            }
        });
        check_interrupt()?;
        Ok(grade.unwrap_or_else(|error| {
            Grade::new(&task.id, Verdict::Error, Some(format!("{error:#}")))
        }))
    }

    pub(crate) fn try_grade(
        &self,
        task: &Task,
        submission: Submission<'_>,
        use_cache: bool,
    ) -> Result<Grade> {
        if matches!(submission, Submission::Patch(patch) if patch.trim().is_empty()) {
            return Ok(Grade::new(&task.id, Verdict::NoPrediction, None));
        }
        self.testbed.check_layers()?;
        let restored = match self.restore(task, submission)? {
            Ok(restored) => restored,
            Err(objection) => {
                return Ok(Grade::new(&task.id, Verdict::PatchFailed, Some(objection)));
            }
        };
        let (database, key) = (&self.testbed.workspace.database, self.key(task, &restored));
        let earlier =
            if use_cache && submission != Submission::Empty { database.run(&key)? } else { None };
        let cached = earlier.is_some();
        let mut shortfall =
            earlier.map_or_else(|| self.run_restored(task, &restored, Conditions::STANDARD), Ok)?;
        // Most tasks share their gold tree, so one unlucky run of it must not stand for them all.
        let gold_fails = |shortfall: &Shortfall| -> Result<bool> {
            Ok(!shortfall.is_none()
                && self
                    .restore(task, Submission::Gold)?
                    .is_ok_and(|gold| self.key(task, &gold) == key))
        };
        if gold_fails(&shortfall)? {
            shortfall = self.run_restored(task, &restored, Conditions::STANDARD)?;
        }
        let is_unsound = gold_fails(&shortfall)?;
        if is_unsound && submission != Submission::Gold {
            bail!(
                "the patch is the gold one, which does not resolve here. `swemill verify {}` says why.",
                task.id
            );
        }
        // Whether a limit is reached or a process is killed depends on the machine too.
        if !is_unsound && shortfall.stopped.is_none() && !shortfall.killed && !cached {
            database.add_run(&key, &task.environment, &shortfall)?;
        }
        let log = shortfall
            .log
            .as_ref()
            .map(|name| self.testbed.workspace.log_file(name).display().to_string());
        Ok(Grade {
            cached,
            log,
            ..judge(&task.id, &task.fail_to_pass, task.listed.len(), shortfall, restored)
        })
    }

    /// A hash of everything that a run's result depends on.
    pub(crate) fn key(&self, task: &Task, restored: &Restored) -> String {
        let parts = [
            REVISION,
            task.environment.as_str(),
            &self.testbed.host.fingerprint,
            &restored.tree.digest(),
            &digest(&restored.added),
        ];
        digest(parts.into_iter().chain(task.listed.iter().map(|id| id.as_str())))[..32].to_owned()
    }

    /// The tree that is graded, or why the patch does not apply.
    pub(crate) fn restore(
        &self,
        task: &Task,
        submission: Submission<'_>,
    ) -> Result<Result<Restored, String>> {
        let objects = &self.testbed.workspace.objects;
        let applied = match submission {
            Submission::Patch(patch) => objects.apply(&task.start, patch)?,
            Submission::Gold => objects.apply(&task.start, &objects.patches(task)?.fix)?,
            Submission::Empty => objects.apply(&task.start, "")?,
        };
        let (patched, dropped) = match applied {
            Applied::Whole { tree, dropped } => (tree, dropped),
            Applied::Refused(objection) => return Ok(Err(objection)),
        };
        let (start, tested) = (objects.load(&task.start)?, objects.load(&task.tested)?);
        let mut restored = self.restore_tree(self.suite_of(task), [&patched, &start, &tested])?;
        restored.discarded.extend(dropped);
        Ok(Ok(restored))
    }

    pub(crate) fn restore_tree(
        &self,
        suite: &Suite,
        [patched, start, tested]: [&Tree; 3],
    ) -> Result<Restored> {
        let (environment, objects) = (&self.testbed.environment, &self.testbed.workspace.objects);
        let own =
            (suite.paths != self.suite.paths).then(|| Layout::new(&suite.paths)).transpose()?;
        let restoration = Restoration {
            runner: &environment.recipe.test.runner,
            blobs: objects,
            start,
            tested,
            layout: own.as_ref().unwrap_or(&self.testbed.layout),
            test_files: &suite.test_files,
            modules: &environment.modules,
            with_examples: suite.with_examples,
            is_derived: &|path, tree| is_derived(path, |other| tree.contains(other)),
        };
        restoration.restore(patched)
    }

    /// How long gold takes, if the tree that it is graded on has passed already.
    pub(crate) fn known_gold(
        &self,
        task: &Task,
        hidden: &Hidden,
        tested: &Tree,
    ) -> Result<Option<f64>> {
        let restored = self.restore_tree(&self.suite, [&hidden.solved, &hidden.start, tested])?;
        let run = self.testbed.workspace.database.run(&self.key(task, &restored))?;
        Ok(run.filter(Shortfall::is_none).map(|run| rounded(run.seconds)))
    }

    pub(crate) fn run_restored(
        &self,
        task: &Task,
        restored: &Restored,
        conditions: Conditions,
    ) -> Result<Shortfall> {
        let Suite { paths, baseline, .. } = self.suite_of(task);
        let seconds = self.testbed.at_most(5.0 * baseline.seconds + 15.0);
        let trial = Trial {
            ignore: &restored.added,
            paths: Some(paths),
            ..Trial::cold(conditions, seconds)
        };
        let mut run = self.testbed.run(&restored.tree, trial)?;
        if run.report.stopped.is_some() || run.report.killed {
            run = self.testbed.run(&restored.tree, Trial { alone: true, ..trial })?;
        }
        let mut shortfall = Shortfall::of(&task.listed, &run.report, baseline);
        shortfall.seconds = run.seconds;
        // Starting the suite anew after each crash takes time that is not the patch's looping.
        let has_crashed =
            shortfall.failed.iter().any(|id| run.report.outcome(id) == Some(Outcome::Crashed));
        if shortfall.stopped == Some(Limit::Time)
            && (has_crashed || shortfall.build_error.is_some() && !shortfall.missing.is_empty())
        {
            shortfall.stopped = None;
        }
        if !shortfall.is_none() {
            let name = format!("run-{}", self.key(task, restored));
            self.testbed.workspace.write_log(&name, &run.log)?;
            shortfall.log = Some(name);
        }
        Ok(shortfall)
    }
}
