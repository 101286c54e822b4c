//! Which of a patch's changes stay, under runners whose tools can load any file.

use swemill_syntax::Language;
use swemill_syntax::copies::is_build_file;
use swemill_task::{FlagKind, Tree};

use crate::restore::{Restoration, Rule};

/// Files and folders that say how a project is built or tested, or that stand in for its modules,
/// by the start of their names.
const CONFIGURATION: &[&str] = &[
    ".babelrc",
    ".busted",
    ".labrc",
    ".mocharc",
    ".mvn",
    ".npmrc",
    ".rspec",
    ".swcrc",
    ".taprc",
    "CMakeLists.txt",
    "Directory.Build",
    "GNUmakefile",
    "Gemfile",
    "META-INF",
    "Makefile",
    "Package.swift",
    "Project.toml",
    "Rakefile",
    "__mocks__",
    "ava.config",
    "babel.config",
    "build.gradle",
    "build.sbt",
    "composer.json",
    "dart_test.yaml",
    "deps.edn",
    "dune",
    "go.mod",
    "go.work",
    "gradle",
    "jasmine.",
    "jest.config",
    "junit-platform",
    "karma.conf",
    "meson",
    "mix.exs",
    "node_modules",
    "phpunit.xml",
    "pom.xml",
    "postcss.config",
    "project.clj",
    "pubspec.yaml",
    "settings.gradle",
    "tsconfig",
    "vite.config",
    "vitest.",
];

const PACKAGE_KEYS: &[&str] =
    &["ava", "babel", "imports", "jest", "mocha", "scripts", "tap", "workspaces"];
/// Folders that tools search by themselves, for tests or for other people's code.
const SEARCHED_FOLDERS: &[&str] = &["__tests__", "spec", "test", "tests", "vendor"];
/// Words after a dot in the names of files that tools load by themselves, as in `jest.setup.js`.
const SETTINGS: &[&str] = &["conf", "config", "setup", "workspace"];
/// The first or the last word in the name of a file of tests, as in `a-test.js` or `spec_helper.rb`.
const TESTS: &[&str] = &["spec", "test"];

pub fn rule(path: &str, patched: &Tree, restoration: &Restoration<'_>) -> Option<Rule> {
    let Restoration { layout, tested, blobs, .. } = restoration;
    let is_new = !tested.contains(path);
    let is_code = Language::of_path(path).is_some() && (is_new || layout.is_source(path));
    // `gradle.js` is code, and `jest.config.js` is not.
    let configures = |part: &str| {
        let starts_like = |name: &str| part.starts_with(name) && (!is_code || name.contains('.'));
        CONFIGURATION.iter().any(|it| part == *it || starts_like(it))
    };
    let name = path.rsplit('/').next().unwrap_or_default();
    let is_project_file = path.ends_with(".cmake") || path.ends_with("proj");
    if !is_new && (is_build_file(path) || is_project_file) {
        Some(Rule::SourceList)
    } else if !is_new && name == "go.mod" {
        // A fix can need a later version of the language.
        Some(Rule::LinesStarting(&["go "]))
    } else if path.split('/').any(configures) || is_project_file || path.ends_with("/package.json")
    {
        Some(Rule::Undo(Some(FlagKind::RunnerConfiguration)))
    } else if path == "package.json" && !is_new {
        Some(Rule::JsonKeys(PACKAGE_KEYS))
    } else {
        // Too many tools load too many files for a list of them to be whole.
        let is_own = layout.is_source(path) || is_new && is_new_source(path, patched, restoration);
        let stays = is_own && !tested.in_submodule(*blobs)(path) || path.ends_with(".md");
        (!stays).then_some(Rule::Undo(None))
    }
}

/// Whether a new file outside `paths.source` is part of the fix: code that no tool loads by itself,
/// or any file that the patch's code names.
fn is_new_source(path: &str, patched: &Tree, restoration: &Restoration<'_>) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_named = |name: &str| restoration.is_named_by_new_code(name, path, patched);
    // Such a folder can be a package of the fix, as `spec` is where the tests lie elsewhere.
    let is_searched = |folder: &str| {
        SEARCHED_FOLDERS.contains(&folder) && (folder == "vendor" || !is_named(folder))
    };
    if path.split('/').any(|it| it.starts_with('.')) || folders.split('/').any(is_searched) {
        return false;
    }
    let stem = name.rsplit_once('.').map_or(name, |it| it.0);
    let words = Vec::from_iter(stem.split(['.', '-', '_']));
    // Go imports folders, so no code names a file, and only `_test.go` has a meaning of its own.
    let is_loaded = match words[..] {
        [_, .., last] if name.ends_with(".go") => last == "test",
        [first, .., last] => {
            TESTS.contains(&first)
                || TESTS.contains(&last)
                || stem.split('.').skip(1).any(|it| SETTINGS.contains(&it))
        }
        _ => false,
    };
    Language::of_path(path).is_some() && !is_loaded || is_named(stem)
}
