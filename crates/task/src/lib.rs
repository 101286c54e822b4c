//! The nouns of swemill as plain types, with no I/O.

mod assignment;
mod attempt;
mod audit;
mod baseline;
mod change;
mod coverage;
mod curation;
mod detail;
mod effort;
mod environment;
mod event;
mod example;
mod hidden_checks;
mod id;
mod interrupt;
mod judgement;
mod label;
pub mod limits;
mod model;
mod mutant;
mod origin;
pub mod path;
mod permits;
mod recipe;
mod rejection;
mod report;
mod score;
mod selection;
mod service;
mod shard;
mod statement;
mod task;
mod timeouts;
mod tree;
mod verdict;

pub use assignment::{Assignment, TestTargets};
pub use attempt::{Attempt, Call, CallResult, Speaker, Tokens, Turn};
pub use audit::{Audit, Mismatch, Route, Trail};
pub use baseline::{Baseline, BaselineTest, Clock, Conditions, Instability};
pub use change::{Change, Landing};
pub use coverage::{Coverage, Group, Reach, Region, Role};
pub use curation::{Curation, KEPT, Mark, label_name};
pub use detail::{Detail, Feature, Hollow, Part};
pub use effort::{Effort, Horizon};
pub use environment::{Base, BaseImage, Environment, LayerCopy, Layers, Lock, Repository};
pub use event::{Activity, Event, Events, Note};
pub use example::{Claim, Example, ExampleKind, Relation, Script, ScriptRun, ScriptRunner};
pub use hidden_checks::{
    CHECKS_VERSION, CopiedTest, CopyEdit, CopyGroup, CopyPlace, HiddenChecks, NearMisses, Piece,
    Purpose, TestCopy,
};
pub use id::{
    AttemptId, BlobId, CandidateId, EnvironmentId, LayerId, TaskId, TestId, TreeId, digest,
};
pub use interrupt::{Interrupted, check_interrupt, despite_interrupt, interrupt};
pub use judgement::{Category, Combine, Difficulty, Judgement, Vote};
pub use label::Label;
pub use model::{Ending, ModelStage, Reply, Usage};
pub use mutant::{Failures, Mutant, Screening};
pub use origin::{FamilyName, Origin, module_name};
pub use permits::Permits;
pub use recipe::{Layout, Limits, Lines, Paths, Recipe, START_SERVICES, TestCommand, glob_set};
pub use rejection::{Gated, Rejected, Rejection, Stage, Stop};
pub use report::{Failure, Limit, Outcome, Report, Site, TestResult, some_of};
pub use score::{Band, Score, pass_rates};
pub use selection::{Patience, Selection, Survey};
pub use service::{Service, ServiceKind};
pub use shard::Shard;
pub use statement::{Problem, Statement, StatementDetail, Voice, Written, title_of};
pub use task::{
    Confirmation, Isolation, Proof, Provenance, Renewal, Review, SetAside, SetAsideBy, Suite, Task,
    Tests,
};
pub use timeouts::Timeouts;
pub use tree::{Blobs, File, InMemory, Mode, Tree, Trees};
pub use verdict::{Flag, FlagKind, Grade, Shortfall, Verdict};

/// An error that is the caller's to mend. The command line exits with 2 for it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadInput(pub String);

/// Takes a lock, also after a thread has panicked with it: one failed job must not fail all later ones.
pub fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// `1 task`, `2 tasks`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Returns early with a [`BadInput`] error, formatted like `format!`.
#[macro_export]
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::BadInput(format!($($message)*)).into())
    };
}

/// Declares an enum whose variants have one name each, in JSON and on screen alike.
macro_rules! named_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::BadInput;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let found = Self::ALL.iter().find(|v| v.name().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| {
                    let names: Vec<_> = Self::ALL.iter().map(|v| v.name()).collect();
                    $crate::BadInput(format!("`{text}` is not one of: {}", names.join(", ")))
                })
            }
        }
    };
}
pub(crate) use named_enum;
