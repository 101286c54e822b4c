//! How a project runs its own tests: the commands in its Makefile, its scripts and its CI.

use std::collections::BTreeMap;

use regex::{Captures, Regex};
use swemill_task::Tree;

use crate::ci;

const FILES: &[&str] = &[
    "GNUmakefile",
    "Justfile",
    "Makefile",
    "Taskfile.yml",
    "justfile",
    "makefile",
    "run_tests.sh",
    "runtests.sh",
    "script/test",
    "scripts/test",
    "scripts/test.sh",
    "test.sh",
    "tox.ini",
];

/// The lines of its Makefile and its scripts for tests, with their variables written out.
pub fn own_lines(tree: &Tree) -> impl Iterator<Item = String> {
    FILES.iter().flat_map(|path| expanded(ci::lines_of(tree, path)))
}

/// The words after `program`, a pattern, in each command that has it. A word that still depends on
/// a variable is empty, so that an option before it takes no other for its value.
pub fn arguments(tree: &Tree, program: &str) -> Vec<Vec<String>> {
    let Ok(program) = Regex::new(&format!(r"(?:^|[\s/@}})=])(?:{program})(?:\s|$)")) else {
        return Vec::new();
    };
    let words = |line: String| {
        let (found, start) = (program.find(&line)?, line.trim_start());
        let is_other =
            ["#", "- name:", "name:", "echo", "@echo"].iter().any(|it| start.starts_with(it))
                || line[..found.start()].contains("install");
        let command =
            line[found.end()..].split(['&', '|', ';', '>']).next().filter(|_| !is_other)?;
        let words = shlex::split(&command.replace("${{ ", "${{").replace(" }}", "}}"))?.into_iter();
        Some(
            words.map(|it| if it.contains(['$', '{', '`']) { String::new() } else { it }).collect(),
        )
    };
    own_lines(tree).chain(ci::lines(tree)).filter_map(words).collect()
}

/// The values of an option, whether they follow it as a word or after an equals sign.
pub fn values<'a>(words: &'a [String], option: &'a str) -> impl Iterator<Item = &'a str> {
    let value = move |(at, word): (usize, &'a String)| match word.strip_prefix(option)? {
        "" => words.get(at + 1).map(String::as_str),
        rest => rest.strip_prefix('='),
    };
    words.iter().enumerate().filter_map(value).filter(|it| !it.is_empty())
}

/// With the variables that the lines themselves set written out.
fn expanded(lines: Vec<String>) -> Vec<String> {
    let patterns =
        (Regex::new(r"^(?:export )?(\w+)\s*[:?]?=\s*(.*)$"), Regex::new(r"\$[({](\w+)[)}]"));
    let (Ok(setting), Ok(reference)) = patterns else { return lines };
    let mut known = BTreeMap::<String, String>::new();
    let expand = |line: String| {
        let value = |it: &Captures<'_>| known.get(&it[1]).map_or(it[0].to_owned(), String::clone);
        let line = reference.replacen(&line, 20, value).into_owned();
        let set = setting.captures(&line).filter(|it| it[2].len() < 500);
        known.extend(set.map(|it| (it[1].to_owned(), it[2].trim().to_owned())));
        line
    };
    lines.into_iter().map(expand).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_found_through_variables_and_an_unknown_value_is_none() {
        let mut tree = Tree::default();
        let makefile = "GO ?= go\r\nTAGS := a b\r\ntest:\r\n\t$(GO) test -tags '$(TAGS)' \\\r\n  ./... && x\r\n";
        tree.write("Makefile", makefile.into());
        let workflow = "- name: go test -tags c\n  run: go test -tags ${{ matrix.tags }} -v\n- run: go test -tags=d";
        tree.write(".github/workflows/ci.yml", workflow.into());
        let commands = arguments(&tree, "go test");
        assert_eq!(
            Vec::from_iter(commands.iter().flat_map(|it| values(it, "-tags"))),
            ["a b", "d"]
        );
    }
}
