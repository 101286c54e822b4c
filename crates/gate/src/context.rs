//! What provers and checks know of one environment. Threads share it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use anyhow::Result;
use swemill_environment::{RunPlan, TestRun};
use swemill_example::{DefinedNames, FailingTest, Project, Vocabulary};
use swemill_grader::{Control, Grader, Sites};
use swemill_harness::Parts;
use swemill_store::Workspace;
use swemill_syntax::{Language, lines};
use swemill_task::path::stem_of;
use swemill_task::{
    Conditions, Environment, Layout, Report, Site, TaskId, TestId, Tests, Tree, Trees,
};

use crate::checks::held_out::trials::Trial;
use crate::fast::Fast;
use crate::machine::{LayerScan, Machine};

/// How long a run of the gold patch took. It is empty until one has passed.
pub(crate) type GoldPass = Arc<Mutex<Option<f64>>>;

pub struct Context<'a> {
    pub workspace: &'a Workspace,
    pub environment: Arc<Environment>,
    pub solved: Tree,
    pub layout: Layout,
    /// The stable passing tests.
    pub listed: Arc<BTreeSet<TestId>>,
    /// Where each stable test is written in the solved tree.
    pub sites: BTreeMap<TestId, Site>,
    pub grader: Grader<'a>,
    pub machine: Arc<dyn Machine + 'a>,
    words: OnceLock<Words>,
    library_names: OnceLock<HashSet<String>>,
    vocabulary: OnceLock<Vocabulary>,
    /// Those in the files of the listed tests.
    tested_words: OnceLock<HashSet<Vec<u8>>>,
    layer_scan: OnceLock<LayerScan>,
    pub(crate) texts: swemill_leak::Texts,
    /// Those of this process, by [`swemill_grader::GradeSpec::key`].
    pub(crate) gold_passes: Mutex<HashMap<String, GoldPass>>,
    /// Recent runs of copies of tests, by a hash of their trees.
    pub(crate) trials: Mutex<HashMap<String, Trial>>,
}

/// How often each word stands in the solved tree's code and manifests.
#[derive(Default)]
pub(crate) struct Words(HashMap<Vec<u8>, Counts>);

#[derive(Default)]
struct Counts {
    all: usize,
    in_source: usize,
}

impl Words {
    pub fn count(&self, word: &[u8]) -> usize {
        self.0.get(word).map_or(0, |counts| counts.all)
    }

    pub fn count_in_source(&self, word: &str) -> usize {
        self.0.get(word.as_bytes()).map_or(0, |counts| counts.in_source)
    }
}

impl<'a> Context<'a> {
    /// `solved` is the environment's solved tree.
    pub fn new(
        workspace: &'a Workspace,
        environment: Environment,
        solved: Tree,
        machine: Arc<dyn Machine + 'a>,
    ) -> Result<Self> {
        let environment = Arc::new(environment);
        let Environment { recipe, baseline, .. } = &*environment;
        let layout = Layout::new(&recipe.paths)?;
        let sites = Sites::of(&recipe.test.runner, baseline, &solved, &layout, &workspace.objects)?;
        let suite = sites.suite(&recipe.paths, baseline);
        Ok(Self {
            workspace,
            listed: Arc::new(baseline.passing().map(|(id, _)| id.clone()).collect()),
            grader: Grader::new(
                workspace,
                environment.clone(),
                suite,
                machine.clone(),
                machine.fingerprint(),
            )?,
            environment,
            solved,
            layout,
            sites: sites.with_checks(),
            machine,
            words: OnceLock::new(),
            library_names: OnceLock::new(),
            vocabulary: OnceLock::new(),
            tested_words: OnceLock::new(),
            trials: Mutex::default(),
            layer_scan: OnceLock::new(),
            texts: Default::default(),
            gold_passes: Mutex::default(),
        })
    }

    /// With more failures than this, the suite is mostly broken.
    pub fn most_failures(&self) -> usize {
        (self.listed.len() / 2).max(2)
    }

    /// Runs the solved tree. Fails with [`swemill_grader::GoldFails`] if its stable tests do not pass
    /// now, which no candidate and no task can be the cause of.
    pub fn check_machine(&self) -> Result<()> {
        let _span = tracing::info_span!("control").entered();
        let solved = || self.solved.clone();
        let trees = Trees { start: solved(), solved: solved(), tested: solved() };
        let tests = Tests { listed: self.listed.clone(), ..Tests::default() };
        let id = TaskId::default();
        let spec = self.grader.spec(&id, &trees, &tests)?;
        let gold = spec.restore(&self.solved)?;
        Control { spec: &spec, gold: &gold, on: &*self.machine }.of_suite().map(drop)
    }

