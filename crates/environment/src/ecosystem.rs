//! What differs between languages' package managers, behind one interface.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_harness::{Shell, check_runner};
use swemill_task::{BadInput, Environment, InMemory, Layout, Recipe, Tree, refuse};

use crate::declared::DECLARED;
use crate::toolchain::{GIT, TOOLCHAIN};
use crate::{cargo, mirrors, python};

pub fn all() -> impl Iterator<Item = &'static dyn Ecosystem> {
    let own: [&dyn Ecosystem; 2] = [&python::Python, &cargo::Cargo];
    own.into_iter().chain(DECLARED.iter().map(|it| it as &dyn Ecosystem))
}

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

pub fn of(recipe: &Recipe) -> Result<&'static dyn Ecosystem, BadInput> {
    all().find(|it| it.languages().contains(&&*recipe.language)).ok_or_else(|| {
        let names: Vec<_> = all().flat_map(|it| it.languages()).collect();
        BadInput(format!(
            "language is `{}`, and must be one of: {}",
            recipe.language,
            names.join(", ")
        ))
    })
}

pub fn caches(recipe: &Recipe) -> Result<Vec<&'static str>, BadInput> {
    Ok(of(recipe)?.caches())
}

pub fn check_recipe(recipe: &Recipe) -> Result<(), BadInput> {
    of(recipe)?;
    if recipe.toolchain.is_empty() {
        refuse!(
            "toolchain is empty; name a conda-forge package such as `python=3.12`, or `bash` if the base has all"
        );
    }
    check_runner(&recipe.test)
}

/// All the variables of a sandbox: the base image's, then ours, then the recipe's.
pub fn variables(environment: &Environment, installing: bool) -> Result<BTreeMap<String, String>> {
    let mut variables =
        environment.base.image.as_ref().map(|it| it.env.clone()).unwrap_or_default();
    let system = variables.get("PATH").map_or("/usr/bin:/bin", String::as_str);
    let git = environment.layers.git.as_ref().map_or(String::new(), |_| format!(":{GIT}/bin"));
    let path = format!("/opt/swemill/env/bin:{TOOLCHAIN}/bin:{system}{git}");
    let common =
        [("PATH", &*path), ("HOME", "/root"), ("USER", "root"), ("LANG", "C.UTF-8"), ("TZ", "UTC")];
    let fixed = common.into_iter().chain(of(&environment.recipe)?.variables(installing));
    variables.extend(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
    variables.extend(installing.then(mirrors::variables).unwrap_or_default());
    variables.extend(environment.recipe.env.clone());
    Ok(variables)
}

/// A file of a tree that is held in memory; empty if there is none.
pub fn text(tree: &Tree, path: &str) -> String {
    let content = tree.read(path, &InMemory).ok().flatten().unwrap_or_default();
    encoding_rs::UTF_8.decode(&content).0.into_owned()
}

/// A file that does not parse is empty here. The package manager then says what is wrong with it.
pub fn toml_file(tree: &Tree, path: &str) -> toml::Value {
    toml::Value::Table(text(tree, path).parse().unwrap_or_default())
}

pub fn at<'a>(value: &'a toml::Value, keys: &[&str]) -> Option<&'a toml::Value> {
    keys.iter().try_fold(value, |value, key| value.get(key))
}
