//! Tells a Python project's source from its tests.

use std::collections::BTreeSet;

use globset::escape;
use swemill_task::path::stem_of;
use swemill_task::{Paths, Tree};

use crate::manifest::text;

const TEST_FOLDERS: &[&str] = &["test", "tests", "testing", "unittests", "unit_tests", "testsuite"];
const OTHER_FOLDERS: &[&str] = &[
    "doc",
    "docs",
    "example",
    "examples",
    "bench",
    "benchmark",
    "benchmarks",
    "scripts",
    "tools",
    "build",
    "ci",
];
/// What is named like a test in one of these is a program, which does its work when it is imported.
const PROGRAM_FOLDERS: &[&str] = &["bin", "ci", "scripts", "tools"];
const TOOL_MODULES: &[&str] = &[
    "setup.py",
    "conftest.py",
    "noxfile.py",
    "tasks.py",
    "fabfile.py",
    "manage.py",
    "versioneer.py",
    "runtests.py",
    "run_tests.py",
    "ez_setup.py",
    "dodo.py",
    "pavement.py",
    "hatch_build.py",
    "conf.py",
];

pub struct Found {
    pub paths: Paths,
    /// Test files that pytest would not collect by their names.
    pub unusual_tests: Vec<String>,
    /// The folders that pytest is not to search.
    pub programs: Vec<&'static str>,
    /// The folders, as words, that the source is imported from if the project cannot be installed.
    pub import_path: String,
}

/// Such a file measures time and checks nothing, and pytest would not have taken it by its name.
fn is_benchmark(path: &str) -> bool {
    let words = ["perf", "performance", "bench", "benchmark", "benchmarks"];
    stem_of(path).split('_').any(|it| words.contains(&it))
}

pub fn find(tree: &Tree, name: Option<&str>) -> Found {
    let modules: Vec<&str> =
        tree.paths().filter(|path| path.ends_with(".py") && !path.starts_with('.')).collect();
    let file_name = |path: &'_ str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let is_usual = |path: &str| file_name(path).starts_with("test_") || path.ends_with("_test.py");
    // A module called `tests.py` can as well be part of the library.
    let is_unusual = |path: &str| {
        let holds_tests = |text: String| {
            let is_suite = text.contains("TestCase)")
                || text.contains("\nimport pytest")
                || !path.contains('/');
            is_suite && text.contains("def test")
        };
        !is_usual(path)
            && !path.ends_with("conftest.py")
            && path.to_lowercase().contains("test")
            && holds_tests(text(tree, path))
    };
    let unusual: Vec<&str> = modules.iter().copied().filter(|path| is_unusual(path)).collect();

    let mut tests: BTreeSet<String> =
        ["**/test_*.py", "**/*_test.py", "**/conftest.py"].map(str::to_owned).into();
    for path in modules.iter().filter(|path| is_usual(path) || unusual.contains(path)) {
        let folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
        let folder = folders
            .into_iter()
            .find(|folder| TEST_FOLDERS.contains(&&*file_name(folder).to_lowercase()));
        tests.extend(folder.or((!is_usual(path)).then_some(path)).map(escape));
    }
    tests.extend(
        ["test", "tests"]
            .into_iter()
            .filter(|it| tree.below(it).next().is_some())
            .map(str::to_owned),
    );

    let own = name.map(|name| name.to_lowercase().replace(['-', '.'], "_"));
    let (mut packages, mut loose) = (BTreeSet::new(), BTreeSet::new());
    for path in modules.iter().filter(|path| !is_usual(path) && !unusual.contains(path)) {
        match path.split_once('/').map(|(top, _)| top) {
            None if !TOOL_MODULES.contains(path) => packages.insert(escape(path)),
            Some(top)
                if !TEST_FOLDERS.contains(&&*top.to_lowercase())
                    && !OTHER_FOLDERS.contains(&top) =>
            {
                let is_own =
                    own.as_ref().is_some_and(|own| own.split('_').next() == top.split('_').next());
                let is_package = ["src", "lib"].contains(&top)
                    || is_own
                    || tree.contains(&format!("{top}/__init__.py"));
                if is_package { &mut packages } else { &mut loose }.insert(escape(top))
            }
            _ => false,
        };
    }
    let source: Vec<String> =
        if packages.is_empty() { loose } else { packages }.into_iter().collect();
    let roots = ["src", "lib"].into_iter().filter(|root| source.iter().any(|it| it == root));
    let import_path =
        ["/testbed".to_owned()].into_iter().chain(roots.map(|root| format!("/testbed/{root}")));
    let has_programs = |folder: &&str| {
        let is_named = |path: &str| is_usual(path) && path.matches('/').count() == 1;
        let is_elsewhere = |path: &&str| is_usual(path) && !path.starts_with(&format!("{folder}/"));
        tree.below(folder).any(|it| it.ends_with(".py") && is_named(it))
            && modules.iter().any(is_elsewhere)
    };
    Found {
        programs: PROGRAM_FOLDERS.iter().copied().filter(has_programs).collect(),
        import_path: import_path.collect::<Vec<_>>().join(" "),
        paths: Paths { source, tests: tests.into_iter().collect() },
        // The pattern is matched against the end of the absolute path, and may hold no blank.
        unusual_tests: unusual
            .iter()
            .filter(|path| !is_benchmark(path))
            .map(|path| format!("/testbed/{}", path.replace(' ', "?")))
            .collect(),
    }
}
