//! What stays of a patch that adds or moves files.

use swemill_task::{InMemory, Paths};

use super::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// `source` is the recipe's `paths.source`.
fn restored(runner: &str, source: &str, start: Files<'_>, patched: Files<'_>) -> Restored {
    let tree = |files: Files<'_>| {
        let mut tree = Tree::default();
        files.iter().for_each(|(path, text)| tree.write(path, text.as_bytes().to_vec()));
        tree
    };
    let restoration = Restoration {
        runner,
        blobs: &InMemory,
        start: &tree(start),
        tested: &tree(start),
        layout: &Layout::new(&Paths { source: vec![source.into()], tests: vec!["tests".into()] })
            .unwrap(),
        test_files: &BTreeSet::new(),
        modules: &BTreeSet::new(),
        with_examples: false,
        is_derived: &|_, _| false,
        new_words: Default::default(),
    };
    restoration.restore(&tree(patched)).unwrap()
}

#[test]
fn rust_module_that_becomes_a_folder_keeps_its_tests() {
    let start = [("src/a.rs", "fn f() {}\n#[test]\nfn t() {}\n")];
    let patched = [("src/a/mod.rs", "mod b;\n#[test]\nfn t() {}\n"), ("src/a/b.rs", "fn f() {}\n")];
    let Restored { tree, discarded, .. } = restored("cargo", "src", &start, &patched);
    assert_eq!(Vec::from_iter(tree.paths()), ["src/a.rs", "src/a/b.rs"]);
    assert_eq!(*tree.read("src/a.rs", &InMemory).unwrap().unwrap(), *patched[0].1.as_bytes());
    assert!(discarded.is_empty());
}

#[test]
fn new_code_stays_unless_a_tool_would_load_it_and_no_other_file_names_it() {
    let patched = [
        ("index.js", "require('./spec/units'); require('./app.config.js');"),
        ("spec/units.js", ""),
        ("app.config.js", ""),
        ("parse_config.js", ""),
        ("own.config.js", "// own.config"),
        ("a-test.js", ""),
        ("__tests__/b.js", ""),
    ];
    let found = restored("jest", "index.js", &[("index.js", "")], &patched);
    assert_eq!(found.discarded, ["__tests__/b.js", "a-test.js", "own.config.js"]);
}
