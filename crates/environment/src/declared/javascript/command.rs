//! Takes a runner out of the coverage tools and other programs around it in one command.

use serde_json::Value;
use swemill_task::TestCommand;

/// A program, swemill's reader for it, and what makes it write that format.
pub const RUNNERS: &[(&str, &str, &str)] = &[
    ("vitest", "vitest", ""),
    ("jest", "jest", ""),
    ("mocha", "mocha", " --exit"),
    ("ava", "ava", " --no-fail-fast"),
    ("tap", "node-tap", " --reporter=tap --no-coverage"),
    ("tape", "tape", ""),
    ("jasmine", "jasmine", ""),
    ("jasmine-node", "jasmine-node", " --forceexit"),
    ("lab", "lab", ""),
    ("uvu", "uvu", ""),
    ("qunit", "tap", ""),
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
    ("ava", "--fail-fast", false),
    ("jest", "-w", true),
    ("lab", "-t", true),
    ("lab", "--threshold", true),
    ("lab", "-c", false),
    ("lab", "-L", false),
    ("lab", "--lint", false),
    ("lab", "-Y", false),
    ("lab", "--types", false),
];

/// Programs whose arguments are the names of scripts or targets, one of which can be a runner's too.
const STARTERS: &[&str] =
    &["grunt", "gulp", "make", "npm-run-all", "npm-run-all2", "nx", "run", "run-p", "run-s"];

fn is_variable(word: &str) -> bool {
    let is_name =
        |name: &str| name.chars().all(|it| it.is_ascii_uppercase() || "_0123456789".contains(it));
    word.split_once('=').is_some_and(|it| is_name(it.0))
}

/// Where a runner's own command starts among the words, and what is added to it.
struct Start {
    at: usize,
    runner: &'static str,
    options: &'static str,
}

/// `script` is one command, which has no `&&`. The runner's can be a quoted word of it.
pub fn command(script: &str, manifest: &Value) -> Option<TestCommand> {
    let words = swemill_harness::words(script);
    let inner = |word: &&str| {
        let inside = word.strip_prefix(['"', '\''])?.strip_suffix(['"', '\''])?;
        of_words(&swemill_harness::words(inside), manifest)
    };
    let is_told = words.first().is_some_and(|it| ["echo", "printf"].contains(it));
    of_words(&words, manifest).or_else(|| words.iter().find_map(inner)).filter(|_| !is_told)
}

fn of_words(words: &[&str], manifest: &Value) -> Option<TestCommand> {
    if let Some(mut test) = super::karma::command(words) {
        let variables = words.iter().filter(|it| is_variable(it) && !it.contains("COVERAGE"));
        test.command.insert_str(0, &String::from_iter(variables.map(|it| format!("{it} "))));
        return Some(test);
    }
    let Start { at, runner, options } = start(words, manifest)?;
    let (before, own) = words.split_at(at);
    let mut kept = Vec::from_iter(before.iter().copied().filter(|it| is_variable(it)));
    let mut rest = own.iter().filter(|word| **word != "--");
    while let Some(word) = rest.next() {
        let of_runner = DROPPED_FOR.iter().filter(|it| it.0 == runner).map(|it| (it.1, it.2));
        let mut dropped = DROPPED.iter().copied().chain(of_runner);
        match dropped.find(|(option, _)| word.split(['=', '.']).next() == Some(option)) {
            Some((_, true)) if !word.contains('=') => drop(rest.next()),
            Some(_) => {}
            None if *word == "--test" && runner == "node" => {
                kept.extend((!kept.contains(&NODE_OPTIONS)).then_some(NODE_OPTIONS));
            }
            None => kept.push(word),
        }
    }
    if runner == "mocha" {
        kept.extend(loaded_by_nyc(before, manifest).into_iter().flat_map(|it| ["--require", it]));
    }
    let major = |package: &str| {
        let range = manifest["devDependencies"][package].as_str()?;
        range.trim_start_matches(['^', '~']).split('.').next()?.parse::<u32>().ok()
    };
    let (runner, options) = match runner {
        "node-tap" if major("tap") >= Some(18) => (runner, NEW_TAP_OPTIONS),
        // Its workers speak another language.
        "ava" if major("ava") == Some(0) => ("tap", " --tap"),
        _ => (runner, options),
    };
    Some(TestCommand::new(runner, &(kept.join(" ") + options)))
}

fn program(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or_default();
    name.trim_start_matches('_').trim_end_matches(".js")
}

fn start(words: &[&str], manifest: &Value) -> Option<Start> {
    let is_called = |at: &usize| {
        let is_script = manifest["scripts"].get(words[*at]).is_some();
        let mut before = words[..*at].iter().map(|it| program(it));
        !before.any(|it| STARTERS.contains(&it) || is_script && ["pnpm", "yarn"].contains(&it))
    };
    let named = (0..words.len())
        .filter(is_called)
        .find_map(|at| Some((at, RUNNERS.iter().find(|it| it.0 == program(words[at]))?)));
    let node = words.iter().position(|word| ["node", "tsx"].contains(word));
    let tester = words.windows(2).position(|it| ["test", "test:unit"].contains(&it[1]));
    let (at, runner, options) = match (named, node) {
        _ if let Some(at) = tester.filter(|at| JEST_WRAPPERS.contains(&words[*at])) => {
            (at, "jest", "")
        }
        _ if let Some(at) = tester.filter(|at| words[*at] == "bun") => (at, "junit", BUN_OPTIONS),
        (Some((at, (_, runner, options))), node) => (node.unwrap_or(at).min(at), *runner, *options),
        (None, Some(at)) if words.contains(&"--test") => (at, "node", ""),
        (None, Some(at)) if manifest["devDependencies"].get("tape").is_some() => (at, "tape", ""),
        _ => return None,
    };
    Some(Start { at, runner, options })
}

/// The modules, such as a compiler's hook, that nyc would load for the runner after `words`.
fn loaded_by_nyc<'a>(words: &[&'a str], manifest: &'a Value) -> Vec<&'a str> {
    if words.iter().all(|it| program(it) != "nyc") {
        return Vec::new();
    }
    let value = |(at, word): (usize, &&'a str)| match word.strip_prefix("--require")? {
        "" => words.get(at + 1).copied(),
        rest => rest.strip_prefix('='),
    };
    let set = manifest["nyc"]["require"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let is_plain =
        |name: &&str| name.chars().all(|it| it.is_alphanumeric() || "@/._-".contains(it));
    words.iter().enumerate().filter_map(value).chain(set).filter(is_plain).collect()
}
