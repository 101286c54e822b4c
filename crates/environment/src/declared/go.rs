//! The build tags that a Go project gives its own tests, and whether those need cgo.

use std::collections::BTreeSet;

use swemill_task::path::folder_of;
use swemill_task::{Recipe, Tree};

use crate::manifest::text;
use crate::repair::Repair;
use crate::test_scripts::{arguments, values};

/// Those of `recipes/go.toml`, which a recipe's own would replace.
const FLAGS: &str = "-modcacherw -buildvcs=false -vet=off";

/// Commands with different tags can pick among drivers that exclude each other, so each gives a recipe.
const TAGGED: usize = 2;

pub fn adapt(tree: &Tree, recipes: Vec<Recipe>) -> Vec<Recipe> {
    let recipes = with_tags(tree, recipes);
    let with_cgo = |it: &Recipe| Some(Repair::Cgo.apply(it)).filter(|with| with != it);
    let first = recipes.first().filter(|_| tests_cgo(tree)).and_then(with_cgo);
    first.into_iter().chain(recipes).collect()
}

/// Whether a package with tests calls C on Linux. Without cgo, Go leaves such files out and does not say so.
fn tests_cgo(tree: &Tree) -> bool {
    let tests = tree.paths().filter(|it| it.ends_with("_test.go"));
    let tested = BTreeSet::from_iter(tests.map(folder_of));
    let is_for_others = |text: &str| {
        ["darwin", "windows", "bsd", "solaris", "ignore"].iter().any(|it| text.contains(it))
    };
    let mut files = tree.paths().filter(|it| it.ends_with(".go") && tested.contains(folder_of(it)));
    files.any(|path| {
        let code = text(tree, path);
        let mut constraints = code.lines().filter(|it| it.starts_with("//go:build "));
        code.lines().any(|it| it.trim_end() == "import \"C\"")
            && !is_for_others(&path[folder_of(path).len()..])
            && !constraints
                .any(|it| is_for_others(it) && !it.contains('!') && !it.contains("linux"))
    })
}

/// A tag counts if some file of tests, or of aids for them, asks for it. Others pick among implementations.
fn with_tags(tree: &Tree, recipes: Vec<Recipe>) -> Vec<Recipe> {
    let commands = arguments(tree, r"go test|gotestsum");
    let has_tags = commands.iter().flatten().any(|it| it.contains("-tags"));
    let is_for_tests = |path: &&str| {
        path.ends_with("_test.go")
            || path.ends_with(".go") && path.split('/').any(|it| it.starts_with("test"))
    };
    let files = tree.paths().filter(|_| has_tags).filter(is_for_tests).map(|it| text(tree, it));
    let constraint = |text: String| {
        text.lines()
            .find(|it| it.starts_with("//go:build ") || it.starts_with("// +build "))
            .map(str::to_owned)
    };
    let constraints = Vec::from_iter(files.filter_map(constraint));
    let is_asked_for = |tag: &&str| {
        !tag.is_empty()
            && constraints.iter().any(|it| it.split([' ', ',', '(', ')']).any(|word| word == *tag))
    };
    let mut lists = Vec::new();
    for command in &commands {
        let given = values(command, "-tags").chain(values(command, "--tags"));
        let tags =
            BTreeSet::from_iter(given.flat_map(|it| it.split([',', ' '])).filter(is_asked_for));
        if !tags.is_empty() && !lists.contains(&tags) {
            lists.push(tags);
        }
    }
    let tagged = |tags: BTreeSet<&str>| {
        let flags = format!("{FLAGS} -tags={}", Vec::from_iter(tags).join(","));
        Some(Recipe { env: [("GOFLAGS".to_owned(), flags)].into(), ..recipes.first()?.clone() })
    };
    let tagged = Vec::from_iter(lists.into_iter().take(TAGGED).filter_map(tagged));
    [tagged, recipes].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cgo_comes_first_if_a_package_with_tests_calls_c_on_linux() {
        for (path, head, expected) in [
            ("db/a.go", "", true),
            ("db/a.go", "//go:build !windows\n", true),
            ("db/a.go", "//go:build darwin\n", false),
            ("db/a_darwin.go", "", false),
            ("example/a.go", "", false),
        ] {
            let mut tree = Tree::default();
            tree.write("db/a_test.go", Vec::new());
            tree.write(path, format!("{head}package db\r\nimport \"C\"\r\n").into());
            let recipes = adapt(&tree, vec![Recipe { language: "go".into(), ..Recipe::default() }]);
            assert_eq!(recipes[0].env.contains_key("CGO_ENABLED"), expected, "{path} {head}");
            assert!(recipes.last().unwrap().env.is_empty());
        }
    }

    #[test]
    fn each_command_whose_tags_the_tests_or_their_aids_ask_for_gives_a_recipe() {
        let mut tree = Tree::default();
        let makefile =
            "test:\n\tgo test -tags=lite,fast ./...\ntest-all:\n\tgo test -tags=server ./...\n";
        tree.write("Makefile", makefile.into());
        tree.write("internal/testdb/lite.go", b"//go:build lite\n".into());
        tree.write("server_test.go", b"//go:build server\n".into());
        tree.write("fast.go", b"//go:build fast\n".into());
        let tags = |it: &Recipe| Some(it.env.get("GOFLAGS")?.rsplit_once('=')?.1.to_owned());
        let recipes = adapt(&tree, vec![Recipe::default()]);
        assert_eq!(
            Vec::from_iter(recipes.iter().map(tags)),
            [Some("lite".into()), Some("server".into()), None]
        );
    }
}
