//! The `history` family: the changes that were merged into a repository, each as a fix and its tests,
//! in an environment that serves its commit.

mod changes;
mod environments;
mod family;
mod find;
mod graph;
mod inline;
mod messages;
mod pair;
mod split;

pub use self::changes::{Absent, Changes};
pub use self::family::HISTORY;
pub use self::find::Found;
pub(crate) use self::pair::origin;
pub use self::split::Split;
