//! Cargo packages and workspaces.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use swemill_harness::{Shell, quote, test_only_files};
use swemill_task::{InMemory, Layout, Paths, Recipe, TestCommand, Tree, glob_set};
use walkdir::{DirEntry, WalkDir};

use crate::ecosystem::{Ecosystem, Installed};
use crate::manifest::{at, text, toml_file};
use crate::repair::Repair;
use crate::test_scripts::{arguments, values};

pub struct Cargo;

/// The minor version of Rust for a project that asks for no other.
const RUST: u32 = 96;
/// The first whose libtest reports as the harness expects.
const OLDEST_RUST: u32 = 73;
const PATCH: &str = include_str!("../scripts/cargo_patch.sh");

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    source: Option<String>,
}

impl Ecosystem for Cargo {
    fn languages(&self) -> Vec<&str> {
        vec!["rust"]
    }

    fn detect(&self, tree: &Tree) -> Result<Vec<Recipe>> {
        if !tree.contains("Cargo.toml") {
            return Ok(Vec::new());
        }
        let paths = paths(tree)?;
        let manifest = toml_file(tree, "Cargo.toml");
        let has_own_package = [&["package"][..], &["workspace", "members"]]
            .iter()
            .all(|it| at(&manifest, it).is_some());
        let recipe = |features: &str| {
            let (build, test) = (
                format!("cargo build --workspace{features}"),
                format!("cargo test --workspace{features}"),
            );
            // Unit tests need all that other tests do. One that does not compile is the baseline's to record.
            let mut install = vec![
                "cargo fetch".into(),
                format!("{test} --no-run --lib --bins || {test} --no-run --bins || {build}"),
            ];
            // By itself it asks its dependencies for fewer features, so each example would compile them again.
            install.extend(
                has_own_package.then(|| format!("cargo test{features} --no-run --lib || true")),
            );
            Recipe {
                language: "rust".into(),
                toolchain: vec![
                    format!("rust=1.{}", rust_version(tree)),
                    "gcc".into(),
                    "binutils".into(),
                ],
                install,
                test: TestCommand::new("cargo", &test),
                paths: paths.clone(),
                ..Recipe::default()
            }
        };
        let is_strict = denies_warnings(tree)?;
        // After a failure, this repair would compile all dependencies again.
        let lenient = |it: Recipe| if is_strict { Repair::AllowLints.apply(&it) } else { it };
        Ok(features(tree).iter().map(String::as_str).chain([""]).map(recipe).map(lenient).collect())
    }

    fn license(&self, tree: &Tree) -> Option<String> {
        let manifest = toml_file(tree, "Cargo.toml");
        let places = [&["package", "license"][..], &["workspace", "package", "license"]];
        places
            .iter()
            .find_map(|keys| at(&manifest, keys)?.as_str())
            .map(|it| it.replace('/', " OR "))
    }

    fn variables(&self, installing: bool) -> Vec<(&str, &str)> {
        vec![
            ("CARGO_HOME", "/opt/swemill/cargo"),
            ("CARGO_TARGET_DIR", "/opt/swemill/target"),
            ("CARGO_NET_OFFLINE", if installing { "false" } else { "true" }),
            // Debug information changes no outcome, and is most of the time that linking takes.
            ("CARGO_PROFILE_DEV_DEBUG", "0"),
            ("CARGO_PROFILE_TEST_DEBUG", "0"),
            // Runs go side by side, and each has a limit on memory.
            ("CARGO_BUILD_JOBS", if installing { "4" } else { "2" }),
        ]
    }

    fn before_install(&self) -> &str {
        include_str!("../scripts/cargo_before.sh")
    }

    fn after_install(&self, shell: &mut dyn Shell) -> Result<Result<Installed, Vec<u8>>> {
        let step = shell.run("cargo metadata --format-version 1")?;
        let Ok(metadata) = serde_json::from_slice::<Metadata>(&step.stdout) else {
            return Ok(Err(step.stderr));
        };
        let own = metadata.packages.iter().filter(|package| package.source.is_none());
        let own: String =
            own.map(|package| format!(" --package {}", quote(&package.name))).collect();
        let step = shell.run(&format!(
            "cargo clean{own}\ncargo clean --release{own}\nrm -rf \"$CARGO_TARGET_DIR\"/{{doc,package,*/incremental,*/examples}}\ncat Cargo.lock"
        ))?;
        let installed = Installed {
            lock: String::from_utf8_lossy(&step.stdout).into_owned(),
            ..Installed::default()
        };
        Ok(if step.succeeded { Ok(installed) } else { Err(step.stderr) })
    }

