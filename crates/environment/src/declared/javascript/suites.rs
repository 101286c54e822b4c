//! Which tests of a project are tried, in which order: all of them, or those of one package.

use std::cmp::Reverse;

use swemill_harness::{abilities, quote};
use swemill_task::{Layout, Recipe, TestCommand, Tree};

use super::scripts::{delegated, names_few, test_commands};
use super::workspace::{Package, packages};
use super::{imported_runner, manifest, unscripted, usual_command};

/// How many packages of a workspace are tried.
const TRIED: usize = 3;

/// A project that is no workspace has only its root.
pub struct Workspace<'a> {
    pub tree: &'a Tree,
    pub root: Package,
    pub all: Vec<Package>,
}

/// The tests of a package, which can be the root.
pub struct Suite<'a> {
    pub package: &'a Package,
    pub test: TestCommand,
    pub is_run_at_root: bool,
}

pub fn suites<'a>(workspace: &'a Workspace<'_>, layout: &Layout) -> Vec<Suite<'a>> {
    let Workspace { tree, root, all } = workspace;
    let is_test = |path: &&str| {
        layout.is_test(path) && ["js", "ts", "jsx", "tsx"].iter().any(|it| path.ends_with(it))
    };
    let count = |it: &Package| tree.below(it.folder.trim_end_matches('/')).filter(is_test).count();
    let files = Vec::from_iter(tree.paths().filter(is_test));
    let mut at_root = test_commands(&root.manifest, &files);

    let tested = all.iter().filter(|it| count(it) > 0);
    let mut suites = Vec::from_iter(tested.filter_map(|it| workspace.suite(it, at_root.first())));
    // One that needs little else to be built is set up soonest.
    suites.sort_by_cached_key(|it| {
        Reverse(100 * count(it.package).min(100) / (1 + workspace.builds_for(it).len()))
    });
    suites.truncate(TRIED);
    if at_root.is_empty() && suites.is_empty() {
        at_root.extend(delegated(tree, &root.manifest));
        at_root.extend(unscripted(tree, &root.manifest, &files));
    }
    // A runner that is not known can wrap the one that the tests import.
    if suites.is_empty() && !at_root.is_empty() && at_root.iter().all(|it| names_few(it, &files)) {
        let runner = imported_runner(tree, &files);
        at_root.splice(0..0, runner.and_then(|it| usual_command(it, tree, &root.manifest, &files)));
    }
    // The root's other runners come after the best package, and so does one with few of the tests.
    let is_first = at_root.first().is_some_and(|it| !names_few(it, &files));
    let others = at_root.split_off(usize::from(is_first));
    let whole = |test| Suite { package: root, test, is_run_at_root: true };
    let after_best = suites.len().min(1);
    suites.splice(after_best..after_best, others.into_iter().map(whole));
    suites.splice(0..0, at_root.into_iter().map(whole));
    suites
}

impl<'t> Workspace<'t> {
    pub fn of(tree: &'t Tree) -> Self {
        let root = Package { folder: String::new(), manifest: manifest(tree, "") };
        Self { tree, root, all: packages(tree) }
    }

    pub fn with_root(&self) -> impl Iterator<Item = &Package> {
        self.all.iter().chain([&self.root])
    }

    /// A package with no script for its tests gets the root's runner, if that lacks other packages'
    /// builds, and none of those needs the package itself.
    fn suite<'a>(&self, package: &'a Package, at_root: Option<&TestCommand>) -> Option<Suite<'a>> {
        if let Some(test) = test_commands(&package.manifest, &[]).into_iter().next() {
            return Some(Suite { package, test, is_run_at_root: false });
        }
        let mut test = at_root?.clone();
        let option = abilities(&test).ok()?.folder_filter?;
        test.command += &format!(" {option} {}", quote(package.folder.trim_end_matches('/')));
        let suite = Suite { package, test, is_run_at_root: true };
        let is_needed = |it: &&Package| it.folder == package.folder || it.lists(package);
        let is_apart = !self.needed_by(&suite).iter().any(is_needed);
        (is_apart && !self.builds_for(&suite).is_empty()).then_some(suite)
    }

    /// The other packages, each after those that it needs itself. The root's runner needs its helpers.
    pub fn needed_by(&self, suite: &Suite<'_>) -> Vec<&Package> {
        let mut needed = suite.package.needs(&self.all);
        let is_helper = |it: &&Package| {
            suite.is_run_at_root && self.root.lists(it) && it.name().contains("test")
        };
        for helper in self.all.iter().filter(is_helper) {
            for package in helper.needs(&self.all).into_iter().chain([helper]) {
                let is_new = needed.iter().all(|it| it.folder != package.folder);
                needed.extend(is_new.then_some(package));
            }
        }
        needed
    }

    /// The commands that build the packages which a suite needs.
    pub fn builds_for(&self, suite: &Suite<'_>) -> Vec<String> {
        let build = |it: &Package| {
            Some(format!("cd {} && {} || true", quote(&it.folder), it.needed_build(self.tree)?))
        };
        self.needed_by(suite).into_iter().filter_map(build).collect()
    }

    /// npm refuses the other package managers' way to name a package of the workspace.
    pub fn can_be_installed_by(&self, recipe: &Recipe) -> bool {
        !recipe.install.iter().any(|it| it.starts_with("npm ci"))
            || !self.with_root().any(|it| it.manifest.to_string().contains(r#":"workspace:"#))
    }
}
