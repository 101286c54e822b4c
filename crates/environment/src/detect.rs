//! Ranks the recipes that fit a tree, and finds the project in a repository that has none at its root.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use swemill_store::{Imported, license};
use swemill_syntax::Language;
use swemill_task::{InMemory, Layout, Recipe, Tree, refuse};

use crate::declared::javascript;
use crate::{ecosystems, python};

/// What a project's folder holds, by the start of the name.
const MANIFESTS: &[&str] = &[
    "CMakeLists.txt",
    "Cargo.toml",
    "DESCRIPTION",
    "Gemfile",
    "Package.swift",
    "Project.toml",
    "build.gradle",
    "build.sbt",
    "composer.json",
    "deps.edn",
    "dune-project",
    "go.mod",
    "meson.build",
    "mix.exs",
    "package.json",
    "pom.xml",
    "project.clj",
    "pubspec.yaml",
    "pyproject.toml",
    "setup.py",
];
const DEPTH: usize = 3;
const FOLDERS: usize = 200;
/// A task takes about ten runs of its suite.
const SUITE_SECONDS: u32 = 20;

/// The recipes for a tree that is held in memory, best first, and at least one.
pub fn detect(tree: &Tree) -> Result<Vec<Recipe>> {
    let found = ranked(tree)?;
    if let Some(why) = found.is_empty().then(|| javascript::unknown_runner(tree)).flatten() {
        refuse!("no recipe fits: {why}");
    } else if found.is_empty() {
        refuse!(
            "no recipe fits: there is no source beside a file such as pyproject.toml, package.json, go.mod, \
             Cargo.toml, pom.xml or CMakeLists.txt. Pass the project's own folder, or a recipe with --recipe."
        );
    }
    Ok(found)
}

/// If the root is no project, the folders that one fits, the one with most source first.
pub fn inner_projects(tree: &Tree) -> Result<Vec<String>> {
    let at_root = ranked(tree)?;
    // Any folder of Python files gets a recipe, so there it takes a package to make a project.
    let is_loose = |it: &Recipe| it.language == "python" && !python::is_package(tree);
    if !at_root.iter().all(is_loose) {
        return Ok(Vec::new());
    }
    let is_aside = |part: &str| {
        part.starts_with('.')
            || [
                "bench",
                "demo",
                "doc",
                "example",
                "fixture",
                "node_modules",
                "test",
                "third",
                "vendor",
            ]
            .iter()
            .any(|it| part.starts_with(it))
    };
    let in_submodule = tree.in_submodule(&InMemory);
    let folders: BTreeSet<&str> = tree
        .paths()
        .filter(|path| !in_submodule(path))
        .filter_map(|path| path.rsplit_once('/'))
        .filter(|(_, name)| MANIFESTS.iter().any(|it| name.starts_with(it)))
        .map(|(folder, _)| folder)
        .filter(|folder| folder.split('/').count() <= DEPTH && !folder.split('/').any(is_aside))
        .collect();
    let mut found = Vec::new();
    for folder in folders.into_iter().take(FOLDERS) {
        let inner = tree.subtree(folder);
        found.extend(ranked(&inner)?.first().map(|it| (Reverse(source_bytes(&inner, it)), folder)));
    }
    found.sort();
    let is_outside = |path: &&str| found.iter().all(|it| !path.starts_with(&format!("{}/", it.1)));
    if let Some(layout) = at_root.first().map(|it| Layout::new(&it.paths)).transpose()?
        && tree.paths().filter(is_outside).any(|it| layout.is_test(it) && it.ends_with(".py"))
    {
        return Ok(Vec::new());
    }
    Ok(found.into_iter().map(|(_, folder)| folder.to_owned()).collect())
}

/// In a repository of two languages, the one with more source goes first.
pub(crate) fn ranked(tree: &Tree) -> Result<Vec<Recipe>> {
    let mut found = Vec::new();
    for ecosystem in ecosystems::all() {
        found.extend(ecosystem.detect(tree)?);
    }
    for recipe in &mut found {
        recipe.test.seconds = swemill_harness::parts(recipe)?.map(|_| SUITE_SECONDS);
    }
    // An ecosystem's own order holds among its recipes.
    let mut sizes = BTreeMap::<String, usize>::new();
    for recipe in &found {
        sizes.entry(recipe.language.clone()).or_insert_with(|| source_bytes(tree, recipe));
    }
    found.sort_by_cached_key(|recipe| Reverse(sizes[&recipe.language]));
    Ok(found)
}

fn source_bytes(tree: &Tree, recipe: &Recipe) -> usize {
    let Ok(layout) = Layout::new(&recipe.paths) else { return 0 };
    tree.files()
        .filter(|(path, _)| {
            Language::of_path_in(path, &recipe.language).is_some() && layout.is_source(path)
        })
        .filter_map(|(_, file)| file.unsaved.as_ref())
        .map(|it| it.len())
        .sum()
}

/// Whether a file says which packages or tools a project needs.
pub fn is_manifest(path: &str) -> bool {
    const OTHERS: &[&str] = &[
        ".nvmrc",
        ".python-version",
        "go.sum",
        "go.work",
        "rust-toolchain",
        "setup.cfg",
        "tox.ini",
    ];
    let name = path.rsplit('/').next().unwrap_or_default();
    MANIFESTS.iter().chain(OTHERS).any(|it| name.starts_with(it))
        || name.ends_with(".lock")
        || name.contains("-lock.")
        || path.contains("requirements") && [".txt", ".in"].iter().any(|it| name.ends_with(it))
}

/// As an SPDX expression, where one can be told.
pub fn license_of(imported: &Imported, recipe: &Recipe) -> Result<Option<String>> {
    let declared = ecosystems::of(recipe)?.license(&imported.tree);
    Ok(license::of(&imported.tree, declared).or(imported.repository.license.clone()))
}
