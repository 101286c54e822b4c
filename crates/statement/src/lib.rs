//! Writes a task's statement, which says what a user does, expects and sees, and has it judged.

mod documentation;
mod examples;
mod interface;
pub mod issue;
pub mod judge;
pub mod labels;
mod markdown;
mod method;
mod published;
mod real;
mod redact;
pub mod release;
pub mod report;
mod reproduction;
pub mod request;
pub mod requirements;
pub mod test_request;

pub use self::examples::HiddenTest;
pub use self::interface::CONSTRUCTORS;
pub use self::published::labels_of_patches;
pub use self::real::{Fix, Told, retell};
