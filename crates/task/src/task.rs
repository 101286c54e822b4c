//! An accepted candidate.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{
    Assignment, Baseline, Curation, Detail, EnvironmentId, Failure, HiddenChecks, Judgement, Label,
    Origin, Paths, Problem, Repository, Score, Site, TaskId, TestId, TestTargets, TreeId, Trees,
    Voice, Written, digest,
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
        /// A container of a pod, cleaned between runs. It shares the pod's loopback interface.
        Pod = "pod",
    }
}

crate::named_enum! {
    /// Who took a task out of use.
    SetAsideBy {
        /// The task stays out until `verify` finds it sound.
        Verify = "verify",
        /// The runs that the task rests on are in doubt. Deciding its candidate again takes it back.
        Audit = "audit",
    }
}

/// A record holds the fields of all the parts side by side.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub environment: EnvironmentId,
    pub origin: Origin,
    /// The one commit of the agent's repository.
    pub base_commit: String,
    #[serde(flatten)]
    pub trees: Trees<TreeId>,
    #[serde(flatten)]
    pub tests: Tests,
    #[serde(flatten)]
    pub problem: Problem,
    #[serde(flatten)]
    pub proof: Proof,
    #[serde(flatten)]
    pub detail: Detail,
    #[serde(flatten)]
    pub review: Review,
}

/// The tests that a patch has to pass.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tests {
    pub fail_to_pass: BTreeSet<TestId>,
    /// `FAIL_TO_PASS` and `PASS_TO_PASS` together. Tasks share it, so the store keeps it apart.
    #[serde(skip)]
    pub listed: Arc<BTreeSet<TestId>>,
    /// `None` for a task that has the default suite of its environment.
    pub suite: Option<Suite>,
    #[serde(default)]
    pub checks: HiddenChecks,
}

impl Tests {
    /// Whether the agent is to write tests, and not source.
    pub fn are_to_be_written(&self) -> bool {
        self.targets().is_some()
    }

    /// What those tests are run on.
    pub fn targets(&self) -> Option<&TestTargets> {
        match &self.suite.as_ref()?.assignment {
            Assignment::Source => None,
            Assignment::Tests(targets) => Some(targets),
        }
    }

    pub fn pass_to_pass(&self) -> impl Iterator<Item = &TestId> {
        self.listed.difference(&self.fail_to_pass)
    }
}

/// What grading knows of the tests of a solved tree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Suite {
    pub paths: Paths,
    /// The files that hold tests and are no source, and the code that only tests use. A name that ends
    /// in a slash stands for each file directly in that folder.
    pub test_files: BTreeSet<String>,
    /// Whether examples in documentation run as tests.
    pub with_examples: bool,
    /// Without its tests.
    pub baseline: Baseline,
    /// The listed tests that do not get to run without the fix.
    pub not_loaded: BTreeSet<TestId>,
    /// The names of hidden tests that no statement may hold.
    pub hidden_names: BTreeSet<String>,
    /// For a statement that lists several changes, the tests of `FAIL_TO_PASS` that each makes pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<BTreeSet<TestId>>,
    #[serde(default, skip_serializing_if = "Assignment::is_source")]
    pub assignment: Assignment,
}

/// What the gate saw when it accepted a task.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proof {
    pub confirmed: Confirmation,
    pub isolation: Isolation,
    /// How the first few tests of `FAIL_TO_PASS` failed.
    pub evidence: BTreeMap<TestId, Failure>,
    /// Where those tests are written.
    pub sites: BTreeMap<TestId, Site>,
    /// How long the run of the gold patch took.
    pub grading_seconds: f64,
    /// How many lines that patch adds and removes. The first release did not keep it.
    #[serde(default)]
    pub fix_lines: Option<usize>,
}

impl Proof {
    /// The evidence, with where each of those tests is written.
    pub fn failures(&self) -> Vec<(Site, Failure)> {
        let placed = |(id, failure): (&TestId, &Failure)| {
            Some((self.sites.get(id)?.clone(), failure.clone()))
        };
        self.evidence.iter().filter_map(placed).collect()
    }
}

/// What checks, judges and attempts have found out about a task.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Review {
    pub labels: BTreeSet<Label>,
    /// A task that is set aside is neither exported nor served.
    pub set_aside: Option<SetAside>,
    pub judgement: Option<Judgement>,
    #[serde(default, skip_serializing_if = "Curation::is_empty")]
    pub curation: Curation,
    /// By model. The store counts them from the attempts.
    #[serde(skip)]
    pub scores: BTreeMap<String, Score>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SetAside {
    pub by: SetAsideBy,
    pub reason: String,
}

impl Review {
    /// Why the task is out of use, if it is: it is unsound, or the user has dropped it.
    pub fn set_aside_for(&self) -> Option<&str> {
        self.unsound_for().or(self.curation.dropped())
    }

    pub fn unsound_for(&self) -> Option<&str> {
        self.set_aside.as_ref().map(|it| &*it.reason)
    }

