//! Restores tests, runs them and reads the report. Validation and grading share all of it.

mod abilities;
mod cargo;
pub mod instrumented;
mod narrow;
mod pytest;
mod reported;
mod restore;
mod run;
mod runner;
mod runners;
mod shell;
mod suite;
mod test_only;

pub use self::abilities::{Abilities, FastPath, Parts, Reuse};
pub use self::cargo::DOCTESTS;
pub use self::cargo::modules::test_only_files;
pub use self::instrumented::{Reached, Trace};
pub use self::narrow::narrow;
pub use self::pytest::{Regions, warm};
pub use self::reported::REPORTS;
pub use self::reported::failure::{plain, telling_part};
use self::restore::Rule;
pub use self::restore::{Restoration, Restored, discarded, is_test_data};
use self::run::Attempt;
pub use self::run::{CLOCK_LIBRARY, ONLY_TEST_FILES, Run, TestPlan, Warmth, clock_variables};
use self::runner::{Part, Runner};
pub use self::runners::{abilities, check_runner, locate, parts, runner_names};
pub use self::shell::{
    END_OF_ANSWER, Ended, Resident, Shell, Step, quote, start_folder, tail, words,
};
pub use self::suite::{guarded, run_tests};
pub use self::test_only::test_only_code;

/// Changes whenever the same tree could get another result, so that cached runs lapse.
pub const REVISION: &str = "11";