    /// The plan for a tree with an injected bug. It may build on the solved tree's products.
    pub(crate) fn warm_plan(&self) -> RunPlan<'static> {
        RunPlan::warm(Conditions::STANDARD, self.environment.timeouts().candidate())
    }

    pub(crate) fn run(&self, tree: &Tree, plan: RunPlan<'_>) -> Result<TestRun> {
        self.machine.run_to_an_end(tree, &plan)
    }

    /// A run of at least `tests`, on the fast path if that is quicker. A cold run has to confirm it.
    pub(crate) fn first_run(
        &self,
        fast: Option<&Fast<'_>>,
        tree: &Tree,
        tests: &BTreeSet<TestId>,
        plan: RunPlan<'_>,
    ) -> Result<TestRun> {
        let quick = fast.map(|it| it.run_all(tree, tests)).transpose()?.flatten();
        quick.map_or_else(|| self.run(tree, plan), Ok)
    }

    /// Where a test is written in the tree that `report` is of.
    pub(crate) fn site(&self, id: &TestId, report: &Report) -> Option<Site> {
        let site = self.sites.get(id)?.clone();
        let example = report.tests.get(id).map_or(site.example, |test| test.site.example);
        Some(Site { example, ..site })
    }

    pub(crate) fn layer_scan(&self) -> Result<&LayerScan> {
        if let Some(scan) = self.layer_scan.get() {
            return Ok(scan);
        }
        let scan = self.machine.scan_layers()?;
        Ok(self.layer_scan.get_or_init(|| scan))
    }

    /// The functions and types that the solved tree's source defines.
    pub(crate) fn library_names(&self) -> Result<&HashSet<String>> {
        if let Some(names) = self.library_names.get() {
            return Ok(names);
        }
        let mut names = HashSet::new();
        for path in self.solved.paths().filter(|path| self.layout.is_source(path)) {
            let defined = DefinedNames::of(&self.solved, path, &self.workspace.objects)?;
            names.extend(defined.entities.iter().cloned());
        }
        Ok(self.library_names.get_or_init(|| names))
    }

    /// Whether the suite has been cut to classes, none of which names a file that `tested` changes.
    /// No coverage is known of such a suite, and most of the source lies outside its modules.
    pub(crate) fn is_cut_off(&self, tested: &Tree) -> Result<bool> {
        let Environment { baseline, recipe, .. } = &*self.environment;
        let is_of_classes = swemill_harness::parts(recipe)? == Some(Parts::Classes);
        let Some(files) = baseline.selection.only.as_ref().filter(|_| is_of_classes) else {
            return Ok(false);
        };
        let words = match self.tested_words.get() {
            Some(words) => words,
            None => {
                let words = self.words_in(&self.solved, files.iter().map(String::as_str))?;
                self.tested_words.get_or_init(|| words)
            }
        };
        let is_named = |path: &String| words.contains(stem_of(path).as_bytes());
        Ok(!self.solved.differences(tested).iter().any(is_named))
    }

    /// The words in some files of a tree.
    pub(crate) fn words_in<'p>(
        &self,
        tree: &Tree,
        paths: impl Iterator<Item = &'p str>,
    ) -> Result<HashSet<Vec<u8>>> {
        let mut words = HashSet::new();
        for path in paths {
            let text = tree.read(path, &self.workspace.objects)?.unwrap_or_default();
            words.extend(lines::words(&text).map(<[u8]>::to_vec));
        }
        Ok(words)
    }

    pub(crate) fn vocabulary(&self) -> Result<&Vocabulary> {
        if let Some(vocabulary) = self.vocabulary.get() {
            return Ok(vocabulary);
        }
        let vocabulary = Vocabulary::read(&self.solved, &self.layout, &self.workspace.objects)?;
        Ok(self.vocabulary.get_or_init(|| vocabulary))
    }

    /// `None` for a test that has no failure in `report`, or whose place is not known.
    pub(crate) fn failing_test(&self, id: &TestId, report: &Report) -> Option<FailingTest> {
        let failure = report.tests.get(id)?.failure.clone()?;
        Some(FailingTest { id: id.clone(), site: self.site(id, report)?, failure })
    }

    /// What the example of an injected bug is made from.
    pub(crate) fn project<'p>(
        &'p self,
        trees: &'p Trees,
        vocabulary: &'p Vocabulary,
    ) -> Result<Project<'p>> {
        Ok(Project {
            recipe: &self.environment.recipe,
            layout: &self.layout,
            trees,
            blobs: &self.workspace.objects,
            vocabulary,
            is_real: false,
            lacks_feature: false,
            suite_files: self.environment.baseline.selection.only.as_ref(),
            seed: usize::from_str_radix(&trees.start.digest()[..6], 16)?,
            cache: Default::default(),
        })
    }

    pub(crate) fn words(&self) -> Result<&Words> {
        if let Some(words) = self.words.get() {
            return Ok(words);
        }
        let mut words = Words::default();
        let is_read = |path: &&str| {
            Language::of_path(path).is_some()
                || [".toml", ".cfg", ".ini"].iter().any(|it| path.ends_with(it))
        };
        for path in self.solved.paths().filter(is_read) {
            let is_source = self.layout.is_source(path);
            let text = self.solved.read(path, &self.workspace.objects)?.unwrap_or_default();
            for word in lines::words(&text) {
                let counts = words.0.entry(word.to_vec()).or_default();
                counts.all += 1;
                counts.in_source += usize::from(is_source);
            }
        }
        Ok(self.words.get_or_init(|| words))
    }
}
