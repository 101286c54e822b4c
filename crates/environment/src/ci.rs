//! What a repository's continuous integration says about versions and packages. Its files are read
//! as lines, since the commands in them are shell whatever the service.

use regex::Regex;
use swemill_task::Tree;

use crate::manifest::text;

const FILES: &[&str] =
    &[".gitlab-ci.yml", ".travis.yml", ".circleci/config.yml", "azure-pipelines.yml"];

/// The files that mention tests, without comments and with continued lines joined.
pub fn lines(tree: &Tree) -> Vec<String> {
    let is_aside =
        |path: &&str| ["doc", "lint", "publish", "release"].iter().any(|it| path.contains(it));
    let paths =
        tree.below(".github/workflows").filter(|it| !is_aside(it)).chain(FILES.iter().copied());
    let files = paths.map(|path| text(tree, path).replace('\r', "").replace("\\\n", " "));
    let all =
        Vec::from_iter(files.filter(|it| it.contains("test") || it.contains("tox"))).join("\n");
    all.lines().map(|line| line.split(" #").next().unwrap_or_default().to_owned()).collect()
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