    /// The crates that need a release get the project instead, and so are compiled with it for each run.
    fn without_releases(&self, recipe: &Recipe, tree: &Tree, layer: &Path) -> Vec<Recipe> {
        let registry = WalkDir::new(layer.join("opt/swemill/cargo/registry/src"));
        let crates = Vec::from_iter(registry.min_depth(2).max_depth(2).into_iter().flatten());
        let step = |folder: String| {
            let manifest = toml_file(tree, &format!("{folder}Cargo.toml"));
            let name = at(&manifest, &["package", "name"])?.as_str()?;
            let is_release = |it: &DirEntry| {
                let version = it.file_name().to_str().and_then(|it| it.strip_prefix(name));
                version
                    .and_then(|it| it.strip_prefix('-'))
                    .is_some_and(|it| it.starts_with(char::is_numeric))
            };
            let names =
                format!("name={} folder={}", quote(name), quote(&format!("/testbed/{folder}")));
            crates.iter().any(is_release).then(|| PATCH.replacen("#!/bin/bash", &names, 1))
        };
        let steps = Vec::from_iter(members(tree).into_iter().flatten().filter_map(step));
        let install = [&recipe.install[..], &steps].concat();
        Vec::from_iter((!steps.is_empty()).then(|| Recipe { install, ..recipe.clone() }))
    }

    fn clock_probe(&self) -> &'static str {
        include_str!("../scripts/cargo_probe.sh")
    }

    fn is_product(&self, path: &str, _: &Layout) -> bool {
        path.starts_with("opt/swemill/target/")
    }

    fn caches(&self) -> Vec<&str> {
        vec![
            "opt/swemill/cargo/.global-cache",
            "opt/swemill/target/.rustc_info.json",
            "opt/swemill/target",
        ]
    }

    fn products_hold_answer(&self) -> bool {
        true
    }
}

/// Such a crate stops compiling as soon as its compiler or a dependency has a new warning.
fn denies_warnings(tree: &Tree) -> Result<bool> {
    let roots = |folder: &String| ["lib", "main"].map(|it| format!("{folder}src/{it}.rs"));
    let denies = |line: &str| line.starts_with("#![") && line.contains("deny(warnings");
    Ok(members(tree)?.iter().flat_map(roots).any(|it| text(tree, &it).lines().any(denies)))
}

/// The option by which the project's own tests turn on features, unless they need a nightly compiler.
fn features(tree: &Tree) -> Option<String> {
    let commands = arguments(tree, "cargo (?:test|nextest run)");
    let is_general = |words: &&Vec<String>| {
        let narrowing = [
            "-p",
            "--package",
            "--test",
            "--doc",
            "--no-default-features",
            "--manifest-path",
            "--target",
        ];
        words.iter().all(|it| !narrowing.contains(&it.split('=').next().unwrap_or_default()))
    };
    let is_stable = |text: &str| !text.contains("nightly") && !text.contains("unstable");
    commands.iter().filter(is_general).find_map(|words| {
        let named = values(words, "--features")
            .find(|it| is_stable(it))
            .map(|it| format!(" --features {}", quote(it)));
        let has_all =
            words.iter().any(|it| it == "--all-features") && is_stable(&text(tree, "Cargo.toml"));
        named.or(has_all.then(|| " --all-features".to_owned()))
    })
}

fn rust_version(tree: &Tree) -> u32 {
    let minor =
        |version: &str| version.trim().strip_prefix("1.")?.split('.').next()?.parse::<u32>().ok();
    let pinned = ["rust-toolchain.toml", "rust-toolchain"].iter().find_map(|name| {
        let file = toml_file(tree, name);
        let channel = at(&file, &["toolchain", "channel"]).and_then(|it| it.as_str());
        minor(channel.unwrap_or(&text(tree, name)))
    });
    let manifest = toml_file(tree, "Cargo.toml");
    let places = [&["package", "rust-version"][..], &["workspace", "package", "rust-version"]];
    let least = places.iter().filter_map(|keys| minor(at(&manifest, keys)?.as_str()?)).max();
    pinned.filter(|minor| *minor >= OLDEST_RUST).unwrap_or(RUST.max(least.unwrap_or(0)))
}

