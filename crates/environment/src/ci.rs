//! What a repository's continuous integration says about versions and packages. Its files are read
//! as lines, since the commands in them are shell whatever the service.

use regex::Regex;
use swemill_task::Tree;

use crate::manifest::text;

const FILES: &[&str] =
    &[".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml", "azure-pipelines.yml"];

/// Those that mention tests.
pub fn files(tree: &Tree) -> impl Iterator<Item = &str> {
    let is_aside =
        |path: &&str| ["doc", "lint", "publish", "release"].iter().any(|it| path.contains(it));
    let paths = tree
        .below(".github/workflows")
        .filter(move |it| !is_aside(it))
        .chain(FILES.iter().copied());
    paths.filter(|path| ["test", "tox"].iter().any(|it| text(tree, path).contains(it)))
}

pub fn lines(tree: &Tree) -> Vec<String> {
    files(tree).flat_map(|path| lines_of(tree, path)).collect()
}

/// Without comments, and with continued lines joined.
pub fn lines_of(tree: &Tree, path: &str) -> Vec<String> {
    let text = text(tree, path).replace('\r', "").replace("\\\n", " ");
    text.lines().map(|line| line.split(" #").next().unwrap_or_default().to_owned()).collect()
}

/// The numbers that `number`'s group finds under keys such as `node` and `node-version`.
pub fn versions(tree: &Tree, tool: &str, number: &str) -> Vec<u32> {
    let key = format!(r"\b{tool}(?:[-_](?:versions?|js))?:");
    let (Ok(key), Ok(number)) = (Regex::new(&key), Regex::new(number)) else { return Vec::new() };
    let (mut found, mut is_in_list) = (Vec::new(), false);
    for line in lines(tree) {
        let value = key.find(&line).map(|it| &line[it.end()..]);
        let item =
            line.trim_start().strip_prefix("- ").filter(|it| is_in_list && !it.contains(':'));
        is_in_list = value.map_or(item.is_some(), |it| it.trim().is_empty());
        let numbers = number.captures_iter(value.or(item).unwrap_or_default());
        found.extend(numbers.filter_map(|it| it.get(1)?.as_str().parse::<u32>().ok()));
    }
    found
}
