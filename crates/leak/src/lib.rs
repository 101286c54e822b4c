//! Scans a repository, a layer or a text for the answer to a task.

mod answer;
mod archives;
mod copies;
mod layer;
mod repository;
mod tree;

pub use answer::Answer;
pub use copies::Project;
pub use layer::{find_product, holds_answer};
pub use repository::scan_repository;
pub use tree::Texts;
