//! The packages that a project's nox sessions for tests, or else its CI, install, and the options
//! that it gives pytest.

use std::collections::BTreeSet;

use regex::Regex;
use swemill_harness::quote;
use swemill_task::Tree;

use super::names::{modules_matching, package_in, package_of};
use crate::ci;
use crate::manifest::text;
use crate::test_scripts::{arguments, values};

/// A longer list holds the packages of other jobs too, such as those that test the project's users.
const FEW: usize = 6;

/// Those of the project's first command that say which tests there are and how they are loaded.
pub fn pytest_options(tree: &Tree) -> String {
    let commands = arguments(tree, r"py\.?test");
    let Some(words) = commands.iter().find(|it| !it.is_empty()) else { return String::new() };
    let mut options = Vec::new();
    for option in ["--ds", "--ignore", "--import-mode"] {
        options.extend(values(words, option).map(|it| format!("{option}={it}")));
    }
    options.retain(|it| it.chars().all(|it| it.is_alphanumeric() || "-=_./".contains(it)));
    options.extend(
        values(words, "-m")
            .filter(|it| it.starts_with("not "))
            .map(|it| format!("-m {}", quote(it))),
    );
    options.iter().map(|it| format!(" {it}")).collect()
}

/// As the lines of a requirements file.
pub fn requirements(tree: &Tree) -> Vec<String> {
    let commands = in_nox(tree).filter(|it| !it.is_empty()).unwrap_or_else(|| in_ci(tree));
    let mut lines = Vec::new();
    for command in &commands {
        let mut words = command.iter();
        while let Some(word) = words.next() {
            match word.as_str() {
                "-r" | "--requirement" => lines.extend(words.next().map(|it| format!("-r {it}"))),
                option if option.starts_with('-') && !is_flag(option) => drop(words.next()),
                // Paths, addresses and substitutions mean nothing outside their job.
                _ if word.contains(['/', '$', '{', '}', '*']) => {}
                _ => lines.push(word.clone()),
            }
        }
    }
    if lines.len() > FEW {
        let imported = imported_packages(tree);
        lines.retain(|line| {
            let name = package_in(line);
            let mut names = name.split(['-', '_', '.']).chain([&*name]);
            line.starts_with(['-', '.'])
                || name.starts_with("pytest")
                || names.any(|it| imported.contains(it))
        });
    }
    lines
}

/// The modules that any of its files imports, and the packages that have them, in small letters.
fn imported_packages(tree: &Tree) -> BTreeSet<String> {
    let modules = modules_matching(tree, r#"(?m)(?:^\s*(?:import|from) |importorskip\(["'])(\w+)"#);
    modules.iter().flat_map(|it| [it.to_lowercase(), package_of(it)]).collect()
}

/// Whether the next word is no value of this option. Any other could be taken for a package.
fn is_flag(option: &str) -> bool {
    let flags = [
        "-U",
        "-e",
        "-q",
        "-v",
        "--editable",
        "--pre",
        "--quiet",
        "--system",
        "--upgrade",
        "--user",
    ];
    flags.contains(&option)
        || option.contains('=')
        || option.starts_with("--no-") && option != "--no-binary"
}

fn in_nox(tree: &Tree) -> Option<Vec<Vec<String>>> {
    let call =
        Regex::new(r#"session\.install\(((?:\s*(?:"[^"]*"|'[^']*'|\*?\w+)\s*[,)])*)"#).ok()?;
    let file = text(tree, "noxfile.py");
    let sessions =
        file.split("\ndef ").filter(|it| it.starts_with("test") || it.starts_with("unit"));
    let strings =
        |call: &str| call.split(['"', '\'']).skip(1).step_by(2).map(str::to_owned).collect();
    Some(sessions.flat_map(|it| call.captures_iter(it)).map(|it| strings(&it[1])).collect())
}

fn in_ci(tree: &Tree) -> Vec<Vec<String>> {
    let words = |line: &String| {
        let (_, rest) = line.split_once("pip install ").filter(|_| !line.contains("${{"))?;
        shlex::split(rest.split(['&', '|', ';']).next()?)
    };
    ci::lines(tree).iter().filter_map(words).collect()
}
