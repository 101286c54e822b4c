//! All that grading one task takes, in a form that a script can carry into the task's image. The
//! image itself holds none of it, since even the names of the tests would give the hidden ones away.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use swemill_environment::{caches, variables};
use swemill_store::Objects;
use swemill_task::limits::PREDICTIONS_BYTES;
use swemill_task::{
    Environment, HiddenChecks, LayerId, Layout, Recipe, Suite, Task, TaskId, TestId, TreeId,
};

use crate::sites::Sites;

/// The part that an environment's tasks share.
#[derive(Serialize, Deserialize)]
pub struct Setting {
    /// With the time that a run gets.
    pub recipe: Recipe,
    pub variables: BTreeMap<String, String>,
    /// Those whose files are checked before the tests run.
    pub layers: Vec<LayerId>,
    pub(crate) caches: Vec<String>,
    pub(crate) modules: BTreeSet<String>,
    pub(crate) untracked: BTreeSet<String>,
    pub(crate) suite: Suite,
}

impl Setting {
    /// `own` is the suite of a task that has one.
    pub fn of(environment: &Environment, own: Option<&Suite>, objects: &Objects) -> Result<Self> {
        let Environment { recipe, baseline, layers, solved, .. } = environment;
        let shared = || -> Result<Suite> {
            let (solved, layout) = (objects.load(solved)?, Layout::new(&recipe.paths)?);
            let sites = Sites::of(&recipe.test.runner, baseline, &solved, &layout, objects)?;
            Ok(sites.suite(&recipe.paths, baseline))
        };
        let mut suite = own.cloned().map_or_else(shared, Ok)?;
        let mut recipe = Recipe { paths: suite.paths.clone(), ..recipe.clone() };
        recipe.limits.seconds =
            environment.timeouts().with_suite_seconds(suite.baseline.seconds).exported_patch();
        // The same task gives the same script, however long its tests happened to take.
        suite.baseline.seconds = 0.0;
        suite.hidden_names.clear();
        Ok(Self {
            variables: variables(environment, false)?,
            layers: layers
                .git
                .iter()
                .chain([&layers.toolchain, &layers.dependencies])
                .cloned()
                .collect(),
            caches: caches(&recipe)?.iter().map(|path| path.to_string()).collect(),
            modules: environment.modules.clone(),
            untracked: environment.untracked.iter().cloned().collect(),
            suite,
            recipe,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ExportedSpec {
    pub(crate) id: TaskId,
    pub(crate) start: TreeId,
    pub(crate) tested: TreeId,
    pub(crate) test_patch: String,
    pub(crate) fail_to_pass: BTreeSet<TestId>,
    pub listed: Arc<BTreeSet<TestId>>,
    pub(crate) checks: HiddenChecks,
    pub(crate) setting: Arc<Setting>,
}

impl ExportedSpec {
    pub fn new(task: &Task, test_patch: &str, setting: Arc<Setting>) -> Self {
        Self {
            id: task.id.clone(),
            start: task.trees.start.clone(),
            tested: task.trees.tested.clone(),
            test_patch: test_patch.to_owned(),
            fail_to_pass: task.tests.fail_to_pass.clone(),
            listed: task.tests.listed.clone(),
            checks: task.tests.checks.clone(),
            setting,
        }
    }

    /// Where the grader finds git: not among the dependencies.
    pub fn path(&self) -> String {
        let path = self.setting.variables.get("PATH").map_or("", String::as_str);
        let folders = path.split(':').filter(|it| !it.starts_with("/opt/swemill/env"));
        Vec::from_iter(folders.chain(["/usr/bin", "/bin"])).join(":")
    }

    /// One word, which means nothing to a shell.
    pub fn encode(&self) -> Result<String> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        std::io::Write::write_all(&mut gzip, &serde_json::to_vec(self)?)?;
        Ok(BASE64_STANDARD.encode(gzip.finish()?))
    }

    pub fn decode(text: &str) -> Result<Self> {
        let decode = || -> Result<Self> {
            let gzip = BASE64_STANDARD.decode(text.trim())?;
            Ok(serde_json::from_reader(std::io::BufReader::new(
                GzDecoder::new(&gzip[..]).take(PREDICTIONS_BYTES),
            ))?)
        };
        decode().context("the task that the script carries is damaged")
    }
}
