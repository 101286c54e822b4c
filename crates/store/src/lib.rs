//! The workspace: SQLite, git objects and logs. The only owner of their format.

mod audits;
mod cache;
mod changes;
mod checkout;
mod commit_files;
mod database;
mod derived;
mod funnel;
mod gc;
mod git;
mod history;
mod import;
pub mod license;
mod objects;
mod patch;
mod remote;
mod scratch;
mod transfer;
mod workspace;

pub use audits::Audits;
pub use cache::Cache;
pub use changes::Decided;
pub use checkout::{FILE_TIME, commit_of, git_settings, history_fault, write_files};
pub use database::Database;
pub use derived::is_derived;
pub use funnel::Funnel;
pub use gc::Freed;
pub use git::git_version;
pub use history::{Commit, Difference, History};
pub use import::{Imported, import};
pub use objects::Objects;
pub use patch::{Applied, TaskPatches};
pub use remote::redacted;
pub use scratch::{Scratch, ScratchArea, folder_bytes, free_bytes, remove_tree, write_atomically};
pub use transfer::{loose, loose_path};
pub use workspace::Workspace;
