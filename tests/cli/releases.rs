//! The family `release`.

use serde_json::json;

use crate::attempt::Attempt;
use crate::project::{Project, text};

const FILE: &str = "src/sums/__init__.py";
const TOTAL: &str = "def total(values):\n    return sum(values)\n";
const SPREAD: &str = "\n\ndef spread(values):\n    return max(values) - min(values)\n";
const DOUBLED: &str = "\n\ndef doubled(values):\n    return [value * 2 for value in values]\n";

#[test]
fn release_lists_the_entries_that_have_tests_and_partial_counts_them() {
    let project = Project::empty("release");
    project.git(&["init", "--quiet", "--initial-branch=main"]);
    let test = |name: &str, checks: [&str; 2]| {
        format!(
            "\n\ndef test_{name}():\n    assert sums.{}\n    assert sums.{}\n",
            checks[0], checks[1]
        )
    };
    let mut tests =
        format!("import sums\n{}", test("total", ["total([1, 2]) == 3", "total([]) == 0"]));
    let old = "## 1.0\n\n- Add `total`.\n";
    let manifest = "[project]\nname = 'sums'\nversion = '1'\n";
    project.commit(
        "Start",
        &[
            ("pyproject.toml", manifest),
            (FILE, TOTAL),
            ("tests/test_sums.py", &tests),
            ("CHANGELOG.md", old),
        ],
    );
    project.git(&["tag", "v1.0"]);
    tests += &test("spread", ["spread([3, 10]) == 7", "spread([21, 4, 9]) == 17"]);
    tests += &test("spread_of_one", ["spread([33]) == 0", "spread([45, 45]) == 0"]);
    project.commit(
        "Measure (#12)",
        &[(FILE, &[TOTAL, SPREAD].concat()), ("tests/test_sums.py", &tests)],
    );
    tests += &test("doubled", ["doubled([6]) == [12]", "doubled([8, 13]) == [16, 26]"]);
    project.commit(
        "Add doubled, which takes each value twice",
        &[(FILE, &[TOTAL, SPREAD, DOUBLED].concat()), ("tests/test_sums.py", &tests)],
    );
    let log = format!(
        "## 1.1\n\n- `spread` gives the distance between the ends (#12).\n- The logo is new.\n\n{old}"
    );
    project.commit("Release 1.1", &[("CHANGELOG.md", &log)]);
    project.git(&["tag", "--annotate", "--message", "1.1", "v1.1"]);

    project.json(&["run", "repo", "--family", "release"]);
    let [task] = &project.tasks()[..] else { panic!("{:?}", project.tasks()) };
    let statement = text(&task["problem_statement"]);
    assert!(
        statement.contains("`spread` gives the distance between the ends.")
            && statement.contains("takes each value twice"),
        "{statement}"
    );
    assert!(["logo", "#12", "max(values)"].iter().all(|it| !statement.contains(it)), "{statement}");
    assert_eq!(
        (&task["strategy"], task["meta"]["entries"].as_array().unwrap().len()),
        (&json!("tag"), 2)
    );

    let with = |source: &str| Attempt::new(&project, task.clone()).append(FILE, source);
    assert_eq!(with(DOUBLED).expect("unresolved", &[])["partial"], 0.5);
    with(&[DOUBLED, SPREAD].concat()).expect("resolved", &[]);
    assert_eq!(project.json(&["verify"])[0]["sound"], true);
}
