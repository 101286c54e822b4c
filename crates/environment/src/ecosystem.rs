//! What differs between languages' package managers, behind one interface.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use swemill_harness::Shell;
use swemill_task::{Layout, Recipe, Tree};

pub trait Ecosystem: Sync {
    fn languages(&self) -> Vec<&str>;

    /// Recipes to try, best first. None if the tree is no project of this kind.
    fn detect(&self, tree: &Tree) -> Result<Vec<Recipe>>;

    fn license(&self, tree: &Tree) -> Option<String>;

    /// The variables of a sandbox, which differ while it is `installing`.
    fn variables(&self, installing: bool) -> Vec<(&str, &str)>;

    /// A script that runs before the recipe's commands. An earlier lock is in `/swemill/lock`.
    fn before_install(&self) -> &str;

    /// Removes the project's own products, and says what was installed. The inner error is a log.
    fn after_install(&self, shell: &mut dyn Shell) -> Result<Result<Installed, Vec<u8>>>;

    /// A popular package is often a dependency of its own tools, and such a release has the answer to most
    /// tasks. If `layer` has one, these are the ways to do without it, the best first.
    fn without_releases(&self, _: &Recipe, _: &Tree, _layer: &Path) -> Vec<Recipe> {
        Vec::new()
    }

    /// A script that builds, if need be, a program that makes a timed wait and prints the time,
    /// and runs it with `env "$@"`.
    fn clock_probe(&self) -> &'static str;

    /// Whether a file that a test run left, named from the sandbox's root, speeds up the next.
    fn is_product(&self, path: &str, layout: &Layout) -> bool;

    /// Whether those files are made from source, and not from tests alone.
    fn products_hold_answer(&self) -> bool;

    /// Paths in the dependency layer that the tools rewrite, and can make again offline. One that
    /// lies inside another comes first.
    fn caches(&self) -> Vec<&str> {
        vec![]
    }
}

#[derive(Default, serde::Deserialize)]
pub struct Installed {
    pub lock: String,
    pub modules: BTreeSet<String>,
}
