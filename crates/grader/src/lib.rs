//! Grades a patch: restore the tests, run them, judge. The command line, the server, pods and
//! exported images all call [`grade`].

mod cache;
mod container;
mod control;
mod exported;
mod grade;
mod grader;
mod judge;
mod placement;
mod sites;
mod spec;
mod written_tests;

pub use self::cache::{NoCache, RunCache};
pub use self::container::{OBJECTS_FOLDER, inventory_file};
pub use self::control::{Control, GoldFails};
pub use self::exported::{ExportedSpec, Setting};
pub use self::grade::grade;
pub use self::grader::{GradeOptions, Grader, Submission};
pub use self::judge::{explain, rounded};
pub use self::placement::{CopyResult, CopyResults, Member, Placement, TOLERATED};
pub use self::sites::Sites;
pub use self::spec::{GradeSpec, GradedRun};
pub use self::written_tests::WrittenTests;

#[cfg(test)]
mod tests;
