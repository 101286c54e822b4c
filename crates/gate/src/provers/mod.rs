//! Provers run a proposal's tests, and give the evidence that the checks work on.

mod assisted;
mod cold;
mod paired;
mod prover;
mod removed;
mod selected;
mod tryout;

pub use self::assisted::Assisted;
pub use self::cold::{Cold, label};
pub use self::paired::Paired;
pub use self::prover::Prover;
pub use self::selected::{Selected, Step, Way};
pub use self::tryout::try_out;
