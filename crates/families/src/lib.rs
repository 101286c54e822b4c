//! The families. Each proposes candidates, and none decides whether one is accepted.

mod bugs;
mod build;
mod candidate;
mod combine;
mod edits;
mod fairness;
mod family;
mod feature;
mod functions;
mod graph;
pub mod history;
mod inputs;
mod job;
pub mod mirror;
mod mutate;
mod options;
mod registry;
mod ripple;
mod sampling;
mod shipped;
mod telltale;
mod write_tests;

pub use self::bugs::Edits;
pub use self::candidate::{Candidate, Cost, Decision, Offer, Subject, Submit};
pub use self::family::{Decisions, Family, HistoryScope};
pub use self::inputs::{Base, Inputs, Quota};
pub use self::inputs::{Material, Registration};
pub use self::job::{Given, Job};
pub use self::mutate::mutations;
pub use self::options::{ChangeOptions, Options};
pub use self::registry::{FAMILIES, find};
