//! Finds the runner among the linters and coverage tools that a `package.json` calls a test.

use serde_json::Value;
use swemill_task::{TestCommand, Tree};

use crate::manifest::text;

/// A program, swemill's reader for it, and what makes it write that format.
const RUNNERS: &[(&str, &str, &str)] = &[
    ("vitest", "vitest", ""),
    ("jest", "jest", ""),
    ("mocha", "mocha", ""),
    ("ava", "tap", " --tap"),
    ("tap", "tap", " --reporter=tap --no-coverage"),
    ("tape", "tape", ""),
    ("jasmine", "jasmine", ""),
    ("lab", "lab", ""),
];
/// Options that swemill sets itself, or that would keep a run from ending. `true` if one takes a value.
const DROPPED: &[(&str, bool)] = &[
    ("--reporter", true),
    ("-R", true),
    ("--test-reporter", true),
    ("--test-reporter-destination", true),
    ("--coverage", false),
    ("--bail", false),
    ("-b", false),
    ("--watch", false),
    ("--watchAll", false),
    ("--maxWorkers", true),
    ("--parallel", false),
    ("--ci", false),
    ("--runInBand", false),
    ("--run", false),
    ("watch", false),
    ("--experimental-test-coverage", false),
    ("--exit", false),
    ("--typecheck", false),
];

pub fn manifest(tree: &Tree) -> Value {
    serde_json::from_str(&text(tree, "package.json")).unwrap_or_default()
}

/// Ways to test, best first: the commands that build, and the one that tests.
pub fn runs(tree: &Tree) -> Vec<(Vec<String>, TestCommand)> {
    let manifest = manifest(tree);
    let scripts = manifest["scripts"].as_object().cloned().unwrap_or_default();
    let mut names: Vec<&String> = scripts
        .keys()
        .filter(|name| ["test", "unit", "spec", "mocha", "jest"].iter().any(|it| name.contains(it)))
        .collect();
    let is_other = |name: &str| {
        ["watch", "browser", "e2e", "type", "bench", "integration"]
            .iter()
            .any(|it| name.contains(it))
    };
    names.sort_by_key(|name| (is_other(name), name.len()));
    let commands = names
        .iter()
        .filter_map(|name| scripts[*name].as_str())
        .flat_map(|script| script.split(['&', ';', '|']));
    let is_installed =
        |name: &&str| manifest["devDependencies"].get(name).is_some() && *name != "tape";
    let bare = RUNNERS
        .iter()
        .map(|it| it.0)
        .filter(is_installed)
        .chain(uses_node_test(tree).then_some("node --test"));
    let Some(test) = commands.chain(bare).find_map(|it| command(it, &manifest)) else {
        return Vec::new();
    };
    let test =
        TestCommand { command: format!("PATH=node_modules/.bin:$PATH {}", test.command), ..test };
    let build = ["build", "compile"].into_iter().find(|name| scripts.contains_key(*name));
    let builds = [Vec::new()].into_iter().chain(build.map(|name| vec![format!("npm run {name}")]));
    builds.map(|build| (build, test.clone())).collect()
}

fn uses_node_test(tree: &Tree) -> bool {
    tree.paths()
        .filter(|it| it.contains("test") || it.contains("spec"))
        .any(|it| text(tree, it).contains("node:test"))
}

/// Why a project that has a script for its tests gets no recipe.
pub fn unknown_runner(tree: &Tree) -> Option<String> {
    let script = manifest(tree)["scripts"]["test"].as_str()?.to_owned();
    let known = Vec::from_iter(RUNNERS.iter().map(|it| it.0)).join(", ");
    runs(tree).is_empty().then(|| {
        format!(
            "the test script of package.json, `{script:.200}`, uses no runner that swemill knows ({known}, node --test). \
             If it can write TAP or JUnit XML, pass a recipe with --recipe whose test.runner is `tap` or `junit`."
        )
    })
}

fn command(script: &str, manifest: &Value) -> Option<TestCommand> {
    let words: Vec<&str> = script.split_whitespace().collect();
    let program = |word: &str| {
        word.rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_start_matches('_')
            .trim_end_matches(".js")
            .to_owned()
    };
    let is_called = |at: &usize| *at == 0 || words[at - 1] != "run";
    let named = (0..words.len())
        .filter(is_called)
        .find_map(|at| Some((at, RUNNERS.iter().find(|it| it.0 == program(words[at]))?)));
    let node = words.iter().position(|word| ["node", "tsx"].contains(word));
    let (start, runner, options) = match (named, node) {
        (Some((at, (_, runner, options))), node) => (node.unwrap_or(at).min(at), *runner, *options),
        (None, Some(at)) if words.contains(&"--test") => (at, "node", ""),
        (None, Some(at)) if manifest["devDependencies"].get("tape").is_some() => (at, "tape", ""),
        _ => return None,
    };
    let is_variable = |word: &&&str| {
        word.split_once('=').is_some_and(|(name, value)| {
            name.chars().all(|c| c.is_ascii_uppercase() || c == '_') && !value.contains(['"', '\''])
        })
    };
    let mut kept: Vec<&str> = words[..start].iter().filter(is_variable).copied().collect();
    let mut rest = words[start..].iter().filter(|word| **word != "--");
    while let Some(word) = rest.next() {
        match DROPPED.iter().find(|(option, _)| word.split(['=', '.']).next() == Some(option)) {
            Some((_, true)) if !word.contains('=') => drop(rest.next()),
            Some(_) => {}
            None => kept.push(word),
        }
    }
    // For jest, this is the number of workers.
    if let Some(at) =
        kept.iter().position(|it| runner == "jest" && it.split('=').next() == Some("-w"))
    {
        kept.drain(at..kept.len().min(at + if kept[at] == "-w" { 2 } else { 1 }));
    }
    Some(TestCommand::new(runner, &(kept.join(" ") + options)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unknown_runner_is_named_and_not_replaced_by_a_guess() {
        let mut tree = Tree::default();
        tree.write("package.json", r#"{"scripts": {"test": "buster-test spec"}}"#.into());
        assert!(unknown_runner(&tree).unwrap().contains("`buster-test spec`"));
        tree.write("test/a.js", "require('node:test')".into());
        assert_eq!(unknown_runner(&tree), None);
    }

    #[test]
    fn runner_is_taken_out_of_what_wraps_it() {
        for (scripts, runner, command) in [
            (
                r#""test": "xo && nyc --reporter=html mocha -R dot --bail test/""#,
                "mocha",
                "mocha test/",
            ),
            (
                r#""test": "npm run jest", "jest": "cross-env TZ=UTC jest --coverage""#,
                "jest",
                "TZ=UTC jest",
            ),
            (
                r#""test": "tsc; c8 node --import tsx --test a/*.ts""#,
                "node",
                "node --import tsx --test a/*.ts",
            ),
            (r#""test": "jest -w 2 --maxWorkers=50% --watchAll a""#, "jest", "jest a"),
            (r#""test": "lab -t 100 -a @hapi/code""#, "lab", "lab -t 100 -a @hapi/code"),
            (
                r#""test:watch": "jest", "test:unit": "vitest run --coverage.enabled""#,
                "vitest",
                "vitest run",
            ),
        ] {
            let mut tree = Tree::default();
            tree.write("package.json", format!("\u{feff}{{\"scripts\": {{{scripts}}}}}").into());
            let (_, test) = runs(&tree).remove(0);
            assert_eq!((&*test.runner, test.command.split_once(' ').unwrap().1), (runner, command));
        }
    }
}
