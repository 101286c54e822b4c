//! The one way from a proposal to a task: a prover gives evidence, the checks run, and [`accept`]
//! makes the task. `verify` and `import` replay the checks.

mod accept;
mod answer;
mod check;
pub mod checks;
mod context;
mod draft;
mod evidence;
mod failures;
mod fast;
mod gates;
mod image_scan;
mod machine;
pub mod pool;
mod proposal;
mod provers;
mod replay;
mod screen;

pub use self::accept::accept;
pub use self::check::{Check, Phase};
pub use self::checks::CHECKS;
pub use self::checks::held_out::proposed::{ProposedInputs, variable_tests, with_proposed};
pub use self::context::Context;
pub use self::draft::{Draft, Occasion};
pub use self::evidence::Evidence;
pub use self::fast::Fast;
pub use self::gates::{Gate, Gates};
pub use self::machine::{LayerScan, Machine, NoSandbox};
pub use self::proposal::{Changes, Expects, Pair, Proposal, Removal, Tryout};
pub use self::provers::{Assisted, Cold, Paired, Prover, Selected, Step, Way, label, try_out};
pub use self::replay::{adopt, check_import, edit, verify};
pub use self::screen::Screener;

#[cfg(test)]
mod tests;
