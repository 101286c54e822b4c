//! Finds the runner among the linters and coverage tools that a `package.json` calls a test.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Value;
use swemill_task::TestCommand;

/// A program, swemill's reader for it, and what makes it write that format.
pub const RUNNERS: &[(&str, &str, &str)] = &[
    ("vitest", "vitest", ""),
    ("jest", "jest", ""),
    ("mocha", "mocha", " --exit"),
    ("ava", "tap", " --tap"),
    ("tap", "node-tap", " --reporter=tap --no-coverage"),
    ("tape", "tape", ""),
    ("jasmine", "jasmine", ""),
    ("lab", "lab", ""),
    ("uvu", "uvu", ""),
];
/// Programs whose `test` is jest's, with its options.
const JEST_WRAPPERS: &[&str] = &[
    "craco",
    "dts",
    "kcd-scripts",
    "react-app-rewired",
    "react-scripts",
    "tsdx",
    "vue-cli-service",
];
/// A command that names fewer than one in so many files of tests is tried after the others.
const FEW: usize = 16;
/// A test that hangs, or leaves something open, would keep Node from ending.
pub const NODE_OPTIONS: &str = "--test --test-force-exit --test-timeout=60000";
const NEW_TAP_OPTIONS: &str = " --reporter=tap --disable-coverage --allow-empty-coverage";
const BUN_OPTIONS: &str = " --reporter=junit --reporter-outfile=/tmp/reports/bun.xml";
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
    ("--reporters", true),
    ("--outputFile", true),
    ("--collectCoverage", false),
    ("--forbid-only", false),
    ("--changed", false),
    ("--onlyChanged", false),
    ("--ui", false),
    ("--update", false),
    ("--updateSnapshot", false),
];
/// Those that mean this to one runner only. lab's measure coverage, lint, and check types.
const DROPPED_FOR: &[(&str, &str, bool)] = &[
    ("jest", "-w", true),
    ("lab", "-t", true),
    ("lab", "--threshold", true),
    ("lab", "-c", false),
    ("lab", "-L", false),
    ("lab", "--lint", false),
    ("lab", "-Y", false),
    ("lab", "--types", false),
];

/// One command for each runner, that of the script that is most like `test` first. `files` has the
/// paths of the files of tests.
pub fn test_commands(manifest: &Value, files: &[&str]) -> Vec<TestCommand> {
    let mut commands = all_commands(manifest).unwrap_or_default();
    let mut runners = BTreeSet::new();
    commands.retain(|it| runners.insert(it.runner.clone()));
    // Tests that need no browser are far quicker.
    commands.sort_by_key(|it| (names_few(it, files), it.runner == "karma"));
    commands
}

/// Whether the paths in a command hold only a small part of the files.
fn names_few(test: &TestCommand, files: &[&str]) -> bool {
    let start = |word| str::split(word, '*').next().unwrap_or_default();
    let words = test.command.split(' ').skip(1).map(|it| it.trim_matches(['"', '\'']));
    let starts = words.map(|it| start(it.trim_start_matches("./"))).filter(|it| it.contains('/'));
    let starts = Vec::from_iter(starts);
    let named = files.iter().filter(|file| starts.iter().any(|it| file.starts_with(it))).count();
    named > 0 && named * FEW < files.len()
}

fn all_commands(manifest: &Value) -> Option<Vec<TestCommand>> {
    let scripts = manifest["scripts"].as_object()?;
    let is_test = |name: &&String| {
        ["test", "unit", "spec", "mocha", "jest"].iter().any(|it| name.contains(it))
    };
    let is_other = |name: &str| {
        ["watch", "browser", "e2e", "type", "bench", "integration", "update", "debug"]
            .iter()
            .any(|it| name.contains(it))
    };
    let mut names = Vec::from_iter(scripts.keys().filter(is_test));
    names.sort_by_key(|name| (is_other(name), name.len()));
    let part = Regex::new(r#"(?:[^&;|"']|"[^"]*"|'[^']*')+"#).ok()?;
    let commands =
        names.iter().filter_map(|name| scripts[*name].as_str()).flat_map(|it| part.find_iter(it));
    Some(commands.filter_map(|it| command(it.as_str(), manifest)).collect())
}

/// `script` is one command, which has no `&&`.
pub fn command(script: &str, manifest: &Value) -> Option<TestCommand> {
    let word = Regex::new(r#"(?:[^\s"']|"[^"]*"|'[^']*')+"#).ok()?;
    let words = Vec::from_iter(word.find_iter(script).map(|it| it.as_str()));
    let is_variable = |word: &&&str| {
        word.split_once('=')
            .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
    };
    if let Some(mut test) = super::karma::command(&words) {
        let variables = words.iter().filter(is_variable).filter(|it| !it.contains("COVERAGE"));
        test.command.insert_str(0, &String::from_iter(variables.map(|it| format!("{it} "))));
        return Some(test);
    }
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
    let tester = words.windows(2).position(|it| ["test", "test:unit"].contains(&it[1]));
    let (start, runner, options) = match (named, node) {
        _ if let Some(at) = tester.filter(|at| JEST_WRAPPERS.contains(&words[*at])) => {
            (at, "jest", "")
        }
        _ if let Some(at) = tester.filter(|at| words[*at] == "bun") => (at, "junit", BUN_OPTIONS),
        (Some((at, (_, runner, options))), node) => (node.unwrap_or(at).min(at), *runner, *options),
        (None, Some(at)) if words.contains(&"--test") => (at, "node", ""),
        (None, Some(at)) if manifest["devDependencies"].get("tape").is_some() => (at, "tape", ""),
        _ => return None,
    };
    let mut kept: Vec<&str> = words[..start].iter().filter(is_variable).copied().collect();
    let mut rest = words[start..].iter().filter(|word| **word != "--");
    while let Some(word) = rest.next() {
        let own = DROPPED_FOR.iter().filter(|it| it.0 == runner).map(|it| (it.1, it.2));
        match DROPPED
            .iter()
            .copied()
            .chain(own)
            .find(|(option, _)| word.split(['=', '.']).next() == Some(option))
        {
            Some((_, true)) if !word.contains('=') => drop(rest.next()),
            Some(_) => {}
            None if *word == "--test" && runner == "node" => kept.push(NODE_OPTIONS),
            None => kept.push(word),
        }
    }
    let major = manifest["devDependencies"]["tap"]
        .as_str()
        .and_then(|it| it.trim_start_matches(['^', '~']).split('.').next()?.parse::<u32>().ok());
    let options = if runner == "node-tap" && major >= Some(18) { NEW_TAP_OPTIONS } else { options };
    Some(TestCommand::new(runner, &(kept.join(" ") + options)))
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