    /// swemill's labels, and then the user's.
    pub fn label_names(&self) -> Vec<String> {
        let own = Vec::from_iter(self.labels.iter().map(|it| it.name()));
        let given = self.curation.labels().filter(|it| !own.contains(it));
        own.iter().copied().chain(given).map(str::to_owned).collect()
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
}

/// The parts of a sound task that `verify` can have made again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Renewal {
    pub checks: HiddenChecks,
    pub problem: Problem,
}

/// The state of a repository that a task was made from.
pub struct Provenance<'a> {
    pub name: &'a str,
    pub commit: Option<&'a str>,
    pub version: Option<&'a str>,
    pub license: Option<&'a str>,
    /// For a real fix, the time of the fix, since that is what a model can have seen.
    pub time: u64,
}

impl Task {
    /// Whether its trees are those of a past commit, and not the environment's own.
    pub fn is_of_past_commit(&self) -> bool {
        self.detail.change().is_some() && self.tests.suite.is_some()
    }

    /// `shared` is the repository of its environment, which can be at another commit.
    pub fn repository<'a>(&'a self, shared: &'a Repository) -> Provenance<'a> {
        let own = self.detail.change().filter(|_| self.is_of_past_commit());
        Provenance {
            name: &shared.name,
            commit: own.map_or(shared.commit.as_deref(), |it| Some(&it.parent)),
            version: own.map_or(&shared.version, |it| &it.version).as_deref(),
            license: own.map_or(&shared.license, |it| &it.license).as_deref(),
            time: self.detail.change().map_or(shared.time, |it| it.time),
        }
    }

    /// A judgement of the statement that it replaces lapses.
    pub fn add_written(&mut self, written: Written) {
        if self.problem.add_written(written) {
            self.review.set_judgement(None);
        }
    }

    /// A judgement of a statement that is replaced lapses.
    pub fn renew(&mut self, Renewal { checks, problem }: Renewal) {
        self.tests.checks = checks;
        self.set_problem(problem);
        self.label_checks();
    }

    /// A user's edit stays, however late it was made.
    pub fn set_problem(&mut self, problem: Problem) {
        if self.problem.source == Voice::User {
            return;
        } else if problem.statement != self.problem.statement {
            self.review.set_judgement(None);
        }
        self.problem = problem;
    }

    /// For a task that has been proved or imported again: keeps what `verify`, judges and models
    /// have added to the stored one.
    pub fn keep_review_of(&mut self, stored: Task) {
        let Review { mut labels, set_aside, judgement, curation, .. } = stored.review;
        let has_later_edit = self.review.curation.is_edited_after(&curation);
        self.review.curation.join(curation);
        self.review.set_aside =
            set_aside.filter(|it| it.by != SetAsideBy::Audit).or(self.review.set_aside.take());
        // This label is the only one that describes the environment.
        labels.remove(&Label::AnswerInDependency);
        let Problem { written, examples, statement_detail, .. } = &stored.problem;
        let is_worked_on = judgement.is_some()
            || !written.is_empty()
            || !examples.is_empty() && self.problem.examples.is_empty()
            || *statement_detail != Default::default();
        if stored.problem.source == Voice::User && !has_later_edit
            || is_worked_on && self.problem.source != Voice::User
        {
            // A judgement and its labels hold only for the statement that was judged.
            self.review.labels.retain(|it| *it == Label::AnswerInDependency);
            self.review.judgement = judgement;
            self.problem = stored.problem;
        }
        self.review.labels.extend(labels);
        // An older export of a task must not take its checks away, and nor may a statement that is kept.
        let is_shown = self.problem.statements().any(|it| self.tests.checks.are_shown_by(&it));
        if is_shown || stored.tests.checks.version > self.tests.checks.version {
            self.tests.checks = stored.tests.checks;
        }
        self.label_checks();
    }

    /// Takes what the user has decided about the same task in another workspace, where that is later.
    pub fn join_curation_of(&mut self, other: Task) {
        if other.review.curation.is_edited_after(&self.review.curation) {
            self.review.set_judgement(None);
            (self.problem, self.tests.checks) = (other.problem, other.tests.checks);
            self.label_checks();
        }
        self.review.curation.join(other.review.curation);
    }

    /// Gives it the label `old_checks`, or takes that away.
    pub fn label_checks(&mut self) {
        self.review.labels.remove(&Label::OldChecks);
        self.review.labels.extend((!self.tests.checks.is_current()).then_some(Label::OldChecks));
    }
}

impl Trees<TreeId> {
    /// The id of the task with these trees. It is in lower case, so that it can be part of a
    /// container's name.
    pub fn task_id(&self, repository: &str) -> TaskId {
        let hash = digest(self.all().map(TreeId::as_str));
        TaskId(format!("{}-{}", repository.replace('/', "__").to_lowercase(), &hash[..16]))
    }
}
