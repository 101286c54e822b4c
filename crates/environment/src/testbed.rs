//! An environment in use: it runs the tests of any tree, each time in a fresh sandbox.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::{Result, bail};
use swemill_harness::{Parts, Shell, TestPlan, Warmth, narrow, parts, run_tests};
use swemill_image::{inventory, layer_id, prune};
use swemill_sandbox::{Session, Spec};
use swemill_store::{Scratch, Workspace, write_files};
use swemill_task::{
    Environment, LayerId, Layout, Limits, Report, START_SERVICES, TestId, Tree, TreeId,
};

use crate::RunningSandbox;
use crate::sources::lacks_symbol;
use crate::{Executor, Host, RunPlan, TestRun, ecosystems, layers};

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
    pub(crate) files_of_tests: OnceLock<BTreeMap<TestId, String>>,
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
            files_of_tests: OnceLock::new(),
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
                "the environment of {} has lost its layer {missing}. `swemill setup` on its \
                 repository builds it again from the lock.",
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

    /// Reads every layer, and fails if one is not what its name says.
    pub fn check_layer_contents(&self) -> Result<()> {
        let layers = &self.environment.layers;
        for id in layers.visible().chain(&layers.clock).chain(&layers.products) {
            let path = self.layer(id);
            if !inventory(&path).is_ok_and(|it| layer_id(&it) == *id) {
                bail!(
                    "the layer {} has been changed, or cannot be read. Delete it, and `swemill setup` builds it again.",
                    path.display()
                );
            }
        }
        Ok(())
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
            env: ecosystems::variables(&self.environment, false)?,
            limits: recipe.limits,
            ..Spec::default()
        })
    }

    /// Starts a sandbox. It ends with the thread that calls this, at the latest.
    pub fn start(&self, tree: &Tree, run_plan: RunPlan<'_>) -> Result<RunningSandbox> {
        self.start_from(self.spec(run_plan.conditions.shift_clock)?, tree, run_plan)
    }

    pub(crate) fn start_from(
        &self,
        mut spec: Spec,
        tree: &Tree,
        run_plan: RunPlan<'_>,
    ) -> Result<RunningSandbox> {
        let Environment { layers, recipe, .. } = &self.environment;
        spec.limits = Limits { seconds: run_plan.seconds, ..spec.limits };
        spec.keep = run_plan.keep.map(Path::to_owned);
        // Most scripts of a run need no service, and the others ask for them.
        spec.env.retain(|_, value| value != START_SERVICES);
        if run_plan.warm || !ecosystems::of(recipe)?.products_hold_answer() {
            spec.files.extend(layers.products.iter().map(|id| self.layer(id)));
        }

        spec.files.extend(run_plan.layers.iter().map(PathBuf::from));

        let (changed, files) = (self.solved.differences(tree), self.workspace.scratch()?);
        let built_from = run_plan.built_from.unwrap_or(&self.solved);
        let is_changed = |path: &str| built_from.get(path) != tree.get(path);
        // A layer can replace the files under it, and cannot remove them.
        if run_plan.built_from.is_none() && changed.iter().all(|path| tree.contains(path)) {
            let mut changes = Tree::default();
            changed.iter().for_each(|path| changes.take_from(tree, path));
            write_files(&changes, &self.workspace.objects, &files.join("testbed"), is_changed)?;
            spec.files.push(self.source.to_owned());
        } else {
            write_files(tree, &self.workspace.objects, &files.join("testbed"), is_changed)?;
        }
        if let Some(products) = layers.products.as_ref().filter(|_| !run_plan.warm) {
            blank_bytecode(&self.layer(products), &changed, &files)?;
        }
        spec.files.push(files.to_owned());

        Ok(RunningSandbox {
            session: self.host.engine.start(&spec, self.workspace.scratch()?)?,
            files,
        })
    }

    fn run_suite(&self, tree: &Tree, run_plan: RunPlan<'_>) -> Result<TestRun> {
        let recipe = &self.environment.recipe;
        let own = run_plan.paths.filter(|it| **it != recipe.paths).map(Layout::new).transpose()?;
        let guarded = &swemill_harness::guarded(tree, recipe, own.as_ref().unwrap_or(&self.layout));
        let whole = self.plan(run_plan).selection;
        let narrowed = match (run_plan.only.filter(|_| run_plan.is_narrow), parts(recipe)?) {
            (Some(tests), Some(Parts::Sources)) => self.sources_of(whole, tests, tree)?,
            (tests, parts) => tests.and_then(|it| narrow(whole, it, tree, parts)),
        };
        let run = |selection| {
            self.run_with(tree, run_plan, |shell, plan| {
                run_tests(shell, &TestPlan { guarded, selection, ..*plan })
            })
        };
        let first = run(narrowed.as_ref().unwrap_or(whole))?;
        if narrowed.is_some() && lacks_symbol(&first.report) { run(whole) } else { Ok(first) }
    }

    /// Runs the suite, and leaves in the folder's `upper` what it built that would speed up a repeat.
    pub(crate) fn run_keeping(
        &self,
        tree: &Tree,
        run_plan: RunPlan<'_>,
    ) -> Result<(TestRun, Scratch)> {
        let draft = self.workspace.scratch()?;
        let run = self.run_suite(tree, RunPlan { keep: Some(&draft), ..run_plan })?;
        let (upper, ecosystem) = (draft.join("upper"), ecosystems::of(&self.environment.recipe)?);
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

    /// Runs something that gives a report and a log.
    pub fn run_with(
        &self,
        tree: &Tree,
        run_plan: RunPlan<'_>,
        work: impl FnOnce(&mut dyn Shell, &TestPlan<'_>) -> Result<(Report, Vec<u8>)>,
    ) -> Result<TestRun> {
        let _span = run_plan.span().entered();
        let RunningSandbox { files: _files, mut session } = self.start(tree, run_plan)?;
        let (report, log) = work(&mut session, &self.plan(run_plan))?;
        let run = ended(&session, report, log, 0.0);
        if run.report.stopped.is_none() {
            session.finish()?;
        }
        Ok(run)
    }

    pub fn plan<'p>(&'p self, run_plan: RunPlan<'p>) -> TestPlan<'p> {
        TestPlan {
            recipe: &self.environment.recipe,
            conditions: run_plan.conditions,
            clock: self.environment.clock,
            only: run_plan.only,
            ignore: run_plan.ignore,
            guarded: &[],
            is_under_load: run_plan.is_under_load,
            selection: run_plan.selection.unwrap_or(&self.environment.baseline.selection),
            patience: run_plan.patience,
            warmth: if run_plan.warm || run_plan.keep.is_some() {
                Warmth::Cached
            } else {
                Warmth::Cold
            },
        }
    }
}

/// The run that `session` has just made. It had used `cpu_before` seconds of the processor until then.
pub(crate) fn ended(session: &Session, report: Report, log: Vec<u8>, cpu_before: f64) -> TestRun {
    let (seconds, was_held_up) = (session.seconds(), session.was_held_up());
    tracing::info!(
        seconds = format_args!("{seconds:.2}"),
        waited = format_args!("{:.2}", session.waited()),
        cpu_seconds = format_args!("{:.2}", session.cpu_seconds() - cpu_before),
        passed = report.passes(),
        not_passed = report.tests.len() - report.passes(),
        broken = report.broken.len(),
        stopped = report.stopped.map(|it| it.name()),
        "ran"
    );
    tracing::trace!(output = ?String::from_utf8_lossy(&log));
    TestRun { report, log, seconds, waited: session.waited(), was_held_up, products: None }
}

/// Covers the bytecode of files that have changed. That of a test would tell it from its decoys.
fn blank_bytecode(products: &Path, changed: &[String], layer: &Path) -> Result<()> {
    for path in changed.iter().filter_map(|it| it.strip_suffix(".py")).map(Path::new) {
        let folder = Path::new("testbed").join(path).with_file_name("__pycache__");
        let start = format!("{}.", path.file_name().unwrap_or_default().display());
        // Where a patch has put a link or a file in the folder's place, the bytecode is covered already.
        let is_plain =
            |it: &Path| layer.join(it).symlink_metadata().ok().is_none_or(|it| it.is_dir());
        if !Vec::from_iter(folder.ancestors()).into_iter().rev().all(is_plain) {
            continue;
        }
        for entry in std::fs::read_dir(products.join(&folder)).into_iter().flatten() {
            let name = entry?.file_name();
            let blank = layer.join(&folder).join(&name);
            if name.to_string_lossy().starts_with(&start) && blank.symlink_metadata().is_err() {
                std::fs::create_dir_all(layer.join(&folder))?;
                std::fs::write(blank, "")?;
            }
        }
    }
    Ok(())
}

impl Executor for Testbed<'_> {
    fn run(&self, tree: &Tree, plan: &RunPlan<'_>) -> Result<TestRun> {
        if !plan.keeps_products || !ecosystems::of(&self.environment.recipe)?.products_hold_answer()
        {
            return self.run_suite(tree, *plan);
        }
        let (run, draft) = self.run_keeping(tree, *plan)?;
        let layer = self.workspace.scratch()?;
        let is_kept =
            run.report.stopped.is_none() && std::fs::rename(draft.join("upper"), &*layer).is_ok();
        Ok(TestRun { products: is_kept.then(|| layer.into()), ..run })
    }
}
