//! Rule-made edits: the bugs of `mutate`, and the near misses of a gold patch.

mod classes;
mod expressions;
mod layout;
mod literals;
mod mutators;
mod scope;
mod statements;

pub use self::mutators::{MUTATORS, NAME, Weighted, mutants_near, mutants_of};
