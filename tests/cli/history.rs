//! Tasks from real changes.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::project::{Project, git, id, text, texts, write};

const PYPROJECT: &str =
    "[project]\nname = 'sums'\nversion = '1'\nreadme = 'README.md'\nlicense = 'MIT'\n";
const TOTAL: &str = "def total(values):\n    return sum(values)\n";
const MEAN: &str = "\n\ndef mean(values):\n    return total(values) / len(values)\n";
const SAFE_MEAN: &str =
    "\n\ndef mean(values):\n    return total(values) / len(values) if values else 0.0\n";
const TESTS: &str = "from sums import mean, total\n\n\ndef test_total():\n    assert total([1, 2]) == 3\n\n\n\
                     def test_mean():\n    assert mean([1, 3]) == 2\n";
const EMPTY: &str = "\n\ndef test_mean_of_nothing():\n    assert mean(range(4, 4)) == 0\n";

impl Project {
    pub fn git(&self, arguments: &[&str]) -> String {
        git(&self.root.join("repo"), arguments).trim().to_owned()
    }

    /// Returns the commit.
    pub fn commit(&self, message: &str, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// A Python project whose second commit, which is returned, fixes `mean`.
    pub fn with_a_fix(name: &str, message: &str) -> (Self, String) {
        let project = Self::empty(name);
        project.git(&["init", "--quiet", "--initial-branch=main"]);
        let source = [TOTAL, MEAN].concat();
        let files = [
            ("pyproject.toml", PYPROJECT),
            ("README.md", "Sums.\n"),
            ("src/sums/__init__.py", &source),
            ("tests/test_sums.py", TESTS),
        ];
        project.commit("Start", &files);
        let (source, tests) = ([TOTAL, SAFE_MEAN].concat(), [TESTS, EMPTY].concat());
        let fix = project
            .commit(message, &[("src/sums/__init__.py", &source), ("tests/test_sums.py", &tests)]);
        (project, fix)
    }

    fn task_of(&self, commit: &str, family: &str) -> Value {
        self.tasks()
            .into_iter()
            .find(|it| it["meta"]["change"]["commit"] == commit && it["family"] == family)
            .unwrap()
    }

    /// The tree that a task's two patches make of its checkout.
    fn patched_tree(&self, task: &Value) -> String {
        let folder = self.root.join(id(task));
        self.json(&["checkout", id(task), id(task)]);
        for patch in ["patch", "test_patch"] {
            write(&self.root.join(patch), text(&task[patch]));
            git(&folder, &["apply", "--index", &format!("../{patch}")]);
        }
        git(&folder, &["write-tree"]).trim().to_owned()
    }
}

#[test]
#[ignore = "scripts/slow runs it"]
fn slow_suite_is_repeated_only_where_in_doubt_and_a_new_test_that_varies_is_left_out() {
    let (project, _) = Project::with_a_fix("slow_history", "Give the mean of no values as zero");
    let slow = "import time\n\n\ndef test_waits():\n    time.sleep(3.2)\n";
    project.commit("Wait", &[("tests/test_slow.py", slow)]);
    let change = |name: &str, more: &str| {
        let source = format!("\n\ndef {name}(values):\n    return max(values) + {}\n", name.len());
        let path = project.root.join("repo/src/sums/__init__.py");
        let source = fs::read_to_string(path).unwrap() + &source;
        let result = 7 + name.len();
        let test = format!(
            "import os\n\nimport sums\n\n\ndef test_{name}():\n    assert sums.{name}([2, 7]) == {result}\n{more}"
        );
        let files = [("src/sums/__init__.py", &*source), (&format!("tests/test_{name}.py"), &test)];
        project.commit(&format!("Add {name}"), &files)
    };
    change("roof", "");
    let commit =
        change("top", "\n\ndef test_varies():\n    assert os.environ['PYTHONHASHSEED'] != '2'\n");
    let output = project.output(&["--verbose", "run", "repo", "--family=history", "--commits=2"]);
    let log = String::from_utf8_lossy(&output.stderr);
    let narrow = log.lines().filter(|it| it.contains("seed=2") && it.contains("only=1}: ran"));
    assert_eq!(narrow.count(), 2, "{log}");
    let task = project.task_of(&commit, "history");
    assert_eq!(texts(&task["FAIL_TO_PASS"]), ["tests/test_top.py::test_top"]);
    let passing = texts(&task["PASS_TO_PASS"]);
    assert!(passing.contains(&"tests/test_slow.py::test_waits"));
    assert!(!passing.contains(&"tests/test_top.py::test_varies"));
}

#[test]
fn merges_squashes_and_commits_become_tasks_in_one_environment_and_a_repeat_takes_only_new_ones() {
    let (project, fix) = Project::with_a_fix("history", "Give the mean of no values as zero (#7)");
    let source = |more: &str| [TOTAL, more, SAFE_MEAN].concat();
    project.git(&["checkout", "--quiet", "-b", "feature"]);
    let spread = "\n\ndef spread(values, inclusive=False):\n    return max(values) - min(values) + inclusive\n";
    project.commit(
        "Add a function for the distance between the extremes",
        &[("src/sums/__init__.py", &source(spread))],
    );
    let tests =
        [TESTS, EMPTY, "\n\ndef test_spread():\n    assert spread([1, 4], inclusive=True) == 4\n"]
            .concat();
    let tests = tests.replace("mean, total", "mean, spread, total");
    let files = [
        ("tests/test_sums.py", &*tests),
        ("src/sums/s\u{e9} x.py", "LIMIT = 1\n"),
        ("tests/a.bin", "\0\u{1}"),
        ("README.md", "Future.\n"),
    ];
    project.commit("Test it", &files);
    project.git(&["checkout", "--quiet", "main"]);
    project.git(&[
        "merge",
        "--quiet",
        "--no-ff",
        "feature",
        "-m",
        "Merge pull request #8 from a/feature",
    ]);
    let merge = project.git(&["rev-parse", "HEAD"]);
    project.commit("Reword", &[("README.md", "Future plans.\n")]);

    let outcome = &project.json(&["run", "repo", "--family", "history"])[0];
    let rejected = json!({ "no_parent": 1, "no_source_change": 1 });
    assert_eq!(
        (&outcome["tasks"], &outcome["rejected"], &outcome["environments_built"]),
        (&json!(2), &rejected, &json!(1))
    );
    let (fixed, feature) = (project.task_of(&fix, "history"), project.task_of(&merge, "history"));
    for (task, commit) in [(&fixed, &fix), (&feature, &merge)] {
        assert_eq!(
            project.patched_tree(task),
            project.git(&["rev-parse", &format!("{commit}^{{tree}}")])
        );
    }
    assert_eq!(texts(&fixed["FAIL_TO_PASS"]), ["tests/test_sums.py::test_mean_of_nothing"]);
    let statement = text(&fixed["problem_statement"]);
    assert!(
        statement.starts_with("Give the mean of no values as zero\n")
            && statement.contains("ZeroDivisionError"),
        "{statement}"
    );
    assert_eq!(
        (&fixed["meta"]["statement_source"], &fixed["license"]),
        (&json!("commit"), &json!("MIT"))
    );

    // The old tests of a file that no longer loads passed before, and stay PASS_TO_PASS.
    assert_eq!(texts(&feature["FAIL_TO_PASS"]), ["tests/test_sums.py::test_spread"]);
    assert_eq!(texts(&feature["PASS_TO_PASS"]).len(), 3);
    assert!(text(&feature["interface"]).contains("`def spread(values, inclusive=False)`"));
    assert!(texts(&feature["labels"]).contains(&"B5"), "{}", feature["labels"]);
    let search = [
        "shell",
        id(&fixed),
        "--",
        "sh",
        "-c",
        "grep -rlE 'Future|def spread' /testbed /opt/swemill/env/lib/*/*/*sums*",
    ];
    assert_eq!(String::from_utf8(project.output(&search).stdout).unwrap(), "");

    let source = source(spread).replace("sum(values)", "sum(filter(None, values))");
    let tests = format!("{tests}\n\ndef test_gaps():\n    assert total([1, None]) == 1\n");
    let gaps = project
        .commit("Skip gaps", &[("src/sums/__init__.py", &source), ("tests/test_sums.py", &tests)]);
    let logged = || {
        fs::metadata(project.workspace().join(format!("logs/{}.log", id(&fixed))))
            .unwrap()
            .modified()
            .unwrap()
    };
    let (before, outcome) =
        (logged(), project.json(&["run", "repo", "--family", "history"]).remove(0));
    assert_eq!(
        (&outcome["tasks"], &outcome["environments_built"], logged()),
        (&json!(3), &json!(0), before)
    );

    let outcome = &project.json(&["run", "repo", "--family", "mirror", "--pr", "7,99"])[0];
    assert_eq!(
        (&outcome["tasks"], &outcome["rejected"]),
        (&json!(1), &json!({ "not_in_history": 1 }))
    );
    let mirrored = project.task_of(&fix, "mirror");
    assert_eq!(
        (&mirrored["FAIL_TO_PASS"], &mirrored["meta"]["source_commit"]),
        (&fixed["FAIL_TO_PASS"], &json!(gaps))
    );
    assert_eq!(project.json(&["changes", "--reason", "not_in_history"])[0]["pull_request"], 99);
    assert!(project.json(&["verify"]).iter().all(|it| it["sound"] == true));
    // The fixes are of different functions, and each later tree holds the earlier ones.
    let split = ["export", "--out", "-", "--split", "train,test", "--split-by", "function"];
    assert!(project.refusal(&split, 2).contains("whose tree has that fix"));
    assert_eq!(
        project.json(&[
            "export",
            "--out",
            "some.jsonl",
            "--without-label",
            "B5",
            "--license",
            "permissive"
        ])[0]["tasks"],
        3
    );
    assert!(
        project
            .refusal(&["export", "--out", "-", "--until", "2020-01-01"], 1)
            .contains("no task passes")
    );
}

#[test]
fn fix_and_test_in_one_rust_file_are_split_by_syntax() {
    let project = Project::empty("history_rust");
    project.git(&["init", "--quiet"]);
    let file = |body: &str, more: &str| {
        format!(
            "pub fn half(n: u32) -> u32 {{\n    {body}\n}}\n\n#[cfg(test)]\nmod tests {{\n    #[test]\n    fn even() {{\n        assert_eq!(super::half(4), 2);\n    }}\n{more}}}\n"
        )
    };
    let manifest =
        "[package]\nname = 'halves'\nversion = '0.1.0'\nedition = '2021'\n[lib]\ndoctest = false\n";
    project.commit("Start", &[("Cargo.toml", manifest), ("src/lib.rs", &file("n / 2", ""))]);
    let new = file(
        "n.div_ceil(2)",
        "\n    #[test]\n    fn odd() {\n        assert_eq!(super::half(3), 2);\n    }\n",
    );
    let fix = project.commit("Round halves up", &[("src/lib.rs", &new)]);
    project.json(&["run", "repo", "--family", "history"]);
    let task = project.task_of(&fix, "history");
    assert!(
        !text(&task["patch"]).contains("odd") && !text(&task["test_patch"]).contains("div_ceil")
    );
    assert!(
        texts(&task["labels"]).contains(&"B7") && text(&task["FAIL_TO_PASS"][0]).ends_with("odd")
    );
    project.patched_tree(&task);
    assert_eq!(fs::read_to_string(project.root.join(id(&task)).join("src/lib.rs")).unwrap(), new);
    assert_eq!(project.json(&["grade", "--empty"])[0]["verdict"], "unresolved");
}

#[test]
fn filters_pick_changes_and_a_shallow_clone_or_a_folder_is_named_as_the_cause() {
    let (project, _) = Project::with_a_fix("history_filters", "Fix (#7)");
    let count = |flags: &[&str]| {
        project.json(&[&["candidates", "repo", "--family", "history"], flags].concat()).len()
    };
    let counts = [
        &[][..],
        &["--pr", "7"],
        &["--pr", "8"],
        &["--max-lines", "1"],
        &["--until", "2020-01-01"],
        &["--since", "2020-01-01"],
    ]
    .map(count);
    assert_eq!(counts, [1, 1, 0, 0, 0, 1]);

    let url = format!("file://{}", project.root.join("repo").display());
    git(Path::new(&project.root), &["clone", "--quiet", "--depth=1", &url, "shallow"]);
    assert!(
        project
            .refusal(&["candidates", "shallow", "--family", "history"], 2)
            .contains("git fetch --unshallow")
    );
    fs::remove_dir_all(project.root.join("shallow/.git")).unwrap();
    assert!(
        project
            .refusal(&["candidates", "shallow", "--family", "mirror"], 2)
            .contains("plain folder")
    );
}
