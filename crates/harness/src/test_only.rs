//! Finds the code among a project's source that only its tests use, such as a package of assertions.
//! No bug is put there, and grading restores it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::Result;
use regex::Regex;
use swemill_syntax::Language;
use swemill_task::path::folder_of;
use swemill_task::{Blobs, Layout, Tree};

/// The name of a file or a folder that may serve tests.
static HELPER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let kinds = "ing|utils?|utilities|helpers?|support|kit|tools?|lib|base|common|fixtures?";
    Regex::new(&format!(r"(?i)^_*(tests?[-_]?({kinds})|fixtures|mocks|fakes)_*$")).ok()
});

/// A Go package, or a module or folder with a helper's name.
#[derive(Default)]
struct Unit<'a> {
    files: Vec<&'a str>,
    /// What a file that imports it has.
    import: Option<Regex>,
}

/// Its files, and for a whole folder also that folder's name with a slash at its end.
pub fn test_only_code(tree: &Tree, layout: &Layout, blobs: &dyn Blobs) -> Result<BTreeSet<String>> {
    let read = |path: &str| -> Result<String> {
        Ok(String::from_utf8_lossy(&tree.read(path, blobs)?.unwrap_or_default()).into_owned())
    };
    let code = Vec::from_iter(tree.paths().filter(|it| Language::of_path(it).is_some()));
    let mut units = BTreeMap::<&str, Unit<'_>>::new();
    for path in code.iter().copied().filter(|it| layout.is_source(it)) {
        let found = match path.ends_with(".go") {
            true => go_package(path, &read(path)?, &code),
            false => named_helper(path, &code, layout),
        };
        if let Some((place, import)) = found {
            units.entry(place).or_default().import = Regex::new(&import).ok();
        }
    }
    if units.is_empty() {
        return Ok(BTreeSet::new());
    }
    // For each unit, the files outside it that import it.
    let mut users = BTreeMap::<&str, Vec<&str>>::new();
    for path in code {
        let text = read(path)?;
        for (place, unit) in &mut units {
            let is_inside = match path.ends_with(".go") {
                true => folder_of(path) == *place,
                false => path.starts_with(place),
            };
            if is_inside {
                unit.files.push(path);
            } else if unit.import.as_ref().is_some_and(|it| it.is_match(&text)) {
                users.entry(place).or_default().push(path);
            }
        }
    }
    loop {
        let helpers = BTreeSet::from_iter(units.values().flat_map(|it| it.files.clone()));
        let before = units.len();
        let serves_tests = |path: &&str| layout.is_test(path) || helpers.contains(path);
        units.retain(|place, _| users.get(place).is_some_and(|it| it.iter().all(serves_tests)));
        if units.len() == before {
            let folders = units.into_keys().filter(|it| it.ends_with('/'));
            return Ok(helpers.into_iter().chain(folders).map(str::to_owned).collect());
        }
    }
}

fn is_helper(name: &str) -> bool {
    HELPER.as_ref().is_some_and(|it| it.is_match(name))
}

/// A package that other projects can import is the product itself if it has tests of its own. One that
/// they cannot import, and that has such tests, may only be unused so far.
fn go_package<'a>(path: &'a str, text: &str, code: &[&str]) -> Option<(&'a str, String)> {
    let folder = folder_of(path);
    let name = folder.strip_suffix('/')?;
    let is_internal = name.split('/').any(|it| it == "internal");
    let looks_like_one = text.contains("\"testing\"") || name.split('/').any(is_helper);
    let has_tests = || code.iter().any(|it| folder_of(it) == folder && it.ends_with("_test.go"));
    let is_candidate =
        is_internal && looks_like_one || (is_internal || looks_like_one) && !has_tests();
    is_candidate.then(|| (folder, format!(r#"/{}""#, regex::escape(name))))
}

/// Other languages do not say what is public, so the name has to tell. A module with tests of its own is
/// part of the product.
fn named_helper<'a>(path: &'a str, code: &[&str], layout: &Layout) -> Option<(&'a str, String)> {
    let ends = path.match_indices('/').map(|(slash, _)| slash + 1).chain([path.len()]);
    let name_of = |place: &'a str| {
        let last = place.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        last.split('.').next().unwrap_or_default()
    };
    let place = ends.map(|end| &path[..end]).find(|it| is_helper(name_of(it)))?;
    let name = name_of(place);
    let has_tests =
        code.iter().any(|it| layout.is_test(it) && it[folder_of(it).len()..].contains(name));
    let word = regex::escape(name).replace("\\-", "[-_]");
    let import = format!(
        r"(?m)\b(import|from|require|use|using|mod|include)\b.*\b{word}\b|\b{word}(\.\w|::)|^\s*{word},$"
    );
    (!has_tests).then_some((place, import))
}

#[cfg(test)]
mod tests {
    use swemill_task::{InMemory, Paths};

    use super::*;

    fn found(files: &[(&str, &str)]) -> Vec<String> {
        let mut tree = Tree::default();
        files.iter().for_each(|(path, text)| tree.write(path, text.as_bytes().into()));
        let tests = vec!["**/*_test.go".into(), "tests".into()];
        let layout = Layout::new(&Paths { source: vec![".".into()], tests }).unwrap();
        test_only_code(&tree, &layout, &InMemory).unwrap().into_iter().collect()
    }

    #[test]
    fn go_package_is_found_if_only_tests_and_their_helpers_import_it() {
        let files = [
            ("a.go", r#"import "m/internal/used""#),
            ("a_test.go", r#"import ("m/internal/check"; "m/internal/used"; "m/public")"#),
            ("internal/check/a.go", r#"import "m/internal/data""#),
            ("internal/data/a.go", ""),
            ("internal/used/a.go", r#"import "testing""#),
            ("public/a.go", ""),
        ];
        assert_eq!(
            found(&files),
            ["internal/check/", "internal/check/a.go", "internal/data/", "internal/data/a.go"]
        );
    }

    #[test]
    fn module_with_a_helpers_name_is_found_unless_source_imports_it_or_it_has_tests() {
        let files = [
            ("p/__init__.py", "from . import fixtures"),
            ("p/_test_utils.py", ""),
            ("p/fixtures.py", ""),
            ("p/testing.py", ""),
            ("tests/test_testing.py", "from p import _test_utils, fixtures, testing"),
        ];
        assert_eq!(found(&files), ["p/_test_utils.py"]);
    }
}
