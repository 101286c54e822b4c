//! An accepted candidate.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Baseline, Change, EnvironmentId, Failure, Family, Hollow, Judgement, Origin, Part, Paths,
    Repository, Score, Site, Statement, TaskId, TestId, TreeId, Voice, Written, digest,
};

crate::named_enum! {
    Confirmation {
        /// By cold runs of the whole suite.
        Full = "full",
        /// By the tests that reach the edit, in an environment whose results are audited.
        Audit = "audit",
    }
}

crate::named_enum! {
    /// What kept a task's runs apart from the machine and from each other.
    Isolation {
        Bubblewrap = "bubblewrap",
        Docker = "docker",
        Podman = "podman",
        /// A container of a pod, cleaned between runs. It shares the pod's network.
        Pod = "pod",
    }
}

crate::named_enum! {
    /// Something that a user may want to filter a task by.
    Label {
        /// Some failing tests could not be removed from the start tree.
        TestsVisible = "tests_visible",
        /// Some hidden tests belong in a file that the fix changes.
        TestsInSolutionFile = "tests_in_solution_file",
        /// A dependency or the toolchain holds a copy of the fixed code.
        AnswerInDependency = "answer_in_dependency",
        /// The judges find the statement clear.
        Clear = "clear",
        /// They do not, or did not answer.
        Unclear = "unclear",
        /// It is clear, and has none of B1 to B11.
        Clean = "A",
        /// A right fix can fail tests.
        NarrowTests = "B1",
        /// The tests need names that the fix introduces and only the interface section gives.
        HiddenNames = "B2",
        /// Needed facts are behind a URL.
        BehindUrl = "B3",
        Ambiguous = "B4",
        /// The fix has changes that the tests do not need, in files of their own.
        UnrelatedChanges = "B5",
        /// It needs knowledge that is in neither statement nor repository.
        OutsideKnowledge = "B6",
        /// Tests sit inside the solution's files.
        InlineTests = "B7",
        NeedsImage = "B8",
        NotEnglish = "B9",
        /// The hidden tests change only data.
        OnlyFixtures = "B10",
        SeveralIssues = "B11",
        /// The tests pass with a part of the fix left out.
        WeakTests = "weak_tests",
        /// The statement, or the text that it was made from, overlaps with the fix.
        SolutionLeak = "solution_leak",
        /// The issue may have been edited since the fix.
        UncheckedEdits = "unchecked_edits",
    }
}

impl Label {
    /// B1 to B11.
    pub fn is_defect(self) -> bool {
        self.name().starts_with('B')
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub environment: EnvironmentId,
    pub origin: Origin,
    /// What the agent gets.
    pub start: TreeId,
    /// `start` with the fix.
    pub solved: TreeId,
    /// `start` with the hidden tests.
    pub tested: TreeId,
    /// The one commit of the agent's repository.
    pub base_commit: String,
    pub fail_to_pass: BTreeSet<TestId>,
    /// `FAIL_TO_PASS` and `PASS_TO_PASS` together. Tasks share it, so the store keeps it apart.
    #[serde(skip)]
    pub listed: Arc<BTreeSet<TestId>>,
    pub statement: String,
    pub labels: BTreeSet<Label>,
    pub confirmed: Confirmation,
    /// How the first few tests of `fail_to_pass` failed.
    pub evidence: BTreeMap<TestId, Failure>,
    /// Where those are written.
    #[serde(default)]
    pub sites: BTreeMap<TestId, Site>,
    /// Why `verify` found it unsound. Such a task is not exported.
    pub set_aside: Option<String>,
    /// How long the run of its gold patch took.
    #[serde(default)]
    pub grading_seconds: f64,
    /// The last section of `statement`, if it has one on new names.
    #[serde(default)]
    pub interface: String,
    #[serde(default)]
    pub statement_source: Voice,
    #[serde(default)]
    pub change: Option<Change>,
    /// `None` where it is that of the environment.
    #[serde(default)]
    pub suite: Option<Suite>,
    /// The first of these is in `statement`.
    #[serde(default)]
    pub written: Vec<Written>,
    /// What `statement` said before a model wrote it.
    #[serde(default)]
    pub plain: Option<String>,
    #[serde(default)]
    pub judgement: Option<Judgement>,
    #[serde(default)]
    pub parts: Vec<Part>,
    /// For `ripple`: how many files' borders lie between the nearest failing test and the edit.
    #[serde(default)]
    pub distance: Option<usize>,
    #[serde(default)]
    pub hollow: Option<Hollow>,
    /// `None` for a task of a version that did not record it.
    #[serde(default)]
    pub isolation: Option<Isolation>,
    /// By model. The store counts them from the attempts.
    #[serde(skip)]
    pub scores: BTreeMap<String, Score>,
}

/// What grading knows of the tests of a solved tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    pub paths: Paths,
    /// The files that hold tests and are no source.
    pub test_files: BTreeSet<String>,
    /// Whether examples in documentation run as tests.
    pub with_examples: bool,
    /// Without its tests.
    pub baseline: Baseline,
    /// The listed tests that do not get to run without the fix.
    pub not_loaded: BTreeSet<TestId>,
    /// The names of hidden tests that no statement may hold.
    pub hidden_names: BTreeSet<String>,
}

