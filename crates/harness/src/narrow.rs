//! Finds the parts of a suite that hold some tests, so that the others need not be built or loaded.

use std::collections::{BTreeSet, HashMap};

use swemill_task::path::stem_of;
use swemill_task::{Selection, TestId, Tree};

use crate::Parts;
use crate::cargo::{DOCTESTS, is_doctest};

/// `None` if the runner has no parts, or the part of some test is not known.
pub fn narrow(
    selection: &Selection,
    tests: &BTreeSet<TestId>,
    tree: &Tree,
    parts: Option<Parts>,
) -> Option<Selection> {
    // Go's runner finds the packages in the ids, and CTest's ids do not tell of their files.
    let kind = parts.filter(|it| ![Parts::Packages, Parts::Sources].contains(it))?;
    tests.first()?;
    let mut classes = HashMap::<_, Vec<&str>>::new();
    for path in tree.paths().filter(|it| kind == Parts::Classes && it.contains("src/")) {
        classes.entry(stem_of(path)).or_default().push(path);
    }
    let mut parts = BTreeSet::new();
    for id in tests {
        let start = id.first_name();
        if kind == Parts::Classes {
            parts.extend(classes.get(start.rsplit('.').next()?.split('$').next()?)?);
        } else if tree.contains(start) {
            parts.insert(start);
        } else {
            parts.insert(is_doctest(id.as_str()).then_some(DOCTESTS)?);
        }
    }
    let only = Some(parts.into_iter().map(str::to_owned).collect());
    Some(Selection { only, skip: selection.skip.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runners::runner;

    #[test]
    fn parts_are_found_for_all_the_tests_or_the_suite_stays_whole() {
        let mut tree = Tree::default();
        for path in ["t/a.py", "t/b.py", "src/lib.rs", "core/src/test/java/x/ATest.java"] {
            tree.write(path, Vec::new());
        }
        for (name, ids, parts) in [
            ("pytest", &["t/a.py::f[a::b]", "t/a.py::g"][..], Some("t/a.py")),
            ("pytest", &["t/a.py::f", "elsewhere.py::g"], None),
            ("cargo", &["src/lib.rs - a::f (doctest 1)"], Some(DOCTESTS)),
            ("maven", &["x.ATest$Inner::f"], Some("core/src/test/java/x/ATest.java")),
            ("maven", &["A title::f"], None),
            ("tap", &["t/a.py::f"], None),
        ] {
            let tests = ids.iter().map(|it| TestId(it.to_string())).collect();
            let kind = runner(name).unwrap().abilities().parts;
            let found = narrow(&Selection::default(), &tests, &tree, kind);
            let found = found.map(|it| Vec::from_iter(it.only.unwrap()).join(" "));
            assert_eq!(found.as_deref(), parts, "{ids:?}");
        }
    }
}
