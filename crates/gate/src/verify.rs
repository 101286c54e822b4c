//! Proves a stored task again, from its patches and with no cached result.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use swemill_environment::copies_in_layers;
use swemill_store::Applied;
use swemill_task::{Conditions, Label, LayerCopy, Shortfall, Task, TestId};

use crate::judge::rounded;
use crate::{Gate, Submission, locked, some_of};

pub(crate) struct LayerScan {
    copies: Vec<LayerCopy>,
    product: Option<String>,
}

impl Gate<'_> {
    /// Why the task is unsound, if it is. An `Err` says nothing about the task.
    pub fn verify(&self, task: &Task) -> Result<Option<String>> {
        self.prove(task, &Conditions::ALL)
    }

    /// A task of another environment as one of this, or why it does not hold here. It loses the
    /// tests of `PASS_TO_PASS` that do not pass on this base.
    pub fn adopt(&self, task: &Task) -> Result<Result<Task, String>> {
        let environment = &self.testbed.environment;
        let mut task = Task {
            environment: environment.id.clone(),
            isolation: Some(self.testbed.host.engine.isolation()),
            ..task.clone()
        };
        // The baseline says nothing of another tree's tests.
        let lost: BTreeSet<TestId> = match task.suite {
            Some(_) => self.gold_run(&task, Conditions::STANDARD)?.not_passed().cloned().collect(),
            None => task.listed.difference(&self.listed).cloned().collect(),
        };
        if !lost.is_disjoint(&task.fail_to_pass) {
            return Ok(Err(format!(
                "{} does not pass there",
                some_of(lost.intersection(&task.fail_to_pass))
            )));
        }
        task.listed = Arc::new(&*task.listed - &lost);
        task.suite.iter_mut().for_each(|it| it.not_loaded = &it.not_loaded - &lost);
        task.labels.remove(&Label::AnswerInDependency);
        task.labels
            .extend(self.scan(&task, &environment.copies)?.copy.map(|_| Label::AnswerInDependency));
        if let Some(reason) = self.prove(&task, &[Conditions::STANDARD])? {
            return Ok(Err(reason));
        }
        task.grading_seconds = rounded(self.gold_run(&task, Conditions::STANDARD)?.seconds);
        Ok(Ok(task))
    }

    /// Gold runs under every condition, and the empty patch under those of `empty_under`.
    fn prove(&self, task: &Task, empty_under: &[Conditions]) -> Result<Option<String>> {
        self.testbed.check_layers()?;
        let objects = &self.testbed.workspace.objects;
        let patches = objects.patches(task)?;
        for (name, patch, goal) in
            [("patch", &patches.fix, &task.solved), ("test_patch", &patches.tests, &task.tested)]
        {
            if !matches!(objects.apply(&task.start, patch)?, Applied::Whole { tree, .. } if tree == objects.load(goal)?)
            {
                return Ok(Some(format!("`{name}` does not give its tree")));
            }
        }
        let Ok(unchanged) = self.restore(task, Submission::Empty)? else {
            return Ok(Some("the empty patch does not apply".into()));
        };
        for (conditions, which) in Conditions::ALL.into_iter().zip([
            "",
            " with another clock and seed",
            " with another time zone and seed",
        ]) {
            let gold = self.gold_run(task, conditions)?;
            if !gold.is_none() {
                return Ok(Some(format!("gold does not resolve{which}: {}", explain(&gold))));
            }
            if !empty_under.contains(&conditions) {
                continue;
            }
            let empty = self.run_restored(task, &unchanged, conditions)?;
            let not_loaded = &self.suite_of(task).not_loaded;
            if task.fail_to_pass.is_empty()
                || empty.stopped.is_some()
                || empty.missing != *not_loaded
            {
                return Ok(Some(format!(
                    "the empty patch does not fail the listed tests{which}: {}",
                    explain(&empty)
                )));
            }
            let expected = &task.fail_to_pass - not_loaded;
            if empty.failed != expected {
                let tests = some_of(empty.failed.symmetric_difference(&expected));
                return Ok(Some(format!(
                    "the empty patch does not fail exactly FAIL_TO_PASS{which}: see {tests}"
                )));
            }
        }

        if let Some(idle) = self.idle_part(task)? {
            return Ok(Some(idle));
        }

        let layers = match self.layer_scan.get() {
            Some(layers) => layers,
            None => {
                let layers = LayerScan {
                    copies: copies_in_layers(&self.testbed)?,
                    product: self.testbed.product_in_layers(),
                };
                self.layer_scan.get_or_init(|| layers)
            }
        };
        let scan = self.scan(task, &layers.copies)?;
        let copy = scan
            .copy
            .filter(|_| !task.labels.contains(&Label::AnswerInDependency))
            .map(|path| format!("{path} holds the fixed code"));
        let product =
            layers.product.as_ref().map(|path| format!("{path} is compiled from the solved tree"));
        let leak = scan.leak.or(copy).or(product).map(|leak| format!("the answer leaks: {leak}"));
        Ok(leak.or_else(|| {
            (scan.commit != task.base_commit).then(|| "its checkout is not at `base_commit`".into())
        }))
    }

    /// A run of the gold patch by this process. Tasks whose graded trees are the same share it.
    pub(crate) fn gold_run(&self, task: &Task, conditions: Conditions) -> Result<Shortfall> {
        self.gold_run_within(task, conditions, Duration::MAX)
    }

    /// One that began no longer ago than `age`.
    pub(crate) fn gold_run_within(
        &self,
        task: &Task,
        conditions: Conditions,
        age: Duration,
    ) -> Result<Shortfall> {
        let asked = Instant::now();
        let restored = match self.restore(task, Submission::Gold)? {
            Ok(restored) => restored,
            Err(objection) => {
                return Ok(Shortfall {
                    missing: (*task.listed).clone(),
                    build_error: Some(objection),
                    ..Shortfall::default()
                });
            }
        };
        let key = (self.key(task, &restored), conditions);
        let slot = locked(&self.gold_runs).entry(key).or_default().clone();
        let mut passed = locked(&slot);
        if let Some((shortfall, _)) =
            passed.as_ref().filter(|it| asked.saturating_duration_since(it.1) <= age)
        {
            return Ok(shortfall.clone());
        }
        // A failure is not shared: one unlucky run must not set a whole environment aside.
        let (began, shortfall) = (Instant::now(), self.run_restored(task, &restored, conditions)?);
        *passed = shortfall.is_none().then(|| (shortfall.clone(), began));
        Ok(shortfall)
    }
}

fn explain(shortfall: &Shortfall) -> String {
    let stopped = shortfall.stopped.map(|limit| format!("the tests ran past the limit on {limit}"));
    let cause = stopped.or(shortfall.tampering.clone()).or(shortfall.build_error.clone());
    cause.unwrap_or_else(|| format!("{} did not pass", some_of(shortfall.not_passed())))
}
