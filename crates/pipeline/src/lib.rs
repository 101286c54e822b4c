//! Schedules the work of each command. It takes its choices as values, and tells of its progress by
//! typed events.

mod attempts;
mod base;
pub mod cluster;
mod config;
mod decision_log;
mod editing;
mod estimate;
mod grading;
mod judging;
mod label;
mod mix;
mod prepared;
mod proposed_checks;
mod records;
mod regrading;
mod relocate;
mod round;
mod run;
mod scheduler;
mod setup;
mod source;
mod statements;
mod tasks_file;
mod venue;
mod verify;
mod watch;

pub use self::attempts::attempt_all;
pub use self::config::{Config, Registry};
pub use self::editing::edit_statement;
pub use self::estimate::{Estimate, estimate};
pub use self::grading::{Attempt, grade_all};
pub use self::judging::{case_of, is_waiting, judge_all};
pub use self::label::label_all;
pub use self::mix::Mix;
pub use self::proposed_checks::ProposedChecks;
pub use self::regrading::regrade;
pub use self::relocate::{Imported, Relocator};
pub use self::run::{Outcome, run};
pub use self::setup::{base_image, set_up};
pub use self::source::Source;
pub use self::statements::{StatementOptions, Statements};
pub use self::tasks_file::refresh_tasks_file;
pub use self::venue::{ClusterOptions, Resources, Venue};
pub use self::verify::{Finding, ImageScan, upgrade, verify_all};