/// The state of a repository that a task was made from.
pub struct Provenance<'a> {
    pub name: &'a str,
    pub commit: Option<&'a str>,
    pub version: Option<&'a str>,
    pub license: Option<&'a str>,
    /// For a real fix, that of the fix, since that is what a model can have seen.
    pub time: u64,
}

impl Task {
    /// `shared` is that of its environment, which for a task from history is of another commit.
    pub fn repository<'a>(&'a self, shared: &'a Repository) -> Provenance<'a> {
        let own = self.change.as_ref().filter(|_| self.origin.family == Family::History);
        Provenance {
            name: &shared.name,
            commit: own.map_or(shared.commit.as_deref(), |it| Some(&it.parent)),
            version: own.map_or(&shared.version, |it| &it.version).as_deref(),
            license: own.map_or(&shared.license, |it| &it.license).as_deref(),
            time: self.change.as_ref().map_or(shared.time, |it| it.time),
        }
    }

    /// The statement without its interface section.
    pub fn told(&self) -> &str {
        Statement::text_of(&self.statement, &self.interface)
    }

    /// Every statement, with its interface section. The first is `statement`.
    pub fn statements(&self) -> impl Iterator<Item = String> {
        let others = self.written.iter().skip(1).map(|it| self.with_interface(&it.text));
        [self.statement.clone()].into_iter().chain(others)
    }

    fn with_interface(&self, text: &str) -> String {
        Statement { interface: self.interface.clone(), ..text.to_owned().into() }.whole()
    }

    /// A judgement of the statement that it replaces lapses.
    pub fn add_written(&mut self, written: Written) {
        self.plain = self.plain.take().or_else(|| Some(self.told().to_owned()));
        let at = self.written.partition_point(|it| it.number < written.number);
        if at == 0 {
            self.set_judgement(None);
            (self.statement, self.statement_source) =
                (self.with_interface(&written.text), Voice::Model);
        }
        self.written.insert(at, written);
    }

    /// Takes the earlier judgement's labels away, and adds those of this one.
    pub fn set_judgement(&mut self, judgement: Option<Judgement>) {
        if let Some(earlier) = std::mem::replace(&mut self.judgement, judgement) {
            self.labels = &self.labels - &earlier.labels;
        }
        if let Some(judgement) = &mut self.judgement {
            judgement.labels = &judgement.labels - &self.labels;
            self.labels.extend(&judgement.labels);
            if self.labels.iter().any(|it| it.is_defect()) {
                judgement.labels.remove(&Label::Clean);
                self.labels.remove(&Label::Clean);
            }
        }
    }

    pub fn pass_to_pass(&self) -> impl Iterator<Item = &TestId> {
        self.listed.difference(&self.fail_to_pass)
    }
}

impl TaskId {
    /// Lower case, so that it can be part of a container's name.
    pub fn of(repository: &str, [start, solved, tested]: [&TreeId; 3]) -> Self {
        let hash = digest([&start.0, &solved.0, &tested.0]);
        Self(format!("{}-{}", repository.replace('/', "__").to_lowercase(), &hash[..16]))
    }
}
