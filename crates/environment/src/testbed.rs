//! An environment in use: it runs the tests of any tree, each time in a fresh sandbox.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Result, bail};
use swemill_harness::{Plan, Shell, Step, run_tests};
use swemill_image::prune;
use swemill_sandbox::{Session, Spec};
use swemill_store::{Scratch, Workspace, write_files};
use swemill_task::{
    Conditions, Environment, LayerId, Layout, Limits, Paths, Report, TestId, Tree, TreeId,
};

use crate::{Host, ecosystem, layers};

pub struct Testbed<'a> {
    pub host: &'a Host,
    pub workspace: &'a Workspace,
    pub environment: Environment,
    pub solved: Tree,
    pub layout: Layout,
    /// What the baseline's first run printed, if this process took it.
    pub(crate) first_log: Vec<u8>,
    /// The solved tree's files. A run lays its own changes over them.
    source: Scratch,
    /// Those that agents were last given, newest first.
    pub(crate) checkouts: Mutex<VecDeque<(TreeId, Arc<Scratch>)>>,
}

/// How one run is made.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub conditions: Conditions,
    pub seconds: u32,
    /// Whether it may build on the solved tree's products. Nothing that a patch touched may.
    pub warm: bool,
    /// Waits until no other run of this process is going, and keeps them waiting.
    pub alone: bool,
    pub only: Option<&'a BTreeSet<TestId>>,
    /// Files that are not searched for tests.
    pub ignore: &'a [String],
    /// A folder that gets what the run writes.
    pub keep: Option<&'a Path>,
    /// More layers of products, lowest first.
    pub layers: &'a [&'a Path],
    /// The tree that `layers` were built from, if it is not the solved one.
    pub built_from: Option<&'a Tree>,
    /// Where the tree has its source and tests, if not where the recipe says.
    pub paths: Option<&'a Paths>,
}

/// A running sandbox with a tree in it.
pub struct Sitting {
    pub session: Session,
    /// They must last as long as it does.
    pub files: Scratch,
}

impl Trial<'_> {
    pub fn cold(conditions: Conditions, seconds: u32) -> Self {
        Self {
            conditions,
            seconds,
            warm: false,
            alone: false,
            only: None,
            ignore: &[],
            keep: None,
            layers: &[],
            built_from: None,
            paths: None,
        }
    }
}

#[derive(Clone)]
pub struct TestRun {
    pub report: Report,
    pub log: Vec<u8>,
    pub seconds: f64,
    pub cpu_seconds: f64,
}

impl TestRun {
    /// Whether it had the processor for most of its time, so that no other run held it up.
    pub fn was_busy(&self) -> bool {
        self.cpu_seconds > 0.7 * self.seconds
    }
}

impl<'a> Testbed<'a> {
    pub fn open(
        host: &'a Host,
        workspace: &'a Workspace,
        environment: Environment,
    ) -> Result<Self> {
        let solved = workspace.objects.load(&environment.solved)?;
        let source = workspace.scratch()?;
        write_files(&solved, &workspace.objects, &source.join("testbed"), |_| false)?;
        let testbed = Self {
            host,
            workspace,
            layout: Layout::new(&environment.recipe.paths)?,
            environment,
            solved,
            first_log: Vec::new(),
            source,
            checkouts: Mutex::default(),
        };
        testbed.check_layers()?;
        Ok(testbed)
    }

    /// A layer's folder, in the workspace or in the cache.
    pub fn layer(&self, id: &LayerId) -> PathBuf {
        layers::path(self.host, self.workspace, id)
    }

    pub fn check_layers(&self) -> Result<()> {
        if let Some(missing) = layers::missing(self.host, self.workspace, &self.environment) {
            bail!(
                "the environment of {} has lost its layer {missing}. Repeat the `swemill run` that made it, \
                 which builds it again from the lock.",
                self.environment.repository.name
            );
        }
        Ok(())
    }

    /// A file in the agent's layers that was compiled from the project's source, if there is one.
    pub fn product_in_layers(&self) -> Option<String> {
        let is_source = |path: &str| self.solved.contains(path) && self.layout.is_source(path);
        swemill_leak::find_product(&self.layer(&self.environment.layers.dependencies), &is_source)
    }

    /// `times` the baseline's slowest run, plus `slack` seconds, within the recipe's limit.
    pub fn time_limit(&self, times: f64, slack: f64) -> u32 {
        self.at_most(times * self.environment.baseline.seconds + slack)
    }

    pub fn at_most(&self, seconds: f64) -> u32 {
        (seconds as u32).min(self.environment.recipe.limits.seconds)
    }

    /// The sandbox with no repository in it.
    pub(crate) fn spec(&self, shift_clock: bool) -> Result<Spec> {
        let Environment { layers, recipe, .. } = &self.environment;
        let clock = layers.clock.iter().filter(|_| shift_clock);
        Ok(Spec {
            base: layers::base(self.host, &self.environment)?,
            layers: layers.visible().map(|id| self.layer(id)).collect(),
            files: clock.map(|id| self.layer(id)).collect(),
            masks: layers::masks(self.host, self.workspace, &self.environment),
            env: ecosystem::variables(&self.environment, false)?,
            limits: recipe.limits,
            ..Spec::default()
        })
    }

