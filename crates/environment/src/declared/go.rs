//! The build tags that a Go project gives its own tests.

use std::collections::BTreeSet;

use swemill_task::{Recipe, Tree};

use crate::manifest::text;
use crate::test_scripts::{arguments, values};

/// Those of `recipes/go.toml`, which a recipe's own would replace.
const FLAGS: &str = "-modcacherw -buildvcs=false -vet=off";

/// A tag counts if some file of tests asks for it. Others pick among implementations.
pub fn adapt(tree: &Tree, recipes: Vec<Recipe>) -> Vec<Recipe> {
    let commands = arguments(tree, r"go test|gotestsum");
    let given = commands.iter().flat_map(|it| values(it, "-tags").chain(values(it, "--tags")));
    let mut tags =
        BTreeSet::from_iter(given.flat_map(|it| it.split([',', ' '])).filter(|it| !it.is_empty()));
    let files = tree
        .paths()
        .filter(|it| !tags.is_empty() && it.ends_with("_test.go"))
        .map(|it| text(tree, it));
    let constraint = |text: String| {
        text.lines()
            .find(|it| it.starts_with("//go:build ") || it.starts_with("// +build "))
            .map(str::to_owned)
    };
    let constraints = Vec::from_iter(files.filter_map(constraint));
    tags.retain(|tag| {
        constraints.iter().any(|it| it.split([' ', ',', '(', ')']).any(|word| word == *tag))
    });
    let tagged = recipes.first().filter(|_| !tags.is_empty()).map(|recipe| {
        let flags = format!("{FLAGS} -tags={}", Vec::from_iter(tags).join(","));
        Recipe { env: [("GOFLAGS".to_owned(), flags)].into(), ..recipe.clone() }
    });
    tagged.into_iter().chain(recipes).collect()
}
