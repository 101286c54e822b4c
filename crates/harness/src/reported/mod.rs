//! Runners that swemill only starts and listens to. Each reads one format into [`Case`]s; the ids,
//! the search for where a test is written, and the rules of restoring are the same for all.

mod case;
mod ctest;
mod dart;
mod dotnet;
pub(crate) mod failure;
mod go;
mod go_suites;
mod gradle;
pub mod instrumented_ctest;
pub mod instrumented_go;
pub mod instrumented_java;
pub mod instrumented_javascript;
mod javascript;
mod junit;
mod jvm;
mod lines;
mod locate;
mod maven;
mod ninja;
mod node_tap;
mod rules;
mod tap;

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_task::{Blobs, Layout, Site, Tree};

use self::case::Case;
pub use self::case::REPORTS;
pub use self::lines::check as check_lines;
use crate::Reuse;
use crate::abilities::{BuildTool, Setting};
use crate::restore::{Restoration, Rule};
use crate::run::{Attempt, Run};
use crate::{Abilities, FastPath, Part, Parts, Runner};

pub const GO: Reported = Reported {
    abilities: Abilities {
        fast_path: FastPath::GoSwitches,
        parts: Some(Parts::Packages),
        skips_tests: true,
        name_filter: Some("-run NAME"),
        ..Abilities::plain("go")
    },
    run: go::run,
};
pub const JEST: Reported = Reported {
    abilities: Abilities {
        reuse: Some(Reuse::Isolated),
        title_filter: Some("-t"),
        ..file_by_file("jest")
    },
    run: javascript::jest,
};
pub const VITEST: Reported = Reported {
    abilities: Abilities {
        title_filter: Some("-t"),
        folder_filter: Some("--dir"),
        ways_to_run_once: &["--run", "run"],
        reuse: Some(Reuse::Isolated),
        ..file_by_file("vitest")
    },
    run: javascript::vitest,
};
pub const MOCHA: Reported = Reported {
    abilities: Abilities {
        parts: Some(Parts::Files),
        skips_tests: true,
        reuse: Some(Reuse::SharesDependencies),
        title_filter: Some("--fgrep"),
        ..taking_files("mocha")
    },
    run: javascript::mocha,
};
pub const JASMINE: Reported =
    Reported { abilities: taking_files("jasmine"), run: javascript::jasmine };
pub const JASMINE_NODE: Reported =
    Reported { abilities: taking_files("jasmine-node"), run: javascript::jasmine_node };
pub const LAB: Reported = Reported { abilities: taking_files("lab"), run: javascript::lab };
pub const NODE: Reported = Reported { abilities: file_by_file("node"), run: javascript::node };
pub const CTEST: Reported = Reported {
    abilities: Abilities {
        setting: Some(Setting::LinesOfTests),
        fast_path: FastPath::CTestSwitches,
        parts: Some(Parts::Sources),
        ..Abilities::plain("ctest")
    },
    run: ctest::run,
};
pub const DART: Reported = Reported { abilities: Abilities::plain("dart"), run: dart::run };
pub const DOTNET: Reported = Reported { abilities: Abilities::plain("dotnet"), run: dotnet::run };
pub const JUNIT: Reported = Reported {
    abilities: Abilities { setting: Some(Setting::Report), ..Abilities::plain("junit") },
    run: junit::run,
};
/// Its command has to write JUnit's XML, as that of a detected recipe does.
pub const KARMA: Reported = Reported {
    abilities: Abilities { fast_path: FastPath::None, ..taking_files("karma") },
    run: junit::run,
};
pub const MAVEN: Reported = Reported {
    abilities: Abilities {
        setting: Some(Setting::Report),
        parts: Some(Parts::Classes),
        fast_path: FastPath::JavaClasses(BuildTool::Maven),
        name_filter: Some(
            "-q -Dtest='*#NAME*' -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.test.failure.ignore=false",
        ),
        module_filter: Some("-am -pl"),
        reuse: Some(Reuse::Isolated),
        ..Abilities::plain("maven")
    },
    run: maven::run,
};
pub const GRADLE: Reported = Reported {
    abilities: Abilities {
        name: "gradle",
        setting: None,
        fast_path: FastPath::JavaClasses(BuildTool::Gradle),
        name_filter: Some("--tests '*NAME*'"),
        module_filter: None,
        ..MAVEN.abilities
    },
    run: gradle::run,
};
pub const AVA: Reported = Reported { abilities: file_by_file("ava"), run: javascript::ava };
pub const UVU: Reported = Reported { abilities: Abilities::plain("uvu"), run: javascript::uvu };
pub const TAP: Reported = Reported { abilities: Abilities::plain("tap"), run: tap::run };
pub const NODE_TAP: Reported = Reported { abilities: file_by_file("node-tap"), run: node_tap::run };
pub const TAPE: Reported = Reported { abilities: taking_files("tape"), run: tap::run_tape };
pub const LINES: Reported = Reported {
    abilities: Abilities { setting: Some(Setting::Lines), ..Abilities::plain("lines") },
    run: lines::run,
};

const fn file_by_file(name: &'static str) -> Abilities {
    Abilities {
        has_process_for_each_file: true,
        parts: Some(Parts::Programs),
        ..taking_files(name)
    }
}

const fn taking_files(name: &'static str) -> Abilities {
    Abilities { takes_files: true, ..Abilities::plain(name) }
}

pub struct Reported {
    abilities: Abilities,
    run: fn(&mut Run<'_>) -> Result<Vec<Case>>,
}

impl Runner for Reported {
    fn abilities(&self) -> Abilities {
        self.abilities
    }

    fn prepare(&self, _: &mut Run<'_>) -> Result<Vec<Part>> {
        Ok(vec![Part::default()])
    }

    fn attempt(&self, run: &mut Run<'_>, _: &Part, _: &BTreeSet<String>) -> Result<Attempt> {
        let cases = (self.run)(run)?;
        if cases.is_empty() && run.report.broken.is_empty() {
            let log = run.log.clone();
            run.broke(&run.plan.recipe.test.command, &log);
        }
        run.record(cases);
        Ok(Attempt { done: Vec::new(), is_complete: true })
    }

    fn rule(&self, path: &str, patched: &Tree, restoration: &Restoration<'_>) -> Option<Rule> {
        rules::rule(path, patched, restoration)
    }

    fn internals(&self) -> &'static [&'static str] {
        &[
            "swemill",
            REPORTS,
            "surefire",
            "--- PASS",
            "testing.Testing",
            "JEST_WORKER_ID",
            "VITEST",
            "global.expect",
            "globalThis.expect",
        ]
    }

    fn locate(
        &self,
        sites: Vec<Site>,
        tree: &Tree,
        layout: &Layout,
        blobs: &dyn Blobs,
    ) -> Result<Vec<Site>> {
        locate::locate(sites, tree, layout, blobs)
    }
}

#[cfg(test)]
mod tests;