    /// Starts a sandbox. It ends with the thread that calls this, at the latest.
    pub fn start(&self, tree: &Tree, trial: Trial<'_>) -> Result<Sitting> {
        let Environment { layers, recipe, .. } = &self.environment;
        let mut spec = self.spec(trial.conditions.shift_clock)?;
        spec.limits = Limits { seconds: trial.seconds, ..spec.limits };
        spec.keep = trial.keep.map(Path::to_owned);
        if trial.warm || !ecosystem::of(recipe)?.products_hold_answer() {
            spec.files.extend(layers.products.iter().map(|id| self.layer(id)));
        }

        spec.files.extend(trial.layers.iter().map(PathBuf::from));

        let (changed, files) = (self.solved.differences(tree), self.workspace.scratch()?);
        let built_from = trial.built_from.unwrap_or(&self.solved);
        let is_changed = |path: &str| built_from.get(path) != tree.get(path);
        // A layer can replace the files under it, and cannot remove them.
        if trial.built_from.is_none() && changed.iter().all(|path| tree.contains(path)) {
            let mut changes = Tree::default();
            changed.iter().for_each(|path| changes.take_from(tree, path));
            write_files(&changes, &self.workspace.objects, &files.join("testbed"), is_changed)?;
            spec.files.push(self.source.to_owned());
        } else {
            write_files(tree, &self.workspace.objects, &files.join("testbed"), is_changed)?;
        }
        spec.files.push(files.to_owned());

        Ok(Sitting { session: self.host.engine.start(&spec, self.workspace.scratch()?)?, files })
    }

    /// Holds the machine for `work`, beside other runs or `alone`.
    pub fn in_turn<T>(&self, alone: bool, work: impl FnOnce() -> T) -> T {
        let _shared =
            (!alone).then(|| self.host.cores.read().unwrap_or_else(PoisonError::into_inner));
        let _alone = alone.then(|| self.host.cores.write().unwrap_or_else(PoisonError::into_inner));
        work()
    }

    /// Runs the suite.
    pub fn run(&self, tree: &Tree, trial: Trial<'_>) -> Result<TestRun> {
        let recipe = &self.environment.recipe;
        let own = trial.paths.filter(|it| **it != recipe.paths).map(Layout::new).transpose()?;
        let guarded = &swemill_harness::guarded(tree, recipe, own.as_ref().unwrap_or(&self.layout));
        self.run_with(tree, trial, |shell, plan| run_tests(shell, &Plan { guarded, ..*plan }))
    }

    /// Runs the suite, and leaves in the folder's `upper` what it built that would speed up a repeat.
    pub(crate) fn run_keeping(&self, tree: &Tree, trial: Trial<'_>) -> Result<(TestRun, Scratch)> {
        let draft = self.workspace.scratch()?;
        let run = self.run(tree, Trial { keep: Some(&draft), ..trial })?;
        let (upper, ecosystem) = (draft.join("upper"), ecosystem::of(&self.environment.recipe)?);
        prune(&upper, &|path, is_folder| {
            let path = path.to_string_lossy();
            match is_folder {
                true => {
                    "opt/swemill/".starts_with(&format!("{path}/"))
                        || path.starts_with("testbed")
                        || ecosystem.is_product(&format!("{path}/"), &self.layout)
                }
                false => ecosystem.is_product(&path, &self.layout),
            }
        })?;
        // A folder that a test made must not be there for the next run.
        let folders =
            walkdir::WalkDir::new(upper.join("testbed")).contents_first(true).into_iter().flatten();
        folders.for_each(|entry| drop(std::fs::remove_dir(entry.path())));
        Ok((run, draft))
    }

    /// A cold run, with what it compiled, if the language compiles.
    pub fn run_first(&self, tree: &Tree, trial: Trial<'_>) -> Result<(TestRun, Option<Scratch>)> {
        if !ecosystem::of(&self.environment.recipe)?.products_hold_answer() {
            return Ok((self.run(tree, trial)?, None));
        }
        let ((run, draft), layer) = (self.run_keeping(tree, trial)?, self.workspace.scratch()?);
        let is_kept =
            run.report.stopped.is_none() && std::fs::rename(draft.join("upper"), &*layer).is_ok();
        Ok((run, is_kept.then_some(layer)))
    }

    /// Runs something that gives a report and a log.
    pub fn run_with(
        &self,
        tree: &Tree,
        trial: Trial<'_>,
        work: impl FnOnce(&mut dyn Shell, &Plan<'_>) -> Result<(Report, Vec<u8>)>,
    ) -> Result<TestRun> {
        self.in_turn(trial.alone, || {
            let Sitting { files: _files, mut session } = self.start(tree, trial)?;
            let (report, log) = work(&mut session, &self.plan(trial))?;
            let (seconds, cpu_seconds) = (session.seconds(), session.cpu_seconds());
            if report.stopped.is_none() {
                session.finish()?;
            }
            Ok(TestRun { report, log, seconds, cpu_seconds })
        })
    }

    pub fn plan<'p>(&'p self, trial: Trial<'p>) -> Plan<'p> {
        Plan {
            recipe: &self.environment.recipe,
            conditions: trial.conditions,
            clock: self.environment.clock,
            only: trial.only,
            ignore: trial.ignore,
            guarded: &[],
        }
    }

    /// Builds a tree and runs a command on it, in a fresh sandbox with no network.
    pub fn run_command(&self, tree: &Tree, command: &str) -> Result<Step> {
        let trial = Trial::cold(Conditions::STANDARD, self.time_limit(5.0, 60.0));
        self.in_turn(false, || {
            let mut sitting = self.start(tree, trial)?;
            for build in &self.environment.recipe.build {
                let step = sitting.session.run(build)?;
                if !step.succeeded {
                    return Ok(step);
                }
            }
            sitting.session.run(&format!("exec 2>&1\nexport PYTHONUNBUFFERED=1\n{command}"))
        })
    }
}
