//! The fast path of the runners whose code is watched by probes: a call at the top of each function.
//! Where a language is compiled, the same place can hold edits behind a run-time switch.

mod instrument;
mod runner;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_task::{Blobs, Recipe, Site, TestId, Tree};

pub use self::instrument::{Function, Insert, Instrumented, functions};
pub(crate) use self::runner::{Example, MOST_NAMES, chosen, reached};
pub use self::runner::{Fault, InstrumentedRunner, Programs, Reached, Trace, WARM, trace, within};
use crate::{FastPath, abilities, cargo, reported};

/// `sites` says where the stable tests are written in `solved`, and `listed` which of them pass.
pub fn open(
    recipe: &Recipe,
    solved: &Tree,
    blobs: &dyn Blobs,
    sites: &BTreeMap<TestId, Site>,
    listed: &BTreeSet<TestId>,
) -> Result<Option<Box<dyn InstrumentedRunner>>> {
    // What `build` leaves in the repository would not travel with the compiled programs.
    let is_plain = recipe.build.is_empty();
    Ok(match (abilities(&recipe.test)?.fast_path, &*recipe.language) {
        (FastPath::CargoSwitches, "rust") if is_plain => {
            Some(Box::new(cargo::instrumented::Cargo::default()))
        }
        (FastPath::GoSwitches, "go") if is_plain => Some(Box::new(reported::instrumented_go::Go)),
        (FastPath::CTestSwitches, "c" | "cpp") => {
            Some(Box::new(reported::instrumented_ctest::CTest::new(sites, solved)))
        }
        (FastPath::JavaClasses(tool), "java") if is_plain => {
            reported::instrumented_java::Java::new(tool, solved, blobs, listed)?
                .map(|it| Box::new(it) as _)
        }
        (FastPath::ScriptFiles, "javascript" | "typescript") => Some(Box::new(
            reported::instrumented_javascript::JavaScript::new(solved, blobs, sites, listed)?,
        )),
        _ => None,
    })
}
