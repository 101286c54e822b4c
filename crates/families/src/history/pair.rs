//! Splits a change into its fix and its tests, as the grader would tell them apart.

use std::collections::BTreeSet;

use anyhow::Result;
use swemill_gate::Pair;
use swemill_store::Difference;
use swemill_syntax::{Code, Language, hunks, lines};
use swemill_task::{
    Blobs, Change, FamilyName, Gated, InMemory, Layout, Origin, Paths, Recipe, Tree, Trees,
};

use super::split::{Part, Size, split};

pub const NAME: &str = "history";

/// A repository at one commit, with its tree in memory.
#[derive(Clone, Copy)]
pub struct Revision<'a> {
    pub tree: &'a Tree,
    pub recipe: &'a Recipe,
}

/// Fills in the size of `change` too.
pub fn pair(
    change: &mut Change,
    before: Revision<'_>,
    after: Revision<'_>,
    most: Size,
) -> Gated<(Origin, Pair)> {
    let start = before.tree;
    let changed = after.tree;
    let recipes = [before.recipe, after.recipe];
    let both = |list: fn(&Paths) -> &Vec<String>| {
        Vec::from_iter(BTreeSet::from_iter(recipes.iter().flat_map(|it| list(&it.paths)).cloned()))
    };
    let paths = Paths { source: both(|it| &it.source), tests: both(|it| &it.tests) };
    let layout = Layout::new(&paths)?;
    let discarded =
        swemill_harness::discarded(&after.recipe.test.runner, start, changed, &layout, &InMemory)?;
    let part = |path: &str| match discarded.contains(path) {
        _ if layout.is_test(path) => Part::Test,
        true if !is_prose(path) => Part::Setting,
        false if layout.is_source(path) => Part::Source,
        _ => Part::Other,
    };
    let differences = start.differences(changed).into_iter().map(|path| Difference {
        old: start.get(&path).cloned(),
        new: changed.get(&path).cloned(),
        path,
    });
    let split = split(differences.collect(), &part, most, &InMemory)??;
    Size { files: change.files, lines: change.lines } = split.size();
    let with = |part: Vec<&Difference>| {
        let mut tree = start.clone();
        part.into_iter().for_each(|it| tree.set(&it.path, it.new.clone()));
        tree
    };
    let trees = Trees {
        start: start.clone(),
        solved: with(split.source.iter().map(|it| &it.0).chain(&split.other).collect()),
        tested: with(split.tests.iter().collect()),
    };
    Ok((origin(FamilyName::new(NAME), change, split.main(), &InMemory)?, Pair { trees, paths }))
}

/// What no test reads, as far as a name can tell. It would describe the fix, so it stays with it.
fn is_prose(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    ["doc", "docs", "example", "examples", "changelog", "changes", "news", ".github", ".changeset"]
        .contains(&top)
        || [".md", ".rst", ".adoc"].iter().any(|it| path.ends_with(it))
        || top == path
            && ["AUTHORS", "CHANGE", "CONTRIBUT", "HISTORY", "NEWS", "README"]
                .iter()
                .any(|it| top.to_uppercase().starts_with(it))
}

/// Where most of a fix lies.
pub fn origin(
    family: FamilyName,
    change: &Change,
    main: Option<&Difference>,
    blobs: &dyn Blobs,
) -> Result<Origin> {
    let read = |file: Option<&swemill_task::File>| {
        file.map(|it| blobs.read(it)).transpose().map(Option::unwrap_or_default)
    };
    let (old, new) =
        (read(main.and_then(|it| it.old.as_ref()))?, read(main.and_then(|it| it.new.as_ref()))?);
    let path = main.map_or(String::new(), |it| it.path.clone());
    let span = hunks(&old, &new)
        .into_iter()
        .max_by_key(|it| it.old.len() + it.new.len())
        .map_or(0..0, |it| it.new);
    let parsed = Language::of_path(&path).and_then(|it| Some((it, it.parse(&new)?)));
    let code = parsed.as_ref().map(|(language, tree)| Code::read(language, &new, tree));
    let around = code
        .iter()
        .flat_map(|it| &it.entities)
        .filter(|it| it.span.start <= span.end && span.start < it.span.end);
    let entity = around.min_by_key(|it| it.span.len());
    Ok(Origin {
        family,
        strategy: change.landing.name().to_owned(),
        line: lines::number(&new, span.start),
        entity: entity.map_or(String::new(), |it| it.name.clone()),
        tags: Vec::new(),
        model: None,
        complexity: entity.map_or(0, |it| it.complexity()),
        path,
    })
}
