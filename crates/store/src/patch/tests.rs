use proptest::prelude::*;
use swemill_task::{File, Mode, Tree};

use super::*;
use crate::Workspace;

const PATHS: &[&str] =
    &["a", "a/b", "with space.py", "café/\"x\".rs", "tab\tbed", ".gitattributes"];
const PIECES: &[&[u8]] = &[
    b"line\n",
    b"line\r\n",
    b"\n",
    b"  ",
    b"caf\xe9\n",
    b"\0",
    b"\r",
    b"\xef\xbb\xbf",
    b"* text=auto\n",
    b"diff --git a/a b/a\n",
    b"Binary files a/a and b/a differ\n",
    b"-- \n",
    b"\\ No newline at end of file\n",
];

fn tree() -> impl Strategy<Value = Tree> {
    let content = prop::collection::vec(prop::sample::select(PIECES), 0..8);
    let file = (prop::sample::select(PATHS), prop::sample::select(Mode::ALL), content);
    prop::collection::vec(file, 0..4).prop_map(|files| {
        let mut tree = Tree::default();
        for (path, mode, pieces) in files {
            let mode = if path.starts_with('.') { Mode::Plain } else { mode };
            tree.insert(path, File::new(mode, pieces.concat()));
        }
        tree
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 100,
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn diff_applied_gives_its_tree_and_damaged_gives_a_result(
        from in tree(),
        to in tree(),
        (at, length, damage) in (any::<prop::sample::Index>(), 0..40_usize, "(?s).{0,4}"),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let objects = &Workspace::create(folder.path()).unwrap().objects;
        let [start, goal] = [&from, &to].map(|tree| objects.save(tree).unwrap());
        let patch = objects.diff(&start, &goal, 3).unwrap();
        match objects.apply(&start, &patch).unwrap() {
            Applied::Whole { tree, dropped } => prop_assert_eq!((tree, dropped), (to, vec![])),
            Applied::Refused(objection) => prop_assert!(false, "{}\n{}", objection, patch),
        }

        let at = patch.floor_char_boundary(at.index(patch.len() + 1));
        let damaged = [&patch[..at], &damage, &patch[patch.floor_char_boundary(at + length)..]].concat();
        let result = objects.apply(&start, &damaged);
        prop_assert!(result.is_ok(), "{:?}\n{}", result.err(), damaged);
    }
}

const SUMS: &str = "def add(a, b):\n    return a - b\n\n\ndef double(a):\n    b = a\n    return b\n\n\ndef end():\n    pass\n";
const FIXED: &str = "def add(a, b):\n    return a + b\n\n\ndef double(a):\n    b = a\n    return 2 * b\n\n\ndef end():\n    pass\n";
const BODY: &str = " def add(a, b):\n-    return a - b\n+    return a + b\n \n \n def double(a):\n     b = a\n-    return b\n+    return 2 * b\n \n";
const NAMES: &str = "--- a/src/sums.py\n+++ b/src/sums.py\n";

/// The changed files, or the objection. The top of the tree has a file of the same name.
fn apply_to(sums: &str, patch: &str) -> Result<Vec<(String, String)>, String> {
    let folder = tempfile::tempdir().unwrap();
    let objects = &Workspace::create(folder.path()).unwrap().objects;
    let mut start = Tree::default();
    ["src/sums.py", "sums.py"].iter().for_each(|path| start.write(path, sums.into()));
    match objects.apply(&objects.save(&start).unwrap(), patch).unwrap() {
        Applied::Refused(objection) => Err(objection),
        Applied::Whole { tree, .. } => {
            let text = |path: &str| tree.read(path, objects).unwrap().unwrap_or_default().to_vec();
            let changed = start.differences(&tree).into_iter();
            Ok(changed.map(|it| (it.clone(), String::from_utf8(text(&it)).unwrap())).collect())
        }
    }
}

#[test]
fn diff_as_models_and_editors_write_it_gives_the_clean_diffs_files() {
    let clean = format!("{NAMES}@@ -1,8 +1,8 @@\n{BODY}");
    let named = |old: &str, new: &str| clean.replace(NAMES, &format!("--- {old}\n+++ {new}\n"));
    let second = "@@ -7 +7 @@\n-    return b\n+    return 2 * b\n";
    let first = "@@ -2 +2 @@\n-    return a - b\n+    return a + b\n";
    let indented =
        |text: &str| String::from_iter(text.split_inclusive('\n').map(|it| format!("   {it}")));
    let patches = [
        clean.clone(),
        clean.replace("-1,8 +1,8", "-1,3 +1,3"),
        clean.replace("-1,8 +1,8", "-1,2 +1,1"),
        clean.replace("-1,8 +1,8", "-1,30 +1,31"),
        clean.replace("-1,8 +1,8", "-40,8 +41,8"),
        clean.replace(" -1,8 +1,8 @@", " ... @@"),
        clean.replace("\n \n \n", "\n\n\n"),
        clean.replace("\n def double", "\ndef double"),
        clean.replace("\n def double", "\ndef double").replace("-1,8 +1,8", "-1,3 +1,3"),
        clean.trim().to_owned(),
        format!("\u{feff}{clean}"),
        format!("Here it is:\n\n```diff\n{clean}```\n\n- one\n+ two\n"),
        format!("{clean}\nThis mends:\n- add\n- double\n"),
        format!(
            "From {} Mon\nSubject: x\n\n- a\n---\n x | 2 +-\n\n{clean}-- \n2.39.5\n",
            "a".repeat(40)
        ),
        clean.replace(NAMES, "diff --git a/src/sums.py b/src/sums.py\n"),
        format!("diff --git src/sums.py src/sums.py\n{}", named("src/sums.py", "src/sums.py")),
        named("src/sums.py", "src/sums.py"),
        named("./src/sums.py", "./src/sums.py"),
        named("/testbed/src/sums.py", "/testbed/src/sums.py"),
        named("src/sums.py.orig\t2024-01-01 00:00:00", "src/sums.py\t2024-01-01 00:00:01"),
        named("old/src/sums.py", "new/src/sums.py"),
        format!("1. So:\n\n{}", indented(&format!("```diff\n{clean}```\n"))),
        format!("{NAMES}{first}\nAnd then:\n\n{}", indented(&format!("```\n{NAMES}{second}```\n"))),
        format!("{NAMES}{second}{first}"),
        format!("{NAMES}{first}{NAMES}{second}"),
    ];
    for patch in patches {
        for (file_end, patch_end) in
            [("\n", "\n"), ("\n", "\r\n"), ("\r\n", "\n"), ("\r\n", "\r\n")]
        {
            let patch = patch.replace('\n', patch_end);
            let fixed = vec![("src/sums.py".to_owned(), FIXED.replace('\n', file_end))];
            assert_eq!(apply_to(&SUMS.replace('\n', file_end), &patch), Ok(fixed), "{patch:?}");
        }
    }
}

#[test]
fn new_file_keeps_its_folder_and_all_its_lines_whatever_the_header_says() {
    for name in ["b/src/new.py", "src/new.py"] {
        for counts in ["1,1", "1,2", "1,9"] {
            let patch = format!("--- /dev/null\n+++ {name}\n@@ -0,0 +{counts} @@\n+a\n+b\n");
            assert_eq!(apply_to(SUMS, &patch), Ok(vec![("src/new.py".into(), "a\nb\n".into())]));
        }
    }
}

#[test]
fn header_that_counts_one_line_too_many_does_not_swallow_the_next_files_names() {
    let hunk = "@@ -1,3 +1,3 @@\n a\n-b\n+c\n";
    let patch = format!("{NAMES}{hunk}--- a/sums.py\n+++ b/sums.py\n{hunk}");
    let changed = apply_to("a\nb\n", &patch).unwrap();
    assert_eq!(Vec::from_iter(changed.iter().map(|it| &*it.1)), ["a\nc\n"; 2]);
}

#[test]
fn fence_that_has_lost_its_mark_does_not_end_a_hunk() {
    let diff = format!("{NAMES}@@ -1,3 +1,3 @@\n-a\n+b\n```\n-c\n+d\n");
    for patch in [format!("```diff\n{diff}```\n"), diff] {
        assert_eq!(apply_to("a\n```\nc\n", &patch).unwrap()[0].1, "b\n```\nd\n");
    }
}

#[test]
fn diff_in_the_context_of_a_hunk_is_only_text() {
    let inner = "--- a/x\n+++ b/x\n@@ -1 +1 @@\n";
    let context = String::from_iter(inner.split_inclusive('\n').map(|it| format!(" {it}")));
    let changed =
        apply_to(&format!("a\n{inner}"), &format!("{NAMES}@@ -1,4 +1,4 @@\n-a\n+b\n{context}"));
    assert_eq!(changed.unwrap()[0].1, format!("b\n{inner}"));
}

#[test]
fn lines_without_context_go_where_the_header_says() {
    let changed = apply_to("a\nb\n", &format!("{NAMES}@@ -1,0 +2 @@\n+new\n")).unwrap();
    assert_eq!(changed[0].1, "a\nnew\nb\n");
}

#[test]
fn diff_whose_meaning_is_not_certain_is_refused_with_its_file_its_line_and_the_cause() {
    let clean = format!("{NAMES}@@ -1,8 +1,8 @@\n{BODY}");
    let stale = clean.replace("     b = a\n", "     b = 0\n");
    let misfit = "src/sums.py: line 10 of the patch expects `    b = 0` at line 6 of the file, and that line is `    b = a`";
    for (patch, objection) in [
        (stale.clone(), misfit),
        (stale.replace("-1,8 +1,8", "-1,3 +1,3"), misfit),
        (
            clean[..clean.find("+    return 2").unwrap()].replace("-1,8 +1,8", "-1,10 +1,10"),
            "src/sums.py: the patch is cut off",
        ),
        (format!("{NAMES}@@ @@\n \n+# note\n \n"), "fits both line 3 and line 8 of the file"),
        (clean.replace("src/", "lib/"), "lib/sums.py: line 1 of the patch names this file"),
        (
            format!("{clean}{NAMES}-def end():\n+def stop():\n"),
            "src/sums.py: line 14 of the patch expects",
        ),
        (format!("{NAMES}-def end():\n+def stop():\n"), "line 3 of the patch should start a hunk"),
        (format!("@@ -1,8 +1,8 @@\n{BODY}"), "line 1 of the patch starts a hunk"),
        ("--- /dev/null\n+++ b/sums.py\n@@ -0,0 +1 @@\n+a\n".into(), "which is there already"),
        ("--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+a\n".into(), "no path of a file"),
        ("--- /dev/null\n+++ b/src\n@@ -0,0 +1 @@\n+a\n".into(), "both a file and a folder"),
        (
            "--- /dev/null\n+++ b/new.py\n@@ -0,0 +1,3 @@\n+import x\ndef f():\n    return 1\n"
                .into(),
            "b/new.py: line 5 of the patch does not start with `+`",
        ),
        (
            String::from_iter((0..80).map(|it| {
                format!("--- /dev/null\n+++ b/{it}/{}x\n@@ -0,0 +1 @@\n+a\n", "a/".repeat(1000))
            })),
            "writes over 256 MiB",
        ),
        ("I could not find the bug.".into(), "no unified diff"),
    ] {
        let found = apply_to(SUMS, &patch).unwrap_err();
        assert!(found.contains(objection), "{patch}\n{found}");
    }
}
