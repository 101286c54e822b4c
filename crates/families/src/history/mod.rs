//! The `history` family: the changes that were merged into a repository, each as a fix and its tests,
//! in an environment that serves its commit. The `release` family takes several in a row as one.

mod changelog;
mod changes;
mod entries;
mod environments;
mod family;
mod find;
mod graph;
mod inline;
mod messages;
mod pair;
mod releases;
mod split;

pub(crate) use self::changelog::is_changelog;
pub(crate) use self::changes::candidates;
pub use self::changes::{Absent, Changes};
pub use self::family::{HISTORY, RELEASE};
pub use self::find::Found;
pub(crate) use self::pair::origin;
pub use self::split::Split;
