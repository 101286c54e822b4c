//! The workspace: SQLite, git objects and logs. The only owner of their format.

mod attempts;
mod audits;
mod bundles;
mod cache;
mod changes;
mod checkout;
mod commit_files;
mod database;
mod decisions;
mod derived;
mod durable;
mod format;
mod funnel;
mod gc;
mod git;
mod history;
mod import;
pub mod license;
mod loose;
mod merge;
mod objects;
mod pages;
mod patch;
mod remote;
mod replies;
mod scratch;
mod splits;
mod summaries;
mod tasks;
mod transfer;
mod workspace;
mod worktree;

pub use self::splits::Splits;
pub use self::summaries::{Summary, Unwritten};
pub use crate::pages::{page_text, pages};
pub use audits::Audits;
pub use bundles::bundles;
pub use cache::Cache;
pub use changes::Decided;
pub use checkout::{FILE_TIME, commit_of, git_settings, history_fault, write_files};
pub use database::Database;
pub use derived::is_derived;
pub use durable::{sync_file_system, sync_folder};
pub use funnel::Funnel;
pub use gc::Freed;
pub use git::git_version;
pub use history::{Commit, Difference, History};
pub use import::{Imported, import, name_of_url};
pub use loose::{loose, loose_path};
pub use merge::Part;
pub use objects::Objects;
pub use patch::{Applied, TaskPatches};
pub use remote::redacted;
pub use scratch::{
    Scratch, ScratchArea, copy_entry, copy_tree, folder_bytes, free_bytes, mark_deleted,
    remove_tree, write_atomically,
};
pub use workspace::Workspace;
pub use worktree::Worktree;
