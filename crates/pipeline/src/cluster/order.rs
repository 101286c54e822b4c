//! What a pod is asked, and what it answers.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use swemill_grader::Submission;
use swemill_model::Delegation;
use swemill_task::{
    Attempt, BaseImage, CandidateId, Confirmation, FamilyName, Grade, Label, Mismatch, Mutant,
    Recipe, Rejected, Renewal, Repository, Shard, Task, TaskId, TestId, Trail, TreeId, Turn,
    digest,
};

use crate::config::Config;
use crate::mix::{Extent, Mix};
use crate::prepared::{Key, Taken};
use crate::proposed_checks::ProposedChecks;
use crate::statements::{StatementOptions, Statements};

/// What one pod does. It finds the records that it needs in the archive at `input`.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub input: String,
    pub models: Delegation,
    #[serde(flatten)]
    pub duty: Duty,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "duty")]
pub enum Duty {
    /// Sets a repository up, and makes its tasks of every family that is not divided among pods.
    Repository(Box<RepositoryOrder>),
    /// `position` is that of the first in the order of all.
    Candidates {
        family: FamilyName,
        confirm: Confirmation,
        difficulty: Option<swemill_task::Difficulty>,
        position: usize,
        items: Vec<Mutant>,
    },
    Checks {
        items: Vec<(TaskId, Request)>,
        stops_early: bool,
    },
    /// A model's statements and inputs for checks. Each task comes with whether it has attempts.
    Writing {
        items: Vec<(TaskId, bool)>,
        options: StatementOptions,
    },
    /// Each task comes with the number of its attempt.
    Attempts {
        items: Vec<(TaskId, usize)>,
        without_tools: bool,
        time: Duration,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RepositoryOrder {
    pub config: Config,
    pub base: BaseImage,
    pub origin: Origin,
    pub recipe: Option<Recipe>,
    pub pull_requests: Vec<u64>,
    pub shard: Shard,
    pub extent: Extent,
    /// The keys of earlier pods' results, whose environments and decisions it takes.
    pub helpers: Vec<String>,
}

/// A task, after a model's work on it.
#[derive(Serialize, Deserialize)]
pub struct Rewritten {
    pub id: TaskId,
    pub renewal: Renewal,
    pub labels: BTreeSet<Label>,
    pub statements: Option<Statements>,
    pub proposed_checks: Option<ProposedChecks>,
}

/// An attempt, or why it is not finished.
pub type Attempted = Result<(Attempt, Vec<Turn>), Rejected>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Origin {
    /// The pod clones it.
    Url { url: String, rev: Option<String> },
    /// The input has its tree, and perhaps its history.
    Sent { tree: TreeId, repository: Repository, folder: Option<String> },
}

/// The folder of an input that holds a repository's history.
pub const HISTORY: &str = "history.git";

/// What is to be done with a task.
#[derive(Clone, Serialize, Deserialize)]
pub enum Request {
    Patch(String),
    Gold,
    Empty,
    Verify,
}

impl Request {
    pub fn grade(submission: Submission<'_>) -> Self {
        match submission {
            Submission::Patch(patch) => Self::Patch(patch.to_owned()),
            Submission::Gold => Self::Gold,
            Submission::Empty => Self::Empty,
        }
    }

    /// `None` for [`Self::Verify`].
    pub fn submission(&self) -> Option<Submission<'_>> {
        match self {
            Self::Patch(patch) => Some(Submission::Patch(patch)),
            Self::Gold => Some(Submission::Gold),
            Self::Empty => Some(Submission::Empty),
            Self::Verify => None,
        }
    }

    pub fn key(&self, task: &TaskId) -> String {
        match self {
            Self::Patch(patch) => digest([task.as_str(), "patch", patch]),
            Self::Gold => digest([task.as_str(), "gold"]),
            Self::Empty => digest([task.as_str(), "empty"]),
            Self::Verify => digest([task.as_str(), "verify"]),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Checked {
    Graded(Box<Grade>),
    /// With the task's checks and statements, or else why it is unsound.
    Verified(Result<Box<Renewal>, String>),
    /// It says nothing of the patch or the task.
    Failed(String),
}

/// What a repository's pod has to say.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Made {
        repo: String,
        mix: Box<Mix>,
        tasks: Vec<TaskId>,
        /// What a helper has decided.
        prepared: Vec<PreparedEntry>,
    },
    /// The repository's fault, or the user's. `root` is the workspace that the message names.
    Failed { error: String, is_bad_input: bool, root: String },
}

#[derive(Serialize, Deserialize)]
pub struct PreparedEntry {
    pub key: Key,
    pub taken: Taken,
    /// The tests that its task and those after it list. A task is written without them.
    pub listed: Option<Arc<BTreeSet<TestId>>>,
}

impl PreparedEntry {
    pub fn pack(all: Vec<(Key, Taken)>) -> Vec<Self> {
        let mut last = Arc::default();
        let pack = |(key, taken): (Key, Taken)| {
            let own = taken.0.as_ref().ok().map(|it| it.tests.listed.clone());
            let listed = own.filter(|it| *it != std::mem::replace(&mut last, it.clone()));
            Self { key, taken, listed }
        };
        all.into_iter().map(pack).collect()
    }

    pub fn unpack(all: Vec<Self>) -> impl Iterator<Item = (Key, Taken)> {
        let mut last = Arc::default();
        all.into_iter().map(move |Self { key, mut taken, listed }| {
            last = listed.unwrap_or(Arc::clone(&last));
            taken.0.iter_mut().for_each(|it| it.tests.listed = Arc::clone(&last));
            (key, taken)
        })
    }
}

/// A line of a shard's result.
#[derive(Serialize, Deserialize)]
pub enum Line {
    /// It comes first.
    Doubted(Vec<Mismatch>),
    /// The tests that the tasks after it list.
    Listed(Arc<BTreeSet<TestId>>),
    Decided(CandidateId, Box<Result<Task, Rejected>>, Option<Trail>),
}
