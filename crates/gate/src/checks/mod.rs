//! The checks that every task passes, and those that a family can add.

mod difficulty;
pub(crate) mod example;
mod gold;
pub(crate) mod held_out;
mod hide;
mod hide_data;
mod hunks;
pub(crate) mod leak;
pub(crate) mod near_misses;
mod parts;
mod patches;
mod repeat;
mod written_tests;

pub use self::difficulty::HasDifficulty;
pub use self::hunks::HunksNeeded;
pub use self::written_tests::ask_for_tests;
use crate::check::Check;

/// They run on every new task, and again for `verify` and `import`.
pub const CHECKS: &[&dyn Check] = &[
    &held_out::HasInputs,
    &repeat::FailuresRepeat::Early,
    &hide::HideTests,
    &patches::PatchesApply,
    &leak::NoLeak,
    &gold::GoldResolves,
    &parts::PartsMatter,
    &written_tests::OnlyGoodTestsEarn,
    &example::ExampleRuns,
    &held_out::HeldOut,
    &repeat::FailuresRepeat::Late,
    &near_misses::TestStrength,
];
