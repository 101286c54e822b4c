use proptest::prelude::*;
use swemill_task::Mode;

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
