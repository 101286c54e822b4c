//! Makes patches between trees and applies them, whole or not at all.

mod apply;
mod hunks;
mod make;
mod names;
mod parse;
mod stage;

pub use self::apply::Applied;
pub use self::make::TaskPatches;

#[cfg(test)]
mod tests;
