//! Finds the runner among the linters and coverage tools that a `package.json` calls a test.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use swemill_harness::words;
use swemill_task::{TestCommand, Tree};

use super::command::{RUNNERS, command};
use crate::test_scripts::own_lines;

/// A command that names fewer than one in so many files of tests is tried after the others.
const FEW: usize = 16;

/// Steps of an install script that tests can need. None of them compiles or copies the source.
const PREPARING: [&str; 6] = [
    "patch-package",
    "preconstruct dev",
    "svelte-kit sync",
    "nuxi prepare",
    "nuxt prepare",
    "wxt prepare",
];

/// A comment, a target or the setting of a variable.
static NO_COMMAND: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"^(#|\S+:( |$)|\S+ [:?+]?= |\S+=\S*$)").ok());
/// One command of a line.
static PART: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?:[^&;|"']|"[^"]*"|'[^']*')+"#).ok());

/// One command for each runner, that of the script that is most like `test` first. Before them comes one
/// for all the parts into which `test` divides a suite. `files` has the paths of the files of tests.
pub fn test_commands(manifest: &Value, files: &[&str]) -> Vec<TestCommand> {
    let mut commands = all_commands(manifest).unwrap_or_default();
    let mut runners = BTreeSet::new();
    commands.retain(|it| runners.insert(it.runner.clone()));
    commands.splice(0..0, joined_steps(manifest, files));
    // Tests that need no browser are far quicker.
    commands.sort_by_key(|it| (names_few(it, files), it.runner == "karma"));
    commands
}

/// The commands of `test` and of the scripts that it starts as one, if they differ only in their paths.
fn joined_steps(manifest: &Value, files: &[&str]) -> Option<TestCommand> {
    let scripts = manifest["scripts"].as_object()?;
    let own = scripts.get("test")?.as_str()?;
    let is_started = |name: &str| {
        let mut words = own.split_whitespace().map(|it| it.trim_matches(['"', '\'']));
        words.any(|it| {
            it == name
                || it.strip_suffix('*').is_some_and(|it| it.ends_with(':') && name.starts_with(it))
        })
    };
    let started = scripts.iter().filter(|it| it.0 != "test" && is_started(it.0) && !is_other(it.0));
    let lines = [own].into_iter().chain(started.filter_map(|it| it.1.as_str()));
    let steps = Vec::from_iter(lines.flat_map(|it| commands_in(it, manifest)));
    let joined = |first: &TestCommand| {
        let join = |all: String, step: &TestCommand| {
            with_paths_of(&all, &step.command, files).unwrap_or(all)
        };
        let command = steps.iter().fold(first.command.clone(), join);
        (words(&command) != words(&first.command)).then(|| TestCommand { command, ..first.clone() })
    };
    steps.iter().find_map(joined)
}

/// `None` if the two differ in more than the tests that they name.
fn with_paths_of(command: &str, other: &str, files: &[&str]) -> Option<String> {
    let [mut own, other] = [command, other].map(words);
    let is_path = |all: &[&str], at: usize| {
        let start = fixed_start(all[at]);
        let is_value = all[at - 1].starts_with('-')
            && !all[at - 1].contains('=')
            && all[at - 1] != "--recursive";
        !is_value && !start.is_empty() && files.iter().any(|it| it.starts_with(start))
    };
    let parts = |all: &[&'_ str]| -> (Vec<usize>, Vec<usize>) {
        (1..all.len()).partition(|at| is_path(all, *at))
    };
    let ((own_paths, own_rest), (paths, rest)) = (parts(&own), parts(&other));
    let is_alike = own[0] == other[0]
        && own_rest.iter().map(|at| own[*at]).eq(rest.iter().map(|at| other[*at]));
    let end = own_paths.last().filter(|_| is_alike)? + 1;
    let new = Vec::from_iter(paths.into_iter().map(|at| other[at]).filter(|it| !own.contains(it)));
    own.splice(end..end, new);
    Some(own.join(" "))
}

/// What all the paths begin with that a word of a command can stand for.
fn fixed_start(word: &str) -> &str {
    word.trim_matches(['"', '\'']).trim_start_matches("./").split('*').next().unwrap_or_default()
}

/// Those of the project's own install scripts, which are not run whole.
pub fn preparing_steps(manifest: &Value) -> Vec<String> {
    let lines =
        ["postinstall", "prepare"].map(|it| manifest["scripts"][it].as_str().unwrap_or_default());
    let named = PREPARING.iter().filter(|step| lines.iter().any(|it| it.contains(**step)));
    named.map(|it| format!("node_modules/.bin/{it} || true")).collect()
}

/// Whether the paths in a command hold only a small part of the files.
pub fn names_few(test: &TestCommand, files: &[&str]) -> bool {
    let starts = test.command.split(' ').skip(1).map(fixed_start).filter(|it| it.contains('/'));
    let starts = Vec::from_iter(starts);
    let named = files.iter().filter(|file| starts.iter().any(|it| file.starts_with(it))).count();
    named > 0 && named * FEW < files.len()
}

fn all_commands(manifest: &Value) -> Option<Vec<TestCommand>> {
    let scripts = manifest["scripts"].as_object()?;
    let is_test = |name: &&String| {
        ["test", "unit", "spec", "mocha", "jest"].iter().any(|it| name.contains(it))
            || RUNNERS.iter().any(|it| it.0 == *name)
    };
    let mut names = Vec::from_iter(scripts.keys().filter(is_test));
    names.sort_by_key(|name| (is_other(name), name.len()));
    let lines = names.iter().filter_map(|name| scripts[*name].as_str());
    Some(lines.flat_map(|it| commands_in(it, manifest)).collect())
}

/// Whether a script's name, or a command, is that of some other kind of tests than the usual ones.
fn is_other(text: &str) -> bool {
    [
        "watch",
        "browser",
        "e2e",
        "type",
        "bench",
        "integration",
        "update",
        "debug",
        ":build",
        ":dist",
        "smoke",
    ]
    .iter()
    .any(|it| text.contains(it))
}

pub fn parts(line: &str) -> impl Iterator<Item = &str> {
    PART.iter().flat_map(move |it| it.find_iter(line)).map(|it| it.as_str().trim())
}

fn commands_in(line: &str, manifest: &Value) -> Vec<TestCommand> {
    parts(line).filter_map(|it| command(it, manifest)).collect()
}

/// For a project whose `test` script leaves the work to its Makefile or a shell script.
pub fn delegated(tree: &Tree, manifest: &Value) -> Option<TestCommand> {
    let is_set_elsewhere = |word: &&str| word.contains("=$");
    let of_line = |line: String| {
        let words = line.trim_start_matches(['@', '\t', ' ']).split_whitespace();
        let line = Vec::from_iter(words.filter(|it| !is_set_elsewhere(it))).join(" ");
        let is_command = NO_COMMAND.as_ref().is_some_and(|it| !it.is_match(&line));
        if is_command { commands_in(&line, manifest) } else { Vec::new() }
    };
    let commands = own_lines(tree).flat_map(of_line);
    let usable = commands.filter(|it| !it.command.contains(['$', '`']));
    usable.min_by_key(|it| is_other(&it.command))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn browser_comes_last_unless_the_other_runner_has_few_of_the_tests() {
        let scripts = [
            ("test", "karma start"),
            ("test:node", "mocha 'test/node/*.js'"),
            ("test:more", "mocha"),
        ];
        let manifest = serde_json::json!({ "scripts": Value::from_iter(scripts) });
        let order = |others| {
            let files = [vec!["test/node/a.js"], vec!["test/dom/b.js"; others]].concat();
            Vec::from_iter(test_commands(&manifest, &files).into_iter().map(|it| it.runner))
        };
        assert_eq!(order(3), ["mocha", "karma"]);
        let manifest = serde_json::json!({ "scripts": Value::from_iter(scripts[..2].to_vec()) });
        let files = [vec!["test/node/a.js"], vec!["test/dom/b.js"; 20]].concat();
        assert_eq!(test_commands(&manifest, &files)[0].runner, "karma");
    }

    #[test]
    fn scripts_that_divide_a_suite_are_joined_where_only_their_paths_differ() {
        let scripts = [
            ("test", "npm run test:build && run-s test:words test:sums test:old"),
            ("test:build", "mocha test/build"),
            ("test:sums", "mocha -R dot 'test/sums/*.js'"),
            ("test:words", "mocha test/words"),
            ("test:old", "mocha --require test/old.js test/sums"),
            ("test:later", "mocha test/later"),
        ];
        let manifest = serde_json::json!({ "scripts": Value::from_iter(scripts) });
        let files =
            ["build/a", "sums/a", "words/a", "later/a", "old"].map(|it| format!("test/{it}.js"));
        let first = |manifest| {
            test_commands(manifest, &files.each_ref().map(String::as_str)).remove(0).command
        };
        assert_eq!(first(&manifest), "mocha 'test/sums/*.js' test/words --exit");
        let direct =
            serde_json::json!({ "scripts": { "test": "mocha test/sums && mocha test/words" } });
        assert_eq!(first(&direct), "mocha test/sums test/words --exit");
    }

    #[test]
    fn install_script_gives_only_the_steps_that_copy_no_source() {
        let manifest = serde_json::json!({ "scripts": { "postinstall": "husky && npx preconstruct dev && tsc" } });
        assert_eq!(preparing_steps(&manifest), ["node_modules/.bin/preconstruct dev || true"]);
    }

    #[test]
    fn runner_is_found_in_a_makefile_with_its_variables() {
        let mut tree = Tree::default();
        let makefile = "MOCHA = ./node_modules/.bin/_mocha\nBIN=./node_modules/.bin/jest\nFILES ?= test/*.js\n\
                        mocha: lint\n\t$(MOCHA) $(UNKNOWN)\nwatch:\n\t$(MOCHA) test/browser\n\
                        test:\n\t@A=b C=$(C) nyc $(MOCHA) \\\n\t\t--require should $(FILES)\n";
        tree.write("Makefile", makefile.into());
        assert_eq!(
            delegated(&tree, &Value::Null).unwrap().command,
            "A=b ./node_modules/.bin/_mocha --require should test/*.js --exit"
        );
    }

    #[test]
    fn runner_is_taken_out_of_what_wraps_it() {
        for (scripts, runner, command) in [
            (
                r#""test": "xo && nyc --reporter=html mocha -R dot --bail test/""#,
                "mocha",
                "mocha test/ --exit",
            ),
            (
                r#""test": "npm run jest", "jest": "cross-env TZ=UTC jest --coverage""#,
                "jest",
                "TZ=UTC jest",
            ),
            (
                r#""test": "tsc; c8 node --import tsx --test a/*.ts""#,
                "node",
                "node --import tsx --test --test-force-exit --test-timeout=60000 a/*.ts",
            ),
            (r#""test": "jest -w 2 --maxWorkers=50% --watchAll a""#, "jest", "jest a"),
            (
                r#""test": "cross-env A='b; c' react-scripts test""#,
                "jest",
                "A='b; c' react-scripts test",
            ),
            (r#""test": "run-s build mocha lint", "mocha": "mocha a""#, "mocha", "mocha a --exit"),
            (r#""test": "yarn ava", "ava": "ava a""#, "ava", "ava a --no-fail-fast"),
            (
                r#""test": "nyc --require ts-node/register mocha a.ts""#,
                "mocha",
                "mocha a.ts --require ts-node/register --exit",
            ),
            (r#""test": "echo 'mocha'; concurrently 'tsc -w' 'c8 jest a'""#, "jest", "jest a"),
            (r#""test": "lab -t 100 -a @hapi/code -L -Y""#, "lab", "lab -a @hapi/code"),
            (
                r#""test:watch": "jest", "test:unit": "vitest run --coverage.enabled""#,
                "vitest",
                "vitest run",
            ),
        ] {
            let manifest =
                serde_json::from_str(&format!("{{\"scripts\": {{{scripts}}}}}")).unwrap();
            let test = test_commands(&manifest, &[]).remove(0);
            assert_eq!((&*test.runner, &*test.command), (runner, command));
        }
    }
}
