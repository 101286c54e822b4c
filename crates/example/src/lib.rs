//! Turns a failing test into the script that a user would write to show the same bug.
//!
//! [`walk`] follows the test to the check that fails, and gives a draft: plain steps, of which most
//! are not needed. [`Search`] runs drafts on both trees, and keeps the fewest steps that still tell
//! the trees apart. What is read from a test is only ever a guess, and the runs decide.

mod bindings;
mod claim;
mod code;
mod command;
mod defined_names;
mod dialect;
mod draft;
mod evidence;
mod go;
mod java;
mod javascript;
mod names;
mod one_file;
pub mod output;
mod pattern;
mod plain;
mod project;
mod python;
mod rust;
mod search;
mod step;
mod table;
mod test_commands;
mod unroll;
mod walk;

pub use self::code::indented;
pub use self::command::{COMMENT_MARKS, as_printed};
pub use self::defined_names::DefinedNames;
pub use self::project::{FailingTest, Project, Vocabulary};
pub use self::search::{Search, may_find};

#[cfg(test)]
mod tests;
