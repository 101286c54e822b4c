//! Tells source from tests by the conventions that most languages share.

use std::collections::BTreeSet;

use anyhow::Result;
use globset::escape;
use heck::ToSnakeCase;
use swemill_syntax::Language;
use swemill_task::{InMemory, Paths, Tree, glob_set};

const TEST_FOLDERS: &[&str] = &[
    "__tests__",
    "spec",
    "specs",
    "test",
    "testdata",
    "tests",
    "Test",
    "Tests",
    "unittest",
    "unittests",
];
/// Folders at the top that hold code which the project does not ship.
const OTHER_FOLDERS: &[&str] = &[
    "bench",
    "benchmark",
    "benchmarks",
    "build",
    "build-logic",
    "buildSrc",
    "cmake",
    "config",
    "cypress",
    "demo",
    "deps",
    "dist",
    "doc",
    "docs",
    "e2e",
    "example",
    "examples",
    "extern",
    "external",
    "fuzz",
    "fuzzing",
    "node_modules",
    "perf",
    "playwright",
    "project",
    "samples",
    "scripts",
    "subprojects",
    "third_party",
    "tools",
    "vendor",
    "website",
];
/// A folder at the top whose name ends in one of these words is source only if nothing else is.
const LAST_WORDS: &[&str] =
    &["3rdparty", "benchmark", "demo", "example", "party", "sample", "thirdparty"];
/// And so is one whose name starts with one of these.
const FIRST_WORDS: &[&str] = &["bench", "benches", "benchmark", "benchmarks", "perf"];
const TOOL_FILES: &[&str] = &[
    "Gruntfile.",
    "build.",
    "gulpfile.",
    "mix.exs",
    "project.clj",
    "Package.swift",
    "example",
    "bench",
];

/// Beside `src/main`, a folder with one of these in its name holds code that is not shipped.
const OTHER_SOURCE_SETS: &[&str] =
    &["bench", "demo", "example", "jcstress", "jmh", "sample", "test"];

fn is_other_source_set(tree: &Tree, folder: &str) -> bool {
    let Some((parent, name)) = folder.rsplit_once('/') else { return false };
    let has_main = || tree.below(&format!("{parent}/main")).next().is_some();
    let name = name.to_lowercase().replace("latest", "");
    parent.rsplit('/').next() == Some("src")
        && OTHER_SOURCE_SETS.iter().any(|it| name.contains(it))
        && has_main()
}

/// Such as `RecastDemo`, `core-benchmarks`, `perf-testing` or `ThirdParty`.
fn seems_unshipped(top: &str) -> bool {
    let name = top.to_snake_case();
    let last = name.rsplit('_').next().unwrap_or_default();
    let first = name.split('_').next().unwrap_or_default();
    let is_named = LAST_WORDS.contains(&last.strip_suffix('s').unwrap_or(last));
    !top.contains('.') && (is_named || FIRST_WORDS.contains(&first))
}

/// `None` if there is no source in `languages`. `patterns` name more tests.
pub fn find(tree: &Tree, languages: &[String], patterns: &[String]) -> Result<Option<Paths>> {
    let (named, mut source) = (glob_set(patterns)?, BTreeSet::new());
    let mut tests: BTreeSet<String> = patterns.iter().cloned().collect();
    let in_submodule = tree.in_submodule(&InMemory);
    let is_of_jvm = languages.iter().any(|it| it == "java");
    for path in tree.paths() {
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        // Under `main`, a package can be called `test`.
        let mut folders = folders.take_while(|folder| !folder.ends_with("src/main"));
        if let Some(folder) = folders.find(|folder| {
            TEST_FOLDERS.contains(&folder.rsplit(['/', '.']).next().unwrap_or_default())
                || is_of_jvm && is_other_source_set(tree, folder)
        }) {
            tests.insert(escape(folder));
        } else if !named.is_match(path)
            && !in_submodule(path)
            && Language::of_path(path)
                .is_some_and(|it| languages.iter().any(|name| name == it.name))
        {
            let top = path.split('/').next().unwrap_or_default();
            let is_tool = top == path
                && (top.contains(".conf") || TOOL_FILES.iter().any(|it| top.starts_with(it)));
            if !is_tool && !top.starts_with(['.', '_']) && !OTHER_FOLDERS.contains(&top) {
                // A fix may add a file beside those at the top.
                let extension = path
                    .rsplit('.')
                    .next()
                    .filter(|it| top == path && ["go", "c", "h"].contains(it));
                source.insert(extension.map_or_else(|| escape(top), |it| format!("*.{it}")));
            }
        }
    }
    if !source.iter().all(|it| seems_unshipped(it)) {
        source.retain(|it| !seems_unshipped(it));
    }
    Ok((!source.is_empty()).then(|| Paths {
        source: source.into_iter().collect(),
        tests: tests.into_iter().collect(),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn demos_and_libraries_of_others_are_source_only_if_nothing_else_is() {
        let source = |folders: &[&str]| {
            let mut tree = Tree::default();
            folders.iter().for_each(|it| tree.write(&format!("{it}/a.c"), Vec::new()));
            find(&tree, &["c".into()], &[]).unwrap().unwrap().source
        };
        let all = ["MeshDemo", "3rdparty", "ThirdParty", "core-benchmarks", "Examples", "resample"];
        assert_eq!(source(&all), ["resample"]);
        assert_eq!(source(&["perf-testing", "perfect"]), ["perfect"]);
        assert_eq!(source(&["MeshDemo"]), ["MeshDemo"]);
    }

    #[test]
    fn benchmarks_beside_main_are_no_source() {
        let mut tree = Tree::default();
        for set in ["main", "java9", "latest", "jmh", "integrationTest", "perftest"] {
            tree.write(&format!("core/src/{set}/java/example/A.java"), Vec::new());
        }
        let paths = find(&tree, &["java".into()], &[]).unwrap().unwrap();
        assert_eq!(paths.tests, ["core/src/integrationTest", "core/src/jmh", "core/src/perftest"]);
    }
}
