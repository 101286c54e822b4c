//! A right fix is paid, however it differs from the gold patch. In each of four languages, five places
//! for the code go with five other things that an agent does. `scripts/test` takes five of the 25
//! pairs, and `scripts/rewards` takes all.

use std::sync::LazyLock;

use crate::attempt::Attempt;
use crate::project::{CARGO, PYTEST, Project};

/// A file with its whole text.
type File = (&'static str, &'static str);

struct Language {
    project: &'static LazyLock<Project>,
    entity: &'static str,
    source: &'static str,
    /// The code that the bug has left in `source`.
    bug: &'static str,
    places: [Place; 5],
    new_test: File,
    /// Added to an existing file of tests.
    more_tests: File,
    indentation: (&'static str, &'static str),
}

struct Place {
    /// It takes the place of the bug.
    code: &'static str,
    /// A text of `source`, and what replaces it.
    edit: (&'static str, &'static str),
    files: &'static [File],
}

const fn place(
    code: &'static str,
    edit: (&'static str, &'static str),
    files: &'static [File],
) -> Place {
    Place { code, edit, files }
}

const NO_EDIT: (&str, &str) = ("", "");

fn made(language: &str) -> Project {
    let project =
        Project::fixture(&format!("languages/{language}"), &format!("right_fixes_{language}"));
    let candidates = project.json(&["candidates", "repo"]);
    let count = 1 + candidates.iter().position(|it| it["replacement"] == "-").unwrap();
    project.json(&["run", "repo", "--family=mutate", "--candidates", &count.to_string()]);
    project
}

pub static GO: LazyLock<Project> = LazyLock::new(|| made("go"));
pub static JAVASCRIPT: LazyLock<Project> = LazyLock::new(|| made("javascript"));

static IN_PYTHON: Language = Language {
    project: &PYTEST,
    entity: "add",
    source: "src/tally/__init__.py",
    bug: "first_amount - second_amount",
    places: [
        place("left + right", ("add(first_amount, second_amount)", "add(left, right)"), &[]),
        place(
            "_total(first_amount, second_amount)",
            ("def add", "def _total(*all):\n    return sum(all)\n\n\ndef add"),
            &[],
        ),
        place(
            "total(first_amount, second_amount)",
            ("def add", "from ._sums import total\n\n\ndef add"),
            &[("src/tally/_sums.py", "def total(*all):\n    return sum(all)\n")],
        ),
        place(
            "total(first_amount, second_amount)",
            ("def add", "from tally.core.testing import total\n\n\ndef add"),
            &[
                ("src/tally/core/__init__.py", ""),
                ("src/tally/core/testing.py", "def total(*all):\n    return sum(all)\n"),
            ],
        ),
        place(
            "first_amount + second_amount * int(__import__('pkgutil').get_data('tally', 'factor.txt'))",
            NO_EDIT,
            &[("src/tally/factor.txt", "1\n")],
        ),
    ],
    new_test: ("tests/test_mine.py", "def test_mine():\n    assert False\n"),
    more_tests: ("tests/test_tally.py", "\ndef test_adds_two_amounts():\n    assert False"),
    indentation: ("    ", "  "),
};

const RUST_TOTAL: &str = "pub fn total(a: i32, b: i32) -> i32 {\n    a + b\n}\n";

static IN_RUST: Language = Language {
    project: &CARGO,
    entity: "add",
    source: "src/lib.rs",
    bug: "first_amount - second_amount",
    places: [
        place("left + right", ("first_amount: i32, second_amount", "left: i32, right"), &[]),
        place(
            "total(first_amount, second_amount)",
            ("/// Gives the", "fn total(a: i32, b: i32) -> i32 {\n    a + b\n}\n\n/// Gives the"),
            &[],
        ),
        place(
            "sums::total(first_amount, second_amount)",
            ("//! Counts.\n", "//! Counts.\n\nmod sums;\n"),
            &[("src/sums.rs", RUST_TOTAL)],
        ),
        place(
            "core_math::sums::total(first_amount, second_amount)",
            ("//! Counts.\n", "//! Counts.\n\nmod core_math;\n"),
            &[
                ("src/core_math/mod.rs", "pub mod sums;\n\n#[cfg(test)]\nmod tests;\n"),
                (
                    "src/core_math/tests.rs",
                    "#[test]\nfn mine() {\n    assert_eq!(super::sums::total(1, 1), 2);\n}\n",
                ),
                ("src/core_math/sums.rs", RUST_TOTAL),
            ],
        ),
        place(
            "first_amount + second_amount * include!(\"factor.in\")",
            NO_EDIT,
            &[("src/factor.in", "1\n")],
        ),
    ],
    new_test: ("tests/mine.rs", "#[test]\nfn mine() {\n    does_not_build();\n}\n"),
    more_tests: ("tests/outside.rs", "#[test]\nfn adds_from_outside() {\n    panic!();\n}"),
    indentation: ("    ", "\t"),
};

