//! The real binary, on tiny real repositories, in real sandboxes. Set-up needs the network.

#![allow(clippy::unwrap_used)]

mod api;
mod attempt;
mod injection;
mod library;
mod project;
mod server;

mod bad_input;
mod cargo_grading;
mod cheats;
mod containment;
mod crashes;
mod curation;
mod data_files;
mod episodes;
mod export;
mod extending;
mod fast_path;
mod faults;
mod features;
mod github;
mod harder;
mod history;
mod identity;
mod languages;
mod leaks;
mod machine;
mod main_job;
mod merge;
mod model_bugs;
mod model_server;
mod model_setup;
mod model_statements;
mod patches;
mod predictions;
mod pytest_grading;
mod releases;
mod replicas;
mod right_fixes;
mod rollout;
mod serve;
mod set_up;
mod statements;
mod workspace;
mod written_tests;