/// The folders of the packages that `--workspace` tests, each empty or ending in a slash.
fn members(tree: &Tree) -> Result<BTreeSet<String>> {
    let root = toml_file(tree, "Cargo.toml");
    let globs = |key| {
        let entries =
            at(&root, &["workspace", key]).and_then(|it| it.as_array()).into_iter().flatten();
        let manifests = entries
            .filter_map(|it| it.as_str())
            .map(|it| format!("{}/Cargo.toml", it.trim_end_matches('/')));
        glob_set(&manifests.collect::<Vec<_>>())
    };
    let (listed, excluded) = (globs("members")?, globs("exclude")?);
    let manifests = tree.paths().filter(|path| listed.is_match(path) && !excluded.is_match(path));
    let mut folders: BTreeSet<String> =
        manifests.filter_map(|path| path.strip_suffix("Cargo.toml")).map(str::to_owned).collect();
    folders.extend(root.get("package").map(|_| String::new()));
    // A dependency with a path inside the workspace is a member without being listed.
    for table in [&["dependencies"][..], &["workspace", "dependencies"]] {
        let dependencies =
            at(&root, table).and_then(|it| it.as_table()).into_iter().flat_map(|it| it.values());
        let local = dependencies.filter_map(|it| it.get("path")?.as_str());
        let local =
            local.map(|path| format!("{}/", path.trim_start_matches("./").trim_end_matches('/')));
        folders.extend(local.filter(|folder| tree.contains(&format!("{folder}Cargo.toml"))));
    }
    Ok(folders)
}

fn paths(tree: &Tree) -> Result<Paths> {
    let (mut source, mut tests) = (BTreeSet::new(), BTreeSet::new());
    for folder in members(tree)? {
        let manifest = toml_file(tree, &format!("{folder}Cargo.toml"));
        let path_of = |target: &toml::Value| {
            Some(format!("{folder}{}", target.get("path")?.as_str()?.trim_start_matches("./")))
        };
        let targets = |kind| manifest.get(kind).and_then(|it| it.as_array()).into_iter().flatten();
        source.insert(format!("{}src", globset::escape(&folder)));
        for root in manifest.get("lib").into_iter().chain(targets("bin")).filter_map(path_of) {
            source.insert(globset::escape(
                root.rsplit_once('/')
                    .filter(|it| it.0.len() >= folder.len())
                    .map_or(&root, |it| it.0),
            ));
        }
        tests.extend(
            ["tests", "benches", "examples"]
                .map(|name| format!("{}{name}", globset::escape(&folder))),
        );
        let named = ["test", "bench", "example"].into_iter().flat_map(targets).filter_map(path_of);
        let is_covered = |path: &str| {
            ["tests/", "benches/", "examples/"]
                .iter()
                .any(|it| path[folder.len()..].starts_with(it))
        };
        tests.extend(named.filter(|path| !is_covered(path)).map(|path| globset::escape(&path)));
    }
    let mut paths =
        Paths { source: source.into_iter().collect(), tests: tests.into_iter().collect() };
    let layout = Layout::new(&paths)?;
    let files: Vec<&str> =
        tree.paths().filter(|path| path.ends_with(".rs") && layout.is_source(path)).collect();
    paths
        .tests
        .extend(test_only_files(&files, tree, &InMemory)?.iter().map(|path| globset::escape(path)));
    Ok(paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn workspace_members_are_source_and_their_test_modules_are_not() {
        let mut tree = Tree::default();
        for (path, text) in [
            (
                "Cargo.toml",
                "\u{feff}[workspace]\r\nmembers = ['crates/*']\r\nexclude = ['crates/old']\r\n",
            ),
            ("rust-toolchain", "1.80.1\n"),
            ("crates/a/Cargo.toml", "[package]\nname = 'a'\n"),
            ("crates/a/src/lib.rs", "mod latest;\n#[cfg(test)]\nmod checks;\n"),
            ("crates/a/src/latest.rs", ""),
            ("crates/a/src/checks.rs", ""),
            ("crates/old/Cargo.toml", "[package]\nname = 'old'\n"),
            ("crates/old/src/lib.rs", ""),
        ] {
            tree.write(path, text.into());
        }
        let recipe = Cargo.detect(&tree).unwrap().remove(0);
        let layout = Layout::new(&recipe.paths).unwrap();
        let source: Vec<_> = tree.paths().filter(|path| layout.is_source(path)).collect();
        assert_eq!(source, ["crates/a/src/latest.rs", "crates/a/src/lib.rs"]);
        assert_eq!(recipe.toolchain[0], "rust=1.80");
        tree.write("Cargo.toml", b"[package]\nname = 'b'\n[workspace]\nmembers = []\n".to_vec());
        let with_package = Cargo.detect(&tree).unwrap().remove(0).install;
        assert_eq!(with_package[recipe.install.len()..], ["cargo test --no-run --lib || true"]);
    }
}
