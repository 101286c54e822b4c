//! The reasons for which a candidate becomes no task, in the order of the stages that give them.

use serde::{Deserialize, Serialize};

crate::named_enum! {
    /// What a candidate has behind it once it is past the stage.
    Stage {
        Found = "found",
        Filtered = "filtered",
        Prepared = "prepared",
        Validated = "validated",
        Stated = "stated",
    }
}

macro_rules! rejections {
    ($($stage:ident: [$($variant:ident = $name:literal, $meaning:literal;)*])*) => {
        crate::named_enum! { Rejection { $($($variant = $name,)*)* } }

        impl Rejection {
            pub fn meaning(self) -> &'static str {
                match self { $($(Self::$variant => $meaning,)*)* }
            }

            pub fn stage(self) -> Stage {
                match self { $($(Self::$variant => Stage::$stage,)*)* }
            }
        }
    };
}

rejections! {
    Found: [
        NotInHistory = "not_in_history", "the pull request was not merged into this history";
        NoParent = "no_parent", "it is the first commit, or the edge of a shallow clone";
        BranchMerge = "branch_merge", "it merges a branch whose changes are taken one by one";
        NoSourceChange = "no_source_change", "it changes no source";
        NoTestChange = "no_test_change", "it changes no test";
    ]
    Filtered: [
        TooLarge = "too_large", "the fix is past --max-files or --max-lines";
        OtherDifficulty = "other_difficulty", "its estimate is not the one of --difficulty";
        License = "license", "its licence is not among those of --license";
    ]
    Prepared: [
        Conflict = "conflict", "the fix cannot be undone on this tree";
        NoEnvironment = "no_environment", "no environment runs its tests";
        NearDuplicate = "near_duplicate", "another task has the same code and the same failing tests";
        WorkerFailed = "worker_failed", "the pods that were given it alone kept failing";
        Pending = "pending", "the request waits for its answer in a batch file";
        OverBudget = "over_budget", "the budget does not cover the request";
        ModelFailed = "model_failed", "the model's server gave no answer";
        ContextOverflow = "context_overflow", "the request does not fit the model's context";
        CutOff = "cut_off", "the answer was cut off at its limit on tokens";
        NoAnswer = "no_answer", "the answer is empty, or lacks what was asked for";
        Unparsable = "unparsable", "the code in the answer does not parse";
        OutsideEntity = "outside_entity", "the answer changes code that it was not to change";
        CommentsOnBug = "comments_on_bug", "a comment or a name in the answer points at the bug";
        Unchanged = "unchanged", "the answer changes no code";
        OutOfSteps = "out_of_steps", "the model used up its steps";
    ]
    Validated: [
        NotReached = "not_reached", "no test reaches the edit";
        NoTestFails = "no_test_fails", "every stable test still passes";
        BuildFailed = "build_failed", "the code or a test file no longer builds or loads";
        NewWarning = "new_warning", "a compiler warning points at the edit";
        Timeout = "timeout", "the tests ran past their time limit";
        ResourceLimit = "resource_limit", "the tests ran past a limit on memory, disk or the like";
        MostlyBroken = "mostly_broken", "more than half of the tests fail";
        TestsNotRun = "tests_not_run", "a stable test is skipped or missing";
        Flaky = "flaky", "the failures did not repeat with another clock and seed";
        GoldFails = "gold_fails", "the grader does not resolve the gold patch";
        TooNear = "too_near", "a failure shows in the changed module, or names it";
        IdlePart = "idle_part", "one of its bugs has no symptom of its own";
        NoRewrite = "no_rewrite", "no harmless rewrite would expose a test that reads the source";
        Entangled = "entangled", "the rest of the project does not do without the feature";
        Duplicate = "duplicate", "an earlier candidate gave the same task";
        BadScript = "bad_script", "the script does not fail before the fix and pass after it";
    ]
    Stated: [
        NoStatement = "no_statement", "no example shows the bug without giving the answer";
        Leak = "leak", "the agent could read the answer";
        Unfair = "unfair", "most of its tests need what neither statement nor repository shows";
        FewEntries = "few_entries", "fewer than two of its entries make a test pass";
        NoHeldOutCheck = "no_held_out_check", "special-casing what the statement shows would pass";
        NoDecoy = "no_decoy", "no failing test has a copy that would expose a forged pass";
    ]
}

impl Rejection {
    /// Whether the model has yet to answer, so that a repeat asks again.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::OverBudget | Self::ModelFailed)
    }

    /// Whether a machine that cannot run the tests would give it too.
    pub fn can_be_the_machines(self) -> bool {
        matches!(
            self,
            Self::BuildFailed
                | Self::Timeout
                | Self::ResourceLimit
                | Self::MostlyBroken
                | Self::TestsNotRun
                | Self::Flaky
                | Self::GoldFails
                | Self::TooNear
                | Self::IdlePart
                | Self::NoRewrite
                | Self::Entangled
                | Self::NoStatement
                | Self::NoHeldOutCheck
                | Self::NoDecoy
                | Self::NoEnvironment
        )
    }

    pub fn because(self, detail: impl Into<String>) -> Rejected {
        Rejected { reason: self, detail: detail.into(), log: Vec::new(), part: None }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejected {
    pub reason: Rejection,
    pub detail: String,
    /// The output of the candidate's run, until it is written to a file.
    #[serde(skip)]
    pub log: Vec<u8>,
    /// The one of several bugs that is at fault, by its place among them.
    #[serde(skip)]
    pub part: Option<usize>,
}

impl Rejected {
    pub fn of_part(self, at: usize) -> Self {
        Self { part: Some(at), ..self }
    }

    /// A run in which all passes has nothing to tell.
    pub fn with_log(self, log: &[u8]) -> Self {
        let is_told = self.log.is_empty() && self.reason != Rejection::NoTestFails;
        if is_told { Self { log: log.to_vec(), ..self } } else { self }
    }
}

/// A value, or why a candidate gets no further. `?` passes on rejections and errors alike.
pub type Gated<T> = Result<T, Stop>;

#[derive(Debug)]
pub enum Stop {
    Rejected(Rejected),
    /// swemill could not do its job. This says nothing about the candidate.
    Fault(anyhow::Error),
}

impl Stop {
    /// Sets a fault apart from a decision.
    pub fn split<T>(gated: Gated<T>) -> anyhow::Result<Result<T, Rejected>> {
        match gated {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Rejected(rejected)) => Ok(Err(rejected)),
            Err(Self::Fault(error)) => Err(error),
        }
    }
}

impl From<Rejected> for Stop {
    fn from(rejected: Rejected) -> Self {
        Self::Rejected(rejected)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Fault(error.into())
    }
}

/// Passes a rejection on, as `?` does an error.
#[macro_export]
macro_rules! unless_rejected {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(rejected) => return Ok(Err(rejected)),
        }
    };
}
