//! The optional packages for want of which many of a project's tests skip themselves.

use std::collections::{BTreeMap, BTreeSet};

use swemill_task::{Recipe, Report, Tree};

use super::names::{modules_matching, package_of};
use crate::ci;
use crate::is_manifest;
use crate::manifest::text;

/// A package is added for at least one test in so many.
const WORTHWHILE: usize = 20;
const MOST: usize = 5;
/// Each of these takes gigabytes, or needs a device.
const TOO_LARGE: [&str; 6] = ["cupy", "jax", "mxnet", "pyspark", "tensorflow", "torch"];
/// A module that is imported right after a `try:`, or by a function such as `importorskip`.
const OPTIONAL_IMPORT: &str =
    r#"try:\s+(?:import|from) ([A-Za-z]\w*)|importorskip\(\s*["']([A-Za-z]\w*)"#;

/// The recipe with those packages, and their names. Each is named in the reason for a skip, is imported
/// by the project, and stands in its manifests or its CI.
pub fn with_optional(recipe: &Recipe, report: &Report, tree: &Tree) -> Option<(Recipe, String)> {
    let mut counts = BTreeMap::<String, usize>::new();
    for (reason, count) in &report.survey.skips {
        for word in words(reason) {
            let known = counts.entry(word).or_default();
            *known = known.saturating_add(*count);
        }
    }
    counts.retain(|_, count| *count > report.survey.tests_seen / WORTHWHILE);
    if counts.is_empty() {
        return None;
    }
    let is_list = |path: &&str| is_manifest(path) || path.starts_with("ci/");
    let lists = tree.paths().filter(is_list).chain(ci::files(tree));
    let declared = BTreeSet::from_iter(lists.flat_map(|it| words(&text(tree, it))));
    let is_own = |name: &str| {
        tree.paths().any(|it| {
            let top = it.trim_start_matches("src/").split(['/', '.']).next();
            top.is_some_and(|top| top.eq_ignore_ascii_case(name))
        })
    };
    let count_of = |module: &str| {
        let package = package_of(module);
        let count = counts.get(&package).max(counts.get(&module.to_lowercase()))?;
        let is_fit =
            declared.contains(&package) && !TOO_LARGE.contains(&&*package) && !is_own(module);
        is_fit.then_some((*count, package))
    };
    let modules = modules_matching(tree, OPTIONAL_IMPORT);
    let mut wanted = Vec::from_iter(modules.iter().filter_map(|it| count_of(it)));
    wanted.sort_by(|a, b| b.cmp(a));
    let names = Vec::from_iter(wanted.into_iter().take(MOST).map(|it| it.1));
    let mut changed = recipe.clone();
    let commands = names.iter().map(|it| format!("uv pip install {it} || true"));
    changed.install.extend(commands.filter(|it| !recipe.install.contains(it)));
    (changed != *recipe).then(|| (changed, format!("tests that need {}", names.join(", "))))
}

fn words(text: &str) -> BTreeSet<String> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_' && it != '-');
    words.filter(|it| it.len() > 1).map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_declared_and_imported_package_that_many_tests_miss_is_added() {
        let mut tree = Tree::default();
        let imports = ["numpy", "PIL", "rare", "stranger", "torch", "mine"]
            .map(|it| format!("try:\n    import {it}\nexcept ImportError:\n    pass\n"));
        tree.write("mine/__init__.py", imports.concat().into_bytes());
        tree.write("requirements-all.txt", b"numpy\nPillow>5\nrare\ntorch\nmine\nslow\n".to_vec());
        let mut report = Report::default();
        report.survey.tests_seen = 100;
        report.survey.skips = [
            ("Numpy is not available", 30),
            ("needs Pillow", 9),
            ("could not import 'rare'", 2),
            ("slow, or needs stranger, torch or mine", 40),
        ]
        .map(|(reason, count)| (reason.to_owned(), count))
        .into();
        let (changed, _) = with_optional(&Recipe::default(), &report, &tree).unwrap();
        let expected = ["uv pip install numpy || true", "uv pip install pillow || true"];
        assert_eq!(changed.install, expected);
        assert!(with_optional(&changed, &report, &tree).is_none());
    }
}
