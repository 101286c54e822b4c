//! Scans a repository, a layer or a text for the answer to a task.

mod answer;
mod copies;
mod repository;

pub use answer::Answer;
pub use copies::Project;
pub use repository::scan_repository;
