//! Finds the runner among the linters and coverage tools that a `package.json` calls a test.

use regex::Regex;
use serde_json::Value;
use swemill_task::TestCommand;

/// A program, swemill's reader for it, and what makes it write that format.
pub const RUNNERS: &[(&str, &str, &str)] = &[
    ("vitest", "vitest", ""),
    ("jest", "jest", ""),
    ("mocha", "mocha", " --exit"),
    ("ava", "tap", " --tap"),
    ("tap", "tap", " --reporter=tap --no-coverage"),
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
/// A test that hangs, or leaves something open, would keep Node from ending.
const NODE_OPTIONS: &str = "--test --test-force-exit --test-timeout=60000";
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

/// The runner of the script that is most like `test`.
pub fn test_command(manifest: &Value) -> Option<TestCommand> {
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
    // Tests that need no browser are far quicker.
    commands
        .filter_map(|it| command(it.as_str(), manifest))
        .min_by_key(|it| it.command.starts_with("karma "))
}

/// `script` is one command, which has no `&&`.
pub fn command(script: &str, manifest: &Value) -> Option<TestCommand> {
    let word = Regex::new(r#"(?:[^\s"']|"[^"]*"|'[^']*')+"#).ok()?;
    let words = Vec::from_iter(word.find_iter(script).map(|it| it.as_str()));
    if let Some(command) = super::karma::command(&words) {
        return Some(command);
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
    let is_variable = |word: &&&str| {
        word.split_once('=')
            .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_uppercase() || c == '_'))
    };
    let mut kept: Vec<&str> = words[..start].iter().filter(is_variable).copied().collect();
    let mut rest = words[start..].iter().filter(|word| **word != "--");
    while let Some(word) = rest.next() {
        match DROPPED.iter().find(|(option, _)| word.split(['=', '.']).next() == Some(option)) {
            Some((_, true)) if !word.contains('=') => drop(rest.next()),
            Some(_) => {}
            None if *word == "--test" && runner == "node" => kept.push(NODE_OPTIONS),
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
            (r#""test": "lab -t 100 -a @hapi/code""#, "lab", "lab -t 100 -a @hapi/code"),
            (
                r#""test:watch": "jest", "test:unit": "vitest run --coverage.enabled""#,
                "vitest",
                "vitest run",
            ),
        ] {
            let manifest =
                serde_json::from_str(&format!("{{\"scripts\": {{{scripts}}}}}")).unwrap();
            let test = test_command(&manifest).unwrap();
            assert_eq!((&*test.runner, &*test.command), (runner, command));
        }
    }
}
