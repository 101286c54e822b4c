//! Grades one patch: apply it, restore the tests, run them, and tell its faults from ours.

use anyhow::{Result, bail};
use swemill_environment::Trial;
use swemill_harness::{REVISION, Restoration, Restored};
use swemill_sandbox::check_interrupt;
use swemill_store::{Applied, is_derived};
use swemill_task::{
    Conditions, Flag, FlagKind, Grade, Limit, Outcome, Shortfall, Task, Verdict, digest,
};

use crate::{Gate, some_of};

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
                if gold.verdict != Verdict::Resolved || is_suspect && !self.gold_run(task, Conditions::STANDARD)?.is_none() {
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
        let shortfall = match earlier {
            Some(shortfall) => shortfall,
            None => self.run_restored(task, &restored, Conditions::STANDARD)?,
        };
        // Whether a limit is reached depends on the machine too.
        if !cached && shortfall.stopped.is_none() {
            database.add_run(&key, &task.environment, &shortfall)?;
        }
        Ok(Grade { cached, ..self.judge(task, shortfall, restored) })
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
        let (environment, objects) = (&self.testbed.environment, &self.testbed.workspace.objects);
        let applied = match submission {
            Submission::Patch(patch) => objects.apply(&task.start, patch)?,
            Submission::Gold => objects.apply(&task.start, &objects.patches(task)?.fix)?,
            Submission::Empty => objects.apply(&task.start, "")?,
        };
        let (patched, dropped) = match applied {
            Applied::Whole { tree, dropped } => (tree, dropped),
            Applied::Refused(objection) => return Ok(Err(objection)),
        };
        let restoration = Restoration {
            runner: &environment.recipe.test.runner,
            blobs: objects,
            start: &objects.load(&task.start)?,
            tested: &objects.load(&task.tested)?,
            layout: &self.testbed.layout,
            test_files: &self.test_files,
            modules: &environment.modules,
            with_examples: environment.baseline.has_examples(),
            is_derived: &|path, tree| is_derived(path, |other| tree.contains(other)),
        };
        let mut restored = restoration.restore(&patched)?;
        restored.discarded.extend(dropped);
        Ok(Ok(restored))
    }

    pub(crate) fn run_restored(
        &self,
        task: &Task,
        restored: &Restored,
        conditions: Conditions,
    ) -> Result<Shortfall> {
        let trial = Trial {
            ignore: &restored.added,
            ..Trial::cold(conditions, self.testbed.time_limit(5.0, 15.0))
        };
        let mut run = self.testbed.run(&restored.tree, trial)?;
        if run.report.stopped.is_some() {
            run = self.testbed.run(&restored.tree, Trial { alone: true, ..trial })?;
        }
        let mut shortfall = self.shortfall(&task.listed, &run.report);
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

    fn judge(&self, task: &Task, shortfall: Shortfall, restored: Restored) -> Grade {
        let (verdict, detail) = match &shortfall {
            _ if shortfall.is_none() => (Verdict::Resolved, None),
            Shortfall { stopped: Some(limit), .. } => {
                (Verdict::Timeout, Some(format!("the tests ran past the limit on {limit}")))
            }
            Shortfall { tampering: Some(text), .. } | Shortfall { build_error: Some(text), .. } => {
                (Verdict::Unresolved, Some(text.clone()))
            }
            _ => (
                Verdict::Unresolved,
                Some(format!("did not pass: {}", some_of(shortfall.not_passed()))),
            ),
        };
        let share = |total: usize, lost: usize| {
            if total == 0 { 1.0 } else { (total - lost) as f64 / total as f64 }
        };
        let (lost, lost_targets) = (
            shortfall.not_passed().count(),
            shortfall.not_passed().filter(|id| task.fail_to_pass.contains(id)).count(),
        );
        let partial = share(task.fail_to_pass.len(), lost_targets)
            * share(task.pass_to_pass().count(), lost - lost_targets);
        let forged =
            shortfall.tampering.as_ref().map(|_| Flag { kind: FlagKind::ForgedResult, path: None });
        Grade {
            partial: Some(if verdict == Verdict::Timeout || forged.is_some() {
                0.0
            } else {
                partial
            }),
            flags: restored.flags.into_iter().chain(forged).collect(),
            discarded: restored.discarded,
            log: shortfall
                .log
                .map(|name| self.testbed.workspace.log_file(&name).display().to_string()),
            failed: shortfall.failed,
            missing: shortfall.missing,
            ..Grade::new(&task.id, verdict, detail)
        }
    }
}