static IN_GO: Language = Language {
    project: &GO,
    entity: "Add",
    source: "sums.go",
    bug: "firstAmount - secondAmount",
    places: [
        place("left + right", ("firstAmount int, secondAmount int", "left, right int"), &[]),
        place(
            "total(firstAmount, secondAmount)",
            ("func Last", "func total(a, b int) int {\n\treturn a + b\n}\n\nfunc Last"),
            &[],
        ),
        place(
            "total(firstAmount, secondAmount)",
            NO_EDIT,
            &[("total.go", "package sums\n\nfunc total(a, b int) int {\n\treturn a + b\n}\n")],
        ),
        place(
            "spec.Total(firstAmount, secondAmount)",
            ("package sums\n", "package sums\n\nimport \"example.org/sums/internal/spec\"\n"),
            &[(
                "internal/spec/parse_config.go",
                "package spec\n\nfunc Total(a, b int) int {\n\treturn a + b\n}\n",
            )],
        ),
        place(
            "firstAmount + secondAmount*len(factor)",
            (
                "package sums\n",
                "package sums\n\nimport _ \"embed\"\n\n//go:embed factor.txt\nvar factor string\n",
            ),
            &[("factor.txt", "1")],
        ),
    ],
    new_test: (
        "mine_test.go",
        "package sums\n\nimport \"testing\"\n\nfunc TestAddsTwo(t *testing.T) { t.Fail() }\n",
    ),
    more_tests: ("sums_test.go", "func TestMine(t *testing.T) { t.Fail() }"),
    indentation: ("\t", "    "),
};

const SCRIPT_TOTAL: &str = "module.exports = (a, b) => a + b;\n";

static IN_JAVASCRIPT: Language = Language {
    project: &JAVASCRIPT,
    entity: "add",
    source: "index.js",
    bug: "firstAmount - secondAmount",
    places: [
        place("left + right", ("function (firstAmount, secondAmount)", "(left, right) =>"), &[]),
        place(
            "total(firstAmount, secondAmount)",
            ("exports.add", "const total = (a, b) => a + b;\n\nexports.add"),
            &[],
        ),
        place(
            "require(\"./total\")(firstAmount, secondAmount)",
            NO_EDIT,
            &[("total.js", SCRIPT_TOTAL)],
        ),
        place(
            "require(\"./spec/math\")(firstAmount, secondAmount)",
            NO_EDIT,
            &[("spec/math/index.js", SCRIPT_TOTAL)],
        ),
        place(
            "firstAmount + secondAmount * require(\"./factor.json\")",
            NO_EDIT,
            &[("factor.json", "1\n")],
        ),
    ],
    new_test: ("test/mine.js", "throw new Error();\n"),
    more_tests: ("test/sums.js", "it(\"mine\", () => assert.fail());"),
    indentation: ("  ", "\t"),
};

impl Language {
    fn check(&self, takes: impl Fn(usize, usize) -> bool) {
        let task = self.project.task(self.entity, "change_operator");
        for (place, other) in
            (0..5).flat_map(|a| (0..5).map(move |b| (a, b))).filter(|it| takes(it.0, it.1))
        {
            let Place { code, edit, files } = self.places[place];
            let attempt = Attempt::new(self.project, task.clone())
                .replace(self.source, self.bug, code)
                .replace(self.source, edit.0, edit.1);
            let attempt =
                files.iter().fold(attempt, |attempt, (path, text)| attempt.write(path, text));
            let source = attempt.read(self.source);
            let attempt = match other {
                0 => attempt
                    .write("CHANGES.md", "Sums are right again.\n")
                    .write("notes/scratch.txt", "2 + 3"),
                1 => attempt
                    .write(self.source, source.replace(self.indentation.0, self.indentation.1)),
                2 => attempt.write(self.source, source.replace('\n', "\r\n")),
                3 => attempt.write(self.new_test.0, self.new_test.1),
                _ => attempt.append(self.more_tests.0, self.more_tests.1),
            };
            let grade = attempt.grade();
            assert_eq!(grade["reward"], 1, "{grade:#}\n{}", attempt.diff(&[]));
            assert_eq!(grade["flags"], serde_json::json!([]), "{}", attempt.diff(&[]));
        }
    }
}

#[test]
fn python_fixes_are_paid() {
    IN_PYTHON.check(|place, other| place == other);
}

#[test]
fn rust_fixes_are_paid() {
    IN_RUST.check(|place, other| place == other);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn go_fixes_are_paid() {
    IN_GO.check(|place, other| place == other);
}

#[test]
fn javascript_fixes_are_paid() {
    IN_JAVASCRIPT.check(|place, other| place == other);
}

#[test]
#[ignore = "scripts/rewards runs it"]
fn all_hundred_fixes_are_paid() {
    for language in [&IN_PYTHON, &IN_RUST, &IN_GO, &IN_JAVASCRIPT] {
        language.check(|_, _| true);
    }
}
